"""`boldcast predict`: a saved model on another study's participants."""

from pathlib import Path

import pandas as pd

from boldcast.clinical.outcomes import find_samples
from boldcast.clinical.tables import Clinical
from boldcast.clinical.timeline import Timeline
from boldcast.connectome import parquet
from boldcast.evaluation.prediction import score_new
from boldcast.evaluation.samples import included
from boldcast.models.bundle import Bundle
from boldcast.pipeline import ownership, preparation
from boldcast.pipeline.launch import launch
from boldcast.pipeline.plan import Plan
from boldcast.pipeline.planning import make_plan, target_jobs
from boldcast.pipeline.training_jobs import feature_recipe
from boldcast.study import paths
from boldcast.study.errors import StudyError, listed
from boldcast.study.loading import load_study
from boldcast.study.schema import Evaluation, Outcome
from boldcast.study.visits import visit_key, visit_time

_FROM_SCANS = ("mean_fd", "visit")
_SCAN_IDS = ("scan_id", "participant_id")


def predict(folder: Path, file: Path, arguments: list[str]) -> None:
    bundle, plan = Bundle.load(folder), make_plan(load_study(file))
    output = plan.study.output
    _require_same_features(bundle, plan, file)
    _require_own_output(plan)
    samples = _samples(bundle, plan, file)
    if plan.study.scans:
        launch(file, "features", arguments, plan)
        samples = included(samples, output)
    table = score_new(bundle, samples, output)
    path = output / paths.PREDICTIONS
    lock = preparation.take_lock(output)
    try:
        ownership.claim_output(plan, paths.PREDICTIONS)
        parquet.save(table, path, {"model": vars(bundle.recipe), "inputs": bundle.inputs})
    finally:
        ownership.release_unwritten(output)
        lock.release()
    seen = table["in_training"].dropna()
    print(
        f"Scored {table['probability'].count()} of {len(table)}: "
        + f"{seen.sum()} have a scan that the model was trained on, and " * bool(len(seen))
        + f"{table['unlike_training'].notna().sum()} are unlike the training data.\n"
        f"Predictions: {path}"
    )


def _require_own_output(plan: Plan) -> None:
    """Refuse to change the results of another study, or those that trained models rest on."""
    study, output = plan.study, plan.study.output
    ownership.require_available(plan, paths.PREDICTIONS)
    owner = ownership.find_owner(output)
    is_foreign = owner is not None and not owner.samefile(study.file)
    jobs = target_jobs(plan, "features") if study.scans else []
    if not all(preparation.is_done(job, output) for job in jobs):
        is_foreign |= (output / paths.SPLITS).exists()
        if owner is None and (output / paths.SCANS).exists():
            scan_ids = [scan.scan_id for scan in plan.dataset.scans]
            is_foreign |= not pd.read_parquet(output / paths.SCANS)["scan_id"].isin(scan_ids).all()
    if is_foreign:
        raise StudyError(
            f"{output} holds the results of {owner or 'another study'}, which `predict` would "
            f"change. Set `output` in {study.file} to a new directory."
        )


def _require_same_features(bundle: Bundle, plan: Plan, file: Path) -> None:
    if (atlas := bundle.inputs["atlas"]) is None:
        return
    if lacking := [name for name in atlas.split("+") if name not in plan.atlases]:
        raise StudyError(
            f"The model needs scans on the atlas {listed(lacking)}. Add it to `atlases` in {file}."
        )
    own = feature_recipe(plan, atlas.split("+"))
    for key in ("rois", "atlas_shape"):
        if own[key] != bundle.inputs[key]:
            raise StudyError(f"The atlas {atlas} in {file} has other ROIs than the model's.")
    expected, actual = dict(bundle.inputs["made_with"]), own["made_with"]
    filtered = expected.pop("scans.denoise", [False, True])
    # A setting that reached no source, of the model's study or of this one, is in neither.
    differences = [
        f"{key}: {value}" for key, value in expected.items() if actual.get(key, value) != value
    ]
    if any(getattr(source, "denoise", filtered[0]) not in filtered for source in plan.study.scans):
        differences.append(f"scans.denoise: {str(filtered[0]).lower()}")
    if differences:
        raise StudyError(
            f"The model's features were made another way. In {file}, set {listed(differences)}."
        )


def _samples(bundle: Bundle, plan: Plan, file: Path) -> pd.DataFrame:
    study, scans = plan.study, plan.dataset.scans
    needed = [column for column in bundle.recipe.columns if column not in _FROM_SCANS]
    if needed and not study.clinical:
        raise StudyError(f"The model reads {listed(needed)}. Name a `clinical` table in {file}.")
    outcome, now = Outcome(**bundle.inputs["outcome"]), bundle.inputs.get("predict_from")
    if study.clinical:
        clinical = Clinical(study.clinical.model_copy(update={"features": []}), outcome.scale)
    elif outcome.concurrent:  # Each scan is scored at its own time, so none can be too late.
        ids = {name: [getattr(scan, name) for scan in scans] for name in _SCAN_IDS}
        return pd.DataFrame(ids).assign(site=None, visit="", mean_fd=float("nan"))
    else:
        clinical = Clinical.from_scans(scans, now or outcome.predict_from)
    if not outcome.concurrent:
        outcome = _align_time_of_prediction(outcome, now, clinical)
    study = study.model_copy(update={"outcome": outcome, "evaluation": Evaluation()})
    samples = find_samples(study, clinical, scans, labelled=False)
    present = samples.inputs.named(needed, optional=True)
    declared = study.clinical.features if study.clinical else None
    allowed = {
        *bundle.inputs.get("untimed", []),
        *(clinical.meaning(name)[0] for name in declared or []),
    }
    if untimed := [
        name for name in samples.inputs.find_untimed_ratings(present) if name not in allowed
    ]:
        raise StudyError(
            f"{clinical.files} gives no visit for {listed(untimed)}, which may be from after the "
            "time of prediction. Add a visit column; or, if it was rated in time, name it under "
            f"`clinical.features` in {file}."
        )
    if needed and not present:
        raise StudyError(
            f"The model reads {listed(needed)}, and {clinical.files} has none of them."
        )
    if lacking := [column for column in needed if column not in present]:
        print(f"{clinical.files} lacks {listed(lacking)}. They count as missing for everyone.")
    for note in samples.notes:
        print(note)
    return samples.table


def _align_time_of_prediction(outcome: Outcome, now: str | None, clinical: Clinical) -> Outcome:
    """Return `outcome` for tables whose first visit may not be training's `now`."""
    if now in clinical.visits:
        return outcome.model_copy(update={"predict_from": now})
    start = Timeline(clinical).start
    time, limit = visit_time(start), visit_time(now or "baseline")
    is_later = time and limit and time[0] == limit[0] and time[1] > max(limit[1], 0)
    if not outcome.predict_from and (is_later or start in map(visit_key, outcome.visit)):
        raise StudyError(
            f"The model predicts from {now or 'before treatment'}, and the first visit in "
            f"{clinical.files} is the later {start}. Add the rows of the earlier visit."
        )
    return outcome
