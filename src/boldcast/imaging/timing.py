"""Corrections along time, which run on slabs of slices: echo combination and slice timing."""

import nibabel as nb
import numpy as np

from boldcast.imaging.interfaces import Niimath, scratch
from boldcast.imaging.motion import to_int16

_SLAB_SAMPLES = 48_000_000


def combine_and_shift(
    echoes: list[np.ndarray],
    tr: float,
    echo_times: list[float] | None,
    slice_times: np.ndarray | None,
    slice_axis: int,
    to_seconds: float,
) -> np.ndarray:
    """Combine echoes by T2* weights, and move every slice to `to_seconds` into its volume.

    The result takes the place of the first echo.
    """
    views = [np.moveaxis(echo, slice_axis, 2) for echo in echoes]
    slices = views[0].shape[2]
    slabs = int(np.ceil(len(echoes) * echoes[0].size / _SLAB_SAMPLES))
    for slab in np.array_split(np.arange(slices), min(slabs, slices // 2)):
        part, operations = slice(slab[0], slab[-1] + 1), []
        if echo_times:
            later = " ".join(f"echo{number}.nii" for number in range(1, len(echoes)))
            operations.append(f"-optcom {_joined(np.array(echo_times) * 1000)} {later}")
        if slice_times is not None:
            operations.append(
                f"-stc --slicetiming {_joined(slice_times[part])} -tzero {to_seconds}"
            )
        with scratch():
            for number, view in enumerate(views):
                image = nb.Nifti1Image(view[:, :, part], np.eye(4))
                image.header.set_zooms((1, 1, 1, tr))
                image.header.set_xyzt_units("mm", "sec")
                image.to_filename(f"echo{number}.nii")
            Niimath(in_file="echo0.nii", operations=" ".join(operations)).run()
            views[0][:, :, part] = to_int16(np.asarray(nb.load("out.nii").dataobj))
    return echoes[0]


def _joined(values: np.ndarray) -> str:
    return ",".join(f"{value:.6f}" for value in values)
