"""From members' held-out scores to one calibrated probability.

    logit = b + sum_m w_m (score_m - mean_m) / sd_m
    penalty = _WHEN_WEAK log(1 + W) + _WHEN_STRONG W - _FLOOR sum_m log(w_m),   W = sum_m w_m

The first term pulls a weak blend towards the share who remit. The second bounds one that all but
separates the outcomes. The third keeps every weight above zero, so that members that a small cohort
cannot tell apart are averaged.
"""

import numpy as np
from scipy import optimize
from scipy.special import expit

from boldcast.models.logistic import log_loss
from boldcast.models.protocol import Arrays

_WHEN_WEAK, _WHEN_STRONG, _FLOOR = 3.5, 0.3, 0.1


def fit_blend(scores: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> Arrays:
    """`scores` is samples by member. `shares` add up to 1 for each participant."""
    centre, spread = scores.mean(axis=0), scores.std(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
    z = (scores - centre) * scale

    def cost(guess: np.ndarray) -> tuple[float, np.ndarray]:
        intercept, weights = guess[0], guess[1:]
        logits = intercept + z @ weights
        total = weights.sum()
        penalty = _WHEN_WEAK * np.log1p(total) + _WHEN_STRONG * total
        penalty -= _FLOOR * np.log(weights).sum()
        error = shares * (expit(logits) - labels)
        pull = _WHEN_WEAK / (1 + total) + _WHEN_STRONG - _FLOOR / weights
        slope = np.append(error.sum(), error @ z + pull)
        return shares.sum() * log_loss(logits, labels, shares) + penalty, slope

    bounds = [(-10, 10), *[(1e-6, None)] * len(centre)]
    best = optimize.minimize(cost, np.full(len(bounds), 0.1), jac=True, bounds=bounds).x
    return {"intercept": best[:1], "weights": best[1:], "centre": centre, "scale": scale}


def slopes(blend: Arrays) -> np.ndarray:
    """What one unit of each member's score adds to the logit."""
    return blend["weights"] * blend["scale"]


def blended(blend: Arrays, scores: np.ndarray) -> np.ndarray:
    return expit(blend["intercept"] + ((scores - blend["centre"]) * slopes(blend)).sum(axis=1))
