"""`boldcast check` and `boldcast status`: what a study holds, and how far its run has come."""

import textwrap
from collections import Counter
from pathlib import Path

from filelock import FileLock, Timeout

from boldcast.pipeline import ownership, preparation
from boldcast.pipeline.plan import Plan
from boldcast.pipeline.planning import make_plan, target_jobs
from boldcast.pipeline.progress import exclusion_lines, summary
from boldcast.study import paths
from boldcast.study.errors import ScanFault, counted, listed
from boldcast.study.jobs import SCAN_STAGES, Job
from boldcast.study.loading import load_study

_SERIES_READ = 50


def check(file: Path) -> None:
    plan = make_plan(load_study(file))
    faults = _faults(plan)
    sections = {
        "Found": _found(plan),
        f"Will be excluded ({len(faults)})": exclusion_lines(faults),
        "Worth knowing": _worth_knowing(plan),
        "Will run": _work(pending_jobs(plan)),
    }
    for title, lines in sections.items():
        if lines:
            print(f"{title}:", *lines, sep="\n")
    if not sections["Will run"]:
        print("Nothing needs to run.")
    ownership.require_available(plan)
    only_anatomy = plan.of("normalize_anatomy") and not plan.dataset.scans
    target_jobs(plan, "anatomy" if only_anatomy else "report")


def _found(plan: Plan) -> list[str]:
    scans, lines = plan.dataset.scans, []
    for source, count in Counter(scan.source for scan in scans).items():
        people = {scan.participant_id for scan in scans if scan.source == source}
        lines.append(
            f"  {counted(count, 'scan')} of {counted(len(people), 'participant')} ({source})"
        )
    if anatomies := plan.of("normalize_anatomy"):
        lines.append(f"  {counted(len(anatomies), 'T1w image')}")
    lines += [f"  atlas {name}: {len(atlas.rois)} ROIs" for name, atlas in plan.atlases.items()]
    for job in plan.of("outcomes"):
        labels = Counter(job.context["columns"]["label"])
        lines.append(f"  outcomes: {labels[1]} remitted, {labels[0]} not, {labels[None]} unknown")
    for job in plan.of("train", "train_gpu"):
        recipe = job.settings["recipe"]
        inputs = [*recipe["settings"].get("recipes", []), *recipe["columns"]]
        lines.append(f"  model {job.settings['model']}" + f", with {listed(inputs)}" * bool(inputs))
    return lines


def _worth_knowing(plan: Plan) -> list[str]:
    noted: dict[str, list[str]] = {}
    for scan in plan.dataset.scans:
        for note in scan.notes:
            noted.setdefault(note, []).append(scan.scan_id)
    notes = plan.notes + [f"{listed(ids, 3)}: {note}." for note, ids in list(noted.items())[:30]]
    trs = Counter(scan.acquisition.get("tr") for scan in plan.dataset.scans if not scan.fault)
    if len(trs.keys() - {None}) > 1:
        counts = listed(f"{count} at {tr:g} s" for tr, count in trs.most_common() if tr)
        notes.append(
            f"Scans differ in TR, which a model can learn in place of an effect: {counts}."
        )
    if preparation.lacking_in_cache(plan):
        notes.append("The cache lacks the template or an atlas. `fetch` or `run` will get them.")
    return [textwrap.fill(n, 100, initial_indent="  ", subsequent_indent="    ") for n in notes]


def _work(jobs: list[Job]) -> list[str]:
    if not jobs:
        return []
    minutes = sum(job.cost["seconds"] for job in jobs) / 60
    memory = max(job.cost["memory_mb"] for job in jobs) / 1000
    return [
        *(f"  {count} x {stage}" for stage, count in Counter(job.stage for job in jobs).items()),
        f"  About {minutes:.1f} core-minutes, and up to {memory:.1f} GB for a job.",
    ]


def status(file: Path) -> None:
    plan = make_plan(load_study(file))
    output, pending = plan.study.output, pending_jobs(plan)
    running = _is_locked(output / paths.LOCK)
    print("A run is under way." if running else "Not finished." if pending else "Finished.")
    left = Counter(job.stage for job in pending)
    for stage, jobs in plan.jobs.items():
        if jobs:
            print(f"  {stage}: {len(jobs) - left[stage]} of {len(jobs)}")
    for log in (output / paths.log(job.stage, job.name) for job in pending):
        if log.exists() and " Failed: " in (text := log.read_text(errors="replace")):
            print(f"Failed: {text.split(' Failed: ')[-1].splitlines()[0]}\n  See {log}")
    print(summary(plan))


def pending_jobs(plan: Plan) -> list[Job]:
    """What is not done, among the cohort's jobs and whatever those still need."""
    by_record = {job.record: job for job in plan.of()}
    wanted = {job.record for job in plan.of() if job.stage not in SCAN_STAGES}
    wanted = wanted or set(by_record)
    pending = []
    for job in reversed(plan.of()):
        if job.record in wanted and not preparation.is_done(job, plan.study.output):
            pending.append(job)
            wanted.update(record for records in job.needs.values() for record in records)
    return pending[::-1]


def _is_locked(path: Path) -> bool:
    try:
        if path.exists():
            with FileLock(path, blocking=False):
                pass
    except Timeout:
        return True
    return False


def _faults(plan: Plan) -> dict[str, str]:
    """Those known from names and sidecars, from every image's header, and from some series."""
    from boldcast.connectome.cleaning import require_length
    from boldcast.connectome.series_layout import read_series
    from boldcast.imaging.headers import Source

    faults, scans = {}, plan.dataset.scans
    series = [scan.scan_id for scan in scans if scan.source == "timeseries"]
    sampled = set(series[:: len(series) // _SERIES_READ + 1])
    for scan in scans:
        try:
            if scan.fault:
                raise ScanFault(scan.fault)
            for role, path in scan.files.items():
                if scan.scan_id in sampled:
                    acquisition, rois = scan.acquisition, plan.atlases[role].rois
                    frames = read_series(
                        path, rois, acquisition["layout"], acquisition["match_header"]
                    )
                    require_length(len(frames), acquisition["tr"], acquisition["min_seconds"])
                elif role in ("t1w", "echo-1", "bold") and scan.source != "timeseries":
                    image = Source(path)
                    if role != "t1w":
                        tr = scan.acquisition["tr"]
                        image.note_tr(tr)
                        require_length(image.volumes, tr, plan.study.denoising.min_seconds)
                    scan.notes += image.notes
        except ScanFault as fault:
            faults[scan.scan_id] = str(fault)
    if len(sampled) < len(series):
        plan.notes.append(
            f"{len(sampled)} of the {len(series)} series files were read for this check."
        )
    return faults
