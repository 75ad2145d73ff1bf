"""The built wheel, installed outside the checkout. `make test-wheel` runs this."""

import os
import subprocess
import sys

import pytest
from studies import CHECKOUT, edit_study, result

from boldcast.simulate.demo import ATLAS, Design, write_demo

PYTHON = os.environ.get("BOLDCAST_TEST_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="run `make test-wheel`")


def test_installed_wheel_runs_images_and_graph_models(tmp_path):
    def run_command(*command):
        environment = {
            name: value for name, value in os.environ.items() if name != "PYTHONWARNINGS"
        }
        process = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout + process.stderr

    run_command(sys.executable, "-m", "build", "--outdir", "dist", CHECKOUT)
    run_command(PYTHON, "-m", "venv", "venv")
    run_command("venv/bin/pip", "install", "--no-compile", *tmp_path.glob("dist/*.whl"))
    study = write_demo(tmp_path / "study", Design(raw=1, series=20))
    models = [{"name": "gcn", "epochs": 1}, {"name": "nethgl", "epochs": 1, "explain": False}]
    edit_study(study, atlases=[ATLAS], models=models, evaluation={"folds": 2})
    output = run_command("venv/bin/boldcast", "run", study)
    logs = [log.read_text() for log in study.parent.glob("results/logs/*/*")]
    assert "Report: " in output and "Warning" not in "".join([output, *logs])
    assert (result(study, "scans")["status"] == "included").sum() == 21
    assert len(result(study, f"models/gcn/{ATLAS}/predictions")) == 21
