"""Head motion and non-steady-state volumes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from boldcast.atlases.volume import Volume
from boldcast.imaging.bias import brightness
from boldcast.imaging.engines import Engine
from boldcast.imaging.headers import Source
from boldcast.imaging.interfaces import Niimath, scratch
from boldcast.study.errors import ScanFault

MIN_VOLUMES = 5
OPENING_VOLUMES = 40
_TISSUE_LEVEL = 1000
_BLOCK_SAMPLES = 48_000_000


@dataclass(frozen=True)
class Realigned:
    """Cropped to the head, and held as int16 times `scale`, which halves a long run's memory."""

    echoes: list[np.ndarray]
    scale: float
    affine: np.ndarray
    box: tuple[slice, ...]
    parameters: np.ndarray
    """For each volume, the head's shift (mm) and turn (radians) along the grid's x, y and z."""
    dummies: int


def count_dummies(brightness: np.ndarray) -> int:
    """Leading volumes that are outliers (Iglewicz and Hoaglin) and over 1% too bright."""
    level = np.median(brightness)
    spread = np.median(abs(brightness - level)) / 0.6745
    return int(np.argmin(brightness - level > max(3.5 * spread, 0.01 * level)))


def realign(echoes: list[Source], dummies: int | None, engine: Engine) -> Realigned:
    """Move every volume onto one typical volume, as estimated on the first echo."""
    first = echoes[0]
    for echo in echoes[1:]:
        if not echo.shares_grid(first) or echo.volumes != first.volumes:
            raise ScanFault(f"{echo.path.name} and {first.path.name} differ in grid or length")
    _require_length(first.volumes - (dummies or 0))
    opening = first.read(dummies or 0, (dummies or 0) + OPENING_VOLUMES)
    mean = Volume(opening.mean(axis=3), first.affine)
    # The coil's field stays put while the head moves. Left in, it would weigh the motion fit
    # and every mean towards the bright side. A wide blur leaves the anatomy its contrast.
    gain = _TISSUE_LEVEL / brightness(mean, blur_mm=40)[..., None]
    opening *= gain
    head = ndimage.binary_opening(mean.data * gain[..., 0] > 0.3 * _TISSUE_LEVEL, iterations=2)
    if not head.any():
        raise ScanFault(f"{first.path.name} is blank")
    if dummies is None:
        dummies = count_dummies(opening[head].mean(axis=0))
        _require_length(first.volumes - dummies)
        opening = opening[..., dummies:]
    box = mean.box_around(head, margin_mm=9)
    grid = mean.cropped(box)
    reference = grid.with_data(opening[box][..., _most_typical(opening[head])])
    reference = reference.upright((np.array(grid.shape) - 1) / 2)
    scale = 3 * float(abs(opening).max()) / np.iinfo(np.int16).max
    del opening
    volumes = first.volumes - dummies
    moved = [np.empty((*grid.shape, volumes), np.int16, order="F") for _ in echoes]
    parameters, done = np.empty((volumes, 6)), 0
    for blocks in zip(*(_cropped_blocks(echo, box, gain, dummies) for echo in echoes), strict=True):
        _require_signal(blocks[0], reference.data, dummies + done)
        frames = slice(done, done := done + blocks[0].shape[3])
        corrected, columns = engine.realign(reference.with_data(blocks[0]), reference)
        parameters[frames] = _from_volreg(columns)
        moved[0][..., frames] = to_int16(corrected / scale)
        for target, block in zip(moved[1:], blocks[1:], strict=True):
            target[..., frames] = to_int16(_follow(reference.with_data(block), columns) / scale)
    return Realigned(moved, scale, grid.affine, box, parameters, dummies)


def to_int16(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(-32767, 32767).astype(np.int16)


def _require_length(volumes: int) -> None:
    if volumes < MIN_VOLUMES:
        raise ScanFault(f"too short: {max(volumes, 0)} usable volumes")


def _require_signal(block: np.ndarray, reference: np.ndarray, first: int) -> None:
    if (blank := np.flatnonzero(block.mean(axis=(0, 1, 2)) < 0.1 * reference.mean())).size:
        raise ScanFault(f"volume {first + blank[0] + 1} of the BOLD run is blank")


def _most_typical(series: np.ndarray) -> int:
    sample = series[:: max(len(series) // 10_000, 1)]
    return int(abs(sample - np.median(sample, axis=1, keepdims=True)).mean(axis=0).argmin())


def _cropped_blocks(
    source: Source, box: tuple[slice, ...], gain: np.ndarray, start: int
) -> Iterator[np.ndarray]:
    """Few large blocks, since each costs the engine a start. None has just one volume."""
    held: list[np.ndarray] = []
    left = source.volumes - start
    for block in source.blocks(start):
        held.append(np.multiply(block[box], gain[box], order="F"))
        left -= block.shape[3]
        if left == 0 or (left > 1 and sum(part.size for part in held) >= _BLOCK_SAMPLES):
            yield np.concatenate(held, axis=3)
            held = []


def _from_volreg(columns: np.ndarray) -> np.ndarray:
    """3dvolreg gives the correction, as roll, pitch, yaw, dS, dL and dP; this is the motion."""
    roll, pitch, yaw, superior, left, posterior = columns.T
    return np.column_stack([left, posterior, -superior, *np.radians([pitch, yaw, -roll])])


def _follow(series: Volume, columns: np.ndarray) -> np.ndarray:
    """Apply the first echo's motion to a later echo."""
    with scratch():
        series.save("series.nii")
        series.with_data(series.data[..., 0]).save("grid.nii")
        np.savetxt("motion.1D", columns)
        Niimath(in_file="series.nii", operations="-resample grid.nii -hmc motion.1D").run()
        return Volume.load("out.nii").data
