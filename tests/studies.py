"""Small studies on disk, and running the command line on them."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from boldcast.simulate.ratings import simulate_ratings
from boldcast.simulate.signals import simulate_signals

CHECKOUT = Path(__file__).resolve().parents[1]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "resources/README.md", *CHECKOUT.glob("docs/*.md")]
NETWORKS = np.repeat(["THA", "DefaultA", "Vis", "SomMot"], 4).tolist()
SERIES = {"source": "timeseries", "path": "series", "pattern": "{participant}.tsv", "tr": 2.0}


def write_study(folder, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(settings, allow_unicode=True))
    return folder / "study.yaml"


def edit_study(study, **changes):
    write_study(study.parent, **(yaml.safe_load(study.read_text()) | changes))


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))


def add_series(folder, name, seed, remits=False):
    signals = simulate_signals(NETWORKS, 200, np.random.default_rng(seed), strength=remits - 0.5)
    (folder / "series").mkdir(parents=True, exist_ok=True)
    np.savetxt(folder / "series" / f"{name}.tsv", signals.at(np.arange(100) * 2.0), "%.4f", "\t")


def series_study(folder, names=None, **settings):
    ratings = []
    for number, name in enumerate(names or [f"sub-{at:02}" for at in range(36)]):
        add_series(folder, name, number, remits=number % 2)
        site, random = "ABC"[number // 2 % 3], np.random.default_rng(number)
        ratings.append(simulate_ratings(name, site, number % 2, 1.0, random))
    pd.concat(ratings).to_csv(folder / "visits.tsv", sep="\t", index=False)
    centres = np.random.default_rng(0).uniform(-50, 50, (3, len(NETWORKS)))
    rois = pd.DataFrame({"network": NETWORKS} | dict(zip("xyz", centres, strict=True)))
    rois.to_csv(folder / "rois.tsv", sep="\t", index=False)
    usual = {
        "scans": SERIES,
        "atlases": [{"name": "small", "rois": "rois.tsv"}],
        "clinical": {"table": "visits.tsv"},
        "outcome": {"scale": "hamd17", "visit": "week8"},
        "evaluation": {"folds": 3},
    }
    return write_study(folder, **(usual | settings))


def boldcast(*arguments, fails=False, **options):
    command = [sys.executable, "-m", "boldcast", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    said = done.stdout + done.stderr
    assert bool(done.returncode) == fails, said
    assert "Traceback" not in said and "Warning" not in said, said
    return said


def jobs_run(study, target="report"):
    """Runs the study, and counts by stage the jobs that wrote a log."""

    def logs():
        return {(log, log.stat().st_mtime_ns) for log in study.parent.glob("results/logs/*/*.log")}

    before = logs()
    boldcast("run", study, target, "--", "--cores", 2)
    return dict(Counter(log.parent.name for log, _ in logs() - before))


def result(study, name):
    return pd.read_parquet(study.parent / "results" / f"{name}.parquet")
