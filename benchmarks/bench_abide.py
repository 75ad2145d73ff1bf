"""Models on ABIDE: autism against controls, from 1,035 series of 200 ROIs, on two cores."""

import numpy as np
import pandas as pd
import torch
from measure import aucs, data, row, run, timed, write_study
from sklearn.metrics import roc_auc_score

STACK = {"name": "stack", "explain": False}


def abide_study(folder, features=None, **settings):
    source = data() / "cohorts/abide"
    if not (folder / "series").exists():
        timed("python", source / "unpack.py", folder / "series")
    return write_study(
        folder,
        scans={"source": "timeseries", "path": "series", "pattern": "{participant}.1D"},
        atlases=[{"name": "cc200", "rois": str(source / "rois.tsv")}],
        clinical={"table": str(source / "participants.tsv"), "features": features},
        outcome={"column": "label"},
        **settings,
    )


def on_unseen_sites(folder, model):
    """Every second site by name. Their AUC was not looked at while methods were chosen."""
    people = pd.read_csv(data() / "cohorts/abide/participants.tsv", sep="\t")
    unseen = people["participant_id"][people["site"].isin(sorted(set(people["site"]))[1::2])]
    table = pd.read_parquet(next(folder.glob(f"results/models/{model}/*/predictions.parquet")))
    splits = table[table["participant_id"].isin(unseen)].groupby("split")
    return np.mean([roc_auc_score(own["label"], own["probability"]) for _, own in splits])


def auc_rows(folder):
    for model, auc in aucs(folder).sort_values("value", ascending=False).iterrows():
        spread = f"{auc.value:.3f} [{auc.ci_low:.3f}, {auc.ci_high:.3f}]"
        row(f"`{model}`", spread, f"{on_unseen_sites(folder, model):.3f}")


def abide(folder):
    """`stack` and `linear`: the mean AUC, and each seed's"""
    row("Feature tables", run(abide_study(folder), "features"))
    seeds = []
    for seed in range(5):
        usage = run(abide_study(folder, models=[STACK], evaluation={"seed": seed}), "models")
        found = aucs(folder)["value"][["stack", "linear"]]
        seeds.append([*found, *(on_unseen_sites(folder, model) for model in found.index)])
    row("One seed, with the reference models", usage)
    names = "`stack`", "`linear`", "`stack`, unseen sites", "`linear`, unseen sites"
    for name, values in zip(names, np.transpose(seeds), strict=True):
        row(name, f"{values.mean():.3f}", ", ".join(f"{value:.3f}" for value in values))
    metrics = pd.read_parquet(folder / "results/models/stack/cc200/metrics.parquet")
    for metric in ("pooled_calibration_slope", "conformal_coverage", "decided"):
        row(f"`stack`, last seed: {metric}", f"{metrics.set_index('metric')['value'][metric]:.3f}")
    for what, settings in {
        "With IQ as a clinical column, seed 0": {"features": ["age", "sex", "fiq"]},
        "Leaving one site out": {"evaluation": {"scheme": "leave-site-out"}},
    }.items():
        run(abide_study(folder, models=[STACK], **settings), "models")
        row(what, *(f"`{m}` {aucs(folder)['value'][m]:.3f}" for m in ("stack", "linear")))


def abide_graphs(folder):
    """The graph models, and a stack with the best in it, under seed 0: all sites, unseen sites"""
    short = {} if torch.cuda.is_available() else {"epochs": 20, "patience": 6, "frames": 16}
    row("LGCIF-GNN's recipe", short or "the full one")
    models = [
        STACK | {"members": ["nethgl-connectome"], "graph_folds": 2},
        "nethgl-connectome",
        {"name": "nethgl", "explain": False},
        {"name": "lgcif", "explain": False, **short},
    ]
    row("All of them", run(abide_study(folder, models=models), "models"))
    auc_rows(folder)


def abide_baselines(folder):
    """NetHGL's baselines, under seed 0: all sites, unseen sites"""
    models = ["svm", "random-forest", "cnn", "gcn", "graphsage", "gat", "braingnn"]
    row("All of them", run(abide_study(folder, models=models), "models"))
    auc_rows(folder)


BENCHMARKS = [abide, abide_graphs, abide_baselines]
