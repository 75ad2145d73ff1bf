"""Fitting a series file to its atlas: which axis is time, and which column is which ROI."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from boldcast.connectome.series_files import MAX_FRAMES, SeriesFile, read_series_file
from boldcast.study.errors import ScanFault, listed
from boldcast.study.tables import column_key

_NUMBERED_HEADING = re.compile(r"(\D*)(\d+)(?:\.0+)?(\D*)")
_ROI_WORD = re.compile(r"roi|region|parcel|label|mean|node", re.IGNORECASE)
_SMOOTHNESS_SAMPLE_SIZE = 12_000
_SMOOTHNESS_RATIO = 1.25
"""How much smoother the ROI axis may be than the time axis before the layout is in doubt."""


def read_series(
    path: Path, rois: list[dict[str, Any]], layout: str | None, match_header: bool = True
) -> np.ndarray:
    """Return time by ROI, in the order of `rois`, each of which has an `index` and a `name`."""
    series = _orient_series(read_series_file(path), len(rois), layout, path.name)
    values, headings = series.values, series.column_headings
    if set(values[0]) == {roi["index"] for roi in rois}:  # A header above integer-valued signals.
        values, headings = values[1:], [*headings, [f"{number:.0f}" for number in values[0]]]
    if len(values) > MAX_FRAMES:
        raise ScanFault(f"{path.name} has {len(values)} frames, over the limit of {MAX_FRAMES}")
    if not (headings and match_header):
        return values
    candidates = [words[-len(rois) :] for words in headings]
    for match_order in (_match_names, _match_numbers):
        for words in candidates:
            if order := match_order(words, rois):
                return values[:, order]
    known = {_normalize_name(roi["name"]) for roi in rois}
    unknown = [word[:40] for word in candidates[-1] if _normalize_name(word) not in known]
    raise ScanFault(
        f"the headings of {path.name} do not give the ROI order: "
        f"{listed(unknown, 3) or 'a repeated one'} is no `name` or `index` in the atlas's ROI "
        "table. List them there; or, only if the columns are in that table's order, set "
        "scans.match_header: false"
    )


def _orient_series(series: SeriesFile, roi_count: int, layout: str | None, name: str) -> SeriesFile:
    if _is_connectivity_matrix(series.values):
        raise ScanFault(f"{name} is a symmetric or triangular matrix, not a time series")
    row_count, column_count = series.values.shape
    if layout is None and row_count == column_count == roi_count:
        raise ScanFault(f"{name} is square: set scans.layout to time-by-roi or roi-by-time")
    is_transposed = layout == "roi-by-time" or (layout is None and column_count != roi_count)
    if is_transposed:
        series = series.transpose()
        if row_count > roi_count:  # Rows of separators only, which a spreadsheet leaves.
            filled = ~np.isnan(series.values).all(axis=0)
            series = SeriesFile(
                series.values[:, filled], series.column_headings, series.row_headings
            )
    if series.values.shape[1] != roi_count or not series.values.size:
        raise ScanFault(
            f"{name} is {row_count} by {column_count}, but its atlas has {roi_count} ROIs"
        )
    has_named_frames = is_transposed and any(map(_are_roi_headings, series.row_headings))
    if layout is None and (has_named_frames or _is_smoother_across_columns(series.values)):
        raise ScanFault(
            f"{name} seems to have {len(series.values)} ROIs and {roi_count} frames, but its atlas "
            f"has {roi_count} ROIs. Check the atlas; if it is right, set scans.layout"
        )
    return series


def _is_connectivity_matrix(values: np.ndarray) -> bool:
    if values.shape[0] != values.shape[1] or len(values) < 3:
        return False
    finite = np.nan_to_num(values, posinf=0, neginf=0)
    is_triangular = not (np.triu(finite, 1).any() and np.tril(finite, -1).any())
    return bool(finite.any()) and (is_triangular or np.allclose(finite, finite.T, atol=1e-6))


def _are_roi_headings(words: list[str]) -> bool:
    """Return whether `words` are names, or numbered ROIs, and so do not count frames."""
    return bool(_ROI_WORD.search(words[-1])) or not any(map(str.isdigit, words[-1]))


def _is_smoother_across_columns(values: np.ndarray) -> bool:
    """BOLD is autocorrelated, so along time a step of two frames is larger than a step of one."""
    if min(values.shape) < 16:
        return False

    def compute_smoothness(matrix: np.ndarray) -> float:
        matrix = matrix[:, :: matrix.size // _SMOOTHNESS_SAMPLE_SIZE + 1]
        matrix = np.nan_to_num(matrix, posinf=0, neginf=0)
        matrix = matrix[matrix.any(axis=1)]  # Without censored frames or flat ROIs.
        if len(matrix) < 3:
            return 1.0
        steps = (((matrix[lag:] - matrix[:-lag]) ** 2).mean(axis=1) for lag in (1, 2))
        # ROIs in networks also look smooth, but only at the median: their borders are large steps.
        short, long = (np.quantile(step, (0.5, 0.85)) for step in steps)
        return float((long / (short + 1e-30)).min())

    # The ratio's sampling error, which matters for a small file.
    sample_size = min(int(np.count_nonzero(np.nan_to_num(values))) + 1, _SMOOTHNESS_SAMPLE_SIZE)
    margin = 12 / sample_size**0.5
    limit = (_SMOOTHNESS_RATIO + margin) * max(compute_smoothness(values), 1)
    return bool(compute_smoothness(values.T) > limit)


@lru_cache(10_000)  # Every file of a cohort has the same names.
def _normalize_name(name: str) -> str:
    """Ignore case, punctuation and Schaefer's prefix, which R writes as X17Networks."""
    key = re.sub(r"^x?\d+networks_", "", column_key(name))
    return re.sub(r"_(?!\d)|(?<!\d)_|(?<![\d])0+(?=\d)", "", key)


@lru_cache(16)
def _remove_shared_affixes(names: tuple[str, ...]) -> list[str]:
    """Remove the leading and trailing words that all of `names` have, such as `atlas.`."""
    words = [column_key(name).split("_") for name in names]
    for end in (0, -1):
        while all(len(parts) > 1 and parts[end] == words[0][end] for parts in words):
            words = [parts[1:] if end == 0 else parts[:-1] for parts in words]
    return ["_".join(parts) for parts in words]


def _match_names(words: list[str], rois: list[dict[str, Any]]) -> list[int] | None:
    names = [roi["name"] for roi in rois]
    for actual, expected in (
        (words, names),
        [_remove_shared_affixes(tuple(side)) for side in (words, names)],
    ):
        keys = [[_normalize_name(name) for name in side] for side in (actual, expected)]
        if keys[0] == keys[1]:  # Names may repeat, as long as they are in order.
            return list(range(len(names)))
        if order := _find_order(*keys):
            return order
    return None


def _match_numbers(words: list[str], rois: list[dict[str, Any]]) -> list[int] | None:
    """Match headings such as `#7` or `Mean_7` to ROI indices, or else to positions from 0 or 1."""
    matches = [match for word in words if (match := _NUMBERED_HEADING.fullmatch(word))]
    if len(matches) < len(words) or len({(match[1], match[3]) for match in matches}) > 1:
        return None
    numbers, count = [int(match[2]) for match in matches], len(rois)
    numberings = [roi["index"] for roi in rois], list(range(count)), list(range(1, count + 1))
    return next(filter(None, (_find_order(numbers, expected) for expected in numberings)), None)


def _find_order(actual: list[Any], expected: list[Any]) -> list[int] | None:
    """Return the position in `actual` of each of `expected`, if they are the same distinct keys."""
    positions = {key: position for position, key in enumerate(actual)}
    if len(positions) == len(expected) and positions.keys() == set(expected):
        return [positions[key] for key in expected]
    return None
