"""Node features as models take them: samples by ROI by feature, imputed and at one TR."""

import numpy as np
from scipy import fft

from boldcast.connectome.connectivity import as_matrix
from boldcast.connectome.nodes import node_features
from boldcast.models.cohort import Cohort
from boldcast.models.edges import fit_reference, raw_edges
from boldcast.models.preparation import fit_preparation, prepare
from boldcast.models.protocol import Fitted, Recipe

_SAME_TR = 0.02
_PROFILES = {"profiles": "pearson", "tangent": "tangent"}


def fit_nodes(recipe: Recipe, train: Cohort) -> tuple[Fitted, np.ndarray]:
    """Lags count in the training scans' most common TR (the longest, in a tie)."""
    common = train.table["tr"].dropna().round(3).mode()
    fitted = Fitted({}, {"tr": float(common.max()) if len(common) else None})
    if recipe.settings["features"] == "tangent":
        fitted |= fit_reference(train)
    values = _raw(recipe, fitted, train)
    fitted |= fit_preparation(values, train, recipe)
    return fitted, prepare(values, train, fitted)


def nodes(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> np.ndarray:
    return prepare(_raw(recipe, fitted, cohort), cohort, fitted)


def network_of(cohort: Cohort, column: str = "network") -> tuple[np.ndarray, list[str]]:
    """Each ROI's network, by number, and the names. ROIs with none form a network of their own."""
    numbers, names = cohort.rois[column].fillna("none").factorize()
    return numbers, list(names)


def resampled(series: np.ndarray, tr: float, new_tr: float) -> np.ndarray:
    """Band-limited interpolation over the same span of time."""
    frames = max(round(len(series) * tr / new_tr), 4)
    spectrum = fft.dct(series.astype(float), axis=0, norm="forward")
    return fft.idct(spectrum, n=frames, axis=0, norm="forward")


def _raw(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> np.ndarray:
    if kind := _PROFILES.get(recipe.settings["features"]):
        return np.stack([as_matrix(edges) for edges in raw_edges(fitted, cohort, kind)])
    tr = fitted.facts["tr"]
    own_tr = dict(zip(cohort.table["scan_id"], cohort.table["tr"].astype(float), strict=True))

    def compute(scan_id: str) -> np.ndarray:
        if tr and abs(own_tr[scan_id] / tr - 1) > _SAME_TR:
            return node_features(resampled(cohort.stored("series", scan_id), own_tr[scan_id], tr))
        return cohort.stored("features", scan_id)

    return np.stack(cohort.each(("nodes", tr), compute))
