"""The clinical columns that models read. This is the one gate on what was known in time."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from boldcast.clinical.headings import UNTIMED, format_heading, split_visit
from boldcast.clinical.scales import RANGES, SCALES, is_rating, starts_with_scale_name
from boldcast.clinical.tables import Clinical
from boldcast.clinical.timeline import Timeline
from boldcast.study.errors import StudyError, listed
from boldcast.study.schema import Outcome

TRAITS = ("age", "sex", "site", "arm", "race", "study")
LATER = "later:"
"""Marks a rating from the outcome's visit. Like the label, it is hidden when a model predicts."""
_TIMELESS = ("age", "sex", "site", "race", "study")
"""Treatment cannot change these, so it does not matter at which visit they were recorded."""
_RESERVED = ("label", "days", "cohort", "digest", "group", "sessions_ago", "signature", "tr")


class Inputs:
    """Gathers columns for samples that have `rated_as` and `visit`, as models ask for them."""

    def __init__(
        self,
        rows: pd.DataFrame,
        clinical: Clinical,
        timeline: Timeline,
        outcome: Outcome,
        now: str,
        targets: list[str],
    ) -> None:
        self._rows, self._clinical, self._timeline = rows, clinical, timeline
        self._outcome, self._visits = outcome, [UNTIMED, *timeline.visits]
        self._now = rows["visit"] if outcome.concurrent else pd.Series(now, rows.index)
        self._known = timeline.find_known_visits(rows["rated_as"], self._now, targets)[self._visits]
        self.columns = {trait: self._get_latest(trait) for trait in TRAITS}
        self.columns["mean_fd"] = self._get_at("mean_fd", rows["visit"]).fillna(
            self._get_at("mean_fd", UNTIMED)
        )

    def usual(self) -> list[str]:
        """Severity, arm, age and sex. A rating with no visit may have been made at the end, so it
        is used only when named."""
        timed = [key for key in SCALES if not self.is_untimed(key)]
        start = self._timeline.start
        is_late = (
            not self._outcome.concurrent
            and (self._now.map(self._timeline.ranks) > self._timeline.ranks[start]).any()
        )
        starts = [format_heading(key, start) for key in timed if is_late]
        features = self.named([*starts, *timed, "arm", "age", "sex"], optional=True)
        self._note_unused(features)
        return features

    def named(self, names: Iterable[str], optional: bool = False) -> list[str]:
        """Their columns. With `optional`, one that nobody has is empty, and is not listed."""
        columns = []
        for heading in [item for name in names for item in _expand_items(name)]:
            meaning = self._clinical.meaning(heading)
            measure, visit = (
                meaning if optional else self._clinical.find(heading, "clinical.features")
            )
            if self._outcome.column and self._clinical.meaning(self._outcome.column)[0] == measure:
                raise StudyError(f"clinical.features names {heading}, which is the outcome.")
            column = (
                format_heading(measure, visit) if visit else measure + "_" * (measure in _RESERVED)
            )
            values = self._get_in_time(measure, visit) if visit else self._get_latest(measure)
            self.columns[column] = values
            if values.notna().any():
                self._require_usable(heading, measure, values)
                columns.append(column)
            elif not optional:
                cause = "which is after the prediction" if visit else "but nobody has it in time"
                raise StudyError(f"clinical.features names {heading}, {cause}.")
        return list(dict.fromkeys(columns))

    def select_at_start(self, names: Iterable[str]) -> list[str]:
        """Return the columns of `names` as they stood at the first visit, if anybody has them."""
        ranks, start, headings = self._timeline.ranks, self._timeline.start, []
        for name in names:
            measure, visit = self._clinical.meaning(name)
            if visit:
                headings += [name] * (ranks.get(visit, np.inf) <= ranks[start])
            else:
                is_same = self._get_latest(measure).equals(self._get_latest(measure, start))
                headings.append(name if is_same else format_heading(name, start))
        return self.named(headings, optional=True)

    def at_outcome(self, measures: list[str], targets: list[str]) -> list[str]:
        """From each participant's first outcome visit that has the first of the measures."""
        rated = pd.DataFrame({visit: self._get_at(measures[0], visit).notna() for visit in targets})
        visits = rated.idxmax(axis=1)
        self.columns |= {LATER + name: self._get_at(name, visits) for name in measures}
        return [LATER + name for name in measures]

    def is_untimed(self, measure: str) -> bool:
        """Return whether the measure has values with no visit, and none from a known visit."""
        visits = set(self._clinical.values(measure).index.get_level_values("visit"))
        known = {visit for visit in self._timeline.visits if self._known[visit].any()}
        return UNTIMED in visits and not visits & known

    def find_untimed_ratings(self, columns: list[str]) -> list[str]:
        """Return those of `columns` that hold a rating with no visit."""
        return [name for name in columns if is_rating(name) and self.is_untimed(name)]

    def _require_usable(self, heading: str, measure: str, values: pd.Series) -> None:
        files = self._clinical.files
        has_second_visit = split_visit(measure, self._clinical.settings.visits)[1] is not None
        is_derived_rating = starts_with_scale_name(measure) and measure.rstrip("ab") not in RANGES
        if has_second_visit or (is_derived_rating and self.is_untimed(measure)):
            raise StudyError(
                f"clinical.features names {heading}, which {files} does not place in time. If it "
                "was known before treatment, map it to a name that says so: "
                f"`clinical.columns: {{NAME_baseline: {heading}}}`."
            )
        by_participant = values.groupby(self._rows["participant_id"]).first().dropna()
        is_individual = by_participant.nunique() > max(len(by_participant) / 2, 10)
        if values.dtype != float and is_individual and measure not in TRAITS:
            raise StudyError(
                f"clinical.features names {heading}, which in {files} is text that differs for "
                "most participants, such as a date or a note. Turn it into a number or a few "
                "categories: a saved model must not hold a patient's own text."
            )

    def _note_unused(self, features: list[str]) -> None:
        clinical = self._clinical
        unused = [
            measure
            for measure in clinical.measures
            if starts_with_scale_name(measure)
            and (measure in SCALES or not is_rating(measure))
            and not measure.endswith("_complete")
            and measure not in features
        ]
        if "arm" in clinical and "arm" not in features:
            unused.append("arm")
        if unused:
            clinical.notes.append(
                "These columns are no input, since they are not a known scale or not known by the "
                f"time of prediction: {listed(unused)}."
            )

    def _get_known(self, measure: str) -> pd.DataFrame:
        """A concurrent label is this visit's rating, so only earlier ratings can be inputs."""
        if not (self._outcome.concurrent and starts_with_scale_name(measure)):
            return self._known
        return self._known & (self._now.to_numpy()[:, None] != np.array(self._visits, object))

    def _get_at(self, measure: str, visit: "str | pd.Series") -> pd.Series:
        keys = pd.MultiIndex.from_frame(self._rows[["rated_as"]].assign(visit=visit))
        return self._clinical.values(measure).reindex(keys).set_axis(self._rows.index)

    def _get_in_time(self, measure: str, visit: str) -> pd.Series:
        """A rating is that visit's own. Anything else stands until it is recorded again."""
        if visit not in self._visits:
            return pd.Series(np.nan, self._rows.index)
        at_visit = self._get_at(measure, visit)
        is_recorded_there = is_rating(measure) or at_visit.notna().any()
        values = at_visit if is_recorded_there else self._get_latest(measure, visit)
        return values.where(self._get_known(measure)[visit])

    def _get_latest(self, measure: str, last_visit: str | None = None) -> pd.Series:
        """Return the last value known by the time of prediction, and by `last_visit` if given."""
        values = self._clinical.values(measure)
        if not len(values):
            return pd.Series(np.nan, self._rows.index)
        # As float codes, since pandas works across columns of text one row at a time.
        codes, distinct = values.factorize()
        wide = pd.Series(codes, values.index, float).unstack("visit").reindex(columns=self._visits)
        if not is_rating(measure):
            earliest = wide.bfill(axis=1)[UNTIMED].where(self._was_always_known(measure, wide))
            wide[UNTIMED] = wide[UNTIMED].fillna(earliest)
        elif not self.is_untimed(measure):
            wide[UNTIMED] = np.nan
        history = wide.reindex(self._rows["rated_as"]).set_axis(self._rows.index)
        history = history.where(self._get_known(measure)).loc[:, :last_visit]
        latest = history.ffill(axis=1).iloc[:, -1].fillna(-1).astype(int)
        return pd.Series(distinct).reindex(latest).set_axis(self._rows.index)

    def _was_always_known(self, measure: str, wide: pd.DataFrame) -> pd.Series:
        """Return for whom a value from a later row describes the participant, not that visit.

        It must never change for anyone, and be in the participant's very first row. And its table
        must record the start: for most participants in a row, or else in a baseline column.
        """
        is_constant = (wide.min(axis=1) == wide.max(axis=1)).all() and (
            measure == "arm" or (wide.count(axis=1) > 1).any()
        )
        result = pd.Series(measure in _TIMELESS, wide.index)
        if measure in _TIMELESS or not is_constant:
            return result
        ranks, start = self._timeline.ranks, self._timeline.start
        first_value = wide.notna().idxmax(axis=1).map(ranks)
        for rows in self._clinical.get_tables_with(measure):
            first_row = rows.frame["visit"].map(ranks).groupby(rows.frame["participant_id"]).min()
            has_baseline_column = any(
                is_rating(name) and visit == start
                for name, visit in rows.headings.measures.values()
            )
            has_start_rows = (first_value <= ranks[start]).mean() > 0.5 and self._known[start].any()
            if has_baseline_column or has_start_rows:
                result |= first_value == first_row.reindex(wide.index)
        return result


def _expand_items(name: str) -> list[str]:
    scale = SCALES.get(name.removesuffix("_items")) if name.endswith("_items") else None
    return scale.item_measures if scale else [name]
