"""BOLD to T1w: rigid, from several starts, refined at the white-matter boundary, and scored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from boldcast.atlases.template import tissue_level
from boldcast.atlases.volume import Volume
from boldcast.imaging import fitting

MIN_ALIGNMENT = 0.25
_DOUBTFUL_ALIGNMENT = 0.35
_PITCHES_DEGREES = (0, -20, 20)
_BOUNDARY_REACH_MM = 2.0
_BOUNDARY_POINTS = 15_000
_BROAD_MM = 5

Distortion = Callable[[np.ndarray], np.ndarray | float]
"""For points of the T1w, how far the BOLD image shows them from where they are."""


def undistorted(_: np.ndarray) -> float:
    return 0.0


@dataclass(frozen=True)
class Target:
    """A participant's anatomy, as something to align any other contrast to."""

    t1w: Volume
    brain: np.ndarray
    tissue: Volume
    """From CSF (0) over grey (1) to white matter (2); values between are mixtures."""
    to_upright: np.ndarray
    """The rotation that takes directions in the T1w to the template's axes."""

    @classmethod
    def of(cls, t1w: Volume, brain: np.ndarray, t1w_to_template: Volume) -> Target:
        field = t1w_to_template
        steps = [np.diff(field.data, axis=axis).mean(axis=(0, 1, 2)) for axis in range(3)]
        linear = np.eye(3) + np.column_stack(steps) / field.voxel_mm
        tissue = t1w.with_data(tissue_level(t1w.data, t1w.data[brain]) * brain)
        return cls(t1w, brain, tissue, rotation_of(linear).T)

    def classes(self, spacing_mm: float, blur_mm: float, margin_mm: float) -> Classes:
        """Points in and near the brain, with the share of each kind of tissue around them."""
        maps = [image.smoothed(blur_mm) for image in self._maps]
        near = self._maps[0].with_data(self._distance_mm).coarsened(spacing_mm)
        points = near.points(near.data <= margin_mm)
        return Classes(points, np.column_stack([image.sample(points) for image in maps]))

    @cached_property
    def detail(self) -> Classes:
        """Points in the brain, with the tissue shares' departures from their local means."""
        fine, broad = (self.classes(4, blur_mm, margin_mm=0) for blur_mm in (1.2, _BROAD_MM))
        return Classes(fine.points, fine.shares - broad.shares)

    def boundary(self) -> tuple[np.ndarray, np.ndarray]:
        """Points on the surface of the white matter, and the outward normals there."""
        level = self.tissue.smoothed(0.8)
        white = level.data > 1.5
        shell = white & ~ndimage.binary_erosion(white)
        slope = np.stack([axis[shell] for axis in np.gradient(level.data)], axis=1)
        slope = slope @ np.linalg.inv(level.affine[:3, :3])
        steepness = np.linalg.norm(slope, axis=1, keepdims=True).clip(1e-3)
        normals = -slope / steepness
        points = level.points(shell) + normals * ((level.data[shell, None] - 1.5) / steepness)
        reach = normals * _BOUNDARY_REACH_MM
        inner, outer = self.tissue.sample(points - reach), self.tissue.sample(points + reach)
        sound = np.flatnonzero((inner > 1.7) & (outer > 0.5) & (outer < 1.3))
        chosen = sound[:: max(len(sound) // _BOUNDARY_POINTS, 1)]
        return points[chosen], normals[chosen]

    @cached_property
    def _maps(self) -> list[Volume]:
        """The brain, its grey and its white matter, and the bright tissue around it."""
        level = self.tissue.data
        outside = (self.t1w.data / np.median(self.t1w.data[self.brain])).clip(0, 1.5) * ~self.brain
        maps = (self.brain, 1 - abs(level - 1), (level - 1).clip(0), outside)
        return [self.t1w.with_data(data).coarsened(2.25) for data in maps]

    @cached_property
    def _distance_mm(self) -> np.ndarray:
        brain = self._maps[0]
        return ndimage.distance_transform_edt(brain.data < 0.5, sampling=brain.voxel_mm)


@dataclass(frozen=True)
class Classes:
    points: np.ndarray
    shares: np.ndarray

    def seen_in(self, image: Volume, matrix: np.ndarray) -> Classes:
        inside = image.contains(apply_affine(matrix, self.points))
        return Classes(self.points[inside], self.shares[inside])


def rotation_of(linear: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(linear)
    return left @ right


def search(flat: Volume, target: Target, distortion: Distortion = undistorted) -> np.ndarray:
    """The matrix from T1w points to the image: each start from coarse to fine, then the best."""

    def improved(matrix: np.ndarray, image: Volume, classes: Classes) -> np.ndarray:
        seen = classes.seen_in(flat, matrix)
        if len(seen.points) < 0.1 * len(classes.points):
            return matrix
        cost = fitting.unexplained(seen.shares)
        return fitting.fit(image, seen.points, cost, matrix, distortion(seen.points))[0]

    shape = target.classes(10, blur_mm=6, margin_mm=20)
    silhouette = flat.with_data(flat.data.clip(0, 0.9)).smoothed(6)
    coarse = silhouette, Classes(shape.points, shape.shares[:, :1])
    outline = flat.smoothed(3), target.classes(7, blur_mm=3, margin_mm=8)
    # Distortion and signal loss bend the brain's outline, so the last word goes to its interior.
    interior = _detail(flat), target.detail
    thinned = interior[0].smoothed(2), Classes(target.detail.points[::3], target.detail.shares[::3])
    starts = _starts(flat, target)
    placed = [improved(improved(improved(start, *coarse), *coarse), *outline) for start in starts]
    fits = [improved(matrix, *thinned) for matrix in (np.eye(4), *placed)]
    score = partial(alignment, flat, target, distortion=distortion)
    best = max(fits, key=score)
    if score(best) < _DOUBTFUL_ALIGNMENT:
        centre = target.detail.points.mean(axis=0)
        nearby = [matrix @ nudge for matrix in (best, placed[2]) for nudge in _nudges(centre)]
        best = max([best, *(improved(matrix, *thinned) for matrix in nearby)], key=score)
    return improved(improved(best, *interior), *interior)


def refine(
    flat: Volume, target: Target, matrix: np.ndarray, distortion: Distortion = undistorted
) -> np.ndarray | None:
    """Boundary-based registration (Greve and Fischl, 2009), or None if it aligns no better."""
    surface, normals = target.boundary()
    seen = flat.contains(apply_affine(matrix, surface))
    if seen.sum() < 500:
        return None
    reach = normals[seen] * _BOUNDARY_REACH_MM
    points = np.concatenate([surface[seen] + reach, surface[seen] - reach])
    offsets = distortion(points)
    grey, white = np.split(flat.sample(apply_affine(matrix, points) + offsets, extend=True), 2)
    # Grey is brighter than white matter in most EPI, but a short TR can reverse that.
    slope = 50 * np.sign(np.median(grey - white))

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        grey, white = np.split(values, 2)
        level = (grey + white) / 2 + 0.01
        contrast = (grey - white) / level
        agreement = np.tanh(slope * contrast)
        pull = -slope * (1 - agreement**2) / level / len(grey)
        by_value = np.concatenate([pull * (1 - contrast / 2), pull * (-1 - contrast / 2)])
        return 1 - agreement.mean(), by_value

    refined, _ = fitting.fit(flat, points, cost, matrix, offsets)
    before, after = (alignment(flat, target, each, distortion) for each in (matrix, refined))
    return refined if after >= before else None


def alignment(
    flat: Volume, target: Target, matrix: np.ndarray, distortion: Distortion = undistorted
) -> float:
    """How well the tissue classes predict the image's fine detail within the brain, from 0 to 1.

    Coarse structure and the brain's edge are left out: any head's outline fits any other's.
    """
    deep = abs(target.detail.shares[:, 0]) < 0.03
    seen = Classes(target.detail.points[deep], target.detail.shares[deep]).seen_in(flat, matrix)
    if len(seen.points) < 0.2 * deep.sum():
        return 0.0
    places = apply_affine(matrix, seen.points) + distortion(seen.points)
    values = _detail(flat).sample(places, extend=True)
    return float(np.sqrt(max(1 - fitting.unexplained(seen.shares[:, 1:3])(values)[0], 0)))


def _detail(flat: Volume) -> Volume:
    """Departures from the mean of the tissue nearby, with a soft limit on veins and dropout."""
    inside = (2.5 * (flat.data - 0.4)).clip(0.001, 1)
    total, weight = (
        flat.with_data(data).smoothed(_BROAD_MM) for data in (flat.data * inside, inside)
    )
    return flat.with_data(np.tanh((flat.data - total.data / weight.data) / 0.2))


def _starts(flat: Volume, target: Target) -> list[np.ndarray]:
    """The headers' pose; then centred on the brain, as the headers have it turned and upright."""
    centre = target.t1w.points(target.brain).mean(axis=0)
    solid = ndimage.binary_opening(flat.data > 0.6, iterations=2)
    shift = flat.points(solid if solid.any() else None).mean(axis=0) - centre
    axes = rotation_of(flat.affine[:3, :3])
    turns = [
        axes @ fitting.rotation(np.radians([pitch, 0, 0])) @ target.to_upright
        for pitch in _PITCHES_DEGREES
    ]
    centred = [fitting.about(centre, turn, shift) for turn in turns]
    return [np.eye(4), from_matvec(np.eye(3), shift), *centred]


def _nudges(centre: np.ndarray) -> list[np.ndarray]:
    steps = [*np.eye(3), *-np.eye(3)]
    shifts = [fitting.about(centre, np.eye(3), 8 * step) for step in steps]
    turns = [fitting.rotation(np.radians(10 * step)) for step in steps]
    return shifts + [fitting.about(centre, turn, np.zeros(3)) for turn in turns]
