"""The one reader of delimited text, for clinical tables, ROI tables, confounds and series."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from bs4.dammit import UnicodeDammit

from boldcast.study.errors import FormatError
from boldcast.study.files import require_size_limit
from boldcast.study.numbers import MISSING, is_number

MAX_LINE_LENGTH = 2_000_000
type Row = tuple[int, list[str]]
"""A line number and its cells."""

_SAMPLE_LINE_COUNT = 30
_END_OF_FILE = "\x04"
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
# An undecodable byte becomes U+FFFD, and is refused by line wherever a number or a name is needed.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


def read_rows(path: Path) -> Iterator[Row]:
    """Yield the rows of `path`, without blank lines. Cells keep their trailing whitespace."""
    require_size_limit(path)
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise FormatError(f"{path} is a binary file, not delimited text.")
    text = text.replace("\N{NO-BREAK SPACE}", " ").replace("\N{MINUS SIGN}", "-")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    content = (line for line in _split_lines(text, path) if line.strip() and line[0] != "#")
    separator = _detect_separator(list(islice(content, _SAMPLE_LINE_COUNT)))
    lines = _split_lines(text, path)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # A quotation that is never closed takes in the end-of-file mark, and so shows itself.
    reader = csv.reader(chain(lines, [_END_OF_FILE]), delimiter=separator, skipinitialspace=True)
    line_number, column_count = 1, 0
    try:
        for cells in reader:
            column_count = max(column_count, len(cells))
            if reader.line_num > line_number and _contains_rows(cells, separator, column_count):
                raise csv.Error("a quotation mark is not closed, and hides the rows after it")
            if cells not in ([], [""], [_END_OF_FILE]) and not cells[0].startswith("sep="):
                yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise FormatError(f"{path}, line {line_number}: {error}. Check its quotes.") from None


def _split_lines(text: str, path: Path) -> Iterator[str]:
    for line_number, match in enumerate(_LINE.finditer(text), start=1):
        if match.end() - match.start() > MAX_LINE_LENGTH:
            raise FormatError(f"{path}, line {line_number}: over {MAX_LINE_LENGTH} characters.")
        yield match[0]


def _contains_rows(cells: list[str], separator: str, column_count: int) -> bool:
    """Return whether a multi-line cell holds what were meant as rows of the table."""
    for index, cell in enumerate(cells):
        if "\n" not in cell:
            continue
        first_line, *later_lines = cell.split("\n")
        # After a stray quote, its own row ends as usual and the next one reaches this column.
        ends_row = first_line.count(separator) >= column_count - 1 - index
        starts_row = any(line.count(separator) >= max(index, 1) for line in later_lines)
        if cell.endswith(_END_OF_FILE) or (ends_row and starts_row):
            return True
    return False


def _detect_separator(lines: list[str]) -> str:
    if 2 * sum(map(_is_space_separated_numbers, lines)) > len(lines):
        return " "
    scores = {separator: _count_regular_lines(lines, separator) for separator in "\t;,|"}
    word_counts = {len(line.split()) for line in lines}
    if not any(scores.values()) and len(word_counts) == 1 and word_counts.pop() > 2:
        return " "
    return max(scores, key=scores.__getitem__)


def _is_space_separated_numbers(line: str) -> bool:
    """Return whether `line` is numbers between spaces, after at most two labels."""
    if "\t" in line.strip():
        return False
    words = line.split()
    values = words[min(2, len(words) - 2) :][:20]
    return len(words) > 1 and all(
        (is_number(word) and word[-1] != ",") or word.casefold() in MISSING for word in values
    )


def _count_regular_lines(lines: list[str], separator: str) -> int:
    """Count the lines that `separator` splits into the commonest number of cells, above one."""
    counts = (re.sub(r'"[^"]*"', "", line).count(separator) for line in lines)
    frequencies = Counter(count for count in counts if count)
    return max(frequencies.values()) if 2 * frequencies.total() > len(lines) else 0
