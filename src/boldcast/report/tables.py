"""Tables for the page, and the same tables as CSV to download."""

import base64
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

MOST_ROWS = 2000
_COLUMN = re.compile(r"[a-z][a-z_]+")
_INITIALS = ("auc", "ci", "id", "npv", "ppv")
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    caption: str = ""

    @property
    def headings(self) -> list[str]:
        """Those that are a stored table's column names read as words."""
        names = map(str, self.frame.columns)
        return [_in_words(n) if _COLUMN.fullmatch(n) else n for n in names]

    @property
    def rows(self) -> list[list[str]]:
        return [list(map(cell, row)) for row in self.frame.head(MOST_ROWS).to_numpy(object)]

    @property
    def hidden_rows(self) -> int:
        return max(len(self.frame) - MOST_ROWS, 0)

    @property
    def csv_uri(self) -> str:
        safe = self.frame.map(_as_text).rename(columns=_as_text)
        content = safe.to_csv(index=False).encode("utf-8-sig")
        return f"data:text/csv;base64,{base64.b64encode(content).decode()}"


def cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if value == round(value) and abs(value) < 1e6 else f"{value:.3g}"
    return str(value)


def interval(row: Any, value: str = "value", digits: int = 2) -> str:
    middle, low, high = row[value], row["ci_low"], row["ci_high"]
    if pd.isna(middle):
        return ""
    limits = "" if pd.isna(low) else f" [{low:.{digits}f}, {high:.{digits}f}]"
    return f"{middle:.{digits}f}{limits}"


def _in_words(column: str) -> str:
    text = " ".join(word.upper() if word in _INITIALS else word for word in column.split("_"))
    return text if text.startswith("p ") else text[0].upper() + text[1:]


def _as_text(value: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA) else value
