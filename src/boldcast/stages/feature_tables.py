"""The cohort's tables: every scan's status, each atlas's ROIs, and copies among the scans."""

import pyarrow as pa
import pyarrow.parquet as pq

from boldcast import __version__
from boldcast.connectome import duplicates, parquet, tables
from boldcast.study import paths
from boldcast.study.files import read_json, write_json
from boldcast.study.jobs import Job, Record

_PAIRS = pa.schema({"scan_id": pa.string(), "copy_id": pa.string(), "correlation": pa.float64()})


def run(job: Job) -> Record:
    parts = [pq.ParquetFile(paths.scan_rows(at)).read() for at in range(job.settings["buckets"])]
    scans = pa.concat_tables(parts).sort_by("scan_id")
    included = scans.filter(scans["sketch"].is_valid())
    copies = _copies(included) if len(included) else []
    files = {"scans": paths.SCANS, "duplicates": paths.DUPLICATES}
    parquet.save(pa.Table.from_pylist(copies, _PAIRS), paths.DUPLICATES, job.settings)
    parquet.save(scans.select(tables.SCANS.names), paths.SCANS, job.settings)
    for atlas, rois in job.context["rois"].items():
        files[f"{atlas} rois"] = path = paths.feature_table(atlas, "rois")
        parquet.save(pa.Table.from_pylist(rois, tables.ROIS), path, job.settings | {"atlas": atlas})
    if paths.IMAGING.is_dir():
        description = {"Name": "Boldcast", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
        maker = {"GeneratedBy": [{"Name": "Boldcast", "Version": __version__}]}
        write_json(paths.IMAGING / "dataset_description.json", description | maker)
    reasons = zip(scans["scan_id"].to_pylist(), scans["reason"].to_pylist(), strict=True)
    excluded = {scan_id: reason for scan_id, reason in reasons if reason}
    return Record(files, {"included": len(included), "excluded": excluded, "copies": len(copies)})


def _copies(scans: pa.Table) -> list[dict]:
    """Only new scans are compared with the rest: all pairs would grow with the cohort's square."""
    before = read_json(paths.COMPARED) if paths.COMPARED.exists() else {"scans": [], "pairs": []}
    names, digests = scans["scan_id"].to_pylist(), scans["digest"].to_pylist()
    sketches = scans["sketch"].combine_chunks().flatten().to_numpy().reshape(len(scans), -1)
    row = {digest: position for position, digest in enumerate(digests)}
    known = [row[digest] for digest in before["scans"] if digest in row]
    order = known + sorted(set(row.values()) - set(known))
    found = duplicates.similar_pairs(sketches[order], len(known))
    kept = [(row[a], row[b]) for a, b in before["pairs"] if a in row and b in row]
    pairs = sorted([*kept, *(tuple(sorted((order[a], order[b]))) for a, b in found)])
    by_digest = [(digests[a], digests[b]) for a, b in pairs]
    write_json(paths.COMPARED, {"scans": digests, "pairs": by_digest})
    return [
        {
            "scan_id": names[a],
            "copy_id": names[b],
            "correlation": duplicates.correlation(sketches[a], sketches[b]),
        }
        for a, b in pairs
    ]
