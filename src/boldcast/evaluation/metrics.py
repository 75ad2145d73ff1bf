"""Metrics under sample weights, so that thousands of bootstrap replicates are a few products."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import logit

from boldcast.evaluation.regression import fit_logistic
from boldcast.models.conformal import NOT_REMIT, REMIT, UNCERTAIN

REPLICATES = 2000
Metrics = dict[str, np.ndarray]


def auc(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One value for each row of `weights`. Ties count half."""
    order = np.argsort(scores, kind="stable")
    starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    ones, zeros = (
        np.add.reduceat(weights[:, order] * (labels[order] == label), starts, axis=1)
        for label in (1, 0)
    )
    wins = (ones * (zeros.cumsum(axis=1) - zeros / 2)).sum(axis=1)
    return _ratio(wins, ones.sum(axis=1) * zeros.sum(axis=1))


def plain_auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """NaN where there is only one class."""
    return float(auc(labels, scores, np.ones((1, len(labels))))[0])


def weighted_metrics(split: pd.DataFrame, weights: np.ndarray) -> Metrics:
    """For one split's predictions. Where a model abstains, the rest is scored."""
    answered = split["probability"].notna().to_numpy()
    coverage = _ratio(weights @ answered, weights.sum(axis=1))
    if not answered.any():
        return {"coverage": coverage}
    split, weights = split[answered], weights[:, answered]
    labels, scores = split["label"].to_numpy(), split["probability"].to_numpy()
    called = scores >= split["threshold"].to_numpy()
    hit, false_alarm, miss, rejection = (
        weights @ ((called == call) & (labels == label))
        for call, label in ((1, 1), (1, 0), (0, 1), (0, 0))
    )
    sensitivity, specificity = _ratio(hit, hit + miss), _ratio(rejection, rejection + false_alarm)
    found = {
        "auc": auc(labels, scores, weights),
        "accuracy": _ratio(hit + rejection, weights.sum(axis=1)),
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": _ratio(hit, hit + false_alarm),
        "npv": _ratio(rejection, rejection + miss),
        "f1": _ratio(2 * hit, 2 * hit + false_alarm + miss),
        "brier": _ratio(weights @ (scores - labels) ** 2, weights.sum(axis=1)),
        "calibration_slope": calibration_slope(split, weights),
        "calibration_in_the_large": _ratio(weights @ (labels - scores), weights.sum(axis=1)),
        "coverage": coverage,
    }
    if "answer" in split:
        wrong = split["answer"].to_numpy() == np.where(labels == 1, NOT_REMIT, REMIT)
        decided = split["answer"].to_numpy() != UNCERTAIN
        found["conformal_coverage"] = _ratio(weights @ ~wrong, weights.sum(axis=1))
        found["decided"] = _ratio(weights @ decided, weights.sum(axis=1))
    return found


def calibration_slope(answered: pd.DataFrame, weights: np.ndarray) -> np.ndarray:
    logits = logit(answered["probability"].to_numpy().clip(1e-6, 1 - 1e-6))
    design = np.column_stack([np.ones(len(logits)), logits])
    return fit_logistic(design, answered["label"].to_numpy(), weights)[:, 1]


def resample(groups: pd.Series, seed: int) -> pd.DataFrame:
    """How often each participant is drawn: once in row 0, then in each bootstrap replicate.

    `groups` maps participants to their clusters. One set of draws serves all splits and models.
    """
    numbers, names = groups.factorize(sort=True)
    even = np.full(len(names), 1 / len(names))
    draws = np.random.default_rng(seed).multinomial(len(names), even, REPLICATES)
    counts = np.vstack([np.ones(len(names)), draws]).astype(np.float32)
    return pd.DataFrame(counts[:, numbers], columns=groups.index)


def by_split(predictions: pd.DataFrame, draws: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each metric, a table of replicates by split."""
    scored = {
        number: weighted_metrics(split, draws[split["participant_id"]].to_numpy(float))
        for number, split in predictions.groupby("split")
    }
    names = max(scored.values(), key=len)
    tables = {
        name: pd.DataFrame({number: split.get(name, np.nan) for number, split in scored.items()})
        for name in names
    }
    # In a test part of a few dozen, a slope is biased upwards, or infinite.
    if len(answered := predictions.dropna(subset="probability")):
        weights = draws[answered["participant_id"]].to_numpy(float)
        tables["pooled_calibration_slope"] = pd.DataFrame(calibration_slope(answered, weights))
    return tables


def summarise(replicates: pd.DataFrame) -> dict[str, float]:
    """The mean over splits and its percentile interval. A split with one class is passed over."""
    means = replicates.mean(axis=1).to_numpy()
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        low, high = np.nanpercentile(means[1:], [2.5, 97.5])
    return {"value": means[0], "ci_low": low, "ci_high": high}


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)
