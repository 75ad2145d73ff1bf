"""T1w to template: bias field, affine, warp, and the masks that follow from them."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from boldcast.atlases.template import WHITE, Template
from boldcast.atlases.volume import Volume
from boldcast.imaging import transforms
from boldcast.imaging.engines import Engine
from boldcast.study.errors import ScanFault

WORKING_VOXEL_MM = 1.5
MIN_ALIGNMENT = 0.6
_GOOD_ALIGNMENT = 0.75
_HEAD_HEIGHT_MM = 190
_PLAUSIBLE_SIZE = (0.35, 1.6)


@dataclass(frozen=True)
class Anatomy:
    t1w: Volume
    """Bias-corrected, and cropped to the brain and its surroundings."""
    brain: np.ndarray
    """On the grid of `t1w`."""
    t1w_to_template: Volume
    alignment: float


def normalize(t1w: Volume, template: Template, engine: Engine) -> Anatomy:
    head = _without_neck(t1w.coarsened(WORKING_VOXEL_MM))
    # Registering upright and centred makes the result independent of the pose in the header.
    centre = np.array(ndimage.center_of_mass(_bright(head)))
    upright = _without_glare(engine.correct_bias(head.upright(centre)))
    best, points = -np.inf, np.empty(0)
    for attempt in range(engine.ATTEMPTS):
        landed = transforms.destinations(engine.register(upright, template, attempt))
        if (score := alignment(upright, template, landed)) > best:
            best, points = score, landed
        if best >= _GOOD_ALIGNMENT:
            break
    if best < MIN_ALIGNMENT:
        raise ScanFault(
            f"the T1w did not align to the template (alignment {best:.2f}, under {MIN_ALIGNMENT})"
        )
    points = apply_affine(head.affine @ np.linalg.inv(upright.affine), points)
    corrected = head.with_data(upright.data)
    brain = _scattered(template.mask.ravel(), points, corrected, blur_mm=1.5) > 0.5
    box = corrected.box_around(brain, margin_mm=15)
    corrected = _without_shading(corrected.cropped(box), template, points)
    field = (points - template.head.points()).reshape(*template.head.shape, 3)
    return Anatomy(corrected, brain[box], template.head.with_data(field), best)


def between_templates(head: Volume, template: Template, engine: Engine) -> Volume:
    """Average brains differ only smoothly, so finer detail in their warp is noise."""
    field = normalize(head, template, engine).t1w_to_template
    return field.with_data(ndimage.gaussian_filter(field.data, (*(8 / field.voxel_mm), 0)))


def alignment(t1w: Volume, template: Template, points: np.ndarray) -> float:
    """Correlation with the template inside its brain; 0 if the brain's size is implausible."""
    landed, expected = points[template.mask.ravel()], template.head.points(template.mask)
    size = np.sqrt(np.linalg.det(np.cov(landed.T)) / np.linalg.det(np.cov(expected.T)))
    warped = t1w.sample(landed)
    if not _PLAUSIBLE_SIZE[0] < size < _PLAUSIBLE_SIZE[1] or warped.std() == 0:
        return 0.0
    return float(np.corrcoef(warped, template.head.data[template.mask])[0, 1])


def _bright(image: Volume) -> np.ndarray:
    return image.data > image.data.mean()


def _without_neck(t1w: Volume) -> Volume:
    area = _bright(t1w).sum(axis=(0, 1))
    if not area.any():
        raise ScanFault("the T1w is blank")
    top = np.flatnonzero(area > 0.05 * area.max())[-1]
    bottom = max(top - round(_HEAD_HEIGHT_MM / t1w.voxel_mm[2]), 0)
    return t1w.cropped((slice(0, None), slice(0, None), slice(bottom, None)))


def _without_glare(t1w: Volume) -> Volume:
    """Fat in the scalp can be several times as bright as white matter, and pull the warp to it."""
    small = t1w.coarsened(4)
    head = small.points(_bright(small))
    middle = head[head[:, 2] > head[:, 2].max() - 110].mean(axis=0)
    core = np.linalg.norm(small.points() - middle, axis=1) < 45
    return t1w.with_data(t1w.data.clip(0, 1.25 * np.percentile(small.data.ravel()[core], 90)))


def _without_shading(t1w: Volume, template: Template, points: np.ndarray) -> Volume:
    """N4 on a whole head leaves some bias, which the white matter shows once it is found."""
    white = points[(template.tissue == WHITE).ravel()]
    grid, values = t1w.coarsened(6), t1w.sample(white)
    bright = values > 0.7 * np.median(values)
    shading = grid.with_data(_scattered(values[bright], white[bright], grid, 18, np.median(values)))
    return t1w.with_data(t1w.data / shading.onto(t1w, extend=True).data * np.median(values))


def _scattered(
    values: np.ndarray, points: np.ndarray, grid: Volume, blur_mm: float, elsewhere: float = 0.0
) -> np.ndarray:
    """The local mean of values at scattered points. It brings template values to the subject's
    grid without an inverse warp."""
    inside = grid.contains(points)
    voxels = np.round(grid.voxels(points[inside])).astype(int)
    flat = np.ravel_multi_index(tuple(voxels.T), grid.shape, mode="clip")
    total, count = (
        grid.with_data(np.bincount(flat, weights, grid.data.size).reshape(grid.shape))
        .smoothed(blur_mm)
        .data
        for weights in (values[inside], None)
    )
    return (total + 1e-4 * elsewhere) / (count + 1e-4)
