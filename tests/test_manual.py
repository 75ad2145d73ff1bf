"""Every command in the manual is run: here, as it is written, or else by CI."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from studies import CHECKOUT, PAGES, edit_study, series_study

from boldcast.simulate.demo import ATLAS, Design, write_demo

OF_THE_CHECKOUT = ("make ", "source ", "pip ", "python ", ".ci/", "snakemake --lint")
FIRST_STUDY = [
    "boldcast init data > study.yaml",
    "boldcast check study.yaml",
    "boldcast run study.yaml",
]
# test_conda.py, and test_raw_study.py's withdrawal of a participant.
IN_OTHER_TESTS = ("boldcast run STUDY -- --sdm conda", "rm -rf results/imaging/sub-07 ")
PLACEHOLDERS = {
    "STUDY": "study.yaml",
    "DATA_DIR": "bids",
    "DIR": "folder",
    "BUNDLE": f"results/models/linear/{ATLAS}/bundle",
    "schaefer400-tian3/": f"{ATLAS}/",
    "new/study.yaml": "study.yaml",
}


def commands():
    text = "".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines()
    inline = re.findall(r"`((?:boldcast|snakemake|make|pip|python) [^`]+|\.ci/run)`", text)
    found = {" ".join(command.partition("#")[0].split()) for command in lines + inline}
    return sorted(command for command in found if not re.fullmatch(r"boldcast \w+", command))


def shell(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "capture_output": True}
    done = subprocess.run(["bash", "-c", command], **options)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("command", [c for c in commands() if c.startswith(OF_THE_CHECKOUT)])
def test_ci_runs_the_checkouts_commands(command):
    lines = [
        line
        for file in (".ci/run", "Makefile", ".github/workflows/ci.yml")
        for line in (CHECKOUT / file).read_text().splitlines()
        if not line.lstrip().startswith("#")
    ]
    assert any(command in line for line in lines)


def test_a_first_study(tmp_path):
    series_study(tmp_path / "data").unlink()
    assert "\n".join(FIRST_STUDY) in (CHECKOUT / "README.md").read_text()
    shell(" && ".join(FIRST_STUDY), tmp_path)
    assert "the recommended model, stack" in (tmp_path / "results/report.html").read_text()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    study = write_demo(tmp_path_factory.mktemp("manual"), Design(raw=1, series=20))
    stack = {"name": "stack", "folds": 2, "trees": 5, "explain": False}
    edit_study(study, atlases=[ATLAS], models=[stack], evaluation={"folds": 2})
    shell("boldcast run study.yaml", study.parent)
    return study.parent


@pytest.mark.parametrize(
    "command",
    [
        c
        for c in commands()
        if not c.startswith(OF_THE_CHECKOUT + IN_OTHER_TESTS) and c not in FIRST_STUDY
    ],
)
def test_a_studys_commands(folder, command):
    for placeholder, value in PLACEHOLDERS.items():
        command = command.replace(placeholder, value)
    # CI runs the whole demo, and test_slurm.py a whole study under that profile.
    if command.startswith("boldcast demo"):
        command += " -- --dry-run"
    elif "--profile slurm" in command:
        command += " --dry-run --forceall"
    if command.startswith("snakemake"):
        shell(command.replace("study.yaml", str(folder / "study.yaml")), CHECKOUT)
    else:
        shell(command, folder)
