"""`baseline-forest`: a random forest on what was known before treatment."""

import numpy as np

from boldcast.models import forest
from boldcast.models.cohort import Cohort
from boldcast.models.columns import encode, fit_encoding
from boldcast.models.protocol import Fitted, Recipe, Training
from boldcast.models.trajectory.course import MIDDLE


def fit(recipe: Recipe, train: Cohort, validation: Cohort) -> Training:
    later = recipe.settings["ratings"][MIDDLE]
    encoding = fit_encoding(train.table, [name for name in recipe.columns if name not in later])
    arrays = forest.grow(
        encode(train.table, encoding), train.labels, recipe.settings["trees"], recipe.seed, leaf=5
    )
    fitted = Fitted(arrays, {"encoding": encoding})
    return Training(fitted, predict(recipe, fitted, validation))


def predict(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> np.ndarray:
    return forest.vote(fitted.arrays, encode(cohort.table, fitted.facts["encoding"]))
