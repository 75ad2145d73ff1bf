"""A small study under a real Slurm. `make test-slurm` starts one and runs this."""

import os
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
from studies import boldcast, edit_study, result

from boldcast.simulate.demo import ATLAS, Design, write_demo

pytestmark = pytest.mark.skipif(
    not os.environ.get("BOLDCAST_TEST_SLURM"), reason="run `make test-slurm`"
)
OWN_CLUSTER = ["--slurm-no-account", "--slurm-status-command", "squeue"]
IMPATIENT = [
    "--slurm-init-seconds-before-status-checks",
    "2",
    "--seconds-between-status-checks",
    "1",
]


def queue(*options):
    command = [
        "squeue",
        "--noheader",
        "--Format=JobID:|,State:|,tres-per-job:|,Comment:|",
        *options,
    ]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return pd.DataFrame(
        [line.split("|")[:4] for line in lines], columns=["id", "state", "gpu", "rule"]
    )


def test_a_cluster_run_survives_a_cancelled_job_and_matches_a_local_one(tmp_path):
    study = write_demo(tmp_path / "cluster", Design(raw=1, series=24))
    edit_study(
        study,
        models=[{"name": "nethgl", "epochs": 2, "permutations": 100}],
        evaluation={"folds": 2},
    )
    local = shutil.copytree(study.parent, tmp_path / "local") / study.name
    earlier = set(queue("--states=all")["id"])

    command = [sys.executable, "-m", "boldcast", "run", study, "--", "--profile", "slurm"]
    with subprocess.Popen([*command, *OWN_CLUSTER, *IMPATIENT]) as run:
        while (
            not list(study.parent.glob("results/logs/normalize_anatomy/*")) and run.poll() is None
        ):
            time.sleep(0.2)
        scan = queue().query("rule.str.contains('scan')")["id"].item()
        subprocess.run(["scancel", scan], check=True)
    assert run.returncode == 0

    jobs = queue("--states=all").loc[lambda own: ~own["id"].isin(earlier)]
    assert sorted(jobs.query("rule.str.contains('scan')")["state"]) == ["CANCELLED", "COMPLETED"]
    assert jobs["rule"].str.contains("coregister|motion|anatomy|extract").sum() == 2
    with_gpu = jobs.query("gpu.str.contains('gpu')")["rule"]
    assert sorted(with_gpu.str.extract("rule_(.*)_wildcards")[0]) == ["explain", "train_gpu"]
    assert "Finished." in boldcast("status", study)
    boldcast("run", local, "features")
    for table in ("connectivity", "timeseries", "nodes"):
        pd.testing.assert_frame_equal(
            *(result(each, f"features/{ATLAS}/{table}") for each in (study, local)),
            check_exact=True,
        )
