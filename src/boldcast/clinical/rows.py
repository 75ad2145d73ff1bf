"""The rows of a clinical table that record a participant's visit, with their IDs and visits."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from boldcast.clinical.headings import UNTIMED, Headings
from boldcast.clinical.identifiers import id_key
from boldcast.clinical.scales import is_rating
from boldcast.study.errors import StudyError, counted, listed
from boldcast.study.numbers import MISSING, is_number
from boldcast.study.tables import Table, is_summary_label
from boldcast.study.visits import REDCAP_ARM, visit_key

IMPUTATION_MARK = re.compile(
    r"(?<![a-z])((l|w|b|bl)ocf|imputed|carried[ _-]forward)(?![a-z])", re.IGNORECASE
)
_DOUBLE_ENTRY_SUFFIX = r"--[12]$"
_REDCAP_EVENT_COLUMNS = ("redcap_event_name", "event_name")


@dataclass
class ParticipantRows:
    """`frame` has `participant_id`, `visit` and `line`, and is indexed by position in `table`."""

    table: Table
    headings: Headings
    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    def get_text(self, heading: str) -> pd.Series:
        if heading in self.table.columns:
            return pd.Series(self.table.columns[heading], dtype=str).loc[self.frame.index]
        return self.frame[heading]

    def drop_rows(self, is_dropped: pd.Series, reason: str) -> None:
        if len(lines := self.frame["line"][is_dropped]):
            self.notes.append(
                f"{self.table.path.name}: skipped {counted(len(lines), 'row')} {reason} "
                f"(line {listed(lines, 3)})."
            )
            self.frame = self.frame[~is_dropped]


def select_rows(table: Table, headings: Headings) -> ParticipantRows:
    columns = {"participant_id": table.columns[headings.participant], "line": table.lines}
    rows = ParticipantRows(table, headings, pd.DataFrame(columns).assign(visit=UNTIMED))
    _drop_annotations(rows)
    _drop_derived(rows)
    ids = rows.frame["participant_id"]
    if len(lines := rows.frame["line"][ids.str.lower().isin(MISSING)]):
        raise StudyError(f"{table.location}, line {lines.iloc[0]}: the row has no participant ID.")
    _merge_double_entries(rows)
    if headings.visit:
        names = rows.get_text(headings.visit)
        keys = {name: visit_key(name, headings.visit) for name in set(names)}
        rows.frame["visit"] = names.map(keys).mask(names.str.lower().isin(MISSING), UNTIMED)
    _add_redcap_arms(rows)
    _unify_id_spellings(rows)
    return rows


def rename_ids(ids: pd.Series, replacements: dict[str, str]) -> pd.Series:
    return ids.map(replacements).astype(str).fillna(ids)


def _drop_annotations(rows: ParticipantRows) -> None:
    """Drop notes under the table, descriptions under the header, and rows of statistics."""
    table, ids = rows.table, rows.frame["participant_id"]
    has_digit = ids.str.replace(r"\(.*", "", regex=True).str.contains(r"\d")
    is_unlike_id = ~has_digit if has_digit.mean() > 0.5 else ids.str.contains(r"^$|\s")
    others = [cells for name, cells in table.columns.items() if name != rows.headings.participant]
    ratings = [h for h, (measure, _) in rows.headings.measures.items() if is_rating(measure)]
    is_note, is_description, is_summary = (np.zeros(len(ids), bool) for _ in range(3))
    has_spaces = ids.str.contains(r"\s")
    for index in np.flatnonzero(is_unlike_id | has_spaces):
        cells = [column[index] for column in others if column[index].lower() not in MISSING]
        # A summary's label is in the ID column, or else in the first one that is filled.
        label = ids.iloc[index] or next(iter(cells), "")
        is_note[index] = (not cells and bool(others)) or (not ids.iloc[index] and len(cells) == 1)
        is_description[index] = (
            index < 2
            and not any(map(is_number, cells))
            and any(
                is_number(column[-1]) and column[index].lower() not in MISSING for column in others
            )
        )
        is_summary[index] = is_summary_label(label) or (
            is_unlike_id.iloc[index]
            and bool(ids.iloc[index])
            and any(re.search(r"[.,]\d*[1-9]", table.columns[h][index]) for h in ratings)
        )
    index = rows.frame.index
    rows.drop_rows(pd.Series(is_summary & ~is_note, index), "of summary statistics")
    rows.frame = rows.frame.drop(index[is_note | is_description], errors="ignore")


def _drop_derived(rows: ParticipantRows) -> None:
    """Drop the rows that CDISC marks as not observed, and those under a visit such as `LOCF`."""
    columns = rows.table.columns
    if "dtype" in columns:  # ADaM's derivation type. An average is of ratings that were made.
        derivation = rows.get_text("dtype").str.lower()
        rows.drop_rows(~derivation.isin(MISSING | {"average"}), "whose DTYPE marks a derived value")
    for heading in columns.keys() & {"qsstat", "rsstat"}:
        rows.drop_rows(rows.get_text(heading).str.lower() == "not done", "marked NOT DONE")
    for heading in columns.keys() & {rows.headings.visit, "avisit"}:
        names = rows.get_text(heading)
        marked = [name for name in set(names) if IMPUTATION_MARK.search(name)]
        rows.drop_rows(names.isin(marked), "of values that were carried forward")
    if "anl01fl" in columns and rows.headings.visit:  # ADaM's choice among a visit's rows.
        is_chosen = rows.get_text("anl01fl").str.lower() == "y"
        keys = [rows.frame["participant_id"], rows.get_text(rows.headings.visit)]
        rows.drop_rows(
            is_chosen.groupby(keys).transform("any") & ~is_chosen, "that ANL01FL leaves out"
        )


def _merge_double_entries(rows: ParticipantRows) -> None:
    """REDCap's `7--1` and `7--2` give way to the merged `7`. Without it, they must agree."""
    ids = rows.frame["participant_id"]
    records = ids.str.replace(_DOUBLE_ENTRY_SUFFIX, "", regex=True)
    rows.frame["participant_id"] = records
    rows.drop_rows(
        (records != ids) & records.isin(ids), "of double data entry, for the merged records"
    )


def _add_redcap_arms(rows: ParticipantRows) -> None:
    """REDCap records a participant's arm only in the event's name."""
    heading = next((name for name in _REDCAP_EVENT_COLUMNS if name in rows.table.columns), None)
    if heading and all(measure != "arm" for measure, _ in rows.headings.measures.values()):
        numbers = rows.get_text(heading).str.extract(REDCAP_ARM).bfill(axis=1)[0]
        rows.frame["redcap_arm"] = ("arm_" + numbers).fillna("")
        rows.headings.measures["redcap_arm"] = "arm", None


def _unify_id_spellings(rows: ParticipantRows) -> None:
    """`P07` and `p7` are one participant, unless each has its own, different row for a visit."""
    ids, spellings = rows.frame["participant_id"], defaultdict(list)
    for identifier in ids.unique():
        spellings[id_key(identifier)].append(identifier)
    groups = [group for group in spellings.values() if len(group) > 1]
    positions = rows.frame.groupby("participant_id").groups if groups else {}
    visits, replacements = rows.frame["visit"], dict[str, str]()
    columns = [
        cells for name, cells in rows.table.columns.items() if name in rows.headings.measures
    ]
    for first, *others in groups:
        indices = [index for identifier in (first, *others) for index in positions[identifier]]
        contents = {(visits[index], *(cells[index] for cells in columns)) for index in indices}
        is_same_text = all(other.casefold() == first.casefold() for other in others)
        if is_same_text or len(contents) == visits[indices].nunique():
            replacements |= dict.fromkeys(others, first)
    rows.frame["participant_id"] = rename_ids(ids, replacements)
