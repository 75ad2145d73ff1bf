"""The saved models' predictions for participants who have no outcome yet."""

from boldcast.connectome import parquet
from boldcast.evaluation.prediction import score_new
from boldcast.evaluation.samples import usable_samples
from boldcast.models.bundle import Bundle
from boldcast.study import paths
from boldcast.study.jobs import Job, Record


def run(job: Job) -> Record:
    files = {model: paths.model_table(model, "new_predictions") for model in job.settings["models"]}
    waiting = usable_samples(job.settings["with_scans"]).query("label.isna()")
    for model, path in files.items():
        parquet.save(score_new(Bundle.load(paths.bundle(model)), waiting), path, job.settings)
    return Record(files)
