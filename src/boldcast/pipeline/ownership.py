"""Which entries of the output directory are Boldcast's, so that it writes over no others.

A run claims the top-level names that it will write, before it writes any. The report keeps its own
list for figures/, where users also save files.
"""

import os
from contextlib import suppress
from pathlib import Path

from boldcast.pipeline.plan import Plan
from boldcast.study import paths
from boldcast.study.errors import StudyError, listed
from boldcast.study.files import read_json, write_json
from boldcast.study.jobs import SCAN_STAGES

_NAMES_BY_STAGE = {
    **dict.fromkeys(SCAN_STAGES, (paths.IMAGING,)),
    "feature_tables": ("features", paths.SCANS, paths.DUPLICATES),
    "outcomes": (paths.OUTCOMES,),
    "splits": ("models", paths.SPLITS, paths.COMPARISONS, paths.COHORT_TABLE),
    "report": (paths.REPORT,),
}


def require_available(plan: Plan, *extra_names: Path) -> None:
    """Refuse an output directory in which a planned name holds something of the user's."""
    output = plan.study.output
    claimed = _read_claims(output)["names"]
    foreign = [
        name
        for name in _list_names(plan, extra_names)
        if name not in claimed and _is_occupied(output / name) and not _is_recognised(output, name)
    ]
    if foreign:
        raise StudyError(
            f"{output} holds {listed(foreign)}, which Boldcast did not write and would write over. "
            f"Set `output` in {plan.study.file} to a directory of its own."
        )


def claim_output(plan: Plan, *extra_names: Path) -> None:
    """Claim the planned names. Those of results that are never made stay unclaimed."""
    output = plan.study.output
    names = {*_read_claims(output)["names"], *_list_names(plan, extra_names)}
    names |= {name for name in paths.DIRECTORIES if _is_recognised(output, name)}
    study_file = os.path.relpath(plan.study.file, output)
    write_json(output / paths.CLAIMS, {"study_file": study_file, "names": sorted(names)})


def release_unwritten(output: Path) -> None:
    """Give up the claims to names that a run did not reach, so that the user may take them."""
    claims = _read_claims(output)
    written = [name for name in claims["names"] if (output / name).exists()]
    write_json(output / paths.CLAIMS, claims | {"names": written})


def find_owner(output: Path) -> Path | None:
    """Return the study file that last wrote to `output`, if that is on record and still there."""
    study_file = _read_claims(output).get("study_file")
    path = Path(os.path.normpath(output / study_file)) if study_file else None
    return path if path and path.exists() else None


def _read_claims(output: Path) -> dict:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        return read_json(output / paths.CLAIMS)
    return {"names": []}


def _list_names(plan: Plan, extra_names: tuple[Path, ...]) -> list[str]:
    names = [
        name
        for stage, stage_names in _NAMES_BY_STAGE.items()
        if plan.of(stage)
        for name in stage_names
    ]
    return sorted({"work", "logs", *map(str, (*names, *extra_names))})


def _is_occupied(path: Path) -> bool:
    """Snakemake makes a job's directories, and the lock is taken, before anything is claimed."""
    if path.is_dir():
        files = (Path(parent, name) for parent, _, names in path.walk() for name in names)
        return any(file != path.parent / paths.LOCK for file in files)
    return path.exists(follow_symlinks=False)


def _is_recognised(output: Path, name: str) -> bool:
    """Return whether an unclaimed entry is Boldcast's by its content: after release 0.2.1 wrote
    it, or after work/ was deleted."""
    path = output / name
    if path.suffix == ".parquet":
        import pyarrow.parquet as pq

        with suppress(OSError, ValueError):
            return b"boldcast" in (pq.read_schema(path).metadata or {})
        return False
    if path.suffix == ".html":
        return path.is_file() and b"Data were processed with Boldcast" in path.read_bytes()
    if (output / paths.CLAIMS).exists() or not path.is_dir():
        return False
    has_records = any((output / paths.RECORDS).glob("*/*.json"))
    has_plan = (
        any((output / paths.plan("any").parent).glob("*.json")) and (output / paths.LOCK).exists()
    )
    tables = (paths.SCANS, paths.OUTCOMES)
    return has_records or has_plan or any(_is_recognised(output, str(table)) for table in tables)
