"""One model's own jobs: its training and its interpretation."""

from typing import Any

import pandas as pd

from boldcast.clinical.inputs import TRAITS
from boldcast.clinical.outcomes import Samples, as_cells
from boldcast.models.registry import MODELS
from boldcast.pipeline.model_choices import Run
from boldcast.pipeline.plan import Cost, Plan
from boldcast.study.jobs import Job
from boldcast.study.schema import Evaluation
from boldcast.study.source_settings import describe_processing

_MOST_WORKERS = 4


def add_training(
    plan: Plan, run: Run, samples: Samples, labelled: pd.DataFrame, splits: Job, waits: list[Job]
) -> Job:
    evaluation = plan.study.evaluation
    recipe = _recipe(run, without=("permutations",)) | {
        "harmonise": evaluation.harmonise and bool(run.atlases),
        "seed": evaluation.seed,
        "device": plan.study.device if run.neural else "cpu",
    }
    rois = [roi for atlas in run.atlases for roi in plan.atlases[atlas].rois]
    fits = 1 + _split_count(evaluation, labelled)
    slow = run.atlases or run.neural or run.settings.get("network") or run.settings.get("trees")
    workers = min(fits, _MOST_WORKERS) if slow and recipe["device"] != "cuda" else 1
    size_mb = 500 + len(labelled) * len(rois) * (len(rois) + 500) * 1.5e-5
    seconds = len(labelled) * _seconds_per_sample(plan, run)
    at_outcome = run.settings.get("ratings", [[]])[-1]
    inputs = feature_recipe(plan, run.atlases) | {
        "predict_from": samples.now,
        "untimed": samples.inputs.find_untimed_ratings(run.columns),
    }
    settings = {"model": run.model, "recipe": recipe, "inputs": inputs}
    job = plan.add(
        "train_gpu" if run.neural else "train",
        run.model.replace("/", "+"),
        settings,
        Cost(3 + fits * seconds, 2000 + workers * size_mb, workers),
        needs=[splits],
        after=waits,
        covers=[rois, as_cells(labelled[[*run.columns, *at_outcome]])],
        modules=tuple(f"models.{MODELS[own.name].module}" for own in (run, *run.members)),
        tools=("scikit-learn", "torch", "torch-geometric") if run.neural else ("scikit-learn",),
    )
    if run.settings.get("explain"):
        plan.add(
            "explain",
            job.key,
            settings | {"recipe": recipe | _recipe(run)},
            Cost(5 + (0.15 if run.atlases else 0.001) * len(labelled), 3000 + size_mb),
            needs=[job],
            after=waits,
            covers=as_cells(labelled[["days", *TRAITS]]),
            modules=(f"explain.{MODELS[run.name].module}",),
        )
    return job


def feature_recipe(plan: Plan, names: list[str]) -> dict[str, Any]:
    """How a model's inputs were made. A bundle keeps this, and refuses inputs made another way."""
    study, atlases = plan.study, [plan.atlases[name] for name in names]
    recipe: dict[str, Any] = {"with_scans": bool(study.scans), "atlas": "+".join(names) or None}
    if atlases:
        shapes = [atlas.shape_digest() for atlas in atlases]
        recipe |= {
            "rois": [roi["name"] for atlas in atlases for roi in atlas.rois],
            "atlas_shape": shapes if len(shapes) > 1 else shapes[0],
            "made_with": describe_processing(study),
        }
    return recipe | {"outcome": study.outcome and study.outcome.model_dump()}


def _recipe(run: Run, without: tuple[str, ...] = ()) -> dict[str, Any]:
    """`without` names settings that training does not read, so that they retrain nothing."""
    settings = {key: value for key, value in run.settings.items() if key not in without}
    if run.members:
        unread = ("permutations", "explain")
        settings["recipes"] = {own.model: _recipe(own, unread) for own in run.members}
    return {"name": run.name, "settings": settings, "columns": run.columns}


def _split_count(evaluation: Evaluation, labelled: pd.DataFrame) -> int:
    return {
        "kfold": evaluation.folds * (evaluation.repeats or 1),
        "balanced": evaluation.repeats or 10,
        "leave-site-out": labelled["site"].nunique(),
        "holdout": 0,
    }[evaluation.scheme]


def _seconds_per_sample(plan: Plan, run: Run) -> float:
    sizes = [len(plan.atlases[atlas].rois) for atlas in run.atlases]
    if MODELS[run.name].neural:
        return 7e-6 * sum(sizes) * run.settings["epochs"]
    linear = 1e-7 * sum(size**2 for size in sizes)
    if not MODELS[run.name].is_stack:
        return linear
    members = sum(_seconds_per_sample(plan, own) for own in run.members)
    return 0.005 + 2 * linear + run.settings["graph_folds"] * members
