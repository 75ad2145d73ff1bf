"""The one place where users' images are opened, checked and turned to RAS axis order."""

import logging
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nibabel as nb
import numpy as np
from isal import igzip, isal_zlib
from nibabel import orientations
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from boldcast.atlases.volume import Volume
from boldcast.study.errors import ScanFault

MAX_VOLUMES = 20_000
MAX_VOXELS = 400_000_000
MAX_SAMPLES = 20_000_000_000
_BLOCK_SAMPLES = 16_000_000
_MAX_GZIP_RATIO = 1032
_MILLIMETRES = {1: 1000.0, 3: 0.001}
_DAMAGE: tuple = (
    OSError,
    EOFError,
    ValueError,
    OverflowError,
    zlib.error,
    isal_zlib.error,
    ImageFileError,
    HeaderDataError,
)
# nibabel prints each header field that it repairs. Those that matter are checked here.
logging.getLogger("nibabel.global").setLevel(logging.CRITICAL + 1)


class Source:
    """A user's 3D or 4D image. Nothing but its header is held in memory."""

    def __init__(self, path: Path) -> None:
        self.path, self.notes = path, list[str]()
        # A header needs little memory, unless it declares an extension of gigabytes.
        with self._damage_excludes(MemoryError):
            path.open("rb").close()  # nibabel reports a file that does not open as a bad image.
            self._image = nb.load(path)
            stored = self._choose_affine()
        shape = self._image.shape
        if len(shape) < 3 or math.prod(shape[4:]) > 1 or min(shape[:3]) < 4:
            raise ScanFault(f"{path.name} has shape {shape}, which is no 3D volume or 4D series")
        if self._image.get_data_dtype().kind not in "iuf":
            raise ScanFault(f"{path.name} holds {self._image.get_data_dtype()}, not real numbers")
        self.volumes = int(shape[3]) if len(shape) > 3 else 1
        self._voxels = math.prod(map(int, shape[:3]))
        too_many = self._voxels > MAX_VOXELS or self._voxels * self.volumes > MAX_SAMPLES
        if too_many or self.volumes > MAX_VOLUMES:
            raise ScanFault(f"{path.name} has shape {shape}, which is over the size limit")
        declared_bytes = self._voxels * self.volumes * self._image.get_data_dtype().itemsize
        ratio = _MAX_GZIP_RATIO if path.suffix == ".gz" else 1
        if self.volumes < 1 or declared_bytes > ratio * path.stat().st_size:
            raise ScanFault(f"{path.name} is truncated or damaged")
        self._turn = orientations.io_orientation(stored)
        self.affine = stored @ orientations.inv_ornt_aff(self._turn, shape[:3])
        self.shape = tuple(shape[axis] for axis in np.argsort(self._turn[:, 0]))

    def axis(self, stored_axis: int) -> tuple[int, int]:
        """Where an axis of the file has gone, and -1 if it now runs the other way."""
        return int(self._turn[stored_axis, 0]), int(self._turn[stored_axis, 1])

    def note_tr(self, tr: float) -> None:
        header = self._image.header
        seconds = float(header["pixdim"][4]) / (1000 if header["xyzt_units"] & 56 == 16 else 1)
        if abs(seconds - tr) > 0.01 * tr:
            self.notes.append(f"the header's TR is {seconds:g} s; {tr:g} s was used")

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        """Consecutive (x, y, z, time) blocks. Voxels that are never a number become zero."""
        stop = self.volumes if stop is None else min(stop, self.volumes)
        step, absent = max(_BLOCK_SAMPLES // self._voxels, 1), None
        opener = igzip.open if self.path.suffix == ".gz" else open
        with self._damage_excludes(), opener(self.path, "rb") as stream:
            stored = type(self._image).from_stream(stream).dataobj
            stored = stored.reshape((*stored.shape[:3], self.volumes))
            for first in range(start, stop, step):
                block = np.array(stored[..., first : min(first + step, stop)], dtype=np.float32)
                if stored.dtype.kind == "f":
                    bad = ~np.isfinite(block)
                    absent = bad[..., :1] if absent is None else absent
                    if (bad != absent).any():
                        raise ScanFault(f"{self.path.name} has NaN or infinity in some volumes")
                    block[bad] = 0
                yield orientations.apply_orientation(block, self._turn)
            if stop == self.volumes:
                stream.read(1)  # Only the end of a gzip stream checks its CRC.

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        return np.concatenate(list(self.blocks(start, stop)), axis=3)

    def volume(self) -> Volume:
        if self.volumes > 1:
            raise ScanFault(f"{self.path.name} has {self.volumes} volumes, where one is expected")
        (block,) = self.blocks()
        return Volume(block[..., 0], self.affine)

    def shares_grid(self, other: Source) -> bool:
        return self.shape == other.shape and np.allclose(self.affine, other.affine, atol=0.01)

    def _choose_affine(self) -> np.ndarray:
        header, name = self._image.header, self.path.name
        sform, qform = header.get_sform(coded=True)[0], header.get_qform(coded=True)[0]
        if sform is None and qform is None:
            raise ScanFault(f"{name} has unknown orientation: its qform and sform codes are both 0")
        if sform is not None and qform is not None and not np.allclose(sform, qform, atol=0.01):
            if np.linalg.det(sform[:3, :3]) * np.linalg.det(qform[:3, :3]) < 0:
                raise ScanFault(
                    f"{name} has unknown left and right: its qform and sform have opposite "
                    "handedness. Correct the wrong one"
                )
            self.notes.append(f"the qform and sform of {name} differ; the sform was used")
        affine = np.array(qform if sform is None else sform)
        affine[:3] *= _MILLIMETRES.get(header["xyzt_units"] & 7, 1.0)
        extent_mm = np.linalg.svd(affine[:3, :3], compute_uv=False)
        if not np.isfinite(affine).all() or not 0.05 < extent_mm.min() <= extent_mm.max() < 15:
            raise ScanFault(f"{name} has a voxel size that no head scan has: check its header")
        return affine

    @contextmanager
    def _damage_excludes(self, *extra_errors: type[Exception]) -> Iterator[None]:
        try:
            yield
        except _DAMAGE + extra_errors as error:
            if isinstance(error, OSError) and error.errno:
                raise  # The machine's fault, not the file's: the job fails and can be retried.
            raise ScanFault(f"{self.path.name} is truncated or damaged") from error
