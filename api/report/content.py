"""What the report shows, as lists and dictionaries for its scripts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from topyro.report import maps, rankings
from topyro.report.fitted import Fitted

TITLES = {
    "lda": "LDA",
    "cete": "CeTe",
    "joint": "Joint",
    "kge-lda-a": "KGE-LDA(a)",
    "kge-lda-b": "KGE-LDA(b)",
    "ci-lda": "CI-LDA",
    "corr-lda": "Corr-LDA",
    "topicvec": "TopicVec",
    "lf-lda": "LF-LDA",
    "dcsbm": "DCSBM",
}
RELEVANCES = (1.0, maps.LABEL_RELEVANCE, 0.2)
N_WORDS = 12
N_ENTITIES = 8
N_TOP_DOCUMENTS = 8
N_DOCUMENT_TOPICS = 3
N_ELBO_POINTS = 2000

# What the page has room for, at ordinary rates of compression.
MAX_DOCUMENTS = 40_000
SEARCHED_CHARACTERS = 40_000_000
SHOWN_CHARACTERS = 9_000_000
INDEX_COST = 0.16  # shown characters that one searched character displaces
TOP_DOCUMENT_CHARACTERS = 2_000_000
CHARACTERS_PER_DOCUMENT = 1_000_000


@dataclass(frozen=True)
class Selection:
    """The documents that the page has room for."""

    rows: np.ndarray
    searched: list[str]
    shown: list[str]
    notes: list[str]  # what was left out, for the reader


def overview(fitted: Fitted) -> dict[str, Any]:
    """Everything but the documents."""
    topic_map = maps.topic_map(fitted)
    every = len(fitted.elbo) // N_ELBO_POINTS + 1
    iterations = np.arange(len(fitted.elbo))[::-every][::-1]
    summary = dict(fitted.summary)
    model = str(summary.pop("model", "Topic model"))
    return {
        "model": TITLES.get(model, model),
        "warnings": [str(warning) for warning in summary.pop("warnings", [])],
        "facts": {
            "Settings": list(_facts(summary.pop("settings", {}))),
            "Counts": [row for row in _facts(summary.pop("counts", {})) if row[1] != "0"],
            "Fit": [*_facts(summary.pop("convergence", {})), *_facts(summary)],
        },
        "nDocuments": len(fitted.ids),
        "nEmpty": int(np.sum(fitted.doc_lengths == 0)),
        "nWords": len(fitted.vocabulary),
        "nLinks": 0 if fitted.links is None else len(fitted.links),
        "elbo": {"x": (iterations + 1).tolist(), "y": _numbers(fitted.elbo[iterations], 3)},
        "style": {"size": maps.SIZE.tolist(), "font": maps.FONT_SIZE, "heat": maps.HEAT_COLOURS},
        "topics": _topics(fitted),
        "map": _discs(topic_map),
        "communities": None if fitted.doc_community is None else _communities(fitted),
    }


def select_documents(fitted: Fitted, top_rows: list[np.ndarray], room: float) -> Selection:
    """Top documents first, then as many others as fit into a fraction `room` of the budgets."""
    n = len(fitted.ids)
    texts = [""] * n if fitted.texts is None else fitted.texts
    is_top = np.zeros(n, bool)
    is_top[np.concatenate(top_rows)] = True
    whole = np.fromiter(map(len, texts), int, n)
    budget = int(room * SEARCHED_CHARACTERS)
    max_searched = min(int(room * CHARACTERS_PER_DOCUMENT), _fair_length(whole[is_top], budget))

    # Shuffled, so that a sorted file is not cut off at some year or label.
    order = np.random.default_rng(0).permutation(n)
    order = order[np.argsort(~is_top[order], kind="stable")][: max(1, int(room * MAX_DOCUMENTS))]
    fits = np.cumsum(np.minimum(whole[order], max_searched)) <= budget
    rows = np.sort(order[fits])
    is_top, whole = is_top[rows], whole[rows]

    left = room * SHOWN_CHARACTERS - INDEX_COST * np.minimum(whole, max_searched).sum()
    opening = _fair_length(whole, int(left))
    top_opening = max(opening, _fair_length(whole[is_top], int(room * TOP_DOCUMENT_CHARACTERS)))
    lengths = np.where(is_top, top_opening, opening)
    notes = []
    if len(rows) < n:
        notes.append(
            f"To stay small, this page lists and searches {len(rows):,} of the {n:,} documents: "
            "top documents first, then a random sample."
        )
    if fitted.texts is None:
        notes.append("The model has no texts, so documents are shown and searched by id.")
    elif whole.max() > max_searched:
        notes.append(f"Search reads the first {max_searched:,} characters of a document.")
    else:
        notes.append("Search reads every word of a document.")
    if (whole > lengths).any():
        longer = f"up to {top_opening:,}" if whole[is_top].max() > top_opening else "in full"
        exception = f", and top documents {longer}" if top_opening > opening else ""
        notes.append(f"Texts are shown up to {opening:,} characters{exception}.")
    searched = [texts[row][:max_searched] for row in rows.tolist()]
    shown = [
        texts[row][:length] + "…" * (len(texts[row]) > length)
        for row, length in zip(rows.tolist(), lengths.tolist(), strict=True)
    ]
    return Selection(rows, searched, shown, notes)


def documents(fitted: Fitted, top_rows: list[np.ndarray], chosen: Selection) -> dict[str, Any]:
    """The chosen documents, column by column. Top documents are positions in those columns."""
    rows = chosen.rows
    position = np.full(len(fitted.ids), -1)
    position[rows] = np.arange(len(rows))
    remaining = fitted.doc_topic[rows]
    topics, percents = [], []
    for _ in range(min(N_DOCUMENT_TOPICS, remaining.shape[1])):
        leading = np.arange(len(rows)), remaining.argmax(axis=1)
        topics.append(leading[1].tolist())
        percents.append(np.rint(100 * remaining[leading]).astype(int).tolist())
        remaining[leading] = -1
    memberships = fitted.doc_community
    return {
        "rows": np.diff(rows, prepend=0).tolist(),  # as gaps, which compress
        "ids": [fitted.ids[row] for row in rows.tolist()],
        "texts": chosen.shown,
        "topics": topics,
        "percents": percents,
        "empty": np.flatnonzero(fitted.doc_lengths[rows] == 0).tolist(),
        "communities": None if memberships is None else memberships[rows].argmax(axis=1).tolist(),
        "top": [
            [
                (int(position[row]), round(float(fitted.doc_topic[row, topic]), 3))
                for row in top
                if position[row] >= 0
            ]
            for topic, top in enumerate(top_rows)
        ],
        "notes": chosen.notes,
    }


def _fair_length(lengths: np.ndarray, budget: int) -> int:
    """The greatest length at which texts can be cut so that together they fit the budget."""
    ordered = np.sort(lengths)
    before = np.cumsum(ordered) - ordered
    return int(((budget - before) // np.arange(len(ordered), 0, -1)).max(initial=0))


def _topics(fitted: Fitted) -> list[dict[str, Any]]:
    labels = maps.topic_labels(fitted)
    shares = _numbers(rankings.topic_shares(fitted), 6)
    coherence = _numbers(fitted.coherence, 3)
    ranked = [rankings.top_words(fitted, N_WORDS, relevance) for relevance in RELEVANCES]
    entities = rankings.top_entities(fitted, N_ENTITIES)
    return [
        {
            "label": labels[topic],
            "share": shares[topic],
            "coherence": coherence[topic],
            "words": [
                [(fitted.vocabulary[w], float(f"{probabilities[w]:.3g}")) for w in words[topic]]
                for words in ranked
            ],
            "entities": [(id, name, round(share, 4)) for id, name, share in entities[topic]],
        }
        for topic, probabilities in enumerate(fitted.topic_word)
    ]


def _communities(fitted: Fitted) -> dict[str, Any]:
    found = rankings.communities(fitted)
    rows, columns = rankings.community_grid(found)
    network = maps.network(fitted, found)
    return {
        "numbers": rows.tolist(),
        "sizes": found.sizes[rows].tolist(),
        "topics": [
            [(int(k), round(float(shares[k]), 3)) for k in rankings.largest(shares, 6)]
            for shares in found.topic_shares[rows]
        ],
        "columns": columns.tolist(),
        "shares": _numbers(found.topic_shares[np.ix_(rows, columns)], 4),
        "discs": _discs(network.discs),
        "rows": network.rows.tolist(),
        "points": _numbers(network.points, 1),
        "discOf": network.disc_of.tolist(),
        "links": network.links.tolist(),
    }


def _discs(discs: maps.Discs) -> dict[str, Any]:
    return {
        "points": _numbers(discs.points, 1),
        "radii": _numbers(discs.radii, 1),
        "colours": discs.colours.tolist(),
        "labels": discs.labels,
        "labelPoints": _numbers(discs.label_points, 1),
        "labelZooms": _numbers(discs.label_zooms, 3),
        "edges": discs.edges.tolist(),
        "edgeWidths": discs.edge_widths.tolist(),
    }


def _numbers(values: np.ndarray, decimals: int) -> list[Any]:
    """Rounded values, with None for those that JSON cannot hold."""
    rounded = np.round(np.asarray(values, float), decimals)
    return np.where(np.isfinite(rounded), rounded, np.array(None)).tolist()


def _facts(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings as rows of a name and a readable value."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _facts(item, f"{name} {key}".strip().replace("_", " "))
    elif isinstance(value, bool | np.bool_):
        yield name, "yes" if value else "no"
    elif isinstance(value, int | np.integer):
        yield name, f"{value:,}"
    elif isinstance(value, float | np.floating):
        yield name, f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value:.3g}"
    elif isinstance(value, list | tuple):
        yield from _facts(", ".join(map(str, value)) or None, name)
    elif value is not None:
        yield name, maps.shorten(str(value), 200)
