"""Whether a saved model can be trusted on a sample: has it seen them, or anything like them?"""

from typing import Any

import numpy as np
import pandas as pd

from boldcast.connectome.duplicates import MIN_SHARED_DIGESTS
from boldcast.connectome.nodes import AUTOCORRELATIONS
from boldcast.models.cohort import Cohort
from boldcast.models.columns import list_common_categories
from boldcast.models.protocol import Recipe

_FAR = 3.0
"""How far beyond the training range counts as unlike it, in training standard deviations."""
_PATTERN = "connectivity pattern or ROI order"
_PATTERN_EDGE_COUNT = 1000


def describe(recipe: Recipe, training: Cohort) -> dict[str, Any]:
    """Return the training scans' signatures, and the ranges of a few summaries. It holds no ID."""
    summaries, pattern = _summaries(recipe, training), None
    if training.features:
        edges = _sample_edges(training)
        pattern = edges.mean(axis=0).round(4).tolist()
        # Each scan against the mean of the others, as a new scan will be.
        summaries[_PATTERN] = _correlate_rows(edges, edges.sum(axis=0) - edges)
    ranges = {}
    for name, values in summaries.select_dtypes("number").dropna(axis=1, how="all").items():
        margin = _FAR * values.std(ddof=0) + 1e-6
        ranges[name] = [values.quantile(0.025) - margin, values.quantile(0.975) + margin]
    if _PATTERN in ranges:
        ranges[_PATTERN][1] = 1.0
    by_participant = summaries.assign(participant_id=training.table["participant_id"])
    categories = {
        name: list_common_categories(by_participant, name)
        for name in summaries.select_dtypes(exclude="number")
    }
    signatures = sorted(set(" ".join(training.table.get("signature", [])).split()))
    return {
        "signatures": signatures,
        "pattern": pattern,
        "ranges": ranges,
        "categories": categories,
    }


def assess(recipe: Recipe, training: dict[str, Any], cohort: Cohort) -> pd.DataFrame:
    summaries = _summaries(recipe, cohort)
    if training.get("pattern") and len(cohort):
        summaries[_PATTERN] = _correlate_rows(
            _sample_edges(cohort), np.array([training["pattern"]])
        )
    unusual = pd.DataFrame(index=summaries.index)
    if recipe.columns:
        unusual["no clinical input"] = cohort.table[recipe.columns].isna().all(axis=1)
    for name, values in summaries.items():
        if name in training["ranges"]:
            unusual[name] = values.notna() & ~values.astype(float).between(
                *training["ranges"][name]
            )
        elif training["categories"].get(name):
            unusual[name] = values.notna() & ~values.isin(training["categories"][name])
    names = [", ".join(unusual.columns[row]) or None for row in unusual.to_numpy(bool)]
    columns = {
        "in_training": _find_training_participants(cohort.table, training),
        "unlike_training": names,
    }
    return pd.DataFrame(columns, summaries.index).astype({"unlike_training": str})


def _find_training_participants(table: pd.DataFrame, training: dict[str, Any]) -> pd.Series:
    """Return whether any of each participant's scans was trained on; without scans, nothing."""
    seen = set(training.get("signatures", []))
    if not seen or "signature" not in table:
        return pd.Series(pd.NA, table.index, "boolean")
    shared_counts = table["signature"].map(lambda text: len(seen.intersection(text.split())))
    is_seen = (shared_counts.astype(int) >= MIN_SHARED_DIGESTS).groupby(table["participant_id"])
    return is_seen.transform("any").astype("boolean")


def _sample_edges(cohort: Cohort) -> np.ndarray:
    """Return evenly spaced edges of each scan, with a missing one as 0."""
    edges = [cohort.stored("fisher_z", scan_id) for scan_id in cohort.table["scan_id"]]
    step = len(edges[0]) // _PATTERN_EDGE_COUNT + 1
    return np.nan_to_num(np.array([row[::step] for row in edges], float))


def _correlate_rows(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = (rows - rows.mean(axis=1, keepdims=True) for rows in (first, second))
    norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return (first * second).sum(axis=1) / (norms + 1e-12)


def _summaries(recipe: Recipe, cohort: Cohort) -> pd.DataFrame:
    table = cohort.table[recipe.columns]
    if not cohort.features:
        return table

    def summarise(scan_id: str) -> list[float]:
        edges, nodes = cohort.stored("fisher_z", scan_id), cohort.stored("features", scan_id)
        return [
            np.nanmean(edges),
            np.nanstd(edges),
            np.nanmean(nodes[:, AUTOCORRELATIONS[0]]),
            np.isnan(nodes).mean(),
        ]

    names = ["mean connectivity", "spread of connectivity", "autocorrelation", "missing ROIs"]
    imaging = pd.DataFrame(map(summarise, cohort.table["scan_id"]), table.index, names, dtype=float)
    return table.join(imaging).assign(**{name: cohort.table[name] for name in ("site", "tr")})
