"""When each participant's visits took place, and so which of them precede a prediction."""

import re
from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from boldcast.clinical.cells import KEYS
from boldcast.clinical.headings import UNTIMED
from boldcast.clinical.tables import Clinical
from boldcast.study.errors import StudyError, listed
from boldcast.study.tables import column_key
from boldcast.study.visits import is_end_of_treatment, is_start_visit, visit_time

_DATE_MEASURES = "date visit_date assessment_date interview_date adt qsdtc rsdtc acq_time"
_DAY_MEASURES = "study_day visit_day ady qsdy rsdy"
_DATE_ORDERS = (
    ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y", "%d %b %y"),
    ("%d %m %Y", "%d %m %y"),
    ("%m %d %Y", "%m %d %y"),
)
_TREATMENT_WORDS = ("placebo", "pbo", "sham", "saline", "drug", "active", "verum")
_SPREADSHEET_EPOCH_DAYS = 25_569


def parse_dates(texts: pd.Series) -> list[pd.Series]:
    """Return days since 1970 under each reading that fits every text: two for 01/02/2024."""
    if texts.str.fullmatch(r"[2-6]\d{4}(\.\d+)?").all():
        return [texts.astype(float) // 1 - _SPREADSHEET_EPOCH_DAYS]
    dates = texts.str.replace(r"[T ]\d\d?:\d\d.*|T\d{4,6}$", "", regex=True)
    dates = dates.str.replace(r"[-./, ]+", " ", regex=True)
    readings: list[pd.Series] = []
    for ambiguous in _DATE_ORDERS[1:]:
        days = pd.Series(np.nan, texts.index)
        for date_format in (*_DATE_ORDERS[0], *ambiguous):
            parsed = pd.to_datetime(dates, format=date_format, errors="coerce")
            parsed = parsed.where(parsed.dt.year.between(1900, 2200))
            days = days.fillna((parsed - pd.Timestamp("1970-01-01")).dt.days.astype(float))
        if days.notna().all() and not any(days.equals(other) for other in readings):
            readings.append(days)
    return readings


def _parse_period(text: str) -> float:
    return float(number[0]) if (number := re.search(r"\d+", text)) else np.nan


class Timeline:
    def __init__(self, clinical: Clinical) -> None:
        self._clinical, self.visits = clinical, clinical.visits
        self.ranks = {UNTIMED: -1} | {visit: rank for rank, visit in enumerate(self.visits)}
        first = next(iter(clinical.rated_visits), UNTIMED)
        self.start = "baseline" if "baseline" in self.visits else first

    def has_certain_start(self) -> bool:
        """Return whether the first visit is before treatment, and not just the earliest rated."""
        if visit_time(self.start) is None:
            return bool(self._clinical.settings.visits)
        return is_start_visit(self.start, is_only=len(self._clinical.rated_visits) == 1)

    def require_certain_order(self, now: str, targets: list[str], is_concurrent: bool) -> None:
        """Refuse a prediction after the first visit, if the visits around it have no sure order."""
        files, rated = self._clinical.files, self._clinical.rated_visits
        if not self._clinical.settings.visits:
            timed = [v for v in rated if (time := visit_time(v)) and time[1] > 0]
            numbered = [visit for visit in timed if not is_end_of_treatment(visit)]
            at_stake = rated if is_concurrent else [now, *(targets if now in numbered else [])]
            if numbered and (ends := [visit for visit in at_stake if is_end_of_treatment(visit)]):
                raise StudyError(
                    f"{files}: the names do not tell whether {listed(ends)} is before or after "
                    f"{listed(numbered)}. List the visits in time order under `clinical.visits`."
                )
        is_late = is_concurrent or self.ranks[now] > self.ranks[self.start]
        if is_late and self.crossover_visits and self.times.empty:
            raise StudyError(
                f"{files}: the visits {listed(self.crossover_visits)} look like the periods of a "
                "crossover, whose order differs between participants. Name a column that dates "
                "them, as `date` or `period` under `clinical.columns`; or predict from "
                f"{self.start}."
            )

    def find_known_visits(
        self, participants: pd.Series, now: pd.Series, targets: list[str]
    ) -> pd.DataFrame:
        """Return, for each row, whether each visit had taken place by that row's visit `now`."""
        ranks, now_ranks = np.arange(len(self.visits)), now.map(self.ranks).to_numpy(int)[:, None]
        times = self.times.reindex(index=participants, columns=self.visits).to_numpy(float)
        limit = self.get_times(participants, now)
        for target in targets:  # Whoever missed the visit `now` was at least short of the outcome.
            limit = np.where(np.isnan(limit), self.get_times(participants, target) - 0.5, limit)
        in_time = ~(times > limit[:, None])
        if self.crossover_visits:
            in_time = (times <= limit[:, None]) | (ranks <= self.ranks[self.start])
        known = (ranks <= now_ranks) & (in_time | (ranks == now_ranks))
        return pd.DataFrame(known, participants.index, self.visits).assign(**{UNTIMED: True})

    def is_after(self, participants: pd.Series, visit: str, now: str) -> np.ndarray:
        """Return for whom `visit` followed `now`. One with the same date was carried forward."""
        later, earlier = (self.get_times(participants, name) for name in (visit, now))
        if self.crossover_visits and self.ranks[now] > self.ranks[self.start]:
            return later > earlier
        repeated = self.times.reindex(index=participants, columns=self.visits[: self.ranks[visit]])
        return ~(later <= earlier) & ~(repeated.to_numpy(float) == later[:, None]).any(axis=1)

    def get_times(self, participants: pd.Series, visit: "str | pd.Series") -> np.ndarray:
        if self.times.empty:
            return np.full(len(participants), np.nan)
        keys = pd.MultiIndex.from_frame(participants.to_frame().assign(visit=visit))
        return self.times.stack().reindex(keys).to_numpy(float)

    @cached_property
    def crossover_visits(self) -> list[str]:
        """Visits that are named for a treatment, or are parallel series as d2 and p2 are."""
        later = [v for v in self._clinical.rated_visits if self.ranks[v] > self.ranks[self.start]]
        arms = {column_key(arm).replace("_", "") for arm in self._clinical.get_cells("arm")["text"]}
        words = [*_TREATMENT_WORDS, *(arm for arm in arms if len(arm) > 2 and arm.isalpha())]
        by_number = defaultdict(list)
        for visit in later:
            by_number[re.sub(r"\D", "", visit)].append(visit)
        parallel = [
            visit
            for number, visits in by_number.items()
            if number
            and len(visits) > 1
            and any((visit_time(v) or "?")[0] != "days" for v in visits)
            for visit in visits
        ]
        by_treatment = [visit for visit in later if any(word in visit for word in words)]
        has_periods = not self._periods_by_treatment.empty
        return later if has_periods else list(dict.fromkeys([*by_treatment, *parallel]))

    @cached_property
    def times(self) -> pd.DataFrame:
        """Participants by visits, in any unit that orders one participant's visits."""
        candidates = (
            lambda: self.dates,
            lambda: self._tabulate_times(self._get_cells(_DAY_MEASURES)["number"]),
            self._read_periods,
            lambda: self._periods_by_treatment,
        )
        tables = (compute() for compute in candidates)
        return next((table for table in tables if not table.empty), pd.DataFrame())

    @cached_property
    def dates(self) -> pd.DataFrame:
        """Participants by visits, in days since 1970. Empty without an unambiguous date column."""
        texts = self._get_cells(_DATE_MEASURES)["text"]
        codes = self._clinical.settings.missing.get("all", [])
        texts = texts[~texts.str.casefold().isin([code.casefold() for code in codes])]
        readings = [self._tabulate_times(days) for days in parse_dates(texts)] if len(texts) else []
        if len(readings) > 1:  # Of day-first and month-first, one may put the visits in order.
            readings = [table for table in readings if not (table.diff(axis=1) < 0).any(axis=None)]
        if len(texts) and len(readings) != 1:
            self._clinical.notes.append(
                f"Visit dates such as {texts.iloc[0]!r} are not used: write them as YYYY-MM-DD."
            )
        return readings[0] if len(readings) == 1 else pd.DataFrame()

    def _get_cells(self, measures: str) -> pd.DataFrame:
        measure = next((name for name in measures.split() if name in self._clinical), "")
        cells = self._clinical.get_cells(measure)
        return cells[cells["visit"].isin(self.visits)].set_index(KEYS)

    def _tabulate_times(self, times: pd.Series) -> pd.DataFrame:
        """A column with one value for all of a participant's visits dates something else."""
        table = times.dropna().groupby(KEYS).min().unstack("visit").reindex(columns=self.visits)
        repeated = table[table.count(axis=1) > 1]
        return (
            pd.DataFrame() if (repeated.min(axis=1) == repeated.max(axis=1)).mean() > 0.8 else table
        )

    def _read_periods(self) -> pd.DataFrame:
        texts = self._get_cells("period aperiod")["text"]
        periods = pd.Series(map(_parse_period, texts), texts.index, float)
        ranks = periods.index.get_level_values("visit").map(self.ranks).to_numpy(float)
        return self._tabulate_times(periods * len(self.visits) + ranks)

    @cached_property
    def _periods_by_treatment(self) -> pd.DataFrame:
        """Times from columns such as infusion_1 and infusion_2, whose values begin visit names."""
        for measure in self._clinical.measures:
            stem = measure.removesuffix("1")
            is_series = stem != measure and f"{stem}2" in self._clinical
            if not is_series or not any(map(str.isalpha, self._clinical.get_texts(measure))):
                continue
            times = pd.DataFrame(np.nan, self._clinical.participants, self.visits)
            for period in range(1, 10):
                cells = self._clinical.get_cells(f"{stem}{period}")
                for text, ids in cells.groupby("text")["participant_id"]:
                    prefix = column_key(text).replace("_", "")
                    for visit in self.visits[self.ranks[self.start] + 1 :]:
                        if prefix.isalpha() and visit.startswith(prefix):
                            times.loc[ids, visit] = period * len(self.visits) + self.ranks[visit]
            if (times.nunique() > 1).sum() > 1:
                return times
        return pd.DataFrame()
