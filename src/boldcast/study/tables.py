"""Tables as people save them, in delimited text or a workbook: a header, and columns of text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, chain, islice
from pathlib import Path

from boldcast.study import workbooks
from boldcast.study.delimited import Row, read_rows
from boldcast.study.errors import FormatError, StudyError, listed
from boldcast.study.numbers import (
    MISSING,
    detect_decimal_marks,
    is_ambiguous_number,
    parse_number,
)

MAX_ROWS = 2_000_000
MAX_CELLS = 50_000_000
_HEADER_SEARCH_ROWS = 50
_SUMMARY_LABEL = re.compile(
    r"((grand|group|overall|sub) ?)?(mean|m|average|avg|median|sd|std|stdev|st ?dev|standard"
    r"|se|sem|variance|min|minimum|max|maximum|range|iqr|n|count|sum|total|totals|all|overall"
    r"|summary|mittelwert|summe|gesamt|moyenne|media|promedio|totale|totaal|gemiddelde)"
    r"\b(?![ _-]*\d).*"
)


@dataclass(frozen=True)
class Table:
    """Cells are trimmed text. `lines` has each row's line number, for error messages."""

    path: Path
    columns: dict[str, list[str]]
    lines: list[int]
    sheet: str | None = None

    @property
    def location(self) -> str:
        return f"{self.path}, sheet {self.sheet}" if self.sheet else str(self.path)

    @cached_property
    def decimal_marks(self) -> frozenset[str]:
        marks = detect_decimal_marks(chain.from_iterable(map(set, self.columns.values())))
        return marks | {"."} if self.sheet else marks

    def parse_number(self, text: str) -> float:
        # Only an ambiguous number is worth a pass over the whole table.
        return parse_number(text, self.decimal_marks if is_ambiguous_number(text) else frozenset())

    def parse_column(self, column: str) -> list[float | None]:
        numbers = []
        for line, cell in zip(self.lines, self.columns[column], strict=True):
            try:
                numbers.append(None if cell.lower() in MISSING else self.parse_number(cell))
            except ValueError as error:
                raise FormatError(
                    f"{self.location}, line {line}, column {column}: {error}"
                ) from None
        return numbers


def column_key(name: str) -> str:
    """The same for `Participant ID`, `participant_id` and `participant-id`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


def is_summary_label(text: str) -> bool:
    """Return whether `text` names a statistic, as `Mean (SD)` does and the ID `SD-01` does not."""
    return bool(_SUMMARY_LABEL.fullmatch(text.casefold()))


def read_tables(path: Path) -> list[Table]:
    """Return the table in a text file, or the one on each visible sheet that has any."""
    if not path.is_file():
        raise StudyError(f"{path} is not a file. Paths are relative to the study file.")
    if path.suffix.lower() not in workbooks.SUFFIXES:
        return [_build_table(path, read_rows(path))]
    tables, errors = [], []
    for sheet, rows in workbooks.read_sheets(path).items():
        try:
            tables.append(_build_table(path, rows, sheet))
        except FormatError as error:
            errors.append(error)
    if not tables:
        raise errors[0] if errors else FormatError(f"{path} has no visible worksheet.")
    return tables


def read_table(path: Path, expected_columns: Collection[str] = ()) -> Table:
    """Return the file's table; in a workbook, the only one with any of `expected_columns`."""
    tables = read_tables(path)
    matching = [table for table in tables if not table.columns.keys().isdisjoint(expected_columns)]
    if len(matching) > 1:
        raise FormatError(
            f"{path} has a table on each of the sheets {listed(t.sheet for t in matching)}. "
            "Save the one to use as a file of its own."
        )
    return (matching or tables)[0]


def _build_table(path: Path, rows: Iterable[Row], sheet: str | None = None) -> Table:
    """Read the rows under the header, skipping titles above it and empty rows and columns."""
    trimmed = ((line, [cell.strip() for cell in row]) for line, row in rows)
    filled = ((line, row) for line, row in trimmed if any(row) and not row[0].startswith("# "))
    top_rows = list(islice(filled, _HEADER_SEARCH_ROWS))
    header_index = _find_header([row for _, row in top_rows])
    table = Table(path, {}, [], sheet)
    if header_index + 1 >= len(top_rows):
        raise FormatError(f"{table.location} has no rows under a header.")
    header = top_rows[header_index][1]
    names = [column_key(name) for name in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise FormatError(
            f"{table.location}: more than one column is named {listed(repeated)}. Rename one."
        )
    table.columns.update({name: [] for name in names if name})
    body = (row for row in chain(top_rows[header_index + 1 :], filled) if row[1] != header)
    for batch in batched(body, 1000):
        _append_rows(table, names, batch)
    return table


def _append_rows(table: Table, names: list[str], rows: tuple[Row, ...]) -> None:
    for line, row in rows:
        if any(row[len(names) :]):
            raise FormatError(
                f"{table.location}, line {line}: {len(row)} cells under a header of {len(names)}. "
                "Put quotes around a cell that holds the separator."
            )
        table.lines.append(line)
    if len(table.lines) > min(MAX_ROWS, MAX_CELLS // len(names)):
        raise FormatError(
            f"{table.location} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells."
        )
    padded = (row[: len(names)] + [""] * (len(names) - len(row)) for _, row in rows)
    for name, cells in zip(names, zip(*padded, strict=True), strict=True):
        if name:
            # Equal cells share one string, so a column of ratings costs 8 bytes a row.
            table.columns[name].extend(map({}.setdefault, cells, cells))


def _find_header(rows: list[list[str]]) -> int:
    """A title or a note fills fewer cells than the header, which names nearly every column."""
    counts = [sum(map(bool, row)) for row in rows]
    return next((index for index, count in enumerate(counts) if count > 0.7 * max(counts)), 0)
