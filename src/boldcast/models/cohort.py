"""What a model is given: some samples, and their features on request."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from boldcast.clinical.inputs import LATER
from boldcast.connectome import parquet

_TABLES = {
    "series": "timeseries",
    "keep": "timeseries",
    "fisher_z": "connectivity",
    "features": "nodes",
}


@dataclass
class Features:
    """One atlas's features by scan ID, read when first asked for and shared by all splits."""

    rois: pd.DataFrame
    folder: Path | None = None
    scan_ids: set[str] | None = None
    held: dict[Hashable, dict[str, np.ndarray]] = field(default_factory=dict)

    @property
    def atlas(self) -> str:
        return self.folder.name if self.folder else ""

    def column(self, name: str) -> dict[str, np.ndarray]:
        if name not in self.held and self.folder:
            table = self.folder / f"{_TABLES[name]}.parquet"
            self.held[name] = dict(parquet.arrays(table, name, self.scan_ids))
        return self.held[name]


@dataclass(frozen=True)
class Cohort:
    table: pd.DataFrame
    features: Features | None = None
    more: tuple[Features, ...] = ()
    """Further atlases, for a model that reads several."""

    def __len__(self) -> int:
        return len(self.table)

    def __add__(self, other: Self) -> Self:
        return replace(self, table=pd.concat([self.table, other.table]))

    @property
    def labels(self) -> np.ndarray:
        return self.table["label"].to_numpy(int, copy=True)

    @property
    def sites(self) -> np.ndarray:
        return self.table["site"].fillna("").to_numpy(str)

    @property
    def rois(self) -> pd.DataFrame:
        assert self.features
        return self.features.rois

    def take(self, rows: Any) -> Self:
        return replace(self, table=self.table.loc[rows])

    def batches(self, size: int) -> list[Self]:
        return [self.take(self.table.index[at : at + size]) for at in range(0, len(self), size)]

    def by_atlas(self) -> dict[str, "Cohort"]:
        every = (self.features, *self.more) if self.features else ()
        return {features.atlas: Cohort(self.table, features) for features in every}

    def unlabelled(self) -> Self:
        hidden = [name for name in self.table if name == "label" or name.startswith(LATER)]
        return replace(self, table=self.table.drop(columns=hidden))

    def stored(self, name: str, scan_id: str) -> np.ndarray:
        assert self.features
        return self.features.column(name)[scan_id]

    def kept_series(self, scan_id: str) -> np.ndarray:
        return self.stored("series", scan_id)[self.stored("keep", scan_id)].astype(float)

    def stack(self, name: str) -> np.ndarray:
        return np.stack([self.stored(name, scan_id) for scan_id in self.table["scan_id"]])

    def each(self, key: Hashable, compute: Callable[[str], np.ndarray]) -> list[np.ndarray]:
        """`compute` for each scan ID, once for all splits: so it must look at that scan alone."""
        assert self.features
        held = self.features.held.setdefault(key, {})
        for scan_id in self.table["scan_id"]:
            if scan_id not in held:
                held[scan_id] = compute(scan_id).astype(np.float32, copy=False)
        return [held[scan_id] for scan_id in self.table["scan_id"]]
