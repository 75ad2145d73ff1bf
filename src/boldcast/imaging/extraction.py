"""ROI signals straight from native voxels.

Warping, interpolating and averaging are all linear, so they compose into one sparse matrix of
ROIs by native voxels. No series is ever resampled to the template.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import fft, sparse

from boldcast.atlases.volume import Volume

COMPONENTS = 5
_COMPONENT_VOXELS = 3000
_DRIFT_SECONDS = 128


@dataclass(frozen=True)
class Averaging:
    matrix: sparse.csr_array
    """ROIs by the grid's voxels in Fortran order, as a file stores them. Rows sum to 1 or 0."""
    coverage: np.ndarray
    """The share of each ROI's volume that has usable signal."""


def averaging(rois: sparse.csr_array, points: np.ndarray, usable: Volume) -> Averaging:
    """`rois` weighs template voxels, and `points` says where those lie in the BOLD image."""
    needed = np.flatnonzero(np.bincount(rois.indices, minlength=len(points)))
    corners, along = usable.corners(points[needed])
    x, y, z = np.stack([1 - along, along], axis=1)
    weights = x[:, None, None] * y[:, None] * z * usable.data.ravel()[corners]
    weights *= usable.contains(points[needed])
    stored = np.arange(usable.data.size).reshape(usable.shape, order="F").ravel()[corners]
    interpolation = sparse.csr_array(
        (
            weights.reshape(8, -1).T.ravel(),
            stored.reshape(8, -1).T.ravel(),
            8 * np.arange(len(needed) + 1),
        ),
        shape=(len(needed), usable.data.size),
    )
    matrix = rois[:, needed] @ interpolation
    covered = matrix.sum(axis=1)
    scale = sparse.diags_array(1 / np.maximum(covered, 1e-9))
    return Averaging(sparse.csr_array(scale @ matrix), covered / np.maximum(rois.sum(axis=1), 1e-9))


def signals(matrix: sparse.csr_array, blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Time by the matrix's rows, from (x, y, z, time) blocks."""
    used = np.flatnonzero(np.bincount(matrix.indices, minlength=matrix.shape[1]))
    narrow = matrix[:, used].astype(float)
    voxels_by_time = (block.reshape(-1, block.shape[3], order="F") for block in blocks)
    return np.concatenate([(narrow @ block[used]).T for block in voxels_by_time])


def strongest_voxels(row: sparse.csr_array) -> sparse.csr_array:
    """A matrix that picks, one to a row, voxels that lie mostly within one region."""
    strong = np.sort(row.indices[row.data > 0.5 * row.data.max(initial=0)])
    strong = strong[:: len(strong) // _COMPONENT_VOXELS + 1]
    return sparse.eye_array(row.shape[1], format="csr")[strong]


def noise_components(voxels: np.ndarray, tr: float) -> np.ndarray:
    """aCompCor (Behzadi et al., 2007): the first principal time courses, without slow drift."""
    spectrum = fft.dct(voxels, axis=0, norm="ortho")
    spectrum[: int(2 * len(voxels) * tr / _DRIFT_SECONDS) + 1] = 0
    spectrum /= np.maximum(np.linalg.norm(spectrum, axis=0), 1e-9)
    strengths, vectors = np.linalg.eigh(spectrum @ spectrum.T)
    real = vectors[:, strengths > 1e-9 * max(strengths[-1], 1e-9)]
    return fft.idct(real[:, ::-1][:, :COMPONENTS], axis=0, norm="ortho")
