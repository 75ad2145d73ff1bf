"""Conformal answers: remit, not remit, or uncertain where neither is likely enough."""

import numpy as np

REMIT, NOT_REMIT, UNCERTAIN = "remit", "not remit", "uncertain"


def certainty_needed(
    probabilities: np.ndarray, labels: np.ndarray, shares: np.ndarray, confidence: float
) -> float:
    """The conformal quantile of 1 - P(the true outcome), from held-out probabilities.

    `shares` add up to 1 for each participant. Under 0.5 it would leave some with no answer at all.
    """
    level = confidence * (1 + 1 / shares.sum())
    if level > 1:
        return 1.0  # Too few participants to promise that much.
    misfit = abs(labels - probabilities)
    return max(float(np.quantile(misfit, level, weights=shares, method="inverted_cdf")), 0.5)


def answer(probabilities: np.ndarray, certainty: float) -> np.ndarray:
    decided = [probabilities > certainty, 1 - probabilities > certainty]
    return np.select(decided, [REMIT, NOT_REMIT], UNCERTAIN)
