"""What happens once before any job, on the machine that starts the run."""

import shutil
from pathlib import Path

from filelock import FileLock, Timeout

from boldcast.atlases import cache
from boldcast.pipeline.plan import Plan
from boldcast.study import paths
from boldcast.study.errors import StudyError, listed
from boldcast.study.files import write_json
from boldcast.study.jobs import SCAN_STAGES, Job, Record

_AFNI_ANTS = ("3dvolreg", "N4BiasFieldCorrection", "antsRegistration", "antsApplyTransforms")


def lacking_in_cache(plan: Plan, with_atlases: bool = True) -> list[Path]:
    if not any(source.source != "timeseries" for source in plan.study.scans):
        return []
    wanted = [cache.head(plan.space), cache.brain_mask(plan.space)]
    if with_atlases:
        wanted += [cache.transform(plan.space, other) for other in _other_spaces(plan)]
        wanted += [cache.weights(atlas, plan.space) for atlas in plan.drawn_atlases]
    return [path for path in wanted if not cache.is_whole(path)]


def fill_cache(plan: Plan, folder: Path | None = None, with_atlases: bool = True) -> None:
    if lacking_in_cache(plan, with_atlases):
        from boldcast.stages.fetch import fill  # Only here: it brings the imaging libraries.

        atlases, others = (plan.drawn_atlases, _other_spaces(plan)) if with_atlases else ([], [])
        try:
            with FileLock(paths.cache() / "lock"):
                fill(plan.space, atlases, others, folder)
        except OSError as error:
            raise StudyError(f"The cache cannot be written: {error}. Set BOLDCAST_HOME.") from None


def require_programs(plan: Plan) -> None:
    lacking = [name for name in _AFNI_ANTS if not shutil.which(name)]
    if plan.study.imaging.engine == "afni-ants" and lacking:
        raise StudyError(
            f"The afni-ants engine needs {listed(lacking)} on the PATH. Or let Snakemake install "
            "them: `boldcast run STUDY -- --sdm conda`."
        )


def take_lock(output: Path) -> FileLock:
    """The system drops this lock with its process, so a killed run leaves nothing to unlock."""
    lock = FileLock(output / paths.LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise StudyError(f"Another run is working in {output}. Wait for it to end.") from None
    return lock


def is_done(job: Job, output: Path) -> bool:
    """A record vouches for its files only while they are all there."""
    record = output / job.record
    return record.exists() and all(
        (output / f).exists() for f in Record.read(record).files.values()
    )


def forget_deleted(plan: Plan) -> None:
    for job in plan.of():
        if not is_done(job, plan.study.output):
            (plan.study.output / job.record).unlink(missing_ok=True)


def begin(plan: Plan) -> None:
    """Call this with the lock held."""
    output = plan.study.output
    if (output / paths.UNFINISHED).exists():
        pattern = ".partial[0-9]*.*"
        nested = [path for name in paths.DIRECTORIES for path in (output / name).rglob(pattern)]
        for partial in [*output.glob(pattern), *nested]:
            partial.unlink()
    (output / paths.UNFINISHED).touch()
    planned = {output / job.record for job in plan.of()}
    for record in set((output / paths.RECORDS).glob("*/*.json")) - planned:
        # Its files are about to be replaced. Those of a scan that has only gone missing are not.
        stage, key = record.parent.name, record.name.split(".")[0]
        if stage not in SCAN_STAGES or any(key in plan.jobs.get(s, ()) for s in SCAN_STAGES):
            record.unlink()
    for earlier in (output / paths.plan("any").parent).glob("*.json"):
        earlier.unlink()
    for name, jobs in plan.jobs.items():
        write_json(output / paths.plan(name), {job.name: vars(job) for job in jobs.values()})
    plan.prints.save()


def _other_spaces(plan: Plan) -> list[str]:
    spaces = {atlas.space for atlas in plan.drawn_atlases}
    spaces |= {scan.acquisition.get("space") for scan in plan.dataset.scans}
    return sorted(space for space in spaces if space and space != plan.space)
