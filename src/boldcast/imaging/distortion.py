"""Susceptibility distortion from a B0 field map.

The field gives each point a shift along the phase-encoding axis. That shift joins the other
transforms, so the series is not resampled for it.
"""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from boldcast.atlases.volume import Volume
from boldcast.imaging import coregistration
from boldcast.imaging.bias import flatten
from boldcast.imaging.coregistration import Target
from boldcast.imaging.headers import Source
from boldcast.imaging.interfaces import Niimath, scratch
from boldcast.study.errors import ScanFault


def millimetres_per_hertz(bold: Source, settings: dict[str, Any]) -> np.ndarray:
    """One hertz moves signal one echo train's length, in voxels, in the encoding direction."""
    axis, sense = bold.axis("ijk".index(settings["direction"][0]))
    lines = bold.shape[axis]
    spacing = settings.get("echo_spacing") or settings["readout"] / (lines - 1)
    sign = -1 if settings["direction"].endswith("-") else 1
    return sign * sense * spacing * lines * bold.affine[:3, axis]


def shifts_on_anatomy(
    files: dict[str, Path], settings: dict[str, Any], target: Target, t1w_to_bold: np.ndarray
) -> Volume:
    """For points of the T1w, their shifts in the BOLD, continued smoothly beyond the brain."""
    source = Source(files["magnitude"])
    magnitude = Volume(source.read(0, 1)[..., 0], source.affine)
    flat = flatten(magnitude)
    matrix = coregistration.search(flat, target)
    if coregistration.alignment(flat, target, matrix) < coregistration.MIN_ALIGNMENT:
        matrix = t1w_to_bold  # Too little contrast to align: the head lay as it did for the BOLD.
    brain = target.t1w.with_data(target.brain.astype(np.float32))
    measured = (brain.onto(magnitude, np.linalg.inv(matrix)).data > 0.5) & (flat.data > 0.3)
    if not measured.any():
        raise ScanFault(f"the field map {source.path.name} does not cover the brain")
    if "fieldmap" in files:
        hertz = _on_grid(files["fieldmap"], source) * settings["hertz_per_unit"]
    else:
        hertz = _unwrapped(files, settings, source, magnitude.with_data(magnitude.data * measured))
    nearest = ndimage.distance_transform_edt(
        ~measured, magnitude.voxel_mm, return_distances=False, return_indices=True
    )
    # A constant offset only shifts the whole image, which the rigid fit takes up.
    filled = magnitude.with_data(hertz[tuple(nearest)] - np.median(hertz[measured]))
    field = filled.smoothed(2).onto(target.t1w.coarsened(3), matrix, extend=True)
    step = millimetres_per_hertz(Source(files["echo-1"]), settings)
    return field.with_data(field.data[..., None] * step)


def _unwrapped(
    files: dict[str, Path], settings: dict[str, Any], grid: Source, brain: Volume
) -> np.ndarray:
    if "phasediff" in files:
        phase = _radians(_on_grid(files["phasediff"], grid))
    else:
        first, second = (_radians(_on_grid(files[role], grid)) for role in ("phase1", "phase2"))
        phase = np.angle(np.exp(1j * (second - first))).astype(np.float32)
    with scratch():
        brain.save("brain.nii")
        brain.with_data(phase).save("phase.nii")
        options = f"-fmapprep brain.nii {settings['echo_gap'] * 1000:.6f}"
        Niimath(in_file="phase.nii", operations=options).run()
        return Volume.load("out.nii").data / (2 * np.pi)


def _radians(phase: np.ndarray) -> np.ndarray:
    """Scanners store one turn over an integer range, which noise outside the head spans."""
    if np.ptp(phase) > 2 * np.pi + 0.1:
        return (phase - phase.min()) / (np.ptp(phase) + 1) * 2 * np.pi - np.pi
    return phase


def _on_grid(path: Path, grid: Source) -> np.ndarray:
    source = Source(path)
    if not source.shares_grid(grid):
        raise ScanFault(f"{path.name} and {grid.path.name} are on different grids")
    return source.volume().data
