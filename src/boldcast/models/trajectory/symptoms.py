"""Prognostic symptoms: present at the start, moving together, and telling the paths apart."""

from collections import Counter
from typing import Any

import numpy as np
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import silhouette_score

from boldcast.models.trajectory.course import END, MIDDLE, START

MIN_PATIENTS = 15
_MOST_CLUSTERS = 6
_STANDS_OUT = 1.75
_TOGETHER = 0.65


def symptom_tree(items: np.ndarray) -> np.ndarray:
    """Ward's tree of the items, by their scores over (patients, items)."""
    return hierarchy.ward(pdist(items.T))


def symptom_clusters(items: np.ndarray) -> np.ndarray:
    """The tree, cut where the silhouette is highest."""
    tree, distances = symptom_tree(items), squareform(pdist(items.T))
    cuts = [hierarchy.fcluster(tree, count, "maxclust") for count in range(2, _MOST_CLUSTERS + 1)]
    usable = [cut for cut in cuts if 1 < cut.max() < len(cut)]
    return max(
        usable,
        key=lambda cut: silhouette_score(distances, cut, metric="precomputed"),
        default=cuts[0],
    )


def prognostic_items(
    items: np.ndarray, strata: np.ndarray, paths: list[dict[str, Any]]
) -> list[int]:
    """The items that meet all three criteria on the paths of most baseline strata.

    (a) Each is above zero at the start in most patients.
    (b) They share a cluster in two thirds of the strata on those paths.
    (c) Each differs between the paths at the middle and the end, far more than the average item.
    """
    rated = ~np.isnan(items).any(axis=(1, 2))
    items, strata, count = items[rated], strata[rated], items.shape[2]
    if count < 3 or len(items) < MIN_PATIENTS:
        return []
    present = (items[:, START] > 0).mean(axis=0) > 0.5
    clusters = {
        (time, stratum): symptom_clusters(items[strata[:, time] == stratum, time])
        for time in (START, MIDDLE, END)
        for stratum in set(strata[:, time])
        if (strata[:, time] == stratum).sum() >= MIN_PATIENTS
    }
    groups: list[list[int]] = []
    starts = 0
    for start in set(strata[:, START]):
        ways = [path["strata"] for path in paths if path["strata"][0] == start]
        members = [own for way in ways if len(own := items[(strata == way).all(axis=1)]) >= 5]
        if len(members) < 2:
            continue
        starts += 1
        p = np.maximum(*(_differ([own[:, time] for own in members]) for time in (MIDDLE, END)))
        # The paths differ in their totals, so in a large trial every item differs between them.
        gaps = np.ptp([own[:, MIDDLE:].mean(axis=(0, 1)) for own in members], axis=0)
        candidates = np.flatnonzero(
            present & (p < 0.05 / count) & (gaps > _STANDS_OUT * gaps.mean())
        )
        visited = [clusters[key] for way in ways for key in enumerate(way) if key in clusters]
        if len(candidates) > 1 and visited:
            apart = pdist(np.transpose(visited)[candidates], "hamming")
            group = hierarchy.fcluster(hierarchy.complete(apart), 1 - _TOGETHER, "distance")
            largest = candidates[group == np.bincount(group).argmax()].tolist()
            groups += [largest] if len(largest) > 1 else []
    votes = Counter(item for group in groups for item in group)
    agreed = sorted(item for item, count in votes.items() if 2 * count > starts)
    return agreed if len(agreed) > 1 else []


def _differ(groups: list[np.ndarray]) -> np.ndarray:
    """Kruskal-Wallis p for each item; 1 for one that never varies."""
    varies, p = np.ptp(np.vstack(groups), axis=0) > 0, np.ones(groups[0].shape[1])
    if varies.any():
        p[varies] = stats.kruskal(*(group[:, varies] for group in groups)).pvalue
    return p
