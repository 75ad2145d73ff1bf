"""Heads made from a template brain, and BOLD runs of them with known motion and signals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage, sparse

from boldcast.atlases.template import Template, tissue_level
from boldcast.atlases.volume import Volume
from boldcast.imaging import fitting, transforms
from boldcast.simulate.signals import Signals

_BRAIN_CENTRE = np.array([0.0, -18.0, 10.0])
_SIGNAL_CHANGE = 0.008


@dataclass(frozen=True)
class Head:
    t1w: Volume
    epi: Volume
    """The same head in BOLD contrast, without bias or noise, on the grid of `t1w`."""
    to_template: Volume
    """A coarse field that takes points of the T1w to the template."""

    def in_template(self, points: np.ndarray) -> np.ndarray:
        return points + transforms.vectors_at(self.to_template, points)


@dataclass(frozen=True)
class Sequence:
    volumes: int = 200
    tr: float = 2.0
    voxel_mm: float = 4.0
    dummies: int = 0
    slice_axis: int = 2
    noise: float = 0.008

    @property
    def grid(self) -> Volume:
        return _centred_grid((176, 208, 168), self.voxel_mm)

    @property
    def slice_times(self) -> np.ndarray:
        """Interleaved."""
        count = self.grid.shape[self.slice_axis]
        return np.argsort([*range(0, count, 2), *range(1, count, 2)]) * self.tr / count


def simulate_head(template: Template, random: np.random.Generator) -> Head:
    """A head of its own size, shape and pose, with scalp, bias field and noise."""
    grid, knots = _centred_grid((192, 232, 208), 2), _centred_grid((208, 240, 224), 8)
    bumps = ndimage.gaussian_filter(random.normal(size=(*knots.shape, 3)), (2.5, 2.5, 2.5, 0))
    linear = fitting.rotation(np.radians(random.normal(0, [6, 2, 3]))) / random.uniform(
        0.86, 0.97, 3
    )
    moved = apply_affine(
        from_matvec(linear, _BRAIN_CENTRE + random.normal(0, 3, 3)), knots.points()
    )
    field = knots.with_data(
        (moved - knots.points()).reshape(bumps.shape) + 1.8 * bumps / bumps.std()
    )
    points = grid.points() + transforms.vectors_at(field, grid.points())

    def carried(values: np.ndarray) -> np.ndarray:
        return template.head.with_data(values).sample(points).reshape(grid.shape)

    padded = np.pad(template.mask, ((0, 0), (0, 0), (8, 0)))
    outside_mm = ndimage.distance_transform_edt(~padded, template.head.voxel_mm)[:, :, 8:]
    scalp = carried(np.exp(-(((outside_mm - 11) / 3.5) ** 2)))
    brain = template.head.data / np.percentile(template.head.data[template.mask], 90)
    t1w = (carried(brain) + 1.1 * scalp) * _bias(grid, random, 0.15)
    level = tissue_level(template.head.data, template.head.data[template.mask])
    epi = carried(np.interp(level, [0, 1, 2], [1.25, 1.0, 0.75]) * template.mask) + 0.15 * scalp
    noisy = abs(t1w + random.normal(0, 0.015, grid.shape))
    return Head(grid.with_data((600 * noisy).astype(np.int16)), grid.with_data(epi), field)


def simulate_motion(volumes: int, random: np.random.Generator, size: float = 1.0) -> np.ndarray:
    """Drift, jitter and a few jerks: shifts in mm, then turns in radians."""
    steps = random.normal(0, 0.012, (volumes, 6))
    steps[random.integers(volumes, size=3)] += random.normal(0, 0.12, (3, 6))
    path = steps.cumsum(axis=0) + random.normal(0, 0.008, (volumes, 6))
    return size * (path - path.mean(axis=0)) * [1, 1, 1, *[np.pi / 180] * 3]


def simulate_bold(
    head: Head,
    sequence: Sequence,
    motion: np.ndarray,
    random: np.random.Generator,
    activity: tuple[Template, sparse.csr_array, Signals] | None = None,
    pose: np.ndarray | None = None,
    distortion: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Volume:
    """`pose` takes the T1w to the scanner, where `distortion` says how far each point appears
    from its place. `activity` is an atlas's weights on a template, with its ROIs' signals."""
    grid = sequence.grid
    if pose is None:
        pose = from_matvec(
            fitting.rotation(np.radians(random.normal(0, 2, 3))), random.normal(0, 2, 3)
        )
    seen = true = grid.points()
    for _ in range(12 if distortion else 0):
        true = seen - distortion(true)  # type: ignore[misc]
    anatomy = head.epi.smoothed(0.42 * sequence.voxel_mm)
    anatomy = Volume(anatomy.data, pose @ anatomy.affine)
    near = np.flatnonzero(anatomy.smoothed(4).sample(true) > 0.01)
    changes = np.zeros((sequence.volumes, len(near)), np.float32)
    if activity:
        slices = np.unravel_index(near, grid.shape)[sequence.slice_axis]
        in_t1w = apply_affine(np.linalg.inv(pose), true[near])
        shares = _roi_shares(head, in_t1w, *activity[:2], sequence.voxel_mm)
        starts = (np.arange(sequence.volumes) - sequence.dummies) * sequence.tr
        for number, delay in enumerate(sequence.slice_times):
            changes[:, slices == number] = (
                shares[slices == number] @ activity[2].at(starts + delay).T
            ).T
    gain = 1000 * _bias(grid, random, 0.25).ravel()[near]
    series = np.empty((*grid.shape, sequence.volumes), np.int16, order="F")
    for frame, (change, row) in enumerate(zip(changes, motion, strict=True)):
        moved = np.linalg.inv(from_matvec(fitting.rotation(row[3:]), row[:3]))
        unsteady = 1 + 0.25 * 0.5**frame * (frame < sequence.dummies)
        image = random.standard_normal(len(seen), np.float32) * 1000 * sequence.noise
        tissue = anatomy.sample(apply_affine(moved, true[near]))
        image[near] += tissue * gain * unsteady * (1 + _SIGNAL_CHANGE * change)
        series[..., frame] = abs(image).round().reshape(grid.shape)
    return grid.with_data(series)


def _roi_shares(
    head: Head, points: np.ndarray, template: Template, rois: sparse.csr_array, voxel_mm: float
) -> sparse.csr_array:
    """Voxels by ROI, from eight points within each voxel."""
    by_voxel, centres = sparse.csr_array(rois.T), head.in_template(points)
    shares = 0
    for corner in np.ndindex(2, 2, 2):
        voxels = template.head.voxels(centres + (np.array(corner) - 0.5) * voxel_mm / 2)
        flat = np.ravel_multi_index(
            tuple(voxels.round().astype(int).T), template.head.shape, "clip"
        )
        shares = shares + by_voxel[flat] / 8
    return shares


def _centred_grid(extent_mm: tuple[int, ...], voxel_mm: float) -> Volume:
    shape = np.round(np.array(extent_mm) / voxel_mm).astype(int)
    affine = from_matvec(np.eye(3) * voxel_mm, -(shape - 1) * voxel_mm / 2)
    return Volume(np.zeros(shape, np.float32), affine)


def _bias(grid: Volume, random: np.random.Generator, size: float) -> np.ndarray:
    places = grid.points() / 80
    logs = places @ random.normal(0, 0.6, 3) + places**2 @ random.normal(0.3, 0.4, 3)
    return np.exp(size * logs).reshape(grid.shape)
