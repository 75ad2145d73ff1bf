"""A 3D image and its place in the world. Points are (n, 3) arrays in RAS millimetres."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import nibabel as nb
import numpy as np
from isal import igzip
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from nibabel.filebasedimages import ImageFileError
from scipy import ndimage

from boldcast.study.files import atomic

UNREADABLE = (ImageFileError, OSError, EOFError, zlib.error)


@dataclass(frozen=True)
class Volume:
    data: np.ndarray
    affine: np.ndarray

    @classmethod
    def load(cls, path: Path | str) -> Volume:
        """Read an image that Boldcast wrote or verified. Users' scans go through `headers`."""
        image = nb.as_closest_canonical(nb.squeeze_image(nb.load(path, mmap=False)))
        return cls(image.get_fdata(dtype=np.float32), image.affine)

    def image(self) -> nb.Nifti1Image:
        data = self.data.astype(np.uint8) if self.data.dtype == bool else self.data
        image = nb.Nifti1Image(data, self.affine)
        image.set_qform(self.affine, code=1)
        image.set_sform(self.affine, code=1)
        image.header.set_xyzt_units("mm", "sec")
        return image

    def save(self, path: Path | str) -> None:
        save_image(self.image(), Path(path))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape[:3]

    @property
    def voxel_mm(self) -> np.ndarray:
        return voxel_sizes(self.affine)

    def with_data(self, data: np.ndarray) -> Volume:
        return replace(self, data=data)

    def points(self, mask: np.ndarray | None = None) -> np.ndarray:
        """The centres of the voxels in `mask`, or of all voxels, in C order."""
        inside = np.ones(self.shape, bool) if mask is None else mask
        return apply_affine(self.affine, np.argwhere(inside))

    def voxels(self, points: np.ndarray) -> np.ndarray:
        return apply_affine(np.linalg.inv(self.affine), points)

    def contains(self, points: np.ndarray) -> np.ndarray:
        voxels = self.voxels(points)
        return np.all((voxels >= -0.5) & (voxels <= np.array(self.shape) - 0.5), axis=1)

    def sample(self, points: np.ndarray, order: int = 1, extend: bool = False) -> np.ndarray:
        """Values at `points`: zero outside the grid, or the edge's value with `extend`."""
        return ndimage.map_coordinates(
            self.data,
            self.voxels(points).T,
            output=np.float32,
            order=order,
            mode="nearest" if extend else "grid-constant",
        )

    def corners(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For linear interpolation: each point's 8 voxels, as (2, 2, 2, n) indices in C order, and
        how far along its cell the point lies, as (3, n). Points outside move to the edge."""
        last = np.array(self.shape)[:, None] - 1
        voxels = self.voxels(points).T.clip(0, last)
        low = np.minimum(voxels.astype(np.intp), last - 1)
        strides = np.array([self.shape[1] * self.shape[2], self.shape[2], 1])
        offsets = np.tensordot(strides, np.indices((2, 2, 2)), axes=1)
        return offsets[..., None] + strides @ low, (voxels - low).astype(np.float32)

    def onto(
        self, grid: Volume, transform: np.ndarray | None = None, extend: bool = False
    ) -> Volume:
        """Resample onto `grid`. `transform` takes the grid's points to this volume's."""
        world = grid.affine if transform is None else transform @ grid.affine
        data = ndimage.affine_transform(
            self.data,
            np.linalg.inv(self.affine) @ world,
            output_shape=grid.shape,
            output=np.float32,
            order=1,
            mode="nearest" if extend else "grid-constant",
        )
        return grid.with_data(data)

    def smoothed(self, sigma_mm: float) -> Volume:
        sigma = sigma_mm / self.voxel_mm
        data = self.data.astype(np.float32, copy=False)
        return self.with_data(ndimage.gaussian_filter(data, sigma, mode="nearest", truncate=3))

    def cropped(self, box: tuple[slice, ...]) -> Volume:
        corner = from_matvec(np.eye(3), [edge.start for edge in box])
        return Volume(self.data[box], self.affine @ corner)

    def box_around(self, mask: np.ndarray, margin_mm: float) -> tuple[slice, ...]:
        (tight,) = ndimage.find_objects(mask.astype(np.uint8))
        margins = np.ceil(margin_mm / self.voxel_mm).astype(int)
        return tuple(
            slice(max(edge.start - margin, 0), min(edge.stop + margin, size))
            for edge, margin, size in zip(tight, margins, self.shape, strict=True)
        )

    def coarsened(self, voxel_mm: float) -> Volume:
        """Average onto voxels of about `voxel_mm` over the same field; coarser axes are kept."""
        data, steps = self.data.astype(np.float32, copy=False), []
        for axis, size in enumerate(self.shape):
            count = min(size, round(size * self.voxel_mm[axis] / voxel_mm))
            steps.append(size / count)
            if count < size:
                averaged = np.tensordot(_overlaps(size, count), data, axes=(1, axis))
                data = np.moveaxis(averaged, 0, axis)
        rescale = from_matvec(np.diag(steps), (np.array(steps) - 1) / 2)
        return Volume(np.ascontiguousarray(data), self.affine @ rescale)

    def upright(self, centre: np.ndarray) -> Volume:
        """The same voxels with the header's rotation dropped and voxel `centre` at the origin."""
        return Volume(self.data, from_matvec(np.diag(self.voxel_mm), -centre * self.voxel_mm))


def save_image(image: nb.Nifti1Image, path: Path) -> None:
    with atomic(path) as partial:
        if path.suffix == ".gz":
            partial.write_bytes(igzip.compress(image.to_bytes(), compresslevel=1, mtime=0))
        else:
            image.to_filename(partial)


def _overlaps(size: int, count: int) -> np.ndarray:
    """The share that each of `size` cells has in each of `count` cells over the same length."""
    edges, cells = np.linspace(0, size, count + 1), np.arange(size)
    shared = np.minimum(edges[1:, None], cells + 1) - np.maximum(edges[:-1, None], cells)
    return (shared.clip(0) * count / size).astype(np.float32)
