"""The jobs that make the feature tables.

Scans fall into fixed hash buckets, one part of each table for each. A job takes several buckets
while the cohort is small, passes over any whose scans have not changed, and computes only
the scans that have.
"""

import zlib
from typing import Any

from boldcast.pipeline.plan import Cost, Plan
from boldcast.study import fingerprints
from boldcast.study.files import digest
from boldcast.study.jobs import Job
from boldcast.study.scans import Scan

BUCKETS = 32
_SCANS_PER_JOB = 128


def add_features(plan: Plan, extractions: dict[str, Job]) -> Job:
    study, scans = plan.study, plan.dataset.scans
    settings = {
        "denoising": study.denoising.model_dump(),
        "partial": study.connectivity == "partial",
    }
    names = {
        name: [{key: roi[key] for key in ("index", "name")} for roi in atlas.rois]
        for name, atlas in plan.atlases.items()
    }
    recipe = digest(settings["denoising"], names, fingerprints.code(("stages.connectivity",)))
    members: list[list[Scan]] = [[] for _ in range(BUCKETS)]
    for scan in scans:
        members[zlib.crc32(scan.scan_id.encode()) % BUCKETS].append(scan)
        if scan.source == "timeseries" and not scan.fault:
            made_from: list = [
                scan.acquisition,
                {a: plan.prints.of(f) for a, f in scan.files.items()},
            ]
        else:
            made_from = [job.digest for job in [extractions.get(scan.scan_id)] if job]
        plan.scan_digests[scan.scan_id] = digest(scan.scan_id, scan.fault, made_from, recipe)

    count = min(BUCKETS, 2 ** (len(scans) // _SCANS_PER_JOB).bit_length())
    edges = sum(len(rois) ** 2 for rois in names.values())
    shards = []
    for shard in range(count):
        numbers = range(shard, BUCKETS, count)
        own = [scan for number in numbers for scan in members[number]]
        buckets = [
            _bucket(plan, n, members[n], extractions, digest(settings, recipe)) for n in numbers
        ]
        shards.append(
            plan.add(
                "connectivity",
                f"{shard + 1}of{count}",
                settings,
                Cost(1 + len(own) * (0.005 + 5e-8 * edges), 1500 + 2e-4 * edges),
                after=[extractions[scan.scan_id] for scan in own if scan.scan_id in extractions],
                covers=[bucket["digest"] for bucket in buckets],
                context={"buckets": buckets, "rois": names},
            )
        )
    rois = {name: atlas.rois for name, atlas in plan.atlases.items()}
    return plan.add(
        "feature_tables",
        "cohort",
        settings | {"buckets": BUCKETS, "space": plan.space},
        Cost(1 + 2e-8 * len(scans) ** 2, 1000 + 0.03 * len(scans)),
        needs=shards,
        covers=rois,
        context={"rois": rois},
    )


def _bucket(
    plan: Plan, number: int, scans: list[Scan], extractions: dict[str, Job], recipe: str
) -> dict[str, Any]:
    entries = []
    for scan in scans:
        extraction = extractions.get(scan.scan_id)
        own = plan.scan_digests[scan.scan_id], scan.participant_id, scan.session, scan.notes, recipe
        entries.append(
            vars(scan) | {"record": extraction and extraction.record, "digest": digest(own)}
        )
    contents = [entry["digest"] for entry in entries]
    return {"number": number, "scans": entries, "digest": digest(contents, recipe)}
