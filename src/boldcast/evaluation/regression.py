"""Many small logistic regressions at once, for bootstraps and permutations."""

import numpy as np
from scipy.special import expit


def fit_logistic(design: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Coefficients (fits, k) for one (n, k) design under (fits, n) weights; NaN with no maximum."""
    k = design.shape[1]
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
    beta = np.zeros((len(weights), k))
    for _ in range(30):
        fitted = expit(beta @ design.T)
        hessian = ((weights * fitted * (1 - fitted)) @ products).reshape(-1, k, k)
        gradient = (weights * (labels - fitted)) @ design
        step = np.linalg.solve(hessian + 1e-10 * np.eye(k), gradient[..., None])[..., 0]
        beta += step
        if not (moving := abs(step).max(axis=1) > 1e-6).any():
            break
    return np.where(moving[:, None], np.nan, beta)
