"""From a measure's cells of text to its values: missing-value codes, numbers and categories.

Cells are a frame with `participant_id`, `visit`, `text`, `number`, `path`, `line` and `column`.
"""

import re
from difflib import SequenceMatcher
from itertools import combinations

import numpy as np
import pandas as pd

from boldcast.clinical.scales import UNSCORED_CODES, get_valid_range, is_rating
from boldcast.study.errors import StudyError, listed
from boldcast.study.numbers import is_number
from boldcast.study.spellings import split_words, unify_spellings

KEYS = ["participant_id", "visit"]
YES_NO = {"1": 1, "0": 0, "true": 1, "false": 0, "yes": 1, "no": 0, "y": 1, "n": 0}
_CATEGORIES = ("site", "arm", "cohort", "race", "sex", "study")
_NON_NEGATIVE = ("age", "mean_fd")
_SEXES = {"m": "male", "man": "male", "f": "female", "w": "female", "woman": "female"}
_USUAL_CODE = re.compile(r"-?(9{2,}|9{2,}[5-8]|8{3,}|7{3,})|-[1-9]")
_RARE_SITE_SIZE = 2


def refuse_cells(cells: pd.DataFrame, cause: str) -> None:
    """Raise a StudyError that names the first of `cells`, if there is any."""
    if len(cells):
        first = cells.iloc[0]
        others = f" Also lines {listed(cells['line'].iloc[1:])}." if len(cells) > 1 else ""
        raise StudyError(
            f"{first['path']}, line {first['line']}, column {first['column']}: "
            f"{first['text'][:60]!r} {cause}{others}"
        )


def refuse_as_code(cells: pd.DataFrame, measure: str, cause: str) -> None:
    if len(cells):
        setting = f"clinical.missing: {{{measure}: [{cells['text'].iloc[0][:60]!r}]}}"
        refuse_cells(cells, f"{cause} If it means no value, set `{setting}`.")


def match_codes(cells: pd.DataFrame, codes: list[str]) -> pd.Series:
    numbers = [float(code) for code in codes if is_number(code) and "," not in code]
    texts = [code.casefold() for code in codes]
    return cells["text"].str.casefold().isin(texts) | cells["number"].isin(numbers)


def drop_global_codes(cells: pd.DataFrame, measure: str, codes: list[str]) -> pd.DataFrame:
    """Drop the codes that stand for every column, but refuse one that is a value in this one."""
    is_code = match_codes(cells, codes)
    others = cells["number"][~is_code].dropna()
    valid_range = get_valid_range(measure, others) or (others.min(), others.max())
    refuse_cells(
        cells[is_code & cells["number"].between(*valid_range)],
        "is a code under `clinical.missing`, but also a valid value of this column. List each "
        "code for its own columns, as in `clinical.missing: {hamd17_items: [9], all: [-999]}`.",
    )
    return cells[~is_code]


def parse_values(cells: pd.DataFrame, measure: str, has_own_codes: bool) -> pd.Series:
    """Return numbers, or lower-case text, by participant and visit."""
    texts = cells["text"]
    is_numeric = measure not in _CATEGORIES and (
        2 * texts.isin([text for text in texts.unique() if is_number(text)]).sum() > len(texts)
    )
    if is_numeric or cells.empty or is_rating(measure) or measure in _NON_NEGATIVE:
        values = _validate_numbers(cells, measure, has_own_codes)
    else:
        refuse_as_code(cells[cells["number"] <= -99], measure, "is no category.")
        values = _unify_categories(cells, measure)
    distinct = cells.assign(value=values).drop_duplicates([*KEYS, "value"])
    if len(second := distinct[distinct.duplicated(KEYS)]):
        first = distinct.merge(second[KEYS].head(1)).iloc[0]
        advice = (
            "Keep one, or name the visit column under `clinical.columns`."
            if first["column"] == second["column"].iloc[0]
            else f"Both it and column {first['column']} are read as {measure}: name the one to "
            "use under `clinical.columns`."
        )
        refuse_cells(
            second,
            f"conflicts with {first['text']!r} on line {first['line']} for "
            f"{first['participant_id']}. {advice}",
        )
    return distinct.set_index(KEYS)["value"]


def _validate_numbers(cells: pd.DataFrame, measure: str, has_own_codes: bool) -> pd.Series:
    numbers = cells["number"]
    if len(unparsed := cells[numbers.isna()]) and is_number(unparsed["text"].iloc[0]):
        refuse_cells(unparsed, "may be a decimal or thousands. Use one decimal mark in the file.")
    refuse_as_code(unparsed, measure, "is not a number.")
    if (code := UNSCORED_CODES.get(measure.rstrip("ab"))) is not None:
        numbers = numbers.mask(numbers == code, 0)
    if valid_range := get_valid_range(measure, numbers):
        cause = f"is outside {valid_range[0]} to {valid_range[1]}."
        refuse_as_code(cells[~numbers.between(*valid_range)], measure, cause)
    elif measure in _NON_NEGATIVE:
        refuse_as_code(cells[numbers < 0], measure, "is negative.")
    if not (valid_range or has_own_codes):
        cause = (
            "looks like a missing-value code. If it is a real value, set "
            f"`clinical.missing: {{{measure}: []}}`."
        )
        refuse_as_code(cells[_find_unlisted_codes(numbers, measure)], measure, cause)
    return numbers


def _find_unlisted_codes(numbers: pd.Series, measure: str) -> pd.Series:
    """Mark usual codes, such as 999 or -9, that lie well outside the column's other values."""
    codes = [number for number in numbers.unique() if _USUAL_CODE.fullmatch(f"{number:.15g}")]
    is_code = numbers.isin(codes)
    others = numbers[~is_code]
    if others.nunique() < 2:
        return is_code & (numbers.abs() > 120)
    margin = np.ptp(others) / 2
    is_far = ~numbers.between(others.min() - margin, others.max() + margin)
    # Small negative numbers are values in a column that has others, or that holds a change.
    if others.min() < 0 or is_rating(measure):
        return is_code & is_far & (numbers.abs() >= 99)
    return is_code & (is_far | (numbers < 0) & (numbers[is_code & (numbers < 0)].nunique() == 1))


def _unify_categories(cells: pd.DataFrame, measure: str) -> pd.Series:
    texts = cells["text"].str.normalize("NFKC").str.casefold()
    texts = texts.str.replace(r"^(\d+)[.,]0$", r"\1", regex=True)
    values = texts.map(unify_spellings(texts)).astype(str)
    if measure == "sex":
        return values.str.rstrip(".").replace(_SEXES)
    if measure == "site":
        _refuse_misspelled_sites(cells, values)
    return values


def _refuse_misspelled_sites(cells: pd.DataFrame, sites: pd.Series) -> None:
    sizes = cells["participant_id"].groupby(sites).nunique().sort_values()
    for rare, common in combinations(sizes.index[-200:], 2):
        if sizes[rare] <= _RARE_SITE_SIZE < sizes[common] and _is_misspelling(rare, common):
            refuse_cells(cells[sites == rare], f"is nearly the site {common!r}. Spell them alike.")


def _is_misspelling(first: str, second: str) -> bool:
    """Return whether two names differ in one word, by a letter or two that is no serial letter."""
    differing = set(split_words(first)) ^ set(split_words(second))
    if len(differing) != 2 or not all(word.isalpha() and len(word) > 3 for word in differing):
        return False
    one, other = sorted(differing)
    return one[:-1] != other[:-1] and SequenceMatcher(None, one, other).ratio() > 0.8
