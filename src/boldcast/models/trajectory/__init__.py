"""Symptom trajectories: the outcome from the path that a patient has taken so far.

With prognostic symptoms it answers by its rules, and abstains where none applies. Without them,
as with totals only, it gives the remission rate of the patient's path.
"""

from dataclasses import asdict

import numpy as np
import pandas as pd

from boldcast.models.cohort import Cohort
from boldcast.models.protocol import Fitted, Recipe, Training
from boldcast.models.trajectory import rules, strata
from boldcast.models.trajectory.course import MIDDLE, START, Course
from boldcast.models.trajectory.symptoms import MIN_PATIENTS, prognostic_items
from boldcast.study.errors import StudyError

_PRIOR_PATIENTS = 5


def fit(recipe: Recipe, train: Cohort, validation: Cohort) -> Training:
    """Nothing is tuned, so the validation part is scored by the rest, and then joins them."""
    inner, whole = (
        _fit(recipe, Course.of(recipe, part.table)) for part in (train, train + validation)
    )
    return Training(whole, predict(recipe, inner, validation), threshold=0.5)


def predict(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> np.ndarray:
    return answers(recipe, fitted, cohort)["probability"].to_numpy()


def answers(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> pd.DataFrame:
    course, facts = Course.of(recipe, cohort.table), fitted.facts
    own = strata.strata_of(course.totals, facts["cuts"])
    rated = (own[:, :2] >= 0).all(axis=1)
    prognosis, probability = np.full(len(own), None), np.full(len(own), np.nan)
    for rule in (rules.Rule(**stored) for stored in facts["rules"]):
        covered = rule.applies(own) & rule.is_met(rules.improvement_of(course, facts["items"]))
        prognosis[covered], probability[covered] = rule.outcome, rule.probability
    by_path = np.where(rated, fitted.arrays["remission"][own[:, START], own[:, MIDDLE]], np.nan)
    columns = {
        "probability": probability if facts["rules"] else by_path,
        "path": [strata.name_of(*pair) if min(pair) >= 0 else None for pair in own[:, :2]],
        "path_probability": by_path,
        "prognosis": prognosis,
        "rule_probability": probability,
    }
    return pd.DataFrame(columns, cohort.table.index).astype({"path": str, "prognosis": str})


def _fit(recipe: Recipe, course: Course) -> Fitted:
    course, published = course[course.completed], recipe.settings["preset"] == "published"
    if len(course.totals) < MIN_PATIENTS and not published:
        raise StudyError(
            f"Too few participants: {recipe.name} has {len(course.totals)} in training "
            f"with a total at all three visits, and needs {MIN_PATIENTS}. "
            "`preset: published` needs none."
        )
    cuts = rules.PUBLISHED_CUTS if published else [strata.find_cuts(own) for own in course.totals.T]
    own = strata.strata_of(course.totals, cuts)
    counts = strata.path_counts(own, cuts)
    paths = strata.dynamic_paths(counts)
    if published:
        items = rules.PUBLISHED_ITEMS if course.items.shape[2] else []
        found = rules.PUBLISHED_RULES if items else []
    else:
        items = prognostic_items(course.items, own, paths)
        found = rules.derive_rules(course, own, paths, items) if items else []
    # A rare start borrows from everyone who reached the same middle stratum.
    remitted = strata.path_counts(own[course.remitted == 1], cuts).sum(axis=2)
    patients = counts.sum(axis=2)
    by_middle = (remitted.sum(axis=0) + 0.5) / (patients.sum(axis=0) + 1)
    remission = (remitted + _PRIOR_PATIENTS * by_middle) / (patients + _PRIOR_PATIENTS)
    facts = {"cuts": cuts, "paths": paths, "items": items, "rules": list(map(asdict, found))}
    return Fitted({"remission": remission, "likelihood": strata.forward(counts)}, facts)
