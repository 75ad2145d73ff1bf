"""Running commands under a clock, and printing rows of the manual's tables."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import yaml

from boldcast.study.paths import NIIMATH

BIN = Path(sys.executable).parent
CHECKOUT = Path(__file__).resolve().parents[1]
# The peers call the bundled niimath by name.
os.environ["PATH"] = os.pathsep.join([str(BIN), str(NIIMATH.parent), os.environ["PATH"]])


class Lacking(Exception):
    """A benchmark cannot run here."""


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    gigabytes: float
    output: str

    def __str__(self):
        return f"{self.wall:.1f} s ({self.cpu:.1f} CPU s), {self.gigabytes:.2f} GB"


def timed(*command):
    """CPU time covers every child; memory is the peak of the largest process."""
    # A fresh launcher, since a child's peak memory starts from its parent's.
    launcher = (
        "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]);"
        "use = resource.getrusage(resource.RUSAGE_CHILDREN); print(use[0] + use[1], use[2]);"
        "sys.exit(code)"
    )
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", launcher, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout}{done.stderr}")
    *output, last = done.stdout.splitlines()
    cpu, kilobytes = map(float, last.split())
    return Usage(time.perf_counter() - started, cpu, kilobytes / 1e6, "\n".join(output))


def write_study(folder, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(settings))
    return folder / "study.yaml"


def run(study, target, cores=2):
    return timed("boldcast", "run", study, target, "--", "--cores", cores)


def folder_in(variable):
    if not os.environ.get(variable):
        raise Lacking(f"set {variable}")
    return Path(os.environ[variable]).resolve()


def data():
    return folder_in("BOLDCAST_TEST_DATA")


def peers():
    return folder_in("BOLDCAST_PEERS")


def aucs(folder, cohort="cross-validation"):
    """By model id, with their intervals."""
    files = sorted(folder.glob("results/models/*/*/metrics.parquet"))
    table = pd.concat({path.parts[-3]: pd.read_parquet(path) for path in files}).droplevel(1)
    return table[(table["metric"] == "auc") & (table["cohort"] == cohort)]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
