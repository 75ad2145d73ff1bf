"""Putting one scale's scores on another's (Kolen and Brennan), as R's `equate` does."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

Method = Literal["linear", "equipercentile"]


def equate(
    source_scores: ArrayLike,
    target_scores: ArrayLike,
    method: Method,
    source_range: tuple[int, int],
    target_range: tuple[int, int],
) -> np.ndarray:
    """The target equivalent of each integer source score, from the lowest to the highest.

    The scores are two samples, which need not be paired. NaN is passed over. Ranges include both
    ends. Equivalents are neither rounded nor held to the target's range.
    """
    source, target = _checked(source_scores, source_range), _checked(target_scores, target_range)
    scores = np.arange(source_range[0], source_range[1] + 1)
    if method == "equipercentile":
        return _equipercentile(source, target, scores, target_range)
    if method != "linear":
        raise ValueError(f"method must be linear or equipercentile, not {method!r}")
    if source.std() == 0:
        raise ValueError("linear equating needs source scores that vary")
    slope = target.std(ddof=1) / source.std(ddof=1)
    return target.mean() + slope * (scores - source.mean())


def _checked(scores: ArrayLike, span: tuple[int, int]) -> np.ndarray:
    values = np.asarray(scores, float).ravel()
    values = values[~np.isnan(values)]
    if len(values) < 2 or values.min() < span[0] or values.max() > span[1]:
        raise ValueError(f"equating needs two scores or more, all from {span[0]} to {span[1]}")
    return values


def _equipercentile(
    source: np.ndarray, target: np.ndarray, scores: np.ndarray, span: tuple[int, int]
) -> np.ndarray:
    """Each score stands for an even spread over its unit interval. A rank that falls exactly on a
    stretch with no target scores takes its middle; whole counts make that comparison exact."""
    own = np.bincount(np.rint(source - scores[0]).astype(int), minlength=len(scores))
    ranks = (2 * own.cumsum() - own) * len(target)
    counts = np.bincount(np.rint(target - span[0]).astype(int), minlength=span[1] - span[0] + 1)
    edges = 2 * len(source) * np.append(0, counts.cumsum())
    bounds = np.arange(span[0], span[1] + 2) - 0.5
    first, last = np.searchsorted(edges, ranks, "left"), np.searchsorted(edges, ranks, "right") - 1
    tied = (bounds[first] + bounds[last]) / 2
    equivalents = np.where(first <= last, tied, np.interp(ranks, edges, bounds))
    equivalents = np.where(ranks == edges[-1], np.maximum(bounds[-1], scores), equivalents)
    return np.where(ranks == 0, bounds[0], equivalents)
