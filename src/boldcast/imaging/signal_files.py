"""The small product of a scan's imaging: ROI signals before denoising, and their confounds."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy import sparse

from boldcast.atlases.volume import Volume
from boldcast.imaging import extraction, pictures
from boldcast.imaging.confounds import save_confounds
from boldcast.study import paths
from boldcast.study.files import atomic
from boldcast.study.jobs import Record


class AtlasSignals:
    """Every atlas in one matrix, so that the series is read once."""

    def __init__(self, atlases: dict[str, str], points: np.ndarray, usable: Volume) -> None:
        drawn = {name: sparse.load_npz(path) for name, path in atlases.items()}
        self._names = list(drawn)
        self._ends = np.cumsum([weights.shape[0] for weights in drawn.values()])
        rois = sparse.vstack(list(drawn.values()), format="csr")
        self._averaging = extraction.averaging(rois, points, usable)

    def extract(
        self, blocks: Iterable[np.ndarray], others: Iterable[sparse.csr_array] = ()
    ) -> list[np.ndarray]:
        """The ROIs' signals, then those of each of the `others`."""
        matrices = [self._averaging.matrix, *others]
        signals = extraction.signals(sparse.vstack(matrices, format="csr"), blocks)
        return np.split(signals, np.cumsum([rows.shape[0] for rows in matrices])[:-1], axis=1)

    def save(self, scan_id: str, signals: np.ndarray, confounds: dict[str, np.ndarray]) -> Record:
        files = {
            "signals": paths.raw_signals(scan_id),
            "confounds": paths.derivative(scan_id, "func", "desc-confounds_timeseries.tsv"),
        }
        series = np.split(signals.astype(np.float32), self._ends[:-1], axis=1)
        coverage = np.split(self._averaging.coverage, self._ends[:-1])
        arrays = dict(zip(self._names, series, strict=True))
        arrays |= {f"{name} coverage": c for name, c in zip(self._names, coverage, strict=True)}
        with atomic(Path(files["signals"])) as partial:
            np.savez(partial, allow_pickle=False, **arrays)
        save_confounds(confounds, files["confounds"])
        picture = paths.derivative(scan_id, "figures", "desc-carpet_bold.jpg")
        pictures.save_carpet(series[0], confounds["framewise_displacement"], picture)
        return Record(files, pictures={"carpet": picture})
