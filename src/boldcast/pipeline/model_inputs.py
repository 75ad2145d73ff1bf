"""Which clinical columns each kind of model reads, and the settings that describe them."""

from typing import Any

from boldcast.clinical.headings import UNTIMED, format_heading
from boldcast.clinical.inputs import TRAITS
from boldcast.clinical.outcomes import Samples
from boldcast.clinical.scales import SCALES
from boldcast.clinical.taxonomy import DEFAULT, read_taxonomy
from boldcast.models.registry import MODELS
from boldcast.study.errors import StudyError
from boldcast.study.schema import Study

Bound = tuple[list[str], dict[str, Any]]


def bind(name: str, settings: dict[str, Any], samples: Samples, study: Study) -> Bound:
    """The model's columns, and its settings with whatever follows from the study."""
    match MODELS[name].reads:
        case "clinical" | "both" | "anything":
            return samples.features, settings
        case "confounds":
            return _confounds(samples, study), settings
        case "course":
            return _course(name, settings, samples, study)
        case "questions":
            return _questions(name, settings, samples, study)
    if "connectivity" in settings:
        return [], settings | {"connectivity": settings["connectivity"] or study.connectivity}
    return [], settings


def _confounds(samples: Samples, study: Study) -> list[str]:
    assert study.outcome
    known = samples.inputs.columns
    columns = [name for name in ("age", "sex", "site", "mean_fd") if known[name].notna().any()]
    if any(source.source != "timeseries" for source in study.scans):
        columns.append("mean_fd")
    if study.outcome.concurrent:
        columns.append("visit")
    return list(dict.fromkeys(columns)) if study.scans else []


def _course(name: str, settings: dict[str, Any], samples: Samples, study: Study) -> Bound:
    outcome, inputs = study.outcome, samples.inputs
    if not (outcome and outcome.scale and samples.outcome_visits and samples.start != samples.now):
        raise StudyError(
            f"Model {name} needs one scale at three visits: the first, the time of prediction and "
            "the outcome, as in `outcome: {scale: hamd17, visit: week8, predict_from: week4}`."
        )
    if settings.get("preset") and outcome.scale != "hamd17":
        raise StudyError(f"The published preset is for hamd17, and the outcome is {outcome.scale}.")
    scale, visits = SCALES[outcome.scale], (samples.start, samples.now)
    items = [format_heading(item, visit) for item in scale.item_measures for visit in visits]
    itemised = len(inputs.named(items, optional=True)) == len(items)
    measures = [scale.key, *(scale.item_measures if itemised else [])]
    ratings = [
        inputs.named(format_heading(measure, visit) for measure in measures) for visit in visits
    ]
    columns = [*ratings[0], *ratings[1], *inputs.named(["age", "sex", "race"], optional=True)]
    ratings.append(inputs.at_outcome(measures, samples.outcome_visits))
    return columns, settings | {"ratings": ratings, "item_names": scale.items if itemised else []}


def _questions(name: str, settings: dict[str, Any], samples: Samples, study: Study) -> Bound:
    inputs = samples.inputs
    if inputs.columns["arm"].nunique() < 2:
        raise StudyError(
            f"Model {name} needs an arm column with two treatments or more. "
            "Name yours with `clinical.columns: {arm: ...}`."
        )
    taxonomy = read_taxonomy(
        study.file.parent / settings["taxonomy"] if settings["taxonomy"] else DEFAULT
    )
    # A treatment is chosen before it starts, whatever the study's time of prediction.
    is_late = samples.now not in (samples.start, UNTIMED)
    when = format_heading("", samples.start) if is_late else ""
    if inputs.select_at_start(["arm"]) != ["arm"]:
        raise StudyError(
            f"Model {name} compares the treatments that start at {samples.start}, but the arm "
            f"changes by {samples.now}. Keep only the first arm in the table's arm column."
        )
    taxonomy = {
        f: [q | {"question": q["question"] + when} for q in own] for f, own in taxonomy.items()
    }
    spans = {q["question"]: q["range"] for listed in taxonomy.values() for q in listed}
    asked = inputs.named(spans, optional=True)
    for question in asked:
        values = inputs.columns[question].dropna()
        if values.dtype != float or not values.between(*spans[question]).all():
            raise StudyError(
                f"Column {question} must hold numbers in its range, {spans[question]}."
            )
    # A total belongs to one scale, so beside items it would only say which trial a patient was in.
    named = study.clinical and study.clinical.features
    wanted = [name for name in samples.features if (named or not asked) and name not in TRAITS]
    others = inputs.select_at_start(wanted)
    traits = inputs.named(["age", "sex", "race", "arm", "study"], optional=True)
    used = {f: [q for q in own if q["question"] in asked] for f, own in taxonomy.items()}
    columns = list(dict.fromkeys([*asked, *others, *traits]))
    return columns, settings | {"taxonomy": {f: own for f, own in used.items() if own}}
