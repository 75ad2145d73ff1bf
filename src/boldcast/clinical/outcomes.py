"""The samples that models learn from: each with its label, and only what was known in time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from boldcast.clinical.headings import UNTIMED
from boldcast.clinical.identifiers import match_ids
from boldcast.clinical.inputs import TRAITS, Inputs
from boldcast.clinical.labels import compute_labels, refuse_label_copies, refuse_outcome_ratings
from boldcast.clinical.scan_matching import assign_visits, match_participants
from boldcast.clinical.tables import Clinical
from boldcast.clinical.timeline import Timeline
from boldcast.study.errors import StudyError, counted, listed
from boldcast.study.scans import Scan
from boldcast.study.schema import Outcome, Study
from boldcast.study.visits import session_order, visit_time


@dataclass(frozen=True)
class Samples:
    """One row for each scan that is not later than the time of prediction; without scans, one for
    each participant. `label` is NaN where the outcome is not known."""

    rows: pd.DataFrame
    inputs: Inputs
    features: list[str]
    """The columns that clinical models may read."""
    notes: list[str]
    start: str
    now: str
    outcome_visits: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """With every input that has been asked for so far."""
        return self.rows.drop(columns="rated_as").join(pd.DataFrame(self.inputs.columns))


def find_samples(
    study: Study, clinical: Clinical, scans: list[Scan], labelled: bool = True
) -> Samples:
    """Without `labelled`, the tables need not hold the outcome, and it is not read."""
    outcome, timeline = study.outcome, Timeline(clinical)
    assert outcome
    targets = _outcome_visits(outcome, clinical) if labelled else []
    now = _time_of_prediction(outcome, clinical, timeline, targets)
    if study.scans:
        rows = _list_scans(scans, clinical, timeline, now, outcome.concurrent)
    elif outcome.concurrent:
        raise StudyError("outcome.visit is concurrent, which needs scans. Name a visit.")
    else:
        excluded = match_ids(study.exclude, clinical.participants).values()
        participants = sorted(set(clinical.participants) - set(excluded))
        rows = pd.DataFrame(
            {"scan_id": None, "participant_id": participants, "rated_as": participants}
        )
        rows["visit"] = now
    rows["label"] = (
        compute_labels(rows, outcome, clinical, timeline, targets, now) if labelled else np.nan
    )
    rows["days"] = rows["visit"].map(_days).astype(float)
    rows["cohort"] = _cohorts(study, clinical, rows)
    inputs = Inputs(rows, clinical, timeline, outcome, now, targets)
    named = clinical.settings.features
    features = inputs.usual() if named is None else inputs.named(named)
    used = {name: inputs.columns[name] for name in features}
    refuse_label_copies(rows["label"], {n: values for n, values in used.items() if n not in TRAITS})
    if outcome.column:
        refuse_outcome_ratings(rows["label"], used, outcome.column)
    if labelled and (unknown := rows["label"].isna() & rows["rated_as"].notna()).any():
        unlabelled = rows["participant_id"][unknown].unique()
        clinical.notes.append(
            f"No outcome for {counted(len(unlabelled), 'participant')}: {listed(unlabelled)}."
        )
    notes = list(dict.fromkeys(clinical.notes))
    return Samples(rows, inputs, features, notes, timeline.start, now, targets)


def as_cells(table: pd.DataFrame) -> dict[str, list]:
    """For JSON."""
    return table.astype(object).where(table.notna(), None).to_dict("list")


def _list_scans(
    scans: list[Scan], clinical: Clinical, timeline: Timeline, now: str, is_concurrent: bool
) -> pd.DataFrame:
    """Return the scans that are in time. `rated_as` is the participant's ID in the tables, and
    `sessions_ago` is 0 for their latest session, 1 for the one before, and so on."""
    matched, notes = match_participants(scans, clinical), clinical.notes
    participants = [scan.participant_id for scan in scans]
    if unrated := sorted(set(participants) - set(matched)):
        notes.append(f"Scanned, but in no table ({len(unrated)}): {listed(unrated, 30)}.")
    if unscanned := sorted(set(clinical.participants) - set(matched.values())):
        notes.append(f"Rated, but with no scan ({len(unscanned)}): {listed(unscanned, 30)}.")
    rows = pd.DataFrame(
        {"scan_id": [scan.scan_id for scan in scans], "participant_id": participants}
    )
    rows["rated_as"] = rows["participant_id"].map(matched)
    rows["visit"] = assign_visits(scans, rows["rated_as"], clinical, timeline, now, is_concurrent)
    if len(late := rows[rows["visit"].isna()]):
        cause = "at no rated visit" if is_concurrent else f"later than {now or 'the first visit'}"
        notes.append(f"No model sees {counted(len(late), 'scan')} {cause}: {listed(late.scan_id)}.")
    sessions = sorted({scan.session for scan in scans}, key=session_order)
    session_ranks = {session: rank for rank, session in enumerate(sessions)}
    order = rows["visit"].map(timeline.ranks).astype(float) * len(sessions)
    order = (order + [session_ranks[scan.session] for scan in scans]) * (not is_concurrent)
    rows["sessions_ago"] = order.groupby(rows["participant_id"]).rank("dense", ascending=False) - 1
    return rows.dropna(subset="visit").reset_index(drop=True)


def _outcome_visits(outcome: Outcome, clinical: Clinical) -> list[str]:
    setting = "outcome.column" if outcome.column else "outcome.scale"
    _, heading_visit = clinical.find(outcome.column or str(outcome.scale), setting)
    if outcome.concurrent:
        clinical.visit(next(iter(clinical.visits), "concurrent"), "outcome.visit")
        return []
    if heading_visit:
        return [clinical.visit(heading_visit, setting)]
    return [clinical.visit(visit, "outcome.visit") for visit in outcome.visit]


def _time_of_prediction(
    outcome: Outcome, clinical: Clinical, timeline: Timeline, targets: list[str]
) -> str:
    """Return a visit, or UNTIMED where the tables hold none that is surely before the outcome."""
    now, ranks = timeline.start, timeline.ranks
    if outcome.predict_from:
        now = clinical.visit(outcome.predict_from, "outcome.predict_from")
    elif now and not (targets or outcome.concurrent or timeline.has_certain_start()):
        clinical.notes.append(
            f"The first visit, {now}, may be the outcome's, so nothing from it is an input. If it "
            "is before the outcome, name it as outcome.predict_from."
        )
        return UNTIMED
    timeline.require_certain_order(now, targets, outcome.concurrent)
    if any(ranks[target] <= ranks[now] for target in targets):
        if outcome.predict_from:
            raise StudyError(f"outcome.predict_from is {now}, which is not before the outcome.")
        return UNTIMED
    return now


def _cohorts(study: Study, clinical: Clinical, rows: pd.DataFrame) -> pd.Series:
    """The name of each row's held-out cohort, if it is in one."""
    names = {name.casefold(): name for name in study.evaluation.held_out}
    if not names:
        return pd.Series(None, rows.index, dtype=str)
    measure, _ = clinical.find(study.evaluation.cohort_column, "evaluation.cohort_column")
    cohorts = clinical.values(measure).groupby("participant_id").first()
    cohorts = cohorts.map(lambda value: value if isinstance(value, str) else f"{value:g}")
    if unknown := sorted(names.keys() - set(cohorts)):
        raise StudyError(
            f"evaluation.held_out names {listed(unknown)}, but column {measure} of "
            f"{clinical.files} holds {listed(sorted(set(cohorts)))}."
        )
    return rows["rated_as"].map(cohorts).map(names).astype(str)


def _days(visit: str) -> float | None:
    time = visit_time(visit)
    return time[1] if time and abs(time[1]) < 1e5 else None
