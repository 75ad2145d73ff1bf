"""All of a study's scans, from all of its sources."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from boldcast.study.bids import find_preprocessed, find_raw
from boldcast.study.errors import StudyError, listed
from boldcast.study.files import is_directory
from boldcast.study.loading import suggestion
from boldcast.study.scans import Dataset, Scan
from boldcast.study.schema import SeriesSource, Study

MAX_SCANS = 200_000
_PLACEHOLDER = re.compile(r"(\{[^}]*\}|\*)")
_FIELDS = ("participant", "session", "run", "atlas")


def find_scans(study: Study) -> Dataset:
    whole = Dataset()
    for source in study.scans:
        if not source.path.is_dir():
            raise StudyError(f"{source.path} is not a folder. Check scans.path in the study file.")
        if isinstance(source, SeriesSource):
            limits = study.denoising.model_dump(exclude_unset=True)
            atlases = [atlas.name for atlas in study.atlases]
            found = find_series(source, atlases, limits.get("min_seconds", 0))
        elif source.source == "bids":
            found = find_raw(source, study.imaging)
        else:
            found = find_preprocessed(source)
        whole.scans += found.scans
        whole.anatomies += found.anatomies
        whole.notes += found.notes
    whole.scans.sort(key=lambda scan: scan.scan_id)
    if len(whole.scans) > MAX_SCANS:
        raise StudyError(f"Found {len(whole.scans)} scans. The limit is {MAX_SCANS} for a study.")
    names = Counter([scan.scan_id for scan in whole.scans] + [p.name for p in whole.anatomies])
    if repeated := [name for name, count in names.items() if count > 1]:
        raise StudyError(
            f"More than one source has {listed(repeated)}. Give each site's participants "
            "their own IDs, and list a scan under one source only."
        )
    return whole


def exclude_scans(
    dataset: Dataset, reasons: dict[str, str], table_ids: dict[str, list[str]]
) -> None:
    """Apply the study's `exclude`. `table_ids` gives, for each name in it that is a participant in
    the clinical tables, the IDs of that participant's scans."""
    scans, anatomies = dataset.scans, {path: path.name.split("_")[0] for path in dataset.anatomies}
    known = {*table_ids, *anatomies.values()}
    known |= {name for scan in scans for name in (scan.scan_id, scan.participant_id)}
    for name in reasons:
        if name not in known:
            raise StudyError(
                f"exclude names {name}, which is no scan or participant.{suggestion(name, known)}"
            )
    reasons = {
        scan_id: reasons[name] for name, ids in table_ids.items() for scan_id in ids
    } | reasons
    dataset.anatomies = [path for path, owner in anatomies.items() if owner not in reasons]
    for scan in scans:
        reason = reasons.get(scan.scan_id, reasons.get(scan.participant_id))
        if reason is not None:
            scan.fault = "excluded by hand" + (f": {reason}" if reason else "")


def find_series(source: SeriesSource, atlases: list[str], min_seconds: float = 0) -> Dataset:
    only = source.atlas or (atlases[0] if len(atlases) == 1 else None)
    if "{atlas}" not in source.pattern and only not in atlases:
        raise StudyError(
            f"Set scans.atlas to the atlas of the series in {source.path}: {listed(atlases)}."
        )
    scans: dict[str, Scan] = {}
    for path, fields in matches(source, atlases):
        parts = {"": "participant", "_ses-": "session", "_run-": "run"}
        name = "".join(mark + fields[key] for mark, key in parts.items() if key in fields)
        acquisition = source.model_dump(include={"tr", "layout", "match_header", "denoise"})
        acquisition["min_seconds"] = min_seconds
        new = Scan(
            name, fields["participant"], fields.get("session"), "timeseries", {}, acquisition
        )
        files, atlas = scans.setdefault(name, new).files, str(fields.get("atlas", only))
        if files.setdefault(atlas, path) != path:
            raise StudyError(
                f"{files[atlas]} and {path} are both scan {name}. "
                "Add {session} or {run} to scans.pattern."
            )
    if not scans:
        present = listed(sorted(path.name for path in source.path.iterdir()), 3) or "nothing"
        raise StudyError(
            f"No file in {source.path} matches {source.pattern!r}. The folder holds {present}. "
            "Check scans.pattern."
        )
    return Dataset(list(scans.values()))


def matches(source: SeriesSource, atlases: list[str]) -> list[tuple[Path, dict[str, str]]]:
    expression = ""
    for position, piece in enumerate(_PLACEHOLDER.split(source.pattern)):
        name = piece.strip("{}")
        if position % 2 == 0:
            expression += re.escape(piece)
        elif piece == "*":
            expression += "[^/]*?"
        elif name not in _FIELDS:
            raise StudyError(f"scans.pattern has {piece}. It can hold: {listed(_FIELDS)}.")
        elif f"(?P<{name}>" in expression:
            expression += f"(?P={name})"
        else:
            allowed = "|".join(map(re.escape, atlases)) if name == "atlas" else "[^/]+?"
            expression += f"(?P<{name}>{allowed})"
    names = _list_files(source.path, source.pattern.split("/"))
    found = [re.fullmatch(expression, name) for name in names]
    return [(source.path / match[0], match.groupdict()) for match in found if match]


def _list_files(directory: Path, levels: list[str]) -> Iterator[str]:
    """Yield the relative paths that fit the pattern's `levels`. Unlike glob, this raises an error
    for a directory that cannot be opened. It skips hidden files, such as macOS's ._ copies."""
    level, *deeper = levels
    pieces = _PLACEHOLDER.split(level)[::2]
    if len(pieces) == 1:
        names = [level] if os.path.lexists(directory / level) else []
    else:
        expression = re.compile(".*".join(map(re.escape, pieces)))
        visible = (path.name for path in directory.iterdir() if not path.name.startswith("."))
        names = sorted(filter(expression.fullmatch, visible))
    for name in names:
        if not deeper:
            yield name
        elif is_directory(directory / name):
            yield from (f"{name}/{rest}" for rest in _list_files(directory / name, deeper))
