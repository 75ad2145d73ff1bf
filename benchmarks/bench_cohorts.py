"""Models on simulated cohorts with known effects, and on one real trial."""

import shutil

import numpy as np
import pandas as pd
import yaml
from measure import CHECKOUT, aucs, data, row, run, timed, write_study
from sklearn.metrics import roc_auc_score

from boldcast.atlases.catalogue import MNI_2009C, resolve
from boldcast.simulate import clinical_trials, effects, fusion
from boldcast.simulate.trial import write_trial
from boldcast.study.schema import AtlasChoice


def stack_effects(folder):
    """`stack` on 1,000 new simulated patients, as means over five cohorts of 300"""
    row(
        "Effect",
        "The true chance",
        "`stack`",
        "`linear`",
        "`clinical`",
        "Slope",
        "Coverage",
        "Decided",
    )
    for effect in ("none", "linear", "nonlinear"):
        found = []
        for seed in range(10, 15):
            own = folder / f"{effect}{seed}"
            effects.write_patients(own, effect, 1300, seed)
            table = pd.read_csv(own / "patients.tsv", sep="\t")
            table["cohort"] = np.where(table.index < 300, "training", "new")
            table.to_csv(own / "patients.tsv", sep="\t", index=False)
            study = write_study(
                own,
                scans={"source": "timeseries", "path": "series", "pattern": "{participant}.npy"},
                atlases=[{"name": "small", "rois": "rois.tsv"}],
                clinical={"table": "patients.tsv", "features": ["severity", "age", "sex", "arm"]},
                outcome={"column": "remitted"},
                models=[{"name": "stack", "explain": False}],
                evaluation={"scheme": "holdout", "held_out": ["new"]},
            )
            run(study, "models")
            metrics = pd.read_parquet(own / "results/models/stack/small/metrics.parquet")
            wanted = ["calibration_slope", "conformal_coverage", "decided"]
            best = roc_auc_score(table["remitted"][300:], table["chance"][300:])
            models = aucs(own, "new")["value"][["stack", "linear", "clinical"]]
            found.append([best, *models, *metrics.set_index("metric")["value"][wanted]])
        row(effect, *(f"{value:.3f}" for value in np.mean(found, axis=0)))


def simulated_trial(folder):
    """NetHGL on config/nethgl.yaml's design, with an effect planted in the thalamus"""
    rois = resolve(AtlasChoice(name="schaefer400-tian3"), MNI_2009C).rois
    write_trial(folder, [roi["network"] for roi in rois], effect=1.0)
    study = shutil.copy(CHECKOUT / "config/nethgl.yaml", folder)
    row(
        "756 scans, ten splits",
        timed(
            "boldcast",
            "run",
            study,
            "models",
            "--",
            "--config",
            "models=[nethgl, {name: stack, members: []}]",
        ),
    )
    for model, value in aucs(folder)["value"].items():
        row(f"`{model}`", f"{value:.3f}")
    verdicts = pd.read_parquet(folder / "results/comparisons.parquet").query("against == 'chance'")
    row("Better than chance", ", ".join(verdicts.query("verdict == 'better'")["model"]))
    occlusion = pd.read_parquet(
        folder / "results/models/nethgl/schaefer400-tian3/occlusion.parquet"
    )
    row(
        "AUC lost to occlusion",
        occlusion.head(3)[["network", "auc_loss"]].round(3).to_numpy().tolist(),
    )


def simulated_cohorts(folder):
    """The final models of config/lgcif.yaml, with planted imaging and clinical effects"""
    external, ranks = [], []
    for seed in range(5):
        own = folder / str(seed)
        fusion.write_cohorts(own, seed=seed)
        settings = yaml.safe_load((CHECKOUT / "config/lgcif.yaml").read_text())
        settings["evaluation"]["scheme"] = "holdout"
        settings["models"].append({"name": "stack", "members": [], "explain": False})
        usage = run(write_study(own, **settings), "models")
        external.append(aucs(own, "external")["value"])
        masking = pd.read_parquet(own / "results/models/lgcif/reward70/masking.parquet")
        names = pd.read_parquet(own / "results/features/reward70/rois.parquet")["name"]
        planted = [*names[list(fusion.PLANTED_ROIS)], *fusion.PLANTED_ITEMS]
        ranks.append(masking.set_index("name")["rank"][planted].tolist())
    row("One seed", usage)
    for model, value in pd.DataFrame(external).mean().items():
        row(f"`{model}`, external cohort, five seeds", f"{value:.3f}")
    row("Masking ranks of the six planted ROIs, of 70", [sorted(own[:6]) for own in ranks])
    row("Masking ranks of the three planted items, of 52", [sorted(own[6:]) for own in ranks])
    for stage in ("train_gpu", "explain"):
        log = next(own.glob(f"results/logs/{stage}/lgcif+*.log")).read_text()
        row(f"`{stage}` of `lgcif`", log.rpartition("Done in ")[2].strip())


def clinical_models(folder):
    """The two clinical models at their papers' sizes and at ten times those, with the report"""
    courses = "visits.tsv", clinical_trials.simulate_courses
    trials = "patients.tsv", clinical_trials.simulate_trials
    for name, extra, (table, simulate), counts in (
        ("trajectory", {}, courses, (947, 9470)),
        ("benefit", {"trials": 30}, trials, (5032,)),
        ("benefit", {"trials": 3}, trials, (5032, 50_320)),
    ):
        settings = yaml.safe_load((CHECKOUT / f"config/{name}.yaml").read_text())
        settings |= {"models": [{"name": name, **extra}], "evaluation": {}}
        for count in counts:
            study = write_study(folder / f"{count}-{extra.get('trials')}", **settings)
            simulate(count).to_csv(study.parent / table, sep="\t", index=False)
            row(f"`{name}` {extra or ''}", f"{count} patients", run(study, "report"))


def real_trial(folder):
    """The DIA trial as it is saved, which has totals only"""
    outcome = {"scale": "hamd17", "visit": "week8", "predict_from": "week4"}
    table = str(data() / "clinical/dia_hamd17_week8.csv")
    run(
        write_study(folder, clinical=table, outcome=outcome, models=["trajectory", "stack"]),
        "report",
    )
    models = folder / "results/models"
    row(
        "Completers and remitters",
        pd.read_parquet(models / "trajectory/clinical/completers.parquet").iloc[0].tolist(),
    )
    for model in ("stack", "trajectory", "early-response", "clinical", "baseline-forest"):
        table = pd.read_parquet(models / model / "clinical/metrics.parquet")
        metrics = table.set_index("metric")["value"]
        row(f"`{model}`", f"accuracy {metrics['accuracy']:.2f}, AUC {metrics['auc']:.2f}")


BENCHMARKS = [stack_effects, simulated_trial, simulated_cohorts, clinical_models, real_trial]
