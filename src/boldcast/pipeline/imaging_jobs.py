"""The jobs of each scan. They depend on that scan's files and settings, and on nothing else."""

import gzip
import math
import struct
import zlib
from pathlib import Path

from boldcast.atlases import cache
from boldcast.pipeline.plan import Cost, Plan
from boldcast.study.errors import StudyError, listed
from boldcast.study.jobs import Job
from boldcast.study.scans import Scan

_MOTION_KEYS = ("tr", "slice_times", "slice_axis", "echo_times")
_FIELD_MAP_ROLES = ("magnitude", "fieldmap", "phasediff", "phase1", "phase2")


def add_imaging(plan: Plan) -> dict[str, Job]:
    """Gives the last job of each scan that has any."""
    scans = [s for s in plan.dataset.scans if s.source != "timeseries" and not s.fault]
    if scans and not plan.drawn_atlases:
        raise StudyError(
            f"Images need an atlas with `image` or `radius_mm`; {listed(plan.atlases)} has neither."
        )
    weights = {a.name: cache.weights(a, plan.space) for a in plan.drawn_atlases if scans}
    scanned = {scan.participant_id for scan in plan.dataset.scans}
    for t1w in plan.dataset.anatomies:
        if t1w.name.split("_")[0] not in scanned:
            _anatomy(plan, t1w)
    planners = {"bids": _raw, "fmriprep": _preprocessed}
    return {scan.scan_id: planners[scan.source](plan, scan, weights) for scan in scans}


def _anatomy(plan: Plan, t1w: Path) -> Job:
    key, engine = t1w.name.rpartition("_T1w")[0], plan.study.imaging.engine
    return plan.jobs["normalize_anatomy"].get(key) or plan.add(
        "normalize_anatomy",
        key,
        {"space": plan.space, "engine": engine},
        Cost(7 if engine == "niimath-greedy" else 250, 1000 + 12e-6 * _samples(t1w)),
        files={"t1w": t1w},
        modules=(_module(engine),),
        tools=("niimath", "picsl-greedy"),
    )


def _raw(plan: Plan, scan: Scan, weights: dict[str, Path]) -> Job:
    imaging, anatomy = plan.study.imaging, _anatomy(plan, scan.files["t1w"])
    echoes = {role: path for role, path in scan.files.items() if role.startswith("echo")}
    samples = len(echoes) * _samples(echoes["echo-1"])
    motion = plan.add(
        "correct_motion",
        scan.scan_id,
        {key: scan.acquisition[key] for key in _MOTION_KEYS if key in scan.acquisition}
        | {"engine": imaging.engine, "dummy_scans": imaging.dummy_scans},
        Cost(1 + 1.2e-7 * samples, 1500 + 2.5e-6 * samples),
        files=echoes,
        modules=(_module(imaging.engine),),
        tools=("niimath",),
    )
    maps = {role: scan.files[role] for role in _FIELD_MAP_ROLES if role in scan.files}
    coregistration = plan.add(
        "coregister",
        scan.scan_id,
        {"engine": imaging.engine, "field_map": scan.acquisition.get("field_map")},
        Cost(2 if imaging.engine == "niimath-greedy" else 20, 1000),
        files=maps and maps | {"echo-1": echoes["echo-1"]},
        needs=[anatomy, motion],
    )
    return plan.add(
        "extract_rois",
        scan.scan_id,
        {"space": plan.space, "atlases": [path.name for path in weights.values()]},
        Cost(1 + 5e-9 * samples, 1500),
        needs=[anatomy, motion, coregistration],
        context={"atlases": weights},
    )


def _preprocessed(plan: Plan, scan: Scan, weights: dict[str, Path]) -> Job:
    space = scan.acquisition["space"]
    transform = cache.transform(plan.space, space) if space != plan.space else None
    settings = {
        "space": plan.space,
        "atlases": [path.name for path in weights.values()],
        "transform": transform and transform.name,
        "tr": scan.acquisition["tr"],
        "dummy_scans": plan.study.imaging.dummy_scans,
    }
    cost = Cost(1 + 2e-8 * _samples(scan.files["bold"]), 1500)
    context = {"atlases": weights, "transform": transform}
    return plan.add(
        "extract_fmriprep", scan.scan_id, settings, cost, files=scan.files, context=context
    )


def _module(engine: str) -> str:
    return f"imaging.engines.{engine.replace('-', '_')}"


def _samples(image: Path) -> int:
    """From a NIfTI-1 header's dimensions, read directly: nibabel takes ten times as long, for
    every scan on every run. The job itself finds out what is wrong with an unreadable file."""
    try:
        with (gzip.open if image.suffix == ".gz" else open)(image, "rb") as stream:
            header = stream.read(56)
        order = "<" if header[:4] == struct.pack("<i", 348) else ">"
        rank, *sizes = struct.unpack(f"{order}8h", header[40:])
    except OSError, EOFError, zlib.error, struct.error:
        return 0
    return min(abs(math.prod(sizes[:rank])), 2 * 10**10) if 3 <= rank <= 7 else 10**9
