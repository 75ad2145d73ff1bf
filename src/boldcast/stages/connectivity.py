"""Denoising, connectivity and node features, for some of the feature tables' hash buckets."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from boldcast.connectome import cleaning, duplicates, parquet, tables
from boldcast.connectome.series_layout import read_series
from boldcast.imaging.confounds import read_confounds
from boldcast.study import paths
from boldcast.study.errors import ScanFault
from boldcast.study.jobs import Job, Record

Entry = dict[str, Any]
_SCANS_AT_ONCE = 16
log = logging.getLogger(__name__)


def run(job: Job) -> Record:
    schemas, files = tables.schemas(job.settings["partial"]), []
    for bucket in job.context["buckets"]:
        rows = paths.scan_rows(bucket["number"])
        parts = {
            (atlas, table): paths.feature_part(atlas, table, bucket["number"])
            for atlas in job.context["rois"]
            for table in schemas
        }
        files += [rows, *parts.values()]
        earlier = {}
        if all(path.exists() for path in (rows, *parts.values())):
            if parquet.made_with(rows)["settings"]["digest"] == bucket["digest"]:
                continue
            earlier = {row.get("digest"): row for row in pq.ParquetFile(rows).read().to_pylist()}
        rows.unlink(missing_ok=True)  # It vouches for the parts, so it goes first and comes last.
        found = _write_parts(bucket["scans"], earlier, parts, job)
        table = pa.Table.from_pylist(found, tables.SCAN_PARTS)
        parquet.save(table, rows, {"digest": bucket["digest"]})
    return Record({path.as_posix(): path for path in files})


def _write_parts(
    scans: list[Entry], earlier: dict[str, Entry], parts: dict[tuple[str, str], Path], job: Job
) -> list[Entry]:
    """A scan whose digest is among the `earlier` rows is copied from the old parts."""
    schemas, found = tables.schemas(job.settings["partial"]), []
    kept = {scan["scan_id"] for scan in scans if scan["digest"] in earlier}
    with ExitStack() as stack:
        writers, old = {}, {key: _Unchanged(path, kept) for key, path in parts.items()}
        for (atlas, table), path in parts.items():
            writer = parquet.writer(path, schemas[table], job.settings | {"atlas": atlas})
            writers[atlas, table] = stack.enter_context(writer)
        for start in range(0, len(scans), _SCANS_AT_ONCE):
            some = scans[start : start + _SCANS_AT_ONCE]
            names = [scan["scan_id"] for scan in some]
            new = {
                scan["scan_id"]: _process(scan, job) for scan in some if scan["scan_id"] not in kept
            }
            found += [earlier.get(scan["digest"]) or new[scan["scan_id"]][0] for scan in some]
            for (atlas, table), writer in writers.items():
                fresh = {name: features.get(atlas) for name, (_, features) in new.items()}
                if pieces := list(_rows(names, fresh, old[atlas, table], schemas[table])):
                    writer.write_table(pa.concat_tables(pieces))
    return found


def _rows(
    scan_ids: list[str], fresh: dict[str, Entry | None], old: _Unchanged, schema: pa.Schema
) -> Iterator[pa.Table]:
    for scan_id in scan_ids:
        if scan_id not in fresh:
            yield from old.take(scan_id)
        elif row := fresh[scan_id]:
            yield tables.one_row(row, schema)


class _Unchanged:
    """Some scans' rows of a part, which are asked for in their stored order."""

    def __init__(self, part: Path, scan_ids: set[str]) -> None:
        self._rows = parquet.rows(part, scan_ids) if scan_ids else iter(())
        self._next = next(self._rows, None)

    def take(self, scan_id: str) -> list[pa.Table]:
        """Nothing for a scan that was excluded, or that lacks this atlas."""
        if not self._next or self._next[0] != scan_id:
            return []
        row, self._next = self._next[1], next(self._rows, None)
        return [row]


def _process(scan: Entry, job: Job) -> tuple[Entry, dict[str, Entry]]:
    """The scan's row in scans.parquet, and its features for each atlas."""
    imaging = Record.read(scan["record"]) if scan["record"] else Record()
    row = {key: scan[key] for key in ("scan_id", "participant_id", "session", "source", "digest")}
    row |= imaging.quality | {"notes": "\n".join(scan["notes"] + imaging.notes) or None}
    try:
        clean, coverage = _clean(scan, imaging, job, row)
    except ScanFault as fault:
        log.info("%s is excluded: %s", scan["scan_id"], fault)
        return row | {"status": "excluded", "reason": str(fault)}, {}
    features = {
        atlas: tables.features(series, clean.keep, job.settings["partial"])
        | {"scan_id": scan["scan_id"], "tr": row["tr"], "coverage": coverage[atlas].astype("f4")}
        for atlas, series in clean.series.items()
    }
    row["sketch"] = duplicates.sketch(clean.series[min(clean.series)])
    signatures = (
        duplicates.compute_signature(clean.series[atlas]) for atlas in sorted(clean.series)
    )
    row["signature"] = " ".join(chain.from_iterable(signatures))
    return row | {"status": "included"}, features


def _clean(
    scan: Entry, imaging: Record, job: Job, row: Entry
) -> tuple[cleaning.Clean, dict[str, np.ndarray]]:
    settings, rois = job.settings["denoising"], job.context["rois"]
    if "volumes" in row:  # Being too short is the plainest cause of any later fault.
        cleaning.require_length(row["volumes"], row["tr"], settings["min_seconds"])
    if fault := scan["fault"] or imaging.fault:
        raise ScanFault(fault)
    if scan["source"] == "timeseries":
        given = scan["acquisition"]
        signals = {
            atlas: read_series(
                Path(scan["files"][atlas]), rois[atlas], given["layout"], given["match_header"]
            )
            for atlas in rois
            if atlas in scan["files"]
        }
        clean = cleaning.from_elsewhere(
            signals, given["tr"], given["denoise"], given["min_seconds"], settings, row
        )
        return clean, {atlas: np.full(len(rois[atlas]), np.nan) for atlas in signals}
    with np.load(imaging.files["signals"]) as stored:
        signals = {atlas: stored[atlas].astype(float) for atlas in rois if atlas in stored}
        coverage = {atlas: stored[f"{atlas} coverage"] for atlas in signals}
    confounds = read_confounds(Path(imaging.files["confounds"]))
    return cleaning.from_imaging(signals, coverage, confounds, row["tr"], settings, row), coverage
