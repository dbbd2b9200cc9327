"""The topic map and the network as positions, colours and labels, for any library to draw.

Lengths are pixels of a drawing of `SIZE`, with labels set in `FONT_SIZE`.
"""

from dataclasses import dataclass
from unicodedata import east_asian_width

import numpy as np

from topyro.report import geometry, rankings
from topyro.report.fitted import Fitted

SIZE = np.array([720.0, 680.0])
FONT_SIZE = 11
PALETTE = np.array(
    [
        *("#4c7fc0", "#e8893a", "#4aa56c", "#d65c64", "#9270c4", "#2fa9b3"),
        *("#d877b4", "#a8a432", "#a9785c", "#7b8ca3"),
    ]
)
HEAT_COLOURS = ["#f7f9fc", "#a9c6e8", "#4c7fc0", "#16325c"]
LABEL_RELEVANCE = 0.6  # by probability alone, neighbours often share their first words
MAX_NODES = 3000
MAX_LINKS = 2000


@dataclass(frozen=True)
class Discs:
    """Labelled discs joined by edges."""

    points: np.ndarray
    radii: np.ndarray
    colours: np.ndarray
    labels: list[list[str]]  # the lines of each label
    label_points: np.ndarray
    label_zooms: np.ndarray
    edges: np.ndarray  # edges × 2 discs
    edge_widths: np.ndarray


@dataclass(frozen=True)
class Network:
    """A disc per occupied community, filled with a sample of its documents."""

    discs: Discs
    rows: np.ndarray  # the sampled documents
    points: np.ndarray
    disc_of: np.ndarray
    links: np.ndarray  # links × 2 positions in the sample


def shorten(word: str, length: int = 18) -> str:
    """A word that fits on one line of a label."""
    word = " ".join(word.split())
    return word if len(word) <= length else word[: length - 1] + "…"


def topic_labels(fitted: Fitted, n_words: int = 3) -> list[list[str]]:
    """The few words that name each topic in the plots, without pairs like "hole" and "holes"."""
    labels = []
    for words in rankings.keywords(fitted, 2 * n_words, LABEL_RELEVANCE):
        kept: list[str] = []
        for word in words:
            if not any(word in (other + "s", other.removesuffix("s")) for other in kept):
                kept.append(word)
        labels.append([shorten(word) for word in kept[:n_words]])
    return labels


def topic_correlations(fitted: Fitted) -> np.ndarray:
    """Cosines between topics, seen from the average topic.

    A topic is its embedding where the model has one, or else the root of its word probabilities.
    """
    vectors = fitted.topic_embeddings
    if vectors is None:
        vectors = np.sqrt(fitted.topic_word, dtype=np.float32)
    vectors = vectors - vectors.mean(axis=0)
    products = vectors @ vectors.T
    norms = np.sqrt(products.diagonal()) + 1e-12
    return products / norms / norms[:, None]


def topic_map(fitted: Fitted) -> Discs:
    """A disc per topic with its share as area, joined to its most correlated topics."""
    shares = rankings.topic_shares(fitted)
    n = len(shares)
    correlations = topic_correlations(fitted)
    radii = np.maximum(np.sqrt(shares) * min(150, 46 / np.sqrt(shares.max())), 2.5)
    labels = topic_labels(fitted, 3 if n <= 60 else 2)
    room = np.tile(2 * radii[:, None] + 3, 2)
    # Beyond some number, making room for every label would only blur the clusters.
    crowded = n > 120
    if not crowded:
        labels = [[f"{topic} {first}", *rest] for topic, (first, *rest) in enumerate(labels)]
        room = np.maximum(room, _scaled_to_fill(_label_boxes(labels), 0.55))
    margin = np.array([30, 10]) * crowded  # for the labels that were given no room
    layout = geometry.embed(correlations)
    points = margin + geometry.arrange(layout, room, SIZE - 2 * margin, 20 if crowded else 100)
    edges = _strongest_pairs(correlations, 2)
    return Discs(
        points,
        radii,
        PALETTE[geometry.group(points, min(len(PALETTE), (n + 2) // 3))],
        labels,
        points,
        geometry.label_zooms(points, _label_boxes(labels), shares),
        edges,
        _widths(correlations[tuple(edges.T)], 1.5 if crowded else 3),
    )


def network(fitted: Fitted, found: rankings.Communities) -> Network:
    """Communities placed by the density of links between them, best-linked documents inmost."""
    occupied = found.occupied
    sizes = found.sizes[occupied]
    counts = found.link_counts[np.ix_(occupied, occupied)]
    totals = np.sqrt(counts.sum(axis=1) + 1.0)
    density = counts / totals / totals[:, None]
    np.fill_diagonal(density, 1)
    radii = np.sqrt(0.17 * SIZE.prod() / np.pi * sizes / sizes.sum()) + 3
    names = topic_labels(rankings.communities_as_topics(fitted, found), 2)
    labels = [[f"C{number} {names[number][0]}", *names[number][1:]] for number in occupied]
    boxes = _label_boxes(labels)
    widths, heights = _scaled_to_fill(boxes, 0.25).T
    room = np.column_stack([np.maximum(2 * radii + 6, widths), 2 * radii + heights + 2])
    middles = geometry.arrange(geometry.embed(density), room, SIZE, 300)
    centres = middles + np.outer(heights / 2, [0, 1])  # each label hangs below its disc
    label_points = centres - np.outer(radii + boxes[:, 1] / 2, [0, 1])

    degrees = np.bincount(found.links.ravel(), minlength=len(found.of_document))
    fraction = min(1, MAX_NODES / len(degrees))
    rows, points = [], []
    for community, centre, radius in zip(occupied, centres, radii, strict=True):
        members = np.flatnonzero(found.of_document == community)
        rows.append(
            members[rankings.largest(degrees[members], max(1, int(len(members) * fraction)))]
        )
        points.append(centre + (radius - 3) * geometry.disc(len(rows[-1])))
    sample = np.concatenate(rows)
    position = np.full(len(degrees), -1)
    position[sample] = np.arange(len(sample))
    links = position[found.links]
    links = links[(links >= 0).all(axis=1)]

    edges = _strongest_pairs(counts, 2)
    discs = Discs(
        centres,
        radii,
        PALETTE[np.arange(len(occupied)) % len(PALETTE)],
        labels,
        label_points,
        geometry.label_zooms(label_points, boxes, sizes),
        edges,
        _widths(counts[tuple(edges.T)], 6),
    )
    disc_of = np.repeat(np.arange(len(rows)), [len(members) for members in rows])
    stride = len(links) // MAX_LINKS + 1
    return Network(discs, sample, np.concatenate(points), disc_of, links[::stride])


def _strongest_pairs(weights: np.ndarray, n: int) -> np.ndarray:
    """Each item with its n strongest partners of positive weight, each pair once."""
    others = np.where((weights > 0) & ~np.eye(len(weights), dtype=bool), weights, -np.inf)
    pairs = [sorted((i, j)) for i, row in enumerate(others) for j in rankings.largest(row, n)]
    return np.unique(np.array(pairs, int).reshape(-1, 2), axis=0)


def _widths(weights: np.ndarray, widest: float) -> np.ndarray:
    """Line widths in proportion to weights, in half pixels."""
    return np.ceil(2 * widest * weights / weights.max(initial=1e-12)) / 2


def _scaled_to_fill(boxes: np.ndarray, fraction: float) -> np.ndarray:
    """Room for labels: some to spare for a small window, but at most a fraction of the drawing."""
    return boxes * min(1.15, np.sqrt(fraction * SIZE.prod() / boxes.prod(axis=1).sum()))


def _label_boxes(labels: list[list[str]]) -> np.ndarray:
    """Width and height of each label, estimated without a font, with a margin."""

    def ems(line: str) -> float:
        return sum(1 if c in "mw" or east_asian_width(c) in "WF" else 0.56 for c in line)

    boxes = [(max(map(ems, lines)) + 0.5, 1.3 * len(lines) + 0.3) for lines in labels]
    return FONT_SIZE * np.array(boxes)
