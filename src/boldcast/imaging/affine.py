"""The affine from the template to a T1w, fitted inside the template's brain.

Programs that compare whole images can take a bright scalp for the brain's edge. Only the brain's
own contrast counts here, from several starts.
"""

from itertools import product

import numpy as np
from nibabel.affines import from_matvec

from boldcast.atlases.template import Template
from boldcast.atlases.volume import Volume
from boldcast.imaging import fitting

_SCALP_MM = 12
_CAP_MM = 80
_PITCHES_DEGREES = (0, -18, 18, -36, 36)
_SIZES = (0.92, 0.8)


def fit_affine(t1w: Volume, template: Template) -> np.ndarray:
    """`t1w` is upright and bias-corrected."""
    brain = template.head.with_data(template.head.data * template.mask)
    mask = template.head.with_data(template.mask)
    small = t1w.coarsened(2.5)
    matrices = _starts(t1w, mask)
    for spacing_mm, blur_mm, kept in ((10, 3.5, 3), (7, 2.2, 1), (4.5, 1, 1)):
        grid = mask.coarsened(spacing_mm)
        points = grid.points(grid.data > 0.4)
        cost = fitting.unexplained(brain.smoothed(blur_mm).sample(points)[:, None])
        image = small.smoothed(blur_mm)
        if len(matrices) > 3:
            matrices = [fitting.fit(image, points, cost, start)[0] for start in matrices]
        fits = [fitting.fit(image, points, cost, start, rigid=False) for start in matrices]
        matrices = [matrix for matrix, _ in sorted(fits, key=lambda fitted: fitted[1])[:kept]]
    return matrices[0]


def _starts(t1w: Volume, mask: Volume) -> list[np.ndarray]:
    """The top of the head is in every scan, whatever there is of the face and neck."""
    own, usual = _cap(t1w.points(t1w.data > t1w.data.mean())), _cap(mask.points(mask.data))
    own[2] -= _SCALP_MM
    turns = [
        size * fitting.rotation(np.radians([pitch, 0, 0]))
        for pitch, size in product(_PITCHES_DEGREES, _SIZES)
    ]
    return [from_matvec(turn, own - turn @ usual) for turn in turns]


def _cap(points: np.ndarray) -> np.ndarray:
    """A point in the middle of the brain, at a fixed depth under the top."""
    top = np.percentile(points[:, 2], 99.9)
    x, y, _ = points[points[:, 2] > top - _CAP_MM].mean(axis=0)
    return np.array([x, y, top - 60])
