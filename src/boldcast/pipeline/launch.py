"""Starting the workflow from the command line."""

from contextlib import chdir, nullcontext, redirect_stderr
from io import StringIO
from pathlib import Path

from boldcast.pipeline import ownership, preparation
from boldcast.pipeline.plan import Plan
from boldcast.pipeline.planning import make_plan, target_jobs
from boldcast.pipeline.progress import summary
from boldcast.study import paths
from boldcast.study.errors import StudyError
from boldcast.study.loading import load_study

_FOR_PROGRAMS = {"--dag", "--rulegraph", "--filegraph", "--d3dag", "--summary"}
"""Snakemake's options whose output is piped, which a summary would spoil."""


def launch(file: Path, target: str, arguments: list[str], plan: Plan | None = None) -> None:
    plan = plan or make_plan(load_study(file))
    jobs, output = target_jobs(plan, target), plan.study.output
    if arguments or not all(preparation.is_done(job, output) for job in jobs):
        ownership.require_available(plan)
        try:
            output.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StudyError(f"{output}: {error.strerror}. Check `output` in {file}.") from None
        if not _snakemake(file.absolute(), plan, target, arguments):
            raise StudyError(
                f"The run did not finish. Each job has a log under {output / 'logs'}. "
                "The same command goes on from here."
            )
    else:
        print("Nothing to be done: everything is up to date.")
    finished = all((output / job.record).exists() for job in jobs)
    if finished and _FOR_PROGRAMS.isdisjoint(arguments):
        print(summary(plan))


def fetch(file: Path, folder: Path | None) -> None:
    plan = make_plan(load_study(file))
    preparation.fill_cache(plan, folder)
    print(f"The cache at {paths.cache()} has all that this study needs.")


def _snakemake(file: Path, plan: Plan, target: str, arguments: list[str]) -> bool:
    from snakemake.cli import args_to_api, get_argument_parser, parse_args

    from boldcast.pipeline.workflow import planned

    planned[file] = plan
    profiles = paths.SHARE / "workflow" / "profiles"
    arguments = [
        str(profiles / word) if flag == "--profile" and (profiles / word).is_dir() else word
        for flag, word in zip(["", *arguments], arguments, strict=False)
    ]
    own = [target, "--snakefile", str(paths.SHARE / "Snakefile"), "--configfile", str(file)]
    own += ["--workflow-profile", str(profiles / "default")]
    parser = get_argument_parser()
    given = parser.parse_args([*own, *arguments])
    if given.cores is None and given.jobs is None:
        own += ["--cores", "all"]
    if not (given.dryrun or given.verbose or given.printshellcmds or given.quiet):
        own += ["--quiet", "all"]
    with redirect_stderr(StringIO()) if given.profile is None else nullcontext():
        parser, options = parse_args([*own, *arguments])  # It names the profile, for no gain.
    with chdir(Path.cwd()):
        return args_to_api(options, parser)
