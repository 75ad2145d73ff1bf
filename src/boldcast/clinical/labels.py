"""Labels. Only someone who was ill at baseline, and was rated at the outcome visit, has one."""

import re

import numpy as np
import pandas as pd

from boldcast.clinical.cells import KEYS, YES_NO
from boldcast.clinical.headings import UNTIMED
from boldcast.clinical.scales import SCALES
from boldcast.clinical.tables import Clinical
from boldcast.clinical.timeline import Timeline
from boldcast.study.errors import StudyError, counted, listed
from boldcast.study.schema import Outcome

_DIAGNOSIS_MEASURES = ("diagnosis", "dx", "dx_group", "diagnostic_group")
_GROUP_MEASURES = ("group", "cohort", "condition", "participant_type", "subject_type", "arm")
_HEALTHY = re.compile(r"hcs?|hvs?|nc|healthy.*|normal controls?|(non|never|not)[ _-]?depressed.*")
_CONTROL = re.compile(r"controls?|ctrls?|ctl|con|cn")
_PATIENT = re.compile(r"mdd.*|mde|trd|depr.*|major depr.*|patients?|pts?|pat|cases?|bipolar.*|bd")
_MIN_COMPARED = 10
"""Participants with both a label column and a rating, for the two to be compared."""


def compute_labels(
    rows: pd.DataFrame,
    outcome: Outcome,
    clinical: Clinical,
    timeline: Timeline,
    targets: list[str],
    now: str,
) -> pd.Series:
    """Return 1, 0 or NaN for each of `rows`, which have `rated_as` and `visit`."""
    participants = rows["rated_as"]
    if outcome.scale:
        by_visit = (clinical.values(outcome.scale) <= _get_cutoffs(outcome)[outcome.scale]) * 1.0
    else:
        by_visit = _read_label_column(clinical, str(outcome.column))
    if outcome.concurrent:
        keys = pd.MultiIndex.from_frame(rows[["rated_as", "visit"]])
        labels = pd.Series(by_visit.reindex(keys).to_numpy(), rows.index)
    else:
        wide = by_visit.unstack("visit")
        if not targets and (wide.min(axis=1) < wide.max(axis=1)).any():
            raise StudyError(
                f"{outcome.column} changes over visits in {clinical.files}. Set outcome.visit."
            )
        wide = wide.reindex(index=participants, columns=targets or [*wide.columns] or [UNTIMED])
        for visit in targets:
            is_early = ~timeline.is_after(participants, visit, now) & wide[visit].notna()
            wide[visit] = wide[visit].mask(is_early)
            _note_unlabelled(
                clinical, wide.index[is_early], f"whose {visit} is not dated after earlier visits"
            )
        labels = pd.Series(wide.bfill(axis=1).iloc[:, 0].to_numpy(), rows.index)
    labels = _drop_not_ill(labels, participants, outcome, clinical, timeline, targets)
    if outcome.column and not outcome.concurrent:
        later = targets or [v for v in timeline.visits if timeline.ranks[v] > timeline.ranks[now]]
        is_control = participants.map(_read_groups(clinical, timeline)).eq(False)
        if not _is_diagnosis(labels, is_control):
            labels = _compare_with_ratings(labels, participants, outcome.column, clinical, later)
    return labels


def refuse_outcome_ratings(labels: pd.Series, inputs: dict[str, pd.Series], column: str) -> None:
    """Refuse an input that is the rating from which the label column was made."""
    for name, values in inputs.items():
        scale = SCALES.get(name.partition("_")[0])
        is_total = values.dtype == float and not re.match(r"\w+?_\d\d", name)
        if scale and scale.remission and is_total and _is_derived(labels, values, scale.remission):
            raise StudyError(
                f"Column {column} is 1 exactly where {name} is {scale.remission} or less, so that "
                "rating is the outcome and cannot be an input. Set outcome.predict_from to an "
                "earlier visit, or leave it out of `clinical.features`."
            )


def refuse_label_copies(labels: pd.Series, inputs: dict[str, pd.Series]) -> None:
    """Refuse an input whose two values are the two labels, such as `responder`."""
    for name, values in inputs.items():
        pairs = pd.DataFrame({"label": labels, "value": values}).dropna()
        counts = pairs.value_counts()
        if len(counts) == 2 == pairs.nunique().min() and counts.min() >= _MIN_COMPARED:
            raise StudyError(
                f"clinical.features names {name}, which is the outcome under other values, so it "
                "cannot have been known in time. Remove it."
            )


def _get_cutoffs(outcome: Outcome) -> dict[str, float]:
    """Return each depression scale's highest remitted total, with the outcome's scale first."""
    cutoffs = {key: float(scale.remission) for key, scale in SCALES.items() if scale.remission}
    if not outcome.scale:
        return cutoffs
    default_cutoff = cutoffs.pop(outcome.scale)
    return {
        outcome.scale: default_cutoff if outcome.threshold is None else outcome.threshold
    } | cutoffs


def _note_unlabelled(
    clinical: Clinical, participants: pd.Index | pd.Series, description: str
) -> None:
    if len(ids := participants.unique()):
        count = counted(len(ids), "participant")
        clinical.notes.append(f"No label for {count} {description}: {listed(ids)}.")


def _read_label_column(clinical: Clinical, column: str) -> pd.Series:
    measure, _ = clinical.find(column, "outcome.column")
    values = clinical.values(measure)
    values = values.reindex(
        pd.MultiIndex.from_frame(clinical.drop_imputed(values.index.to_frame(), measure)[KEYS])
    )
    labels = values.map({1.0: 1, 0.0: 0} | YES_NO).astype(float)
    if len(invalid := values[labels.isna()]):
        raise StudyError(
            f"{clinical.files}: column {column} must hold 1 for remission and 0 otherwise, but "
            f"{invalid.index[0][0]} has {invalid.iloc[0]}. If that means no value, list it under "
            f"`clinical.missing: {{{measure}: [...]}}`."
        )
    return labels


def _read_groups(clinical: Clinical, timeline: Timeline) -> pd.Series:
    """Return True for a participant whom a column names a patient, and False for a control."""
    is_patient = pd.Series(dtype=object)
    for measure in (*_DIAGNOSIS_MEASURES, *_GROUP_MEASURES):
        cells, tables = clinical.get_cells(measure), clinical.get_tables_with(measure)
        if any((rows.frame["visit"] == timeline.start).any() for rows in tables):
            # At a later visit, `not depressed` is the outcome.
            cells = cells[cells["visit"].map(timeline.ranks) <= timeline.ranks[timeline.start]]
        cells = cells.drop_duplicates("participant_id")
        text = cells.set_index("participant_id")["text"].str.casefold()
        is_healthy = text.str.fullmatch(_HEALTHY)
        # Beside `treatment`, `control` is a trial's arm, whose members are patients too.
        if measure in _DIAGNOSIS_MEASURES or text.str.fullmatch(_PATIENT).any():
            is_healthy |= text.str.fullmatch(_CONTROL)
        if is_healthy.any():
            is_patient = is_patient.combine_first(~is_healthy.astype(bool))
    return is_patient


def _rate_illness(outcome: Outcome, clinical: Clinical, visits: list[str]) -> pd.Series:
    """Return whether each participant's first rating among `visits` is above remission."""
    is_ill = pd.Series(dtype=object)
    for visit in visits:
        for scale, cutoff in _get_cutoffs(outcome).items():
            totals = clinical.values(scale)
            totals = totals[totals.index.get_level_values("visit") == visit].droplevel("visit")
            is_ill = is_ill.combine_first(totals > cutoff)
    return is_ill


def _drop_not_ill(
    labels: pd.Series,
    participants: pd.Series,
    outcome: Outcome,
    clinical: Clinical,
    timeline: Timeline,
    targets: list[str],
) -> pd.Series:
    ranks, start = timeline.ranks, timeline.start
    end = min((ranks[visit] for visit in targets), default=ranks[start] + 1)
    if outcome.concurrent:  # With one visit, a low rating is the outcome itself.
        end = len(timeline.visits) * (len(clinical.rated_visits) > 1)
    has_start = ranks[start] < end and (bool(targets) or timeline.has_certain_start())
    in_group = participants.map(_read_groups(clinical, timeline))
    at_start = participants.map(_rate_illness(outcome, clinical, [start] * has_start))
    is_well = in_group.eq(False) | at_start.eq(False)
    if not is_well.any() or (outcome.column and _is_diagnosis(labels, is_well)):
        return labels
    # The table holds people who are not patients, so one with no baseline needs other evidence.
    is_ill = in_group.eq(True) | at_start.eq(True)
    for visit in timeline.visits[:end]:
        is_ill |= participants.map(_rate_illness(outcome, clinical, [visit])).eq(True)
    is_unknown = ~is_well & ~is_ill & at_start.notna().any()
    _note_unlabelled(
        clinical, participants[is_well & labels.notna()], "who were not ill at baseline"
    )
    _note_unlabelled(
        clinical, participants[is_unknown & labels.notna()], "not shown to be ill at baseline"
    )
    return labels.mask(is_well | is_unknown)


def _is_diagnosis(labels: pd.Series, is_well: pd.Series) -> bool:
    """Return whether a label column tells patients from controls, and so is no remission."""
    return bool(abs(labels[is_well].mean() - labels[~is_well].mean()) > 0.9)


def _is_derived(labels: pd.Series, totals: pd.Series, cutoff: float) -> bool:
    is_compared = labels.notna() & totals.notna()
    if is_compared.sum() < _MIN_COMPARED or labels[is_compared].value_counts().gt(2).sum() < 2:
        return False
    return bool(((totals <= cutoff) == labels)[is_compared].mean() >= 0.98)


def _compare_with_ratings(
    labels: pd.Series, participants: pd.Series, column: str, clinical: Clinical, visits: list[str]
) -> pd.Series:
    """Refuse a label column that the outcome's ratings contradict. Where it was made from them,
    return it without the participants who have none."""
    totals = {
        key: clinical.values(key)
        .unstack("visit")
        .reindex(index=participants, columns=visits or [UNTIMED])
        .set_axis(labels.index)
        for key, scale in SCALES.items()
        if scale.remission and len(clinical.values(key))
    }
    for key, by_visit in totals.items():
        cutoff = float(SCALES[key].remission or 0)
        for position, (visit, values) in enumerate(by_visit.items()):
            if _is_inverted(labels, values):
                advice = f"`outcome: {{scale: {key}, visit: {visit}}}`" if visit else "its inverse"
                raise StudyError(
                    f"{clinical.files}: column {column} must be 1 for remission, but those with 1 "
                    f"have the higher {key} totals{f' at {visit}' * bool(visit)}. Use {advice}."
                )
            if _is_derived(labels, values, cutoff):
                ratings = pd.concat([table.iloc[:, position:] for table in totals.values()], axis=1)
                is_unrated = ratings.isna().all(axis=1) & labels.notna()
                _note_unlabelled(
                    clinical, participants[is_unrated], f"whose {column} rests on no rating"
                )
                return labels.mask(is_unrated)
    return labels


def _is_inverted(labels: pd.Series, totals: pd.Series) -> bool:
    """Return whether label 1 has the higher totals, by a Mann-Whitney z above 3 or without fail."""
    ranks = totals[labels.notna()].rank().dropna()
    is_positive = labels[ranks.index] == 1
    positive_count, negative_count = is_positive.sum(), (~is_positive).sum()
    if len(ranks) < _MIN_COMPARED or min(positive_count, negative_count) < 2:
        return False
    auc = (ranks[is_positive].mean() - (positive_count + 1) / 2) / negative_count
    standard_error = np.sqrt((len(ranks) + 1) / (12 * positive_count * negative_count))
    return bool(auc == 1 or (auc > 0.7 and auc - 0.5 > 3 * standard_error))
