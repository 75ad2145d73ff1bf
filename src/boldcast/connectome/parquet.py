"""Parquet files that say how they were made."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from boldcast.study.files import atomic
from boldcast.study.jobs import provenance

VECTOR = pa.list_(pa.float32())
MATRIX = pa.list_(VECTOR)


def save(table: Any, path: Path, settings: dict[str, Any]) -> None:
    """`table` is a pyarrow table or a pandas frame."""
    if not isinstance(table, pa.Table):
        table = pa.Table.from_pandas(table, preserve_index=False)
    with atomic(path) as partial:
        pq.write_table(table.replace_schema_metadata(_metadata(settings)), partial)


@contextmanager
def writer(path: Path, schema: pa.Schema, settings: dict[str, Any]) -> Iterator[pq.ParquetWriter]:
    """For tables of signals, which neither compress nor fit in memory."""
    options = {"compression": "none", "use_dictionary": False, "write_statistics": ["scan_id"]}
    stamped = schema.with_metadata(_metadata(settings))
    with atomic(path) as partial, pq.ParquetWriter(partial, stamped, **options) as opened:
        yield opened


def made_with(path: Path) -> dict[str, Any]:
    return json.loads(pq.read_schema(path).metadata[b"boldcast"])


def nested(array: np.ndarray) -> pa.Array:
    """One cell of a list column, or of a list of lists, without going through Python numbers."""
    values = pa.array(array.ravel())
    if array.ndim == 2:
        values = pa.ListArray.from_arrays(np.arange(0, array.size + 1, array.shape[1]), values)
    return pa.ListArray.from_arrays(np.array([0, len(array)]), values)


def rows(
    part: Path, scan_ids: set[str] | None, columns: list[str] | None = None
) -> Iterator[tuple[str, pa.Table]]:
    """Each scan's row of one part of a feature table, a few scans in memory at a time."""
    with pq.ParquetFile(part) as file:
        for group in range(file.num_row_groups):
            some = file.read_row_group(group, columns, use_threads=False)
            for position, scan_id in enumerate(some["scan_id"].to_pylist()):
                if scan_ids is None or scan_id in scan_ids:
                    yield scan_id, some.slice(position, 1)


def arrays(
    folder: Path, column: str, scan_ids: set[str] | None = None
) -> Iterator[tuple[str, Any]]:
    """Each scan's cell of a feature table."""
    for part in sorted(folder.glob("part-*.parquet")):
        for scan_id, row in rows(part, scan_ids, ["scan_id", column]):
            yield scan_id, _to_numpy(row[column][0].values)


def _to_numpy(values: pa.Array) -> np.ndarray:
    if pa.types.is_list(values.type):
        return _to_numpy(values.flatten()).reshape(len(values), -1)
    return values.to_numpy(zero_copy_only=False)


def _metadata(settings: dict[str, Any]) -> dict[str, str]:
    return {"boldcast": json.dumps(provenance(settings), default=str)}
