"""Prognosis rules: from this stratum to that one, with so many symptoms improved by so much."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from boldcast.models.trajectory.course import (
    MIDDLE,
    NON_RESPONSE,
    REMISSION,
    RESPONSE,
    START,
    Course,
)

MIN_COVERED = 10


@dataclass(frozen=True)
class Rule:
    """Symptoms must improve by at most `points` for non-response, and otherwise by at least."""

    start: int
    middle: int
    outcome: str
    symptoms: int
    points: float
    probability: float
    """Of remission, among those whom the rule covers."""

    def applies(self, strata: np.ndarray) -> np.ndarray:
        return (strata[:, START] == self.start) & (strata[:, MIDDLE] == self.middle)

    def is_met(self, improvement: np.ndarray) -> np.ndarray:
        stalled = self.outcome == NON_RESPONSE
        passing = improvement <= self.points if stalled else improvement >= self.points
        return passing.sum(axis=1) >= self.symptoms

    def __str__(self) -> str:
        bound = "at most" if self.outcome == NON_RESPONSE else "at least"
        return f"{self.symptoms} or more symptoms improve by {bound} {self.points:g}"


# Athreya et al. (2021). The paper gives each rule's accuracy, not its remission rate: so that is
# the probability where the rule says remission, and its complement, an upper bound, elsewhere.
PUBLISHED_CUTS = [[18.0, 24.0], [8.0, 15.0], [7.0, 15.0]]
PUBLISHED_ITEMS = [0, 1, 6, 9]
PUBLISHED_RULES = [
    Rule(0, 0, REMISSION, 1, 2, 0.82),
    Rule(0, 1, NON_RESPONSE, 3, 1, 0.30),
    Rule(0, 2, NON_RESPONSE, 3, 1, 0.30),
    Rule(1, 0, REMISSION, 2, 2, 0.75),
    Rule(1, 1, RESPONSE, 2, 1, 0.15),
    Rule(1, 2, NON_RESPONSE, 3, 1, 0.20),
    Rule(2, 0, REMISSION, 2, 2, 0.70),
    Rule(2, 1, RESPONSE, 2, 2, 0.15),
    Rule(2, 2, NON_RESPONSE, 3, 1, 0.40),
]


def improvement_of(course: Course, items: list[int]) -> np.ndarray:
    return (course.items[:, START] - course.items[:, MIDDLE])[:, items]


def derive_rules(
    course: Course, strata: np.ndarray, paths: list[dict[str, Any]], items: list[int]
) -> list[Rule]:
    """One for each transition on a path. Its threshold is the fall in the symptoms' median on that
    path, and its count the one with the largest chi-square against the outcome."""
    rules, improvement = [], improvement_of(course, items)
    commonest = {
        tuple(path["strata"][:2]): path for path in sorted(paths, key=lambda path: path["patients"])
    }
    for (start, middle), path in sorted(commonest.items()):
        on_path = course[(strata == path["strata"]).all(axis=1)]
        if np.isnan(scores := on_path.items[:, :, items]).all(axis=(0, 2))[:2].any():
            continue
        outcome = str(Counter(on_path.outcomes).most_common()[0][0])
        fall = np.round(abs(np.nanmedian(scores[:, START]) - np.nanmedian(scores[:, MIDDLE])))
        points = float(max(fall, outcome != NON_RESPONSE))
        candidates = []
        for symptoms in range(1, len(items) + 1):
            rule = Rule(start, middle, outcome, symptoms, points, np.nan)
            own = rule.applies(strata)
            met, happened = rule.is_met(improvement[own]), course.outcomes[own] == outcome
            if met.sum() >= MIN_COVERED:
                rate = (course.remitted[own][met].sum() + 0.5) / (met.sum() + 1)
                rule = Rule(start, middle, outcome, symptoms, points, float(rate))
                candidates.append((_signed_chi_square(met, happened), -symptoms, rule))
        rules += [max(candidates)[2]] if candidates else []
    return rules


def _signed_chi_square(met: np.ndarray, happened: np.ndarray) -> float:
    """Below zero where meeting the rule makes its outcome less likely."""
    if met.all() or happened.all() or not happened.any():
        return 0.0
    phi = np.corrcoef(met, happened)[0, 1]
    return float(len(met) * phi * abs(phi))
