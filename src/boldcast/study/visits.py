"""Visit and session names: one spelling for each, and their order in time."""

import re
import unicodedata
from collections.abc import Collection

_DAYS = {"day": 1.0, "week": 7.0, "month": 30.4, "year": 365.25}
_UNITS = {
    **dict.fromkeys(("d", "day", "days"), "day"),
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), "week"),
    **dict.fromkeys(("m", "mo", "month", "months"), "month"),
    **dict.fromkeys(("y", "yr", "year", "years"), "year"),
}
_SYNONYMS = {
    **dict.fromkeys(("bl", "base", "pre", "pretreatment"), "baseline"),
    **dict.fromkeys(("end", "endpoint", "posttreatment"), "post"),
    "screen": "screening",
    "fu": "followup",
}
_ORDINARY_WORDS = {
    **dict.fromkeys(["intake", "admission", "entry", "enrolment", "enrollment", "inclusion"], -5e5),
    **dict.fromkeys(
        ["randomisation", "randomization", "initial", "first", "start", "before"], -4e5
    ),
    **dict.fromkeys(["after", "final", "last", "exit", "discharge", "eot", "endoftreatment"], 1e6),
}
_LANDMARKS = {"screening": -1e6, "baseline": 0.0, "post": 1e6, "followup": 2e6} | _ORDINARY_WORDS
REDCAP_ARM = re.compile(r"_arm_(\d+)[a-z]*$|\s*\([Aa]rm (\d+):.*\)$")
"""In a raw export, as in week_8_arm_2, and in one with labels, as in Week 8 (Arm 2: Placebo)."""
_NUMBERED = re.compile(r"([^\W\d]*)(-?\d+(?:\.\d+)?)([^\W\d]*)")


def visit_key(name: str, unit: str = "") -> str:
    """`Week 08`, `ses-w8`, `8 weeks` and `week_8_arm_1` are all week8; `week0` is baseline.

    `unit` is the heading of the column, which gives a bare number its meaning.
    """
    text = REDCAP_ARM.sub("", unicodedata.normalize("NFKC", name).strip().casefold())
    text = text.removeprefix("ses-")
    text = "-" * bool(re.match(r"-\d", text)) + re.sub(r"[^\w.]|_", "", text).rstrip(".")
    if (word := text.removesuffix("visit")) in _SYNONYMS or word in _LANDMARKS:
        return _SYNONYMS.get(word, word)
    if not (numbered := _NUMBERED.fullmatch(text)) or (numbered[1] and numbered[3]):
        return text
    word, number = numbered[1] or numbered[3], float(numbered[2])
    word = _UNITS.get(word, word) if word else _UNITS.get(unit, "")
    if word in (*_DAYS, "b") and number == 0:
        return "baseline"
    # Spelled out, since a hyphen after a word is only a separator, as in week-8.
    return f"{word}{'minus' * (number < 0)}{abs(number):.12g}"


def visit_time(key: str) -> tuple[str, float] | None:
    """The clock that a visit is counted on, and its time by it. Only one clock's times compare."""
    if key in _LANDMARKS:
        return "days", _LANDMARKS[key]
    if not (numbered := _NUMBERED.fullmatch(key)) or numbered[3]:
        return None
    word = numbered[1].removesuffix("minus")
    number = float(numbered[2]) * (1 if word == numbered[1] else -1)
    return ("days", number * _DAYS[word]) if word in _DAYS else (word, number)


def order_visits(keys: Collection[str]) -> list[str] | None:
    """Return `keys` in time order, or None if their names do not give one."""
    times = {key: visit_time(key) for key in keys}
    clocks = {time and time[0] for time in times.values() if not time or time[1] > 0}
    if len(times) > 1 and (None in clocks or len(clocks) > 1):
        return None
    return sorted(times, key=lambda key: ((times[key] or ("", 0))[1], key))


def is_ordinary_word(key: str) -> bool:
    """Return whether `key` names a visit only beside a rating, as `final` does."""
    return key in _ORDINARY_WORDS


def is_end_of_treatment(key: str) -> bool:
    """Return whether `key` is after treatment, at a time that its name does not give."""
    return _LANDMARKS.get(key, 0) > 0


def is_start_visit(key: str, is_only: bool = False) -> bool:
    """Return whether `key` is before treatment, or is the usual first of its kind."""
    time = visit_time(key)
    if not time:
        return False
    clock, number = time
    # Alone, week 1 or t1 may follow a week 0 or t0 that the table lacks.
    return number <= (0 if is_only and clock in ("days", "t") else 7 if clock == "days" else 1)


def session_order(session: str | None) -> tuple[float, str]:
    time = visit_time(visit_key(session or "baseline"))
    return (time[1] if time else float("inf"), session or "")
