"""Finding copies of one scan, which would leak across a split.

Two people's resting signals are unrelated in time, so time courses that agree are one recording,
even after other processing. Both ends are compared, to catch a copy that was trimmed at one.
What all ROIs share is removed first: every scan may start with the same saturation transient.
"""

from functools import cache

import numpy as np

from boldcast.connectome.connectivity import standardized
from boldcast.study.files import digest

MIN_CORRELATION = 0.7
MIN_SHARED_DIGESTS = 2
_DIGEST_COUNT = 6
_FRAMES, _WIDTH, _BLOCK = 64, 256, 1024


def sketch(series: np.ndarray) -> np.ndarray:
    """A count sketch of each end of a series: products of sketches estimate correlations."""
    halves = []
    for end in (series[:_FRAMES], series[::-1][:_FRAMES]):
        scores = standardized(end)
        present = np.isfinite(scores).all(axis=0)
        scores = np.where(
            present, scores - scores[:, present].sum(axis=1)[:, None] / max(present.sum(), 1), 0
        )
        # With frames of equal length, a few large ones cannot decide the correlation.
        values = (scores / (np.linalg.norm(scores, axis=1, keepdims=True) + 1e-9)).ravel()
        bins, signs = (part[: len(values)] for part in _hashes(series.shape[1]))
        summed = np.bincount(bins, values * signs, _WIDTH)
        halves.append(summed / (np.linalg.norm(summed) + 1e-9))
    return np.concatenate(halves).astype(np.float32)


def compute_signature(series: np.ndarray) -> list[str]:
    """Return digests that recognise a series after rescaling, rounding or a change of format.

    Each is of the signs of 96 fixed samples, and says nothing else about the series. Rounding may
    flip a sign, so `MIN_SHARED_DIGESTS` of them are enough for a match.
    """
    centred = series[:, ~np.isnan(series[0])]
    centred = centred - centred.mean(axis=0)
    # Multiples of an irrational number spread evenly, and need no random generator.
    positions = np.arange(1, 96 * _DIGEST_COUNT + 1) * (np.sqrt(5) - 1) / 2 % 1 * centred.size
    signs = centred.ravel()[positions.astype(int)].reshape(_DIGEST_COUNT, -1) > 0
    return [digest(centred.shape, row.tolist()) for row in signs]


def similar_pairs(sketches: np.ndarray, known: int = 0) -> list[tuple[int, int]]:
    """Each with the lower row first. Pairs among the first `known` rows are passed over."""
    ends, pairs = [sketches[:, :_WIDTH], sketches[:, _WIDTH:]], []
    for first in range(known, len(sketches), _BLOCK):
        last = first + _BLOCK
        similarity = np.maximum(*(end[:last] @ end[first:last].T for end in ends))
        found = np.argwhere(similarity > MIN_CORRELATION) + np.array([0, first])
        pairs += [(one, other) for one, other in found.tolist() if one < other]
    return pairs


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Of two sketches, at the end where they agree better."""
    return min(float((one * other).reshape(2, _WIDTH).sum(axis=1).max()), 1.0)


@cache
def _hashes(rois: int) -> tuple[np.ndarray, np.ndarray]:
    draws = np.random.default_rng(rois).integers(2 * _WIDTH, size=_FRAMES * rois)
    return draws // 2, draws % 2 * 2 - 1
