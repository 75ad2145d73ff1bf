"""Ridge logistic regression, with held-out scores from the same pass."""

from collections.abc import Iterable

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from boldcast.models.protocol import Arrays


def cross_fit(
    features: np.ndarray, labels: np.ndarray, folds: Iterable[np.ndarray], c: float
) -> tuple[Arrays, np.ndarray]:
    """The weights from all rows, and each fold's logits from the rows outside it.

    A fold is a mask of rows. `features` is centred in place.
    """
    centre = features.mean(axis=0)
    features -= centre
    wide = features.shape[1] > len(features)
    design = _within_span(features) if wide else features.astype(float)
    regression = LogisticRegression(alpha=1 / c, max_iter=2000)
    held_out = np.full(len(labels), np.nan)
    for fold in folds:
        held_out[fold] = regression.fit(design[~fold], labels[~fold]).decision_function(
            design[fold]
        )
    weights = regression.fit(design, labels).coef_[0]
    if wide:
        by_row = design @ (weights / (design**2).sum(axis=0))
        weights = by_row.astype(features.dtype) @ features
    intercept = regression.intercept_ - centre.astype(float) @ weights
    return {"weights": weights, "intercept": intercept}, held_out


def fit_twice(
    features: np.ndarray, labels: np.ndarray, training_rows: int, c: float
) -> tuple[Arrays, np.ndarray]:
    """The weights from all rows, and the later rows' probabilities from the earlier rows alone."""
    later = np.arange(len(labels)) >= training_rows
    arrays, held_out = cross_fit(features, labels, [later], c)
    return arrays, expit(held_out[later])


def probability(arrays: Arrays, features: np.ndarray) -> np.ndarray:
    # Row by row, so that a sample's last digits do not depend on who else is scored.
    logits = np.array([row.astype(float) @ arrays["weights"] for row in features])
    return expit(logits + arrays["intercept"])


def log_loss(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    return float(np.average(np.logaddexp(0, logits * (1 - 2 * labels)), weights=weights))


def _within_span(features: np.ndarray) -> np.ndarray:
    """The rows on their principal axes. The solution lies there, where the problem is small."""
    strengths, vectors = np.linalg.eigh((features @ features.T).astype(float))
    real = strengths > 1e-6 * strengths[-1]
    real[-1] = True
    return vectors[:, real] * np.sqrt(strengths[real].clip(1e-30))
