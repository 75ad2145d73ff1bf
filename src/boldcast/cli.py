"""The `boldcast` command. Each command imports what it needs, so that the rest start at once."""

import argparse
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path

from boldcast import __version__
from boldcast.study.errors import StudyError, format_system_error

TARGETS = ("anatomy", "features", "models", "report")


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a user's text in an ASCII locale.
    arguments = sys.argv[1:] if arguments is None else arguments
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    options = _parser().parse_args(arguments[:cut])
    options.snakemake = arguments[cut + 1 :]
    try:
        options.command(options)
    except StudyError as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:  # As under `| head`. Python would complain again as it flushes.
        os._exit(1)
    except (OSError, MemoryError) as error:
        sys.exit(f"Error: {format_system_error(error)}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command goes on from here.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="boldcast",
        description="From raw resting-state fMRI and rating scales to a remission prediction.",
        epilog="demo, run and predict pass what follows `--` to Snakemake, as in `-- --cores 8`.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(
        command: Callable[[argparse.Namespace], None], *positional: str
    ) -> argparse.ArgumentParser:
        name, about = command.__name__.strip("_"), command.__doc__
        own = commands.add_parser(name, help=about, description=about)
        own.set_defaults(command=command)
        for argument in positional:
            own.add_argument(argument, type=Path, metavar=argument.upper())
        return own

    demo = add(_demo, "dir")
    demo.add_argument("--raw", type=int, default=12, help="participants with raw images (12)")
    demo.add_argument("--series", type=int, default=150, help="participants with ROI series (150)")
    demo.add_argument("--effect", type=float, default=1.0, help="the planted effect; 0 is none (1)")
    demo.add_argument("--seed", type=int, default=0, help="for the simulation (0)")
    add(_init, "data_dir")
    add(_check, "study")
    fetch = add(_fetch, "study")
    fetch.add_argument("--from", dest="folder", type=Path, metavar="DIR", help="look here instead")
    add(_run, "study").add_argument("target", nargs="?", choices=TARGETS, default="report")
    add(_status, "study")
    add(_predict, "bundle", "study")
    return parser


def _demo(options: argparse.Namespace) -> None:
    """Simulate a study with a planted effect, and run it."""
    from boldcast.pipeline.launch import launch
    from boldcast.simulate.demo import Design, write_demo

    design = Design(options.raw, options.series, options.effect, options.seed)
    launch(write_demo(options.dir, design, os.cpu_count() or 1), "report", options.snakemake)


def _init(options: argparse.Namespace) -> None:
    """Look at a dataset and print a study file for it."""
    from boldcast.pipeline.drafting import draft_study

    print(draft_study(options.data_dir))


def _check(options: argparse.Namespace) -> None:
    """Say what was found, what is wrong and what will run."""
    from boldcast.pipeline.checking import check

    check(options.study)


def _fetch(options: argparse.Namespace) -> None:
    """Fill the cache with the study's template and atlases."""
    from boldcast.pipeline.launch import fetch

    fetch(options.study, options.folder)


def _run(options: argparse.Namespace) -> None:
    """Run whatever is not up to date."""
    from boldcast.pipeline.launch import launch

    launch(options.study, options.target, options.snakemake)


def _status(options: argparse.Namespace) -> None:
    """Say how far a run has come."""
    from boldcast.pipeline.checking import status

    status(options.study)


def _predict(options: argparse.Namespace) -> None:
    """Score a study's participants with a saved model."""
    from boldcast.pipeline.prediction import predict

    predict(options.bundle, options.study, options.snakemake)
