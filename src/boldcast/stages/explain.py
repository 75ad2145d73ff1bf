"""One model's interpretation, from the scans that each split held out."""

from importlib import import_module

import pandas as pd

from boldcast.connectome import parquet
from boldcast.evaluation.samples import cohort_for, usable_samples
from boldcast.explain.evidence import Evidence
from boldcast.models.bundle import Bundle
from boldcast.models.protocol import Recipe
from boldcast.models.registry import MODELS
from boldcast.study import paths
from boldcast.study.jobs import Job, Record


def run(job: Job) -> Record:
    model, inputs = job.settings["model"], job.settings["inputs"]
    recipe = Recipe(**job.settings["recipe"]).on_device()
    samples = usable_samples(inputs["with_scans"]).dropna(subset="label")
    cohort = cohort_for(recipe.name, inputs["atlas"], samples)

    splits = pd.read_parquet(paths.SPLITS)
    evidence = Evidence.of(
        recipe, cohort, splits, lambda n: Bundle.load(paths.bundle(model, n)).fitted
    )
    explainer = import_module(f"boldcast.explain.{MODELS[recipe.name].module}")
    files = {}
    for name, table in explainer.explain(evidence).items():
        files[name] = paths.model_table(model, name)
        parquet.save(table, files[name], job.settings)
    return Record(files)
