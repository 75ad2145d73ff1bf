"""Band-pass, confound regression and censoring, as one orthogonal projection.

Filtering and regressing one after the other brings back what the first step removed. Here the
kept frames are projected onto the signals that lie inside the band and are orthogonal to every
regressor. The dimension of that space is the degrees of freedom left.
"""

from dataclasses import dataclass

import numpy as np

# A slow wave with less of its energy than this in the kept frames is not known from them.
_MIN_KEPT_ENERGY = 0.1


@dataclass(frozen=True)
class Projection:
    basis: np.ndarray
    """Orthonormal columns over the kept frames."""
    keep: np.ndarray

    @property
    def degrees_of_freedom(self) -> int:
        return self.basis.shape[1]

    def apply(self, series: np.ndarray) -> np.ndarray:
        """The whole series, with censored frames interpolated from their clean neighbours."""
        return bridge(self.basis @ (self.basis.T @ series[self.keep]), self.keep)


def projection(
    regressors: np.ndarray,
    keep: np.ndarray,
    tr: float,
    high_pass_hz: float | None,
    low_pass_hz: float | None,
) -> Projection:
    """The mean is always removed. `regressors` is time by any number of columns."""
    frames = len(keep)
    orders = np.arange(frames)
    hertz = orders / (2 * frames * tr)
    slow_enough = orders[hertz <= (low_pass_hz or np.inf)]
    cosines = np.cos(np.pi * (orders[keep, None] + 0.5) * slow_enough / frames)
    cosines *= np.sqrt(np.where(slow_enough == 0, 1, 2) / frames)
    band, strengths, _ = np.linalg.svd(cosines, full_matrices=False)
    band = band[:, strengths**2 > _MIN_KEPT_ENERGY]
    drifts = cosines[:, (slow_enough == 0) | (hertz[slow_enough] < (high_pass_hz or 0))]
    centred = regressors[keep] - regressors[keep].mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    varying = lengths > 1e-10 * np.linalg.norm(regressors[keep], axis=0)
    nuisance = band.T @ np.hstack([drifts, centred[:, varying] / lengths[varying]])
    directions, strengths, _ = np.linalg.svd(nuisance)
    return Projection(band @ directions[:, np.count_nonzero(strengths > 1e-8) :], keep)


def bridge(kept: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Fill censored frames linearly. At either end, hold the nearest value: never extrapolate."""
    position = np.interp(np.arange(len(keep)), np.flatnonzero(keep), np.arange(len(kept)))
    before = position.astype(int)
    after = np.minimum(before + 1, len(kept) - 1)
    return kept[before] + (position - before)[:, None] * (kept[after] - kept[before])
