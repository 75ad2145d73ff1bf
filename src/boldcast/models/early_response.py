"""`early-response`: the clinic's rule, that those whose total has halved will remit."""

import numpy as np

from boldcast.models.cohort import Cohort
from boldcast.models.protocol import Fitted, Recipe, Training
from boldcast.models.trajectory.course import MIDDLE, Course


def fit(recipe: Recipe, train: Cohort, validation: Cohort) -> Training:
    return Training(Fitted({}), predict(recipe, Fitted({}), validation), threshold=0.5)


def predict(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> np.ndarray:
    """1 or 0: the rule has no degrees."""
    course = Course.of(recipe, cohort.table)
    return np.where(np.isnan(course.totals[:, :2]).any(axis=1), np.nan, course.halved(MIDDLE))
