"""One model on every split, and once more for the saved bundle."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace

import pandas as pd

from boldcast.connectome import parquet
from boldcast.evaluation import applicability
from boldcast.evaluation.fitting import fit_split, part
from boldcast.evaluation.samples import cohort_for, usable_samples
from boldcast.evaluation.splits import FINAL, TRAIN, VALIDATION
from boldcast.models.bundle import Bundle
from boldcast.models.protocol import Recipe
from boldcast.study import paths
from boldcast.study.jobs import Job, Record
from boldcast.study.processes import open_fork_pool

log = logging.getLogger(__name__)
Outputs = tuple[dict[str, pd.DataFrame], list]
_inherited: list[Callable[[int], Outputs]] = []


def run(job: Job) -> Record:
    model, inputs = job.settings["model"], job.settings["inputs"]
    recipe = Recipe(**job.settings["recipe"]).on_device()
    samples = usable_samples(inputs["with_scans"]).dropna(subset="label")
    cohort = cohort_for(recipe.name, inputs["atlas"], samples)
    splits = dict(iter(pd.read_parquet(paths.SPLITS).groupby("split", sort=False)))

    def fit(number: int) -> Outputs:
        result, files = fit_split(recipe, cohort, splits[number]), []
        bundle = Bundle(recipe, result.fitted, result.threshold, inputs)
        if number == FINAL:
            seen = part(cohort, splits[number], TRAIN) + part(cohort, splits[number], VALIDATION)
            bundle = replace(bundle, training=applicability.describe(recipe, seen))
        if number == FINAL or recipe.settings.get("explain"):
            files = bundle.save(paths.bundle(model, number))
        return result.tables, files

    results = []
    for result in _each(fit, list(splits), job.context["cores"] if recipe.device == "cpu" else 1):
        results.append(result)
        log.info("Fit %d of %d is done", len(results), len(splits))
    files = {str(path): path for _, written in results for path in written}
    for name in results[0][0]:
        table = pd.concat([tables[name] for tables, _ in results], ignore_index=True)
        if name != "history" or len(table):
            files[name] = paths.model_table(model, name)
            parquet.save(table, files[name], job.settings)
    return Record(files, {"device": recipe.device})


def _each(fit: Callable[[int], Outputs], splits: list[int], cores: int) -> Iterator[Outputs]:
    if cores == 1:
        yield from map(fit, splits)
        return
    _inherited[:] = [fit]  # Forked workers get the cohort without its being copied to them.
    with open_fork_pool(cores) as pool:
        yield from pool.map(_fit_inherited, splits)


def _fit_inherited(split: int) -> Outputs:
    return _inherited[0](split)
