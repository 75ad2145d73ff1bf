"""Every model's metrics, and the comparisons among them."""

import pandas as pd

from boldcast.connectome import parquet
from boldcast.evaluation.cohort_table import cohort_table
from boldcast.evaluation.decision_curve import decision_curve
from boldcast.evaluation.samples import usable_samples
from boldcast.evaluation.scoring import score
from boldcast.evaluation.subgroups import subgroups
from boldcast.study import paths
from boldcast.study.jobs import Job, Record


def run(job: Job) -> Record:
    names = job.settings["models"]
    predictions = {
        model: pd.read_parquet(paths.model_table(model, "predictions")) for model in names
    }
    splits = pd.read_parquet(paths.SPLITS)
    metrics, comparisons = score(predictions, names, splits, job.settings["seed"])
    samples = usable_samples(job.settings["with_scans"]).dropna(subset="label")
    people = samples.drop_duplicates("participant_id").set_index("participant_id")
    remitted = samples.groupby("participant_id")["label"].max()
    people = people.assign(label=remitted, cohort=people["cohort"].fillna("training"))
    tables = {
        paths.COMPARISONS: comparisons,
        paths.COHORT_TABLE: cohort_table(people, job.settings["variables"]),
    }
    for model in names:
        tables[paths.model_table(model, "metrics")] = metrics[model]
        tables[paths.model_table(model, "subgroups")] = subgroups(predictions[model], people)
        tables[paths.model_table(model, "decision_curve")] = decision_curve(predictions[model])
    for path, table in tables.items():
        parquet.save(table, path, job.settings)
    aucs = {
        model: table.query("metric == 'auc'").set_index("cohort")["value"].dropna().to_dict()
        for model, table in metrics.items()
    }
    return Record({str(path): path for path in tables}, {"auc": aucs})
