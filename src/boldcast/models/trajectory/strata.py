"""Severity strata at each visit, and the paths between them."""

from typing import Any

import numpy as np

MOST_STRATA = 6
MIN_PATH_SHARE = 0.1
_MIN_VARIANCE = 1.0
"""Totals are whole numbers. Without a floor, a component would settle on a single score."""


def fit_mixture(totals: np.ndarray, components: int) -> tuple[float, np.ndarray]:
    """A Gaussian mixture's BIC, and each whole score's component, from the lowest to the highest.

    EM runs on the histogram, for several starts at once, so its cost does not grow with patients.
    """
    scores = np.arange(np.floor(totals.min()), np.ceil(totals.max()) + 1)
    counts = np.bincount(np.rint(totals - scores[0]).astype(int), minlength=len(scores))
    places = np.random.default_rng(components).uniform(0.1, 0.9, (8, components))
    means = np.quantile(totals, (np.arange(components) + places) / components)[..., None]
    variances = np.full_like(means, max(totals.var() / components**2, _MIN_VARIANCE))
    weights, before = np.full_like(means, 1 / components), np.full(8, -np.inf)
    for _ in range(400):
        exponent = -((scores - means) ** 2) / (2 * variances)
        joint = np.log(weights / np.sqrt(2 * np.pi * variances)) + exponent
        density = np.logaddexp.reduce(joint, axis=1, keepdims=True)
        likelihood = (density * counts).sum(axis=(1, 2))
        if (likelihood - before).max() < 1e-6 * len(totals):
            break
        shares, before = np.exp(joint - density) * counts + 1e-12, likelihood
        weights = shares.sum(axis=2, keepdims=True)
        means = (shares * scores).sum(axis=2, keepdims=True) / weights
        squares = (shares * (scores - means) ** 2).sum(axis=2, keepdims=True)
        variances = (squares / weights).clip(_MIN_VARIANCE)
        weights = weights / len(totals)
    best = likelihood.argmax()
    order = np.argsort(np.argsort(means[best, :, 0]))
    bic = (3 * components - 1) * np.log(len(totals)) - 2 * likelihood[best]
    return bic, order[joint[best].argmax(axis=0)]


def find_cuts(totals: np.ndarray) -> list[float]:
    """The highest total of each stratum but the last, for the mixture with the lowest BIC."""
    _, component = min(
        (fit_mixture(totals, k) for k in range(1, MOST_STRATA + 1)), key=lambda fit: fit[0]
    )
    # A wide component can win again in a far tail. Strata are ranges, so they only ever rise.
    lowest = np.argmin(component)
    rising = np.maximum.accumulate(
        np.where(np.arange(len(component)) < lowest, component.min(), component)
    )
    cuts = np.floor(totals.min()) + np.flatnonzero(np.diff(rising))
    if not len(cuts):  # One stratum would put everyone on one path, so thirds stand in.
        cuts = np.unique(np.floor(np.quantile(totals, [1 / 3, 2 / 3])))
    return cuts.tolist()


def strata_of(totals: np.ndarray, cuts: list[list[float]]) -> np.ndarray:
    """(patients, 3) from 0, the mildest; -1 where not rated."""
    found = np.column_stack(
        [np.searchsorted(own, totals[:, time]) for time, own in enumerate(cuts)]
    )
    return np.where(np.isnan(totals), -1, found)


def name_of(*strata: int) -> str:
    return "-".join(
        f"{letter}{stratum + 1}" for letter, stratum in zip("ABC", strata, strict=False)
    )


def path_counts(strata: np.ndarray, cuts: list[list[float]]) -> np.ndarray:
    counts = np.zeros([len(own) + 1 for own in cuts])
    np.add.at(counts, tuple(strata.T), 1)
    return counts


def forward(counts: np.ndarray) -> np.ndarray:
    """The forward algorithm over observed strata: P(b, c | a) = P(b | a) P(c | b)."""
    first, second = (
        pairs / pairs.sum(axis=1, keepdims=True).clip(1)
        for pairs in (counts.sum(axis=2), counts.sum(axis=0))
    )
    return first[:, :, None] * second


def dynamic_paths(counts: np.ndarray) -> list[dict[str, Any]]:
    """For each start and end, the likeliest way, if a tenth of those who start there take it."""
    likelihood, paths = forward(counts), []
    for start, end in np.ndindex(counts.shape[0], counts.shape[2]):
        middle = int(likelihood[start, :, end].argmax())
        patients = counts[start, middle, end]
        if (share := patients / max(counts[start].sum(), 1)) >= MIN_PATH_SHARE:
            figures = {
                "patients": int(patients),
                "share": share,
                "likelihood": likelihood[start, middle, end],
            }
            paths.append({"strata": [start, middle, end], **figures})
    return paths
