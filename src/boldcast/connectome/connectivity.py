"""Functional connectivity. Series are time by ROI, and a missing ROI is a column of NaN."""

import numpy as np

_MAX_CORRELATION = 1 - 1e-7


def standardized(series: np.ndarray) -> np.ndarray:
    centred = series - series.mean(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return centred / centred.std(axis=0)


def pearson(series: np.ndarray) -> np.ndarray:
    scores = standardized(series)
    return scores.T @ scores / len(scores)


def shrunk_correlation(series: np.ndarray) -> np.ndarray:
    """Ledoit and Wolf's estimate, which can be inverted with fewer frames than ROIs."""
    from sklearn.covariance import ledoit_wolf_shrinkage

    present = ~np.isnan(series[0])
    shrinkage = max(ledoit_wolf_shrinkage(standardized(series[:, present])), 1e-3)
    return (1 - shrinkage) * pearson(series) + shrinkage * np.eye(series.shape[1])


def partial_correlation(series: np.ndarray) -> np.ndarray:
    present = ~np.isnan(series[0])
    precision = np.linalg.inv(shrunk_correlation(series[:, present]))
    scale = np.sqrt(np.diag(precision))
    partial = np.full((len(present), len(present)), np.nan)
    partial[np.ix_(present, present)] = -precision / np.outer(scale, scale)
    return partial


def upper_triangle(matrix: np.ndarray) -> np.ndarray:
    """By rows, without the diagonal."""
    return matrix[~np.tri(len(matrix), dtype=bool)]


def fisher_z(correlation: np.ndarray) -> np.ndarray:
    bounded = upper_triangle(correlation).clip(-_MAX_CORRELATION, _MAX_CORRELATION)
    return np.arctanh(bounded).astype(np.float32)


def as_matrix(edges: np.ndarray) -> np.ndarray:
    """The symmetric matrix of an upper triangle, with zeros on its diagonal."""
    size = round((1 + np.sqrt(1 + 8 * len(edges))) / 2)
    matrix = np.zeros((size, size), edges.dtype)
    matrix[~np.tri(size, dtype=bool)] = edges
    return matrix + matrix.T
