"""Every command and every rule through the command line, on a small study and a large one."""

import re
import sys
from collections import defaultdict

import pandas as pd
import yaml
from measure import CHECKOUT, row, run, timed, write_study

from boldcast.simulate.demo import ATLAS, Design, write_demo

LARGE = {
    "atlases": [ATLAS],
    "models": [
        {"name": "stack", "members": []},
        {"name": "nethgl", "epochs": 5, "permutations": 1000},
    ],
    "evaluation": {"folds": 2},
}


def rule_seconds(results):
    """From the jobs' own logs: a mean for each scan's rules, and a sum for the others."""
    found = defaultdict(list)
    for log in sorted(results.glob("logs/*/*.log"), key=lambda log: log.stat().st_mtime):
        found[log.parent.name].append(float(re.findall(r"Done in ([\d.]+)", log.read_text())[-1]))
    each = ("normalize_anatomy", "correct_motion", "coregister", "extract_rois", "extract_fmriprep")
    return {rule: sum(own) / (len(own) if rule in each else 1) for rule, own in found.items()}


def command_seconds(study):
    bundle = next(study.parent.glob("results/models/stack/*/bundle"))
    plain = "-s", CHECKOUT / "Snakefile", "-c2", "--configfile", study
    commands = {
        "boldcast --help": ["boldcast", "--help"],
        "boldcast init": ["boldcast", "init", study.parent / "series" / ATLAS],
        "boldcast check": ["boldcast", "check", study],
        "boldcast fetch": ["boldcast", "fetch", study],
        "boldcast status": ["boldcast", "status", study],
        "boldcast run": ["boldcast", "run", study],
        "snakemake": ["snakemake", *plain],
        "boldcast predict": ["boldcast", "predict", bundle, study],
    }
    return {name: timed(*command).wall for name, command in commands.items()}


def commands(folder):
    """The demo, then 1,620 series of 450 ROIs, on two cores. Each command follows a whole run"""
    demo = timed("boldcast", "demo", folder / "small", "--", "--cores", 2)
    row("`boldcast demo`", demo)
    row("Its AUCs", "; ".join(re.findall(r"(\S+: [\d.]+) cross", demo.output)))
    large = write_demo(folder / "large", Design(raw=0, series=1620), workers=2)
    write_study(large.parent, **(yaml.safe_load(large.read_text()) | LARGE))
    row("`boldcast run` on the large study", run(large, "report"))
    studies = folder / "small/study.yaml", large
    for table in (
        pd.DataFrame(map(command_seconds, studies)),
        pd.DataFrame(rule_seconds(study.parent / "results") for study in studies),
    ):
        print("\n| | The demo | 1,620 series |\n|---|---|---|")
        for name, seconds in table.items():
            row(f"`{name}`", *("" if pd.isna(own) else f"{own:.2f} s" for own in seconds))


def scripted(folder):
    """From 162 series of 450 ROIs to `linear` under 5-fold, on one core, beside a script"""
    study = write_demo(folder, Design(raw=0, series=162), workers=2)
    write_study(folder, **(yaml.safe_load(study.read_text()) | {"atlases": [ATLAS], "models": []}))
    script = CHECKOUT / "benchmarks/textbook_linear.py"
    peer = timed(sys.executable, script, folder / "series" / ATLAS, folder / "visits.tsv")
    row("nilearn and scikit-learn", peer, f"AUC {peer.output}")
    ours = run(study, "models", 1)
    auc = re.search(r"linear/\S+ ([\d.]+)", ours.output)[1]
    row("`boldcast run`", f"{ours}: {peer.cpu / ours.cpu:.1f}x", f"AUC {auc}")


BENCHMARKS = [commands, scripted]
