"""A scale's totals: as given, or else from its items, or else from the baseline and a change."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from boldcast.clinical.cells import KEYS, refuse_cells
from boldcast.clinical.headings import UNTIMED
from boldcast.clinical.scales import CHANGE_SIGNS, RANGES, Scale
from boldcast.study.errors import counted, listed

if TYPE_CHECKING:
    from boldcast.clinical.tables import Clinical

MIN_ANSWERED_SHARE = 0.8
"""Of a form's items, for a prorated total to count as a rating."""


def compute_totals(clinical: "Clinical", scale: Scale) -> pd.Series:
    recorded = totals = clinical.parse_measure(scale.key)
    unrated = _find_unsaved_forms(clinical, scale, recorded)
    if all(scale.item(domain[0]) in clinical for domain in scale.scored):
        scores = [
            pd.concat([clinical.values(scale.item(number)) for number in domain], axis=1).max(
                axis=1
            )
            for domain in scale.scored
        ]
        domains = pd.concat(scores, axis=1).astype(float)
        summed = domains.sum(axis=1, skipna=False).dropna()
        is_percentage = _require_agreement(clinical, scale, recorded, summed)
        unrated = unrated.append(_find_incomplete_forms(scale, recorded, domains, is_percentage))
        summed = scale.convert_to_percentage(summed) if is_percentage else summed
        totals = recorded.combine_first(summed) if len(recorded) else summed
    if len(unrated):
        clinical.notes.append(
            f"{counted(len(set(unrated)), f'{scale.title} total')} came from blank or partly "
            f"filled forms, and count as missing: {listed(f'{p} at {v}' for p, v in unrated)}."
        )
    totals = totals[~totals.index.isin(unrated)]
    for suffix in CHANGE_SIGNS:
        later = _apply_change(clinical, scale, suffix, totals)
        totals = pd.concat([totals, later[~later.index.isin(unrated)]]) if len(later) else totals
    return totals


def _get_cells_at(clinical: "Clinical", measure: str, keys: pd.Index) -> pd.DataFrame:
    return clinical.get_cells(measure).set_index(KEYS).loc[keys]


def _require_agreement(
    clinical: "Clinical", scale: Scale, recorded: pd.Series, summed: pd.Series
) -> bool:
    """Refuse a total that its items contradict. Return whether totals are percentages."""
    keys = recorded.index.intersection(summed.index)
    excess = recorded[keys] - summed[keys]
    # Some sites count both parts of an item that is rated in two, and some the higher.
    lower_parts = sum(
        pd.concat([clinical.parse_measure(item + part) for part in "ab"], axis=1)
        .min(axis=1, skipna=False)
        .reindex(keys)
        .fillna(0)
        for item in scale.item_measures
        if f"{item}b" in clinical
    )
    agrees = np.isclose(excess, 0) | np.isclose(excess, lower_parts)
    is_percentage = False
    if scale.has_percentage_form:
        as_percentage = np.isclose(
            recorded[keys], scale.convert_to_percentage(summed[keys]), atol=0.51
        )
        is_percentage = as_percentage.sum() > agrees.sum()
        agrees = as_percentage if is_percentage else agrees
    if len(wrong := keys[~agrees]):
        cause = f"disagrees with its items, which add up to {summed[wrong[0]]:g}."
        refuse_cells(_get_cells_at(clinical, scale.key, wrong), cause)
    return is_percentage


def _find_unsaved_forms(clinical: "Clinical", scale: Scale, recorded: pd.Series) -> pd.Index:
    """REDCap's `_complete` is 0 for an incomplete form, whose calculated total is then 0 too."""
    status = clinical.get_cells(f"{scale.key}_complete").set_index(KEYS)["text"].str.lower()
    is_incomplete = status.isin(["0", "0.0", "incomplete"])
    # Where nobody marks forms as complete, the status says nothing.
    keys = status.index[is_incomplete] if not is_incomplete.all() else status.index[:0]
    return recorded.index[(recorded == 0) & recorded.index.isin(keys)]


def _find_incomplete_forms(
    scale: Scale, recorded: pd.Series, domains: pd.DataFrame, is_percentage: bool
) -> pd.Index:
    """Return the keys of the totals in which an unanswered item was counted as 0."""
    participants, visits = (recorded.index.get_level_values(key) for key in KEYS)
    answered_share = domains.notna().mean(axis=1).reindex(recorded.index, fill_value=0)
    partial_sum = domains.sum(axis=1).reindex(recorded.index, fill_value=0)
    # At a visit where no form is full, the items were not collected, or only some of them.
    is_itemised = visits.isin(domains.dropna().index.get_level_values("visit"))
    is_partial = answered_share.between(0, 1, inclusive="neither") & (
        (answered_share < MIN_ANSWERED_SHARE) | ((recorded <= partial_sum) & (not is_percentage))
    )
    # A site that enters totals only has real totals of 0 too.
    has_totals_only = visits.isin(visits[(answered_share == 0) & (recorded > 0)])
    has_totals_only &= ~participants.isin(domains.index.get_level_values("participant_id"))
    is_blank = (answered_share == 0) & (recorded == 0) & ~has_totals_only
    return recorded.index[is_itemised & (is_partial | is_blank)]


def _apply_change(clinical: "Clinical", scale: Scale, suffix: str, totals: pd.Series) -> pd.Series:
    """Return the totals that only a change column gives."""
    measure = scale.key + suffix
    keys = clinical.get_cells(measure).set_index(KEYS).index
    if keys[keys.get_level_values("visit") != UNTIMED].isin(totals.index).all():
        return totals.iloc[:0]
    change = clinical.parse_measure(measure).drop(UNTIMED, level="visit", errors="ignore")
    start = totals[totals.index.get_level_values("visit") == "baseline"].droplevel("visit")
    baseline = pd.Series(start.reindex(change.index.get_level_values(0)).to_numpy(), change.index)
    observed = (totals.reindex(change.index) - baseline)[change != 0].dropna()
    sign = CHANGE_SIGNS[suffix]
    if len(observed):  # The totals that the table has show the direction.
        sign = 1 if (observed * change[observed.index]).sum() >= 0 else -1
        wrong = observed.index[~np.isclose(observed, sign * change[observed.index])]
        cause = "is not the difference between this visit's total and the baseline's."
        refuse_cells(_get_cells_at(clinical, measure, wrong), cause)
    heading = clinical.get_cells(measure)["column"].iloc[0]
    advice = (
        f"If this change column is baseline minus final, set `clinical.columns: "
        f"{{{scale.key}_decrease: {heading}}}`; if final minus baseline, `{scale.key}_increase`."
    )
    if not len(observed) and suffix == "_change" and (change > 0).sum() > (change < 0).sum():
        cause = f"would mean a worsening, as would most of the column. {advice}"
        refuse_cells(_get_cells_at(clinical, measure, change.index[change > 0][:1]), cause)
    later = (baseline + sign * change)[~change.index.isin(totals.index)].dropna()
    cause = f"with the baseline gives no {scale.title} total. {advice}"
    refuse_cells(
        _get_cells_at(clinical, measure, later.index[~later.between(*RANGES[scale.key])]), cause
    )
    return later
