"""The final model's strata, paths and rules, and how the rules did on held-out patients."""

import numpy as np
import pandas as pd
from scipy import stats

from boldcast.evaluation.splits import FINAL
from boldcast.explain.evidence import Evidence
from boldcast.models.protocol import Fitted
from boldcast.models.trajectory import rules, strata
from boldcast.models.trajectory.course import START, Course
from boldcast.models.trajectory.symptoms import MIN_PATIENTS, symptom_tree

PUBLISHED_NULL_RATE = 0.53
_ACCURACY = [
    *("cohort", "path", "prognosis", "patients", "coverage", "accuracy"),
    *("odds_ratio", "ci_low", "ci_high", "p_published_rate", "p_majority_rate"),
]
_JUDGED = ["cohort", "participant_id", "age", "sex", "race", "path", "prognosis", "outcome", "met"]


def explain(evidence: Evidence) -> dict[str, pd.DataFrame]:
    recipe, final = evidence.recipe, evidence.load(FINAL)
    course, facts = Course.of(recipe, evidence.training.table), final.facts
    course = course[course.completed]
    own, names = strata.strata_of(course.totals, facts["cuts"]), recipe.settings["item_names"]
    judged = [
        _judged(fitted, Course.of(recipe, cohort.table), cohort.table)
        for _, fitted, cohort in evidence.held_out()
    ]
    held_out = pd.concat(judged).drop_duplicates(["cohort", "participant_id"])
    paths = pd.DataFrame(facts["paths"], columns=["strata", "patients", "share", "likelihood"])
    found = [rules.Rule(**stored) for stored in facts["rules"]]
    return {
        "completers": pd.DataFrame(
            {"completers": [len(own)], "remitters": [int(course.remitted.sum())]}
        ),
        "strata": _strata(course, own),
        "paths": paths.assign(path=[strata.name_of(*way) for way in paths["strata"]]),
        "symptoms": pd.DataFrame(
            {"item": names, "prognostic": np.isin(range(len(names)), facts["items"])}
        ),
        "symptom_tree": _tree(course, own),
        "courses": _courses(course, own, facts["paths"], names),
        "rules": pd.DataFrame(
            [(strata.name_of(r.start, r.middle), r.outcome, str(r), r.probability) for r in found],
            columns=["path", "prognosis", "rule", "probability"],
        ),
        "rule_accuracy": rule_accuracy(held_out),
        "associations": _associations(held_out),
    }


def _judged(fitted: Fitted, course: Course, table: pd.DataFrame) -> pd.DataFrame:
    """Each completer's path, its rule's prognosis if it has one, and whether they met the rule."""
    own = strata.strata_of(course.totals, fitted.facts["cuts"])
    prognosis, met = np.full(len(own), None), np.zeros(len(own), bool)
    for rule in (rules.Rule(**stored) for stored in fitted.facts["rules"]):
        prognosis[rule.applies(own)] = rule.outcome
        met |= rule.applies(own) & rule.is_met(rules.improvement_of(course, fitted.facts["items"]))
    paths = [strata.name_of(*pair) for pair in own[:, :2]]
    judged = table.assign(path=paths, prognosis=prognosis, outcome=course.outcomes, met=met)
    return judged.loc[course.completed, _JUDGED]


def rule_accuracy(judged: pd.DataFrame) -> pd.DataFrame:
    """For each rule, and for all together. The odds ratio compares those who met a rule with those
    on the same path who did not."""
    rows = []
    for cohort, own in judged.groupby("cohort", sort=False):
        majority = own["outcome"].value_counts(normalize=True).max()
        for (path, prognosis), some in [(("all", "all"), own), *own.groupby(["path", "prognosis"])]:
            ruled = some.dropna(subset="prognosis")
            right, met = (
                (ruled["prognosis"] == ruled["outcome"]).to_numpy(),
                ruled["met"].to_numpy(),
            )
            if not met.any():
                continue
            cells = np.bincount(2 * ~met + ~right, minlength=4)
            padded = cells + 0.5 * (cells == 0).any()
            odds = padded[0] * padded[3] / (padded[1] * padded[2]) if not met.all() else np.nan
            reach = np.exp(stats.norm.ppf(0.975) * np.sqrt((1 / padded).sum()))
            tests = [
                stats.binomtest(cells[0], met.sum(), rate, "greater").pvalue
                for rate in (PUBLISHED_NULL_RATE, majority)
            ]
            figures = met.sum() / len(some), right[met].mean(), odds, odds / reach, odds * reach
            rows.append((cohort, path, prognosis, len(some), *figures, *tests))
    return pd.DataFrame(rows, columns=_ACCURACY)


def _associations(judged: pd.DataFrame) -> pd.DataFrame:
    covered, rows = judged[judged["met"]], []
    questions = {
        "is covered": (judged, judged["met"]),
        "is right": (covered, covered["prognosis"] == covered["outcome"]),
    }
    for question, (people, answer) in questions.items():
        for trait in ("age", "sex", "race"):
            groups = [people[trait][answer.to_numpy() == value].dropna() for value in (True, False)]
            if min(map(len, groups)) < 3 or people[trait].nunique() < 2:
                continue
            if trait == "age":
                rows.append((question, trait, "Kolmogorov-Smirnov", stats.ks_2samp(*groups).pvalue))
            else:
                counts = pd.concat([group.value_counts() for group in groups], axis=1).fillna(0)
                rows.append((question, trait, "chi-square", stats.chi2_contingency(counts).pvalue))
    return pd.DataFrame(rows, columns=["patient", "trait", "test", "p"])


def _strata(course: Course, own: np.ndarray) -> pd.DataFrame:
    rows = [
        (f"{'ABC'[time]}{stratum + 1}", time, totals.min(), totals.max(), len(totals))
        for time in range(3)
        for stratum, totals in pd.Series(course.totals[:, time]).groupby(own[:, time])
    ]
    return pd.DataFrame(rows, columns=["stratum", "time", "lowest", "highest", "patients"])


def _tree(course: Course, own: np.ndarray) -> pd.DataFrame:
    """scipy's linkage table, for the largest baseline stratum."""
    items = course.items[own[:, START] == np.bincount(own[:, START], minlength=1).argmax(), START]
    items = items[~np.isnan(items).any(axis=1)]
    enough = items.shape[1] > 2 and len(items) >= MIN_PATIENTS
    return pd.DataFrame(
        symptom_tree(items) if enough else None, columns=["one", "other", "distance", "items"]
    )


def _courses(course: Course, own: np.ndarray, paths: list[dict], names: list[str]) -> pd.DataFrame:
    rows = []
    for path in paths:
        on_path = course.items[(own == path["strata"]).all(axis=1)]
        for time in range(3):
            scores = pd.DataFrame(on_path[:, time], columns=names)
            rows += [
                (strata.name_of(*path["strata"]), time, name, values.mean(), values.sem())
                for name, values in scores.items()
            ]
    return pd.DataFrame(rows, columns=["path", "time", "item", "mean", "standard_error"])
