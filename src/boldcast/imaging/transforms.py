"""Transforms on disk. Inside Boldcast they act on RAS points; ITK's files are in LPS.

A transform named a_to_b resamples an image of a into b, so it takes points of b to points of a.
"""

from pathlib import Path

import nibabel as nb
import numpy as np
from isal import igzip
from nibabel.affines import from_matvec
from scipy import ndimage

from boldcast.atlases.volume import Volume, save_image
from boldcast.study.files import write_text

_FLIP = np.array([-1, -1, 1], np.float32)
LPS = np.diag([*_FLIP, 1])


def read_field(path: Path | str) -> Volume:
    """An ITK displacement field, as (x, y, z, 3) RAS millimetres."""
    content = Path(path).read_bytes()
    image = nb.Nifti1Image.from_bytes(igzip.decompress(content) if ".gz" in str(path) else content)
    return Volume(image.get_fdata(dtype=np.float32)[:, :, :, 0] * _FLIP, image.affine)


def save_field(field: Volume, path: Path) -> None:
    # Steps of 1/128 mm are far below the warp's accuracy, and halve the file.
    vectors = (np.round(field.data * 128) / 128 * _FLIP).astype(np.float32)
    image = field.with_data(vectors[:, :, :, None]).image()
    image.header.set_intent("vector")
    save_image(image, path)


def destinations(field: Volume) -> np.ndarray:
    """Where each voxel of the field's grid lands, in C order."""
    return field.points() + field.data.reshape(-1, 3)


def vectors_at(field: Volume | None, points: np.ndarray) -> np.ndarray | float:
    if field is None:
        return 0.0
    parts = (field.with_data(field.data[..., axis]) for axis in range(3))
    return np.column_stack([part.sample(points, extend=True) for part in parts])


def jacobian(field: Volume) -> np.ndarray:
    """The local change of volume, for a field on an axis-aligned grid. It folds at or below 0."""
    rows = [np.gradient(field.data[..., axis], *field.voxel_mm) for axis in range(3)]
    (a, b, c), (d, e, f), (g, h, i) = rows
    a, e, i = a + 1, e + 1, i + 1
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def unfolded(field: Volume) -> Volume:
    """Smooth a field just around the places where it folds or nearly does."""
    for _ in range(30):
        pinched = jacobian(field) < 0.03
        if not pinched.any():
            break
        box = field.box_around(pinched, margin_mm=10)
        near = ndimage.maximum_filter(pinched[box], 3).astype(np.float32)
        blend = ndimage.gaussian_filter(near, 0.8)[..., None]
        data = field.data.copy()
        data[box] += blend * (ndimage.gaussian_filter(data[box], (1, 1, 1, 0)) - data[box])
        field = field.with_data(data)
    return field


def save_rigid(matrix: np.ndarray, path: Path) -> None:
    lps = LPS @ matrix @ LPS
    numbers = " ".join(f"{value:.12g}" for value in (*lps[:3, :3].ravel(), *lps[:3, 3]))
    write_text(
        path,
        "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
        f"Parameters: {numbers}\nFixedParameters: 0 0 0\n",
    )


def read_rigid(path: Path | str) -> np.ndarray:
    lines = dict(line.split(":") for line in Path(path).read_text().splitlines() if ":" in line)
    numbers = np.array(lines["Parameters"].split(), float)
    return from_itk(numbers, np.array(lines["FixedParameters"].split(), float))


def from_itk(parameters: np.ndarray, centre: np.ndarray) -> np.ndarray:
    linear = parameters[:9].reshape(3, 3)
    return LPS @ from_matvec(linear, parameters[9:] + centre - linear @ centre) @ LPS
