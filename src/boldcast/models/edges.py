"""Connectivity as models take it: samples by edge, imputed and, if asked, harmonised.

A scan's tangent vector is log(R^-1/2 C R^-1/2), for its shrunk correlation C and the training
scans' mean R (Varoquaux et al., 2010).
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from boldcast.connectome import connectivity
from boldcast.models.cohort import Cohort
from boldcast.models.preparation import fit_preparation, prepare
from boldcast.models.protocol import Fitted, Recipe

FURTHER_SHRINKAGE = 0.3
"""Ledoit and Wolf take frames to be independent, and so shrink a slow signal too little."""


def fit_edges(
    recipe: Recipe, train: Cohort, kind: str, shrinkage: float = FURTHER_SHRINKAGE
) -> tuple[Fitted, np.ndarray]:
    """`kind` is pearson, partial or tangent. Only the last uses `shrinkage`."""
    fitted = fit_reference(train, shrinkage) if kind == "tangent" else Fitted({})
    values = raw_edges(fitted, train, kind)
    fitted |= fit_preparation(values, train, recipe)
    return fitted, prepare(values, train, fitted)


def edges(fitted: Fitted, cohort: Cohort, kind: str) -> np.ndarray:
    return prepare(raw_edges(fitted, cohort, kind), cohort, fitted)


def fit_reference(train: Cohort, shrinkage: float = FURTHER_SHRINKAGE) -> Fitted:
    total = np.zeros((len(train.rois),) * 2)
    for matrix in _correlations(train):
        total += np.nan_to_num(matrix)
    reference = _shrunk(total / len(train), shrinkage).astype(np.float32)
    np.fill_diagonal(reference, 1)
    return Fitted({"reference": reference}, {"shrinkage": shrinkage} if shrinkage else {})


def raw_edges(fitted: Fitted, cohort: Cohort, kind: str) -> np.ndarray:
    if kind == "pearson":
        return cohort.stack("fisher_z")
    if kind == "partial":
        return np.stack(partial_z(cohort))
    reference, shrinkage = fitted.arrays["reference"], fitted.facts.get("shrinkage", 0.0)
    whitener = _of_eigenvalues(reference.astype(float), lambda v: v**-0.5).astype(np.float32)
    values = np.empty((len(cohort), len(reference) * (len(reference) - 1) // 2), np.float32)
    for row, matrix in zip(values, _correlations(cohort), strict=True):
        whitened = whitener @ completed(_shrunk(matrix, shrinkage), reference) @ whitener
        row[:] = connectivity.upper_triangle(_of_eigenvalues(whitened, np.log))
    return values


def partial_z(cohort: Cohort) -> list[np.ndarray]:
    def compute(scan_id: str) -> np.ndarray:
        return connectivity.fisher_z(connectivity.partial_correlation(cohort.kept_series(scan_id)))

    return cohort.each("partial", compute)


def completed(matrix: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Missing ROIs relate to the rest as in the reference. Unlike a mean filled in edge by edge,
    that keeps the matrix positive definite."""
    gap = np.isnan(np.diag(matrix))
    if not gap.any():
        return matrix
    seen = ~gap
    loading = np.zeros((len(matrix), seen.sum()), np.float32)
    loading[seen] = np.eye(seen.sum())
    loading[gap] = np.linalg.solve(reference[seen][:, seen], reference[seen][:, gap]).T
    departure = (matrix - reference)[seen][:, seen]
    return reference + loading @ departure @ loading.T


def _correlations(cohort: Cohort) -> list[np.ndarray]:
    def compute(scan_id: str) -> np.ndarray:
        return connectivity.shrunk_correlation(cohort.kept_series(scan_id))

    return cohort.each("shrunk", compute)


def _shrunk(matrix: np.ndarray, shrinkage: float) -> np.ndarray:
    return (1 - shrinkage) * matrix + shrinkage * np.eye(len(matrix), dtype=matrix.dtype)


def _of_eigenvalues(matrix: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    return (vectors * function(values.clip(1e-6))) @ vectors.T
