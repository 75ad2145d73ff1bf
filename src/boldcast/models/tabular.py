"""`clinical` and `confounds`: logistic regression on a few columns."""

import numpy as np

from boldcast.models import logistic
from boldcast.models.cohort import Cohort
from boldcast.models.columns import encode, fit_encoding
from boldcast.models.protocol import Fitted, Recipe, Training


def fit(recipe: Recipe, train: Cohort, validation: Cohort) -> Training:
    both = train + validation
    encoding = fit_encoding(both.table, recipe.columns)
    features = encode(both.table, encoding)
    arrays, held_out = logistic.fit_twice(features, both.labels, len(train), recipe.settings["c"])
    return Training(Fitted(arrays, {"encoding": encoding}), held_out)


def predict(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> np.ndarray:
    return logistic.probability(fitted.arrays, encode(cohort.table, fitted.facts["encoding"]))
