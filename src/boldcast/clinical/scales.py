"""Rating scales, and which headings stand for their totals and items."""

import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from boldcast.study.paths import RESOURCES


@dataclass(frozen=True)
class Scale:
    """Its total is the measure `key`, and its items are `key`_01, `key`_02 and so on."""

    key: str
    title: str
    names: list[str]
    lowest: int
    highest: list[int]
    items: list[str]
    remission: int | None = None
    domains: list[list[int]] = field(default_factory=list)
    form_lengths: list[int] = field(default_factory=list)
    unscored: dict[str, int] = field(default_factory=dict)
    has_percentage_form: bool = False

    @cached_property
    def name_pattern(self) -> str:
        """A regular expression for any of `names`, with or without the number of items."""
        return f"(?:{'|'.join(sorted(self.names, key=len, reverse=True))})(?:_?{len(self.items)})?"

    def convert_to_percentage(self, totals: Any) -> Any:
        lowest, highest = self.ranges[self.key]
        return 100 * (totals - lowest) / (highest - lowest)

    def item(self, number: int) -> str:
        return f"{self.key}_{number:02}"

    @property
    def item_measures(self) -> list[str]:
        return [self.item(number) for number in range(1, len(self.items) + 1)]

    @property
    def scored(self) -> list[list[int]]:
        return self.domains or [[number] for number in range(1, len(self.items) + 1)]

    @property
    def ranges(self) -> dict[str, tuple[int, int]]:
        total = self.lowest * len(self.scored), sum(self.highest[d[0] - 1] for d in self.scored)
        items = {self.item(at): (self.lowest, top) for at, top in enumerate(self.highest, start=1)}
        return {self.key: total} | items


SCALES = {
    key: Scale(key, **entry)
    for key, entry in tomllib.loads((RESOURCES / "scales.toml").read_text("utf-8")).items()
}
RANGES = {measure: span for scale in SCALES.values() for measure, span in scale.ranges.items()}
UNSCORED_CODES = {
    scale.item(int(number)): code
    for scale in SCALES.values()
    for number, code in scale.unscored.items()
}
CHANGE_SIGNS = {"_change": 1, "_increase": 1, "_decrease": -1}
"""The suffixes of a change from baseline, each with the sign under which it is added."""
_CHANGE_WORDS = {
    **dict.fromkeys(("change", "chg"), "_change"),
    **dict.fromkeys(("decrease", "reduction", "improvement"), "_decrease"),
    "increase": "_increase",
}


def get_valid_range(measure: str, values: Collection[float]) -> tuple[int, int] | None:
    """Return a rating's range. A total that has `values` outside its raw range is a percentage."""
    span, scale = RANGES.get(measure.rstrip("ab")), SCALES.get(measure)
    if span and scale and scale.has_percentage_form:
        return span if all(span[0] <= value <= span[1] for value in values) else (0, 100)
    return span


def is_rating(measure: str) -> bool:
    """Return whether `measure` is a known scale's total, change or item."""
    key, _, suffix = measure.partition("_")
    return measure.rstrip("ab") in RANGES or (key in SCALES and f"_{suffix}" in CHANGE_SIGNS)


def starts_with_scale_name(heading: str) -> bool:
    return any(re.match(rf"{scale.name_pattern}(?![a-z])", heading) for scale in SCALES.values())


def standard_name(heading: str, others: Collection[str] | None = None) -> str:
    """hamilton3 is hamd17_03. An item that was rated in parts keeps its letter: hamd17_16a.

    A number that is the length of a form, as in QIDS-SR-16 or PHQ-8, is an item only beside its
    neighbours in `others`. Alone, it is the total; or another form, and keeps its own name.
    Outside a table there are no `others`, and a standard name such as madrs_10 stands as it is.
    """
    if others is None:
        return heading if heading in RANGES else standard_name(heading, ())
    for scale in SCALES.values():
        item = re.fullmatch(rf"({scale.name_pattern}_?(item|q|i)?_?)(\d\d?)([ab]?)", heading)
        if item and 1 <= (number := int(item[3])) <= len(scale.items):
            stem, marker, digits, part = item.groups()
            is_plain = not (marker or part or digits[0] == "0" or re.search(r"\d", stem))
            has_neighbours = all(
                any(
                    f"{stem}{n}{end}" in others for n in (other, f"{other:02}") for end in ("", "a")
                )
                for other in ((number - 1, number - 2) if number > 2 else (1, 3))
            )
            has_total = heading != scale.key and not {
                stem.rstrip("_"),
                f"{stem.rstrip('_')}_total",
            }.isdisjoint(others)
            if (
                has_neighbours
                or (has_total and scale.key[-1].isalpha())
                or not (is_plain and number in scale.form_lengths)
            ):
                return scale.item(number) + part
        endings = "|".join(_CHANGE_WORDS)
        total = rf"{scale.name_pattern}(?:_?(?:total|tot|sum|score))*(?:_({endings}))?"
        if match := re.fullmatch(total, heading):
            return scale.key + _CHANGE_WORDS.get(match[1], "")
    return heading
