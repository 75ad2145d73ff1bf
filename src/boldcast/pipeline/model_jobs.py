"""The jobs from outcomes to evaluation.

Training is keyed on the labelled samples alone, so a new participant with no outcome retrains
nothing: the saved models score them.
"""

from boldcast.clinical.inputs import TRAITS
from boldcast.clinical.outcomes import as_cells, find_samples
from boldcast.clinical.tables import Clinical
from boldcast.evaluation.splits import require_enough
from boldcast.pipeline.model_choices import choose_runs
from boldcast.pipeline.plan import Cost, Plan
from boldcast.pipeline.training_jobs import add_training
from boldcast.study.errors import StudyError
from boldcast.study.jobs import Job

_IDENTITY = ["scan_id", "participant_id", "visit", "label", "cohort", "site", "arm"]


def add_models(plan: Plan, clinical: Clinical, features: list[Job]) -> None:
    study = plan.study
    assert study.outcome
    samples = find_samples(study, clinical, plan.dataset.scans)
    plan.notes += samples.notes
    runs = choose_runs(study, plan.atlases, _shared_atlases(plan), samples)
    table = samples.table
    types = {name: "float" if kind == "float" else "str" for name, kind in table.dtypes.items()}
    stored = {"columns": as_cells(table), "types": types}
    outcomes = plan.add(
        "outcomes",
        "cohort",
        study.outcome.model_dump(),
        Cost(1, 1000),
        covers=stored,
        context=stored,
    )

    table["digest"] = table["scan_id"].map(plan.scan_digests)
    faulty = table["scan_id"].isin([scan.scan_id for scan in plan.dataset.scans if scan.fault])
    known = table["label"].notna()
    labelled, unlabelled = table[~faulty & known], table[~faulty & ~known]
    try:
        require_enough(labelled[labelled["cohort"].isna()], study.evaluation)
    except StudyError as error:
        causes = [note for note in samples.notes if note.startswith(("No label", "No model"))]
        plan.obstacle = "\n".join([str(error), *causes])
        return
    if study.evaluation.harmonise and (not features or labelled["site"].nunique() < 2):
        raise StudyError(
            f"evaluation.harmonise needs scans from two sites or more, and {clinical.files} gives "
            f"{labelled['site'].nunique() * bool(features)}. Name the site column with "
            "`clinical.columns: {site: ...}`, or drop harmonise."
        )
    variables = list(dict.fromkeys([*TRAITS, *samples.features]))
    waits = [outcomes, *features]
    splits = plan.add(
        "splits",
        "cohort",
        {
            "evaluation": study.evaluation.model_dump(exclude={"harmonise"}),
            "with_scans": bool(features),
        },
        Cost(1, 1000),
        after=waits,
        covers=as_cells(labelled[[*_IDENTITY, "digest"]]),
    )
    trained = [add_training(plan, run, samples, labelled, splits, waits) for run in runs]
    plan.add(
        "evaluate",
        "cohort",
        {
            "models": {run.model: run.name for run in runs},
            "seed": study.evaluation.seed,
            "with_scans": bool(features),
            "variables": variables,
        },
        Cost(2 + 1e-3 * len(runs) * len(labelled), 1500 + 0.3 * len(labelled)),
        needs=trained,
        after=waits,
        covers=as_cells(labelled[variables]),
    )
    plan.add(
        "predict",
        "cohort",
        {"models": [run.model for run in runs], "with_scans": bool(features)},
        Cost(2 + 0.02 * len(runs) * len(unlabelled), 2000 + 4 * len(unlabelled)),
        needs=trained,
        after=waits,
        covers=as_cells(unlabelled),
    )


def _shared_atlases(plan: Plan) -> list[str]:
    """Those that every scan has. On any other, a model would see only some of the cohort."""
    drawn = {atlas.name for atlas in plan.drawn_atlases}
    scans = [scan for scan in plan.dataset.scans if not scan.fault]
    held = [scan.files if scan.source == "timeseries" else drawn for scan in scans]
    lacking = {name: sum(name not in own for own in held) for name in plan.atlases}
    shared = [name for name, count in lacking.items() if count == min(lacking.values())]
    plan.notes += [
        f"{count} scans lack the atlas {name}, so models use it only if their `atlases` name it."
        for name, count in lacking.items()
        if name not in shared
    ]
    return shared
