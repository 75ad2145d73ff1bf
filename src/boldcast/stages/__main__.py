"""Runs one planned job, in the output folder: python -m boldcast.stages RECORD [CORES]."""

import logging
import os
import sys
import time
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from boldcast.study import paths
from boldcast.study.errors import ScanFault, StudyError, format_system_error
from boldcast.study.files import read_json, write_json
from boldcast.study.jobs import SCAN_STAGES, Job, Record


def execute(job: Job) -> Record:
    if job.stage not in SCAN_STAGES:
        return import_module(f"boldcast.stages.{job.stage}").run(job)
    earlier = [job.before(stage) for stage in job.needs]
    if any(record.fault for record in earlier):
        return Record().after(earlier)
    try:
        return import_module(f"boldcast.stages.{job.stage}").run(job).after(earlier)
    except ScanFault as fault:
        return Record(fault=str(fault)).after(earlier)


def main(target: Path, cores: int) -> None:
    # Threads would add in another order for each core count. A stage uses cores as processes.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    logging.basicConfig(stream=sys.stdout, format="%(asctime)s %(message)s")
    logging.captureWarnings(True)  # A library's warning goes to the job's log, not the terminal.
    log = logging.getLogger("boldcast")
    log.setLevel(logging.INFO)
    job = Job(**read_json(paths.plan(target.parent.name))[target.stem])
    job.context["cores"] = cores
    log.info("%s %s with %s", job.stage, job.key, job.settings)
    started = time.perf_counter()
    try:
        record = execute(job)
    except StudyError as error:
        log.error("Failed: %s", error)
        sys.exit(f"Error: {error}")
    except Exception as error:
        log.exception("Failed: %r", error)
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno):
            sys.exit(f"Error in {job.stage} {job.key}: {format_system_error(error)}")
        raise
    for line in filter(None, [*record.notes, record.fault and f"Excluded: {record.fault}"]):
        log.info("%s", line)
    log.info("Done in %.2f s", time.perf_counter() - started)
    write_json(target, asdict(record))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
