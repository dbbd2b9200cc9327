"""Placing points and labels in the plane. Nothing here knows about topics."""

import numpy as np


def squared_distances(points: np.ndarray) -> np.ndarray:
    squares = (points**2).sum(axis=1)
    return np.maximum(points @ (-2 * points.T) + squares + squares[:, None], 0)


def embed(similarity: np.ndarray, n_steps: int = 200) -> np.ndarray:
    """Points that keep similar items close: exact t-SNE (van der Maaten and Hinton, 2008).

    The start is the two leading eigenvectors, so one fit always gives one map. Affinities fall
    with a neighbour's rank in place of a tuned Gaussian, so any scale of similarity will do.
    For a few hundred points this ends before scikit-learn's t-SNE has been imported.
    """
    n = len(similarity)
    angles = np.arange(n) * np.pi * (3 - np.sqrt(5))
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    if n < 4:
        return circle
    ranks = np.argsort(np.argsort(-similarity, axis=1, kind="stable"), axis=1)
    affinity = np.exp(-np.minimum(ranks / np.clip(n / 25, 1.5, 4), 40), dtype=np.float32)
    np.fill_diagonal(affinity, 0)
    affinity = (affinity + affinity.T) / (2 * affinity.sum())

    centred = similarity - similarity.mean(axis=0)
    start = np.linalg.eigh(centred - centred.mean(axis=1, keepdims=True))[1][:, [-1, -2]]
    points = (start + 1e-3 * circle).astype(np.float32)  # the circle parts identical items
    velocity = np.zeros_like(points)
    for step in range(n_steps):
        kernel = 1 / (1 + squared_distances(points))
        np.fill_diagonal(kernel, 0)
        exaggeration = 3 if step < n_steps // 4 else 1
        pull = (exaggeration * affinity - kernel / kernel.sum()) * kernel
        velocity = 0.8 * velocity + n / 2 * (pull @ points - pull.sum(axis=1)[:, None] * points)
        points += velocity
    return points.astype(float)


def crowding(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """For each two boxes centred on points, the factor on their distance that parts them."""
    across, up = (
        (sides + sides[:, None]) / (2 * np.abs(centres - centres[:, None]) + 1e-6)
        for centres, sides in zip(points.T, boxes.T, strict=True)
    )
    factors = np.minimum(across, up)
    np.fill_diagonal(factors, 0)
    return factors


def arrange(points: np.ndarray, boxes: np.ndarray, size: np.ndarray, n_steps: int) -> np.ndarray:
    """Stretch points to fill a drawing, then push the boxes around them apart."""
    low, high = boxes / 2, size - boxes / 2
    spans = np.ptp(points, axis=0)
    unit = np.divide(points - points.min(axis=0), spans, np.full_like(points, 0.5), where=spans > 0)
    points = low + unit * (high - low)
    for _ in range(n_steps):
        push = np.clip(crowding(points, boxes) - 1, 0, 2) / 2
        points = np.clip(points + push.sum(axis=1)[:, None] * points - push @ points, low, high)
    return points


def group(points: np.ndarray, n_groups: int) -> np.ndarray:
    """Number the neighbourhoods of a map: k-means from seeds that lie far apart."""
    distances = squared_distances(points)
    seeds = [0]
    while len(seeds) < n_groups:
        seeds.append(int(distances[seeds].min(axis=0).argmax()))
    groups = distances[seeds].argmin(axis=0)
    for _ in range(10):
        centres = np.array([points[groups == g].mean(axis=0) for g in np.unique(groups)])
        groups = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    return groups


def label_zooms(points: np.ndarray, boxes: np.ndarray, priority: np.ndarray) -> np.ndarray:
    """The zoom from which each label fits, given its width and height and all that outrank it.

    Zooming moves points apart while labels keep their size. Drawing just the labels whose value
    is at most the current zoom therefore never overlaps two of them.
    """
    zooms = np.full(len(points), np.inf)
    clear_from = crowding(points, boxes)
    for label in np.argsort(-priority, kind="stable"):
        zooms[label] = clear_from[label, zooms < clear_from[label]].max(initial=0)
    return zooms


def disc(n: int) -> np.ndarray:
    """n points that fill the unit disc evenly, from the centre outwards, like sunflower seeds."""
    steps = np.arange(n)
    angles = steps * np.pi * (3 - np.sqrt(5))
    return np.sqrt(steps / n)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
