"""From a study to its whole plan. Whatever can be known to be wrong is refused here."""

from typing import Any

from boldcast.models.registry import MODELS, settings_of
from boldcast.pipeline.feature_jobs import add_features
from boldcast.pipeline.imaging_jobs import add_imaging
from boldcast.pipeline.plan import Cost, Plan
from boldcast.study import paths
from boldcast.study.discovery import exclude_scans
from boldcast.study.errors import StudyError, listed
from boldcast.study.jobs import Job
from boldcast.study.schema import Study
from boldcast.study.source_settings import require_applicable_settings


def make_plan(study: Study) -> Plan:
    for choice in study.models:
        settings_of(choice)
    plan = Plan(study)
    require_applicable_settings(study)
    clinical, traits = None, {name: list[Any]() for name in ("scan_id", "site", "mean_fd")}
    if study.clinical:
        # Only here: pandas would be a good part of the start-up of a study that has no table.
        from boldcast.clinical.scan_traits import apply_table
        from boldcast.clinical.tables import Clinical

        clinical = Clinical(study.clinical, study.outcome.scale if study.outcome else None)
        traits = apply_table(study, plan.dataset, clinical)
    else:
        exclude_scans(plan.dataset, study.exclude, {})
    extractions = add_imaging(plan)
    features = [add_features(plan, extractions)] if plan.dataset.scans else []
    if study.scans and not features:
        return plan
    if study.outcome and clinical:
        from boldcast.pipeline.model_jobs import add_models

        add_models(plan, clinical, features)
    elif study.models:
        plan.notes.append("The study names models but no outcome, so it stops at features.")
    _add_report(plan, traits)
    return plan


def target_jobs(plan: Plan, target: str) -> list[Job]:
    """The jobs whose files a target promises. A scan's own jobs run only as these need them."""
    if target == "anatomy":
        if not plan.of("normalize_anatomy"):
            raise StudyError("Found no T1w image. `anatomy` needs scans with `source: bids`.")
        return plan.of("normalize_anatomy")
    if not plan.study.scans and not plan.study.outcome:
        raise StudyError(
            f"{plan.study.file} has no scans, so it needs an outcome, except to `predict`."
        )
    if plan.study.scans and not plan.dataset.scans:
        folders = listed(source.path for source in plan.study.scans)
        raise StudyError(f"Found no BOLD run in {folders}. {' '.join(plan.notes)}")
    features = plan.of("connectivity", "feature_tables", "outcomes")
    if target == "features":
        return features
    if target == "models" and not plan.study.outcome:
        raise StudyError("`models` needs `clinical` and `outcome` in the study file.")
    if plan.obstacle:
        raise StudyError(plan.obstacle)
    models = features + plan.of("splits", "train", "train_gpu", "evaluate", "explain", "predict")
    return models + plan.of("report") if target == "report" else models


def _add_report(plan: Plan, traits: dict[str, list]) -> None:
    study = plan.study
    shown = study.model_dump(mode="json", exclude={"output", "scans", "clinical", "atlases"})
    context = {
        "notes": plan.notes,
        "traits": traits,
        "atlases": {name: atlas.description for name, atlas in plan.atlases.items()},
        "recipes": {
            j.settings["model"]: j.settings["recipe"] for j in plan.of("train", "train_gpu")
        },
        "explained": {job.settings["model"]: job.record for job in plan.of("explain")},
        "imaging": {job.key: job.record for job in plan.of("extract_rois", "extract_fmriprep")},
        "denoised": any(getattr(source, "denoise", False) for source in study.scans),
    }
    scans = len(plan.dataset.scans)
    plan.add(
        "report",
        "cohort",
        shown | {"space": plan.space},
        Cost(5 + 0.005 * scans, 2000 + 0.1 * scans),
        files={page.name: page for page in [*sorted(paths.PAGES.iterdir()), paths.REFERENCES]},
        needs=plan.of("feature_tables", "outcomes", "evaluate", "explain", "predict"),
        covers=[plan.notes, traits, context["atlases"]],
        context=context,
        modules=tuple(f"report.{entry.module}" for entry in MODELS.values()),
    )
