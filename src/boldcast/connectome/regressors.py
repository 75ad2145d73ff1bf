"""The regressors of each denoising preset, from confounds under fMRIPrep's names."""

from collections.abc import Mapping, Sequence

import numpy as np

from boldcast.imaging.confounds import MOTION, TISSUES
from boldcast.study.errors import ScanFault, listed

Confounds = Mapping[str, np.ndarray]


def regressors(preset: str, confounds: Confounds, frames: int) -> np.ndarray:
    trend = np.linspace(-1, 1, frames)[:, None]
    if preset == "none":
        return np.empty((frames, 0))
    if preset == "trend":
        return trend
    motion = _columns(confounds, MOTION)
    if preset == "default":
        both = np.hstack([motion, _lagged(motion)])
        return np.hstack([trend, both, both**2, _columns(confounds, TISSUES)])
    if preset == "36p":
        nine = np.hstack([motion, _columns(confounds, (*TISSUES, "global_signal"))])
        nine -= nine.mean(axis=0)
        both = np.hstack([nine, nine - _lagged(nine)])
        return np.hstack([trend, both, both**2])
    names = [name for name in confounds if "_comp_cor_" in name] or ["a_comp_cor_00"]
    return np.hstack([trend, motion, motion - _lagged(motion), _columns(confounds, names)])


def _lagged(columns: np.ndarray) -> np.ndarray:
    return np.vstack([columns[:1], columns[:-1]])


def _columns(confounds: Confounds, names: Sequence[str]) -> np.ndarray:
    if lacking := [n for n in names if n not in confounds or not np.isfinite(confounds[n]).all()]:
        raise ScanFault(f"the confounds have no complete {listed(lacking)} for this denoising")
    return np.column_stack([confounds[name] for name in names])
