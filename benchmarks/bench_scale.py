"""Planning and tables for thousands of scans."""

import json

import numpy as np
import pandas as pd
from measure import CHECKOUT, row, run, timed, write_study

from boldcast.atlases.volume import Volume

ATLAS = "schaefer400-tian3-nearest"


def many_raw(folder):
    """Planning 5,000 raw scans. Every participant's files link to one pair of images"""
    random = np.random.default_rng(0)
    for name, shape in (("T1w", (64, 64, 64)), ("bold", (32, 32, 32, 200))):
        image = Volume(random.integers(0, 999, shape, np.int16), np.diag([3.0, 3, 3, 1]))
        image.save(folder / f"{name}.nii.gz")
    for number in range(5000):
        subject = folder / f"bids/sub-{number}"
        for kind, name, image in (("anat", "T1w", "T1w"), ("func", "task-rest_bold", "bold")):
            (subject / kind).mkdir(parents=True)
            (subject / kind / f"sub-{number}_{name}.nii.gz").hardlink_to(folder / f"{image}.nii.gz")
        (subject / f"func/sub-{number}_task-rest_bold.json").write_text(
            json.dumps({"RepetitionTime": 2})
        )
    study = write_study(
        folder, scans={"source": "bids", "path": "bids"}, template="bundled", atlases=[ATLAS]
    )
    row("`boldcast check`", timed("boldcast", "check", study))
    row("A dry run", timed("boldcast", "run", study, "--", "--dry-run", "--quiet", "rules"))

    from boldcast.pipeline import planning, preparation
    from boldcast.study.loading import load_study

    plan = planning.make_plan(load_study(study))
    (folder / "results/work").mkdir(parents=True, exist_ok=True)
    preparation.begin(plan)
    job = f"correct_motion:job={plan.of('correct_motion')[0].name}"
    as_on_a_node = [
        "--mode",
        "remote",
        "--target-jobs",
        job,
        "--allowed-rules",
        "correct_motion",
        "-n",
    ]
    row(
        "A cluster job's start-up",
        timed(
            "snakemake", "-s", CHECKOUT / "Snakefile", "--configfile", study, "-c1", *as_on_a_node
        ),
    )


def many_series(folder):
    """Feature tables of 450 ROIs and 200 frames, on two cores"""
    random = np.random.default_rng(0)

    def add(own, number):
        np.save(own / f"series/{number}.npy", random.standard_normal((200, 450), np.float32))

    for count in (1000, 10_000):
        own = folder / str(count)
        (own / "series").mkdir(parents=True)
        for number in range(count):
            add(own, number)
        scans = {"source": "timeseries", "path": "series", "pattern": "{participant}.npy"}
        study = write_study(own, scans=scans, atlases=[ATLAS])
        row(f"{count} scans", run(study, "features"))
    add(own, count)
    row("One more", run(study, "features"))
    row("Nothing to do", timed("boldcast", "run", study, "features"))
    assert len(pd.read_parquet(own / "results/scans.parquet")) == count + 1
    row(
        "The report",
        f"{run(study, 'report')}, {(own / 'results/report.html').stat().st_size / 1e6:.1f} MB",
    )


BENCHMARKS = [many_raw, many_series]
