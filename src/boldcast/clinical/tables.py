"""A study's clinical tables, as one set of measures by participant and visit.

Cells stay text until a measure is asked for, so a column that the study never uses cannot stop it.
"""

import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from boldcast.clinical import cells as cell_parsing
from boldcast.clinical.cells import KEYS, YES_NO
from boldcast.clinical.headings import UNTIMED, Headings, interpret, split_visit
from boldcast.clinical.identifiers import match_ids
from boldcast.clinical.rows import IMPUTATION_MARK, ParticipantRows, rename_ids, select_rows
from boldcast.clinical.scales import CHANGE_SIGNS, RANGES, SCALES, is_rating, standard_name
from boldcast.clinical.totals import compute_totals
from boldcast.study.errors import StudyError, counted, listed
from boldcast.study.loading import suggestion
from boldcast.study.numbers import MISSING
from boldcast.study.scans import Scan
from boldcast.study.schema import ClinicalData
from boldcast.study.tables import Table, column_key, read_tables
from boldcast.study.visits import order_visits, visit_key

_CELL_TYPES = {"participant_id": str, "visit": str, "line": int, "text": str, "number": float}
_IMPUTATION_COLUMN = re.compile(r"imput|derivation|(^|_)(source|method|type|status|flag)$")


class Clinical:
    def __init__(self, settings: ClinicalData, scale: str | None = None) -> None:
        self.settings = settings
        self.files = listed(settings.table)
        self.participants: list[str] = []
        self.notes: list[str] = []
        self.named_visits: set[str] = set()
        """Those in a visit column or in a rating's heading."""
        self._other_visits: set[str] = set()
        self._columns: dict[str, list[tuple[ParticipantRows, str]]] = defaultdict(list)
        self._headings: dict[str, tuple[str, str | None]] = {}
        self._id_headings: set[str] = set()
        self._values: dict[str, pd.Series] = {}
        for path in settings.table:
            for table, headings in self._select_sheets(path, scale):
                self._add_rows(select_rows(table, headings))
        heading = settings.columns.get("imaging_id")
        if heading and column_key(heading) not in self._id_headings:
            self.find(heading, "clinical.columns")
        self._codes = {
            self._resolve_code_key(key): codes for key, codes in settings.missing.items()
        }

    @classmethod
    def from_scans(cls, scans: list[Scan], visit: str | None) -> Self:
        """Return tables with no column, so that a study without any can place its scans in time."""
        clinical = cls(ClinicalData.model_construct(table=[]))
        clinical.files = "the study, which has no clinical table"
        clinical.participants = list(dict.fromkeys(scan.participant_id for scan in scans))
        if visit and (key := visit_key(visit)) != "baseline":
            clinical.named_visits = {key}
        return clinical

    def __contains__(self, measure: str) -> bool:
        scale = SCALES.get(measure)
        parts = [*(measure + s for s in CHANGE_SIGNS), scale.item(1)] if scale else [f"{measure}a"]
        return any(name in self._columns for name in (measure, *parts))

    @property
    def measures(self) -> list[str]:
        return sorted(self._columns)

    def find(self, heading: str, setting: str) -> tuple[str, str | None]:
        """The measure, and the visit if it has one, that a name in the study file stands for."""
        found, key = self.meaning(heading), column_key(heading)
        if found[0] not in self:
            raise StudyError(
                f"{setting} names {heading}, but {self.files} has no such column, only "
                f"{listed(self._headings, 20)}.{suggestion(key, self._headings)} "
                "If yours has another name, map it under `clinical.columns`."
            )
        return found

    def meaning(self, heading: str) -> tuple[str, str | None]:
        if (key := column_key(heading)) in self._headings and key not in SCALES:
            return self._headings[key]
        words = [visit for visit in self.named_visits if not visit[0].isdigit()]
        measure, visit = split_visit(key, [*self.settings.visits, *words])
        if visit and visit.removeprefix("visit") in self.named_visits:
            visit = visit.removeprefix("visit")
        return standard_name(measure), visit

    @cached_property
    def visits(self) -> list[str]:
        """In time order."""
        if stated := [self._resolve_visit_key(visit) for visit in self.settings.visits]:
            if unlisted := sorted(self.named_visits - set(stated)):
                raise StudyError(f"{self.files} has {listed(unlisted)}: add to clinical.visits.")
            return stated
        if (ordered := order_visits(self.named_visits)) is None:
            raise StudyError(
                f"{self.files}: the order of visits {listed(sorted(self.named_visits), 20)} "
                "cannot be told from their names. List them in time order under `clinical.visits`."
            )
        # A heading such as t1_file may name no visit at all, so it only counts if it fits.
        for visit in sorted(self._other_visits):
            ordered = order_visits({*ordered, visit}) or ordered
        return ordered

    def visit(self, name: str, setting: str) -> str:
        if (key := self._resolve_visit_key(name)) not in self.visits:
            known = listed(self.visits, 20) or "none: they need a visit column, or hamd17_week8"
            raise StudyError(f"{setting} names {name}, but the visits in {self.files} are {known}.")
        return key

    def values(self, measure: str) -> pd.Series:
        """Numbers, or lower-case text, by participant and visit. Missing values have no entry."""
        if measure not in self._values:
            scale = SCALES.get(measure)
            whole = compute_totals(self, scale) if scale else self.parse_measure(measure)
            parts = [self.parse_measure(f"{measure}{part}") for part in "ab" if measure in RANGES]
            rated = [series for series in (whole, *parts) if len(series)]
            self._values[measure] = (
                pd.concat(rated, axis=1).max(axis=1) if rated[1:] else [*rated, whole][0]
            )
        return self._values[measure]

    def parse_measure(self, measure: str) -> pd.Series:
        """Return the values in the measure's own columns, deriving none from others."""
        if measure not in self._columns:
            return pd.Series(index=pd.MultiIndex.from_arrays([[], []], names=KEYS), dtype=float)
        cells = self.get_cells(measure)
        cells = cell_parsing.drop_global_codes(cells, measure, self._codes.get("all", []))
        if is_rating(measure):
            cell_parsing.refuse_cells(
                cells[(cells["visit"] == UNTIMED) & cells["has_visit_column"]],
                "is a rating in a row with no visit, so it cannot be placed in time.",
            )
            cells = self.drop_imputed(cells, measure)
        has_own_codes = any(self._get_code_keys(measure, h) for _, h in self._columns[measure])
        return cell_parsing.parse_values(cells, measure, has_own_codes)

    def get_cells(self, measure: str) -> pd.DataFrame:
        """Return the measure's filled cells, unchecked, without the codes of its own columns."""
        parts = []
        for rows, heading in self._columns.get(measure, []):
            text = rows.get_text(heading)
            numbers = dict.fromkeys(text.unique(), np.nan)
            for cell in numbers:
                with suppress(ValueError):
                    numbers[cell] = rows.table.parse_number(cell)
            cells = rows.frame[["participant_id", "visit", "line"]].assign(
                visit=rows.headings.measures[heading][1] or rows.frame["visit"],
                text=text,
                number=text.map(numbers).astype(float),
                path=rows.table.location,
                column=heading,
                has_visit_column=rows.headings.visit is not None,
            )
            codes = [c for key in self._get_code_keys(measure, heading) for c in self._codes[key]]
            parts.append(cells[~cell_parsing.match_codes(cells, [*MISSING, *codes])])
        if not parts:
            return pd.DataFrame(columns=list(_CELL_TYPES)).astype(_CELL_TYPES)
        return pd.concat(parts, ignore_index=True)

    def get_texts(self, measure: str) -> set[str]:
        """Return the distinct cells of the measure's columns."""
        columns = self._columns[measure]
        return {text for rows, heading in columns for text in rows.table.columns.get(heading, ())}

    def get_tables_with(self, measure: str) -> list[ParticipantRows]:
        """Return the tables in which the measure takes its visit from the row."""
        columns = self._columns.get(measure, [])
        return [rows for rows, heading in columns if not rows.headings.measures[heading][1]]

    def drop_imputed(self, cells: pd.DataFrame | pd.Series, measure: str) -> pd.DataFrame:
        """Drop the cells at each visit that another column marks as carried forward or imputed."""
        for flag, keys in self._imputed_keys.items():
            scale = next((key for key in SCALES if flag.startswith(key)), None)
            if not scale or not is_rating(measure) or measure.startswith(scale):
                cells = cells[~pd.MultiIndex.from_frame(cells[KEYS]).isin(keys)]
        return cells

    @cached_property
    def _imputed_keys(self) -> dict[str, pd.MultiIndex]:
        """By flag column: 1 or yes under a heading such as `locf`, or the word LOCF in a cell."""
        flagged = {}
        for measure in self.measures:
            is_flag = IMPUTATION_MARK.search(measure)
            if not (is_flag or _IMPUTATION_COLUMN.search(measure)):
                continue
            cells = self.get_cells(measure)
            text = cells["text"].str.lower().str.removesuffix(".0")
            is_marked = text.map(lambda cell: bool(IMPUTATION_MARK.match(cell))).astype(bool)
            if is_flag and text.isin(YES_NO).all():
                is_marked = text.map(YES_NO) == 1
            if not len(marked := cells[is_marked]):
                continue
            # In a wide table, a flag with no visit is about the last one.
            visits = marked["visit"].replace(UNTIMED, next(reversed(self.rated_visits), UNTIMED))
            flagged[measure] = pd.MultiIndex.from_arrays([marked["participant_id"], visits])
            self.notes.append(
                f"Column {measure} marks {counted(len(marked), 'visit')} as imputed, so those "
                "ratings count as missing."
            )
        return flagged

    @property
    def rated_visits(self) -> list[str]:
        """Return `visits`, less those that only an ordinary column's heading names."""
        return [visit for visit in self.visits if visit in self.named_visits] or self.visits

    def _select_sheets(self, path: Path, scale: str | None) -> list[tuple[Table, Headings]]:
        tables, stated = read_tables(path), [name.casefold() for name in self.settings.sheets]
        if stated and tables[0].sheet:
            names = [str(table.sheet) for table in tables]
            tables = [table for table in tables if str(table.sheet).casefold() in stated]
            if not tables:
                raise StudyError(f"{path} has none of clinical.sheets, only {listed(names)}.")
            return [(table, interpret(table, self.settings, scale)) for table in tables]
        usable, errors = [], []
        for table in tables:
            try:
                usable.append((table, interpret(table, self.settings, scale)))
            except StudyError as error:
                errors.append(error)
        if len(usable) > 1:
            raise StudyError(
                f"{path} has participants on the sheets {listed(t.sheet for t, _ in usable)}. "
                "List those to read under `clinical.sheets`."
            )
        if not usable:
            raise errors[0]
        return usable

    def _add_rows(self, rows: ParticipantRows) -> None:
        ids = rows.frame["participant_id"]
        rows.frame["participant_id"] = rename_ids(ids, match_ids(ids, self.participants))
        self.participants = list(dict.fromkeys([*self.participants, *rows.frame["participant_id"]]))
        self.notes += rows.notes
        self._id_headings.add(rows.headings.participant)
        if rows.headings.visit:
            codes = {
                visit_key(c, rows.headings.visit) for c in self.settings.missing.get("all", [])
            }
            rows.frame["visit"] = rows.frame["visit"].mask(rows.frame["visit"].isin(codes), UNTIMED)
        self.named_visits |= set(rows.frame["visit"]) - {UNTIMED}
        for heading, (measure, visit) in rows.headings.measures.items():
            self._columns[measure].append((rows, heading))
            self._headings[heading] = measure, visit
            if visit:
                (self.named_visits if is_rating(measure) else self._other_visits).add(visit)

    def _resolve_code_key(self, key: str) -> str:
        """Return a key of `clinical.missing` as a heading, a measure, a scale's items or `all`."""
        name = column_key(key)
        if name in ("all", *self._headings, *self._columns, *(f"{s}_items" for s in SCALES)):
            return name
        return self.find(key, "clinical.missing")[0]

    def _get_code_keys(self, measure: str, heading: str) -> list[str]:
        item = measure.rstrip("ab") if is_rating(measure) else measure
        items = [f"{key}_items" for key, scale in SCALES.items() if item in scale.item_measures]
        return [key for key in {heading, measure, item, *items} - {"all"} if key in self._codes]

    def _resolve_visit_key(self, name: str) -> str:
        """A bare 8 stands for week8, where that is the only visit with that number."""
        key, known = visit_key(name), self.named_visits | self._other_visits
        numbered = [visit for visit in known if visit.lstrip("abcdefghijklmnopqrstuvwxyz") == key]
        numbered += ["baseline"] if key == "0" and "baseline" in known else []
        return numbered[0] if key not in known and len(numbered) == 1 else key
