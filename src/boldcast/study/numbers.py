"""Parsing numbers in users' files. A file has one decimal mark, which its own numbers show."""

import re
from collections.abc import Iterable

MISSING = frozenset({"", "n/a", "na", "nan", "null", "#n/a", "."})
_PLAIN = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., ])\d{3}(\1\d{3})*(?!\1)[.,]\d+")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")


def is_number(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


def is_ambiguous_number(text: str) -> bool:
    """Return whether the mark in `text` could separate either decimals or thousands."""
    return bool(_AMBIGUOUS.fullmatch(text))


def detect_decimal_marks(cells: Iterable[str]) -> frozenset[str]:
    """Return the marks that some cell can only be using as a decimal mark."""
    return frozenset(
        max(".,", key=cell.rfind)
        for cell in cells
        if ("," in cell or "." in cell) and is_number(cell) and not is_ambiguous_number(cell)
    )


def parse_number(text: str, decimal_marks: frozenset[str]) -> float:
    """Return the value of `text` in a file that has `decimal_marks`, or raise ValueError."""
    if not is_number(text):
        raise ValueError(f"{text!r} is not a number.")
    if is_ambiguous_number(text) and ("," in text) != (decimal_marks == {","}):
        raise ValueError(
            f"{text!r} may be a decimal or thousands. Write every number in the file with one "
            "decimal mark and no thousands separator."
        )
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    return float(text.replace(",", "."))
