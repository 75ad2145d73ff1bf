"""Is a model's AUC better than chance, or than another model's?

Resampling participants ignores that the training sets vary too, so its p-values are given as the
NetHGL paper has them, but verdicts on cross-validation rest on the corrected repeated t-test
(Nadeau and Bengio, 2003). A held-out cohort is scored by one fixed model, so there it is valid.
"""

import numpy as np
import pandas as pd
from scipy import stats

from boldcast.evaluation.splits import CROSS_VALIDATION

CHANCE = "chance"
ALPHA = 0.05
COLUMNS = [
    *("cohort", "model", "against", "family", "difference", "ci_low", "ci_high", "p", "p_holm"),
    *("verdict", "p_normal", "p_normal_holm", "p_t", "p_t_holm"),
]


def compare(
    difference: pd.DataFrame, cohort: str, clusters: int, test_to_train: float, floor: float = 0.0
) -> dict[str, float]:
    """`difference` is bootstrap replicates by split, with the observed values in row 0.

    `floor` is the least variance that one split's difference can have under the null.
    """
    observed = difference.iloc[0].dropna()
    mean, splits = observed.mean(), len(observed)
    spread = difference.iloc[1:].mean(axis=1).std()
    if cohort == CROSS_VALIDATION:
        variance = np.maximum(observed.var(), floor) * (1 / max(splits, 1) + test_to_train)
        error, freedom = np.sqrt(variance), splits - 1
    else:
        error, freedom = np.maximum(spread, np.sqrt(floor)), clusters - 1
    reach = stats.t.ppf(1 - ALPHA / 2, freedom) * error
    return {
        "difference": mean,
        "ci_low": mean - reach,
        "ci_high": mean + reach,
        "p": _two_sided(mean, error, stats.t(freedom)),
        "p_normal": _two_sided(mean, spread, stats.norm),
        "p_t": _two_sided(mean, spread, stats.t(clusters - 1)),
    }


def null_variance(predictions: pd.DataFrame) -> float:
    """That of a split's AUC if its samples were independent and unrelated to the labels."""
    counts = pd.crosstab(predictions["split"], predictions["label"]).reindex(columns=[0, 1])
    zeros, ones = counts[(counts > 0).all(axis=1)].to_numpy(float).T
    return float(np.mean((zeros + ones + 1) / (12 * zeros * ones))) if len(ones) else np.nan


def holm(p: pd.Series) -> pd.Series:
    ordered = p.dropna().sort_values()
    adjusted = (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(p.index)


def with_verdicts(rows: list[dict]) -> pd.DataFrame:
    """Holm's correction within each family, and what may be said after it."""
    table = pd.DataFrame(rows, columns=COLUMNS)
    for column in ("p", "p_normal", "p_t"):
        table[f"{column}_holm"] = table.groupby(["cohort", "family"])[column].transform(holm)
    direction = np.where(table["difference"] > 0, "better", "worse")
    return table.assign(verdict=np.where(table["p_holm"] < ALPHA, direction, "not shown"))


def _two_sided(mean: float, error: float, distribution: stats.rv_continuous) -> float:
    if error == 0:
        return 1.0 if mean == 0 else np.nan
    return float(2 * distribution.sf(abs(mean) / error))
