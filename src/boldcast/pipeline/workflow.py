"""The plan, in the terms that the Snakefile's rules ask for."""

import gc
import logging
import math
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod, Quietness

from boldcast.pipeline import ownership, preparation
from boldcast.pipeline.plan import Plan
from boldcast.pipeline.planning import make_plan, target_jobs
from boldcast.pipeline.progress import ProgressBar
from boldcast.study import paths
from boldcast.study.errors import StudyError, format_system_error
from boldcast.study.files import read_json
from boldcast.study.jobs import SCAN_STAGES, Job, Record
from boldcast.study.loading import load_study

_STAGE_COMMAND = shlex.join([sys.executable, "-P", "-m", "boldcast.stages"])
planned: dict[Path, Plan] = {}
"""Plans that the command line has made already, by study file."""

# Under the progress bar, Snakemake is silent. A job says its own errors; the rest must be heard.
_SNAKEMAKE_ERRORS = logging.StreamHandler()
_SNAKEMAKE_ERRORS.setLevel(logging.ERROR)
_SNAKEMAKE_ERRORS.addFilter(lambda entry: "CalledProcessError" not in entry.getMessage())


class StudyWorkflow:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._bar: ProgressBar | None = None
        self._plan: Plan | None = None
        self._saved = cache(lambda stage: read_json(self.output / paths.plan(stage)))
        self.output, self.engine = Path(), ""
        if Quietness.ALL in (workflow.output_settings.quiet or ()):
            logger.addHandler(_SNAKEMAKE_ERRORS)
        if not workflow.configfiles:
            return
        gc.set_threshold(200_000)  # A DAG is many small objects that last, and few that are cycles.
        with _as_message():
            if len(workflow.configfiles) > 1 or workflow.overwrite_workdir:
                raise StudyError("Give one --configfile and no --directory: it names its `output`.")
            file, overrides = Path(workflow.configfiles[0]), dict(workflow.config_settings.config)
            self._plan = None if overrides else planned.get(file.absolute())
            study = self._plan.study if self._plan else load_study(file, overrides)
            self.output, self.engine = study.output, study.imaging.engine
            # A cluster job parses the Snakefile again. It reads the saved plan, and finds no scans.
            if workflow.is_main_process:
                self._plan = self._plan or make_plan(study)
                preparation.forget_deleted(self._plan)

    def target(self, name: str) -> Callable[[Any], list[str]]:
        def records(_: Any) -> list[str]:
            with _as_message():
                if not self._plan:
                    raise StudyError("Name the study file: snakemake --configfile study.yaml")
                return [job.record for job in target_jobs(self._plan, name)]

        return records

    def results(self) -> list[tuple[str, str]]:
        """What `snakemake --report` shows, each with its category, once the report is written."""
        records = [job.record for job in self._plan.of("report")] if self._plan else []
        files = [file for own in records if Path(own).exists() for file in Record.read(own).files]
        kinds = {".html": "Report", ".png": "Figures"}
        return [(file, kinds[Path(file).suffix]) for file in files if Path(file).suffix in kinds]

    def needs(self, stage: str) -> Callable[[Any], dict[str, list[str]]]:
        """Records are named by their digests, so their times mean nothing. A job that is done
        waits for nothing: Snakemake would run it again after any input that is still to come."""

        def inputs(wildcards: Any) -> dict[str, list[str]]:
            job = self._job(stage, wildcards)
            done = Path(job.record).exists()
            return {
                earlier: [
                    ancient(record) for record in records if not done or Path(record).exists()
                ]
                for earlier, records in job.needs.items()
            }

        return inputs

    def threads(self, stage: str) -> Callable[[Any], int]:
        return lambda wildcards: self._job(stage, wildcards).cost["threads"]

    def memory_mb(self, stage: str) -> Callable[..., int]:
        return lambda wildcards, attempt: (
            attempt * round(self._job(stage, wildcards).cost["memory_mb"])
        )

    def minutes(self, stage: str) -> Callable[..., int]:
        """Five times the expected, since cluster nodes and their disks vary."""
        return lambda wildcards, attempt: (
            attempt * (5 + math.ceil(5 * self._job(stage, wildcards).cost["seconds"] / 60))
        )

    def gpus(self, stage: str) -> Callable[[Any], int]:
        def count(wildcards: Any) -> int:
            device = self._job(stage, wildcards).settings["recipe"]["device"]
            if device == "auto" and self._workflow.non_local_exec:
                return int(_cluster_has_gpus())
            return int(device != "cpu")

        return count

    @property
    def imaging_environment(self) -> str:
        return f"../../envs/{'afni-ants' if self.engine == 'afni-ants' else 'imaging'}.yaml"

    @property
    def imaging_command(self) -> str:
        """The afni-ants environment supplies programs only: AFNI pins it to an older Python."""
        return _STAGE_COMMAND if self.engine == "afni-ants" else self.command

    @property
    def command(self) -> str:
        if self._uses_conda:
            script = paths.SHARE / "workflow" / "scripts" / "in_environment.py"
            return shlex.join(["python", "-P", str(script), str(Path(__file__).parents[1])])
        return _STAGE_COMMAND

    def start(self) -> None:
        assert self._plan
        by_record = {job.record: job for job in self._plan.of()}
        outputs = [str(file) for job in self._workflow.dag.needrun_jobs() for file in job.output]
        jobs = [by_record[file] for file in outputs if file in by_record]
        stages = {job.stage for job in jobs}
        with _as_message():
            ownership.require_available(self._plan)
            self._lock = preparation.take_lock(self.output)
            ownership.claim_output(self._plan)
            if stages & set(SCAN_STAGES):
                if not self._uses_conda:
                    preparation.require_programs(self._plan)
                preparation.fill_cache(self._plan, with_atlases=stages != {"normalize_anatomy"})
            preparation.begin(self._plan)
        if {Quietness.PROGRESS, Quietness.ALL} & set(self._workflow.output_settings.quiet or ()):
            self._bar = ProgressBar(jobs, self.output)
            self._bar.start()

    def finish(self, succeeded: bool) -> None:
        if self._bar:
            self._bar.stop()
        if succeeded:
            (self.output / paths.UNFINISHED).unlink()
        ownership.release_unwritten(self.output)
        self._lock.release()
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()  # The scheduler's last wake-up would hold the exit for a second.

    @property
    def _uses_conda(self) -> bool:
        return DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method

    def _job(self, stage: str, wildcards: Any) -> Job:
        if self._plan:
            return self._plan.jobs[stage][wildcards.job.rpartition(".")[0]]
        return Job(**self._saved(stage)[wildcards.job])


@contextmanager
def _as_message() -> Iterator[None]:
    """Snakemake would show a traceback through the Snakefile, which says nothing to a user."""
    try:
        yield
    except StudyError as error:
        sys.exit(f"Error: {error}")
    except (OSError, MemoryError) as error:
        sys.exit(f"Error: {format_system_error(error)}")


@cache
def _cluster_has_gpus() -> bool:
    if not shutil.which("sinfo"):
        return True
    listing = subprocess.run(["sinfo", "--noheader", "--format=%G"], capture_output=True, text=True)
    return "gpu" in listing.stdout
