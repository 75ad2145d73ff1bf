"""Parsing a file of ROI series into a matrix and its headings, before the atlas is considered."""

import math
import re
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np

from boldcast.study.delimited import read_rows
from boldcast.study.errors import FormatError, ScanFault
from boldcast.study.files import require_size_limit
from boldcast.study.numbers import MISSING, detect_decimal_marks, parse_number
from boldcast.study.processes import open_fork_pool
from boldcast.study.tables import is_summary_label

MAX_FRAMES = 20_000
MAX_VALUES = 50_000_000
_MAX_LABEL_COLUMNS = 3
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")
"""Not a spreadsheet's error value, such as #DIV/0!."""


@dataclass(frozen=True)
class SeriesFile:
    values: np.ndarray
    column_headings: list[list[str]] = field(default_factory=list)
    """The filled cells of each header row."""
    row_headings: list[list[str]] = field(default_factory=list)
    """The filled cells of each label column."""

    def transpose(self) -> "SeriesFile":
        return SeriesFile(self.values.T, self.row_headings, self.column_headings)


@dataclass(frozen=True)
class _TextRow:
    line: int
    values: np.ndarray
    """NaN for a missing value and for text."""
    text_indices: list[int]
    cells: list[str]
    """Empty where every cell is a number."""

    @property
    def number_count(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.values)))

    def find_filled(self) -> list[int]:
        """Return the indices of the cells that are not empty; of a row of numbers, the two ends."""
        if not self.cells:
            return [0, len(self.values) - 1]
        return [index for index, cell in enumerate(self.cells) if cell]

    def get_text(self, index: int) -> str:
        return self.cells[index] if self.cells else f"{self.values[index]:.15g}"


def read_series_file(path: Path) -> SeriesFile:
    """Raise ScanFault for a damaged or oversized file, and OSError for one that does not open."""
    reader = {".npy": _read_numpy, ".mat": _read_matlab}.get(path.suffix.lower(), _read_text)
    try:
        require_size_limit(path)
        series = reader(path)
    except FormatError as error:
        raise ScanFault(str(error).replace(str(path), path.name).rstrip(".")) from None
    except (ValueError, EOFError) as error:
        raise ScanFault(f"{path.name} is damaged or no table of numbers: {error}") from None
    return _separate_numeric_headings(series)


def _require_matrix(path: Path, shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ScanFault(f"{path.name} has shape {shape}, not time by ROI")
    if max(shape) > MAX_FRAMES + 100 or math.prod(shape) > MAX_VALUES:
        raise ScanFault(
            f"{path.name} is over the limit of {MAX_FRAMES} frames or {MAX_VALUES} values"
        )


def _read_numpy(path: Path) -> SeriesFile:
    from tokenize import TokenError

    try:
        # A memory map allocates nothing, whatever shape the header declares.
        with np.errstate(over="ignore"):
            matrix = np.lib.format.open_memmap(path, mode="r")
    except (OverflowError, SyntaxError, TokenError, TypeError) as error:
        raise ValueError(error) from None
    _require_matrix(path, matrix.shape)
    return SeriesFile(_convert_to_float(matrix))


def _read_matlab(path: Path) -> SeriesFile:
    """SciPy's reader segfaults on a damaged type code, so it runs in a child process."""
    import scipy.io  # noqa: F401  # Here, so that each child need not import it.

    with open_fork_pool(1) as pool:
        try:
            return pool.submit(_load_matlab_matrix, path).result()
        except (BrokenExecutor, MemoryError, UnboundLocalError):
            raise ValueError("it crashed the MATLAB reader") from None


def _load_matlab_matrix(path: Path) -> SeriesFile:
    import zlib

    from scipy import io

    try:
        with path.open("rb") as stream:
            variables = {name: (shape, kind) for name, shape, kind in io.whosmat(stream)}
            names = [
                name
                for name, (shape, kind) in variables.items()
                if min(shape, default=0) > 1 and kind not in ("cell", "struct", "char", "sparse")
            ]
            if "ROISignals" not in names and len(names) != 1:
                raise ValueError(
                    "it needs a numeric matrix named ROISignals, or only one. A cell array or "
                    "a struct is not read"
                )
            name = "ROISignals" if "ROISignals" in names else names[0]
            _require_matrix(path, variables[name][0])
            stream.seek(0)
            return SeriesFile(_convert_to_float(io.loadmat(stream, variable_names=[name])[name]))
    except NotImplementedError:
        raise ValueError("it is a MATLAB 7.3 file; save it with -v7") from None
    except (io.matlab.MatReadError, zlib.error, OSError, LookupError, TypeError) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(error) from None


def _convert_to_float(matrix: np.ndarray) -> np.ndarray:
    if matrix.dtype.kind not in "iuf":
        raise ValueError(f"it holds {matrix.dtype}")
    return np.array(matrix, float)


def _read_text(path: Path) -> SeriesFile:
    rows, comments = _parse_rows(path)
    numeric = [index for index, row in enumerate(rows) if row.number_count > 1]
    if not numeric:
        raise ValueError("no line holds numbers" if rows else "it is empty")
    last_row = rows[numeric[-1]]
    label_count = max((i + 1 for i in last_row.text_indices if i < _MAX_LABEL_COLUMNS), default=0)

    def has_text(row: _TextRow) -> bool:
        return any(index >= label_count for index in row.text_indices)

    first_index = next((index for index in numeric if not has_text(rows[index])), numeric[-1])
    # Censored frames may stand between the header and the first numbers, and after the last.
    while first_index and not rows[first_index - 1].number_count:
        previous = rows[first_index - 1]
        if has_text(previous) or len(previous.values) != len(last_row.values):
            break
        first_index -= 1
    frames = [
        row
        for index, row in enumerate(rows[first_index:], first_index)
        if (index <= numeric[-1] or not (has_text(row) or len(row.values) != len(last_row.values)))
        and (row.find_filled() or len(row.values) == len(last_row.values))
        and not (label_count and is_summary_label(row.get_text(0)) and index > len(rows) - 6)
    ]
    column_count = len(last_row.values) - label_count
    headers = [r for r in rows[:first_index] if len(r.find_filled()) > 0.7 * column_count]
    for row in [
        *frames,
        *(row for row in headers if 2 * np.sum(row.values % 1 > 0) > column_count),
    ]:
        if has_text(row):
            raise ValueError(
                f"line {row.line} mixes numbers and {row.cells[row.text_indices[-1]]!r}"
            )
    if len(widths := {len(row.values) for row in frames}) > 1:
        raise ValueError(f"its rows have {min(widths)} to {max(widths)} cells")
    # An empty column at an edge is a stray separator, unless a heading says that it is an ROI.
    aligned = [row for row in (*headers, *frames) if len(row.values) in widths]
    filled = [i for row in aligned for i in row.find_filled() if i >= label_count]
    start = label_count if not frames[0].cells else min(filled, default=0)
    values = np.array([row.values[start : max(filled, default=0) + 1] for row in frames])
    return SeriesFile(
        values,
        [[cell for cell in row.cells if cell] for row in headers]
        + [words for words in comments if 0 <= len(words) - values.shape[1] <= label_count][-1:],
        [[row.get_text(index) for row in frames] for index in range(label_count)],
    )


def _parse_rows(path: Path) -> tuple[list[_TextRow], list[list[str]]]:
    """Return the rows, and the words of each comment line above them: one may be the header."""
    lines = read_rows(path)
    sample = list(islice(lines, 10))
    cells = [cell.strip() for _, row in sample for cell in row[:10]]
    # Signals have no thousands separator, so a comma in a file with no decimal point is decimal.
    has_points = "." in detect_decimal_marks(cells) or not any("," in cell for cell in cells)
    decimal_marks = frozenset("." if has_points else ",")
    rows, comments, value_count = list[_TextRow](), [], 0
    for line, row in chain(sample, lines):
        if not _COMMENT.match(row[0]):
            rows.append(_parse_row(line, row, decimal_marks))
            value_count += len(row)
            _require_matrix(path, (len(rows), value_count // len(rows)))
        elif len(rows) < 5:
            words = [cell.strip("# ") for cell in (row if len(row) > 1 else row[0].split())]
            comments.append([word for word in words if word])
    return rows, comments[-5:]


def _parse_row(line: int, cells: list[str], decimal_marks: frozenset[str]) -> _TextRow:
    try:
        plain = [cell.replace(",", ".") for cell in cells] if "," in decimal_marks else cells
        return _TextRow(line, np.fromiter(map(float, plain), float, len(plain)), [], [])
    except ValueError:  # A missing value, a label or a heading.
        cells = [cell.strip() for cell in cells]
    values, text_indices = np.full(len(cells), np.nan), []
    for index, cell in enumerate(cells):
        try:
            values[index] = parse_number(cell, decimal_marks)
        except ValueError:
            if cell.casefold().lstrip("+-") not in (*MISSING, "inf"):
                text_indices.append(index)
    return _TextRow(line, values, text_indices, cells)


def _separate_numeric_headings(series: SeriesFile) -> SeriesFile:
    """Move a first row or column of ROI labels, frame numbers or times out of the values."""
    values = series.values
    if min(values.shape) < 2:
        return series
    body = values[1:, 1:]
    is_integer_valued = bool((body == np.round(body))[np.isfinite(body)].all())
    header_count, label_count = (
        int(any(_is_heading(part, is_integer_valued) for part in (edge, edge[1:])))
        for edge in (values[0], values[:, 0])
    )
    # In a table with a label column, the header's first cell is empty or names that column.
    header = [f"{number:.15g}" for number in values[0, label_count:]]
    labels = [f"{number:.15g}" for number in values[header_count:, 0]]
    return SeriesFile(
        values[header_count:, label_count:],
        series.column_headings + [header] * header_count,
        series.row_headings + [labels] * label_count,
    )


def _is_heading(numbers: np.ndarray, is_integer_valued: bool) -> bool:
    """Return whether `numbers` are labels, counts or times. `is_integer_valued` is of the data."""
    if len(numbers) < 3 or not np.isfinite(numbers).all() or len(set(numbers)) < len(numbers):
        return False
    steps = np.diff(numbers)
    if (numbers != np.round(numbers)).any():
        return len(numbers) > 12 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.02)
    is_consecutive = np.ptp(numbers) == len(numbers) - 1 and numbers.min() in (0, 1)
    return not is_integer_valued or is_consecutive or (len(numbers) > 12 and steps.min() > 0)
