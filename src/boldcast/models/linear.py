"""`linear`: logistic regression on connectivity, by default in the tangent space."""

import numpy as np

from boldcast.models import logistic
from boldcast.models.cohort import Cohort
from boldcast.models.edges import edges, fit_edges
from boldcast.models.protocol import Fitted, Recipe, Training


def fit(recipe: Recipe, train: Cohort, validation: Cohort) -> Training:
    both = train + validation
    inputs, values = fit_edges(recipe, both, recipe.settings["connectivity"], shrinkage=0.0)
    weights, held_out = logistic.fit_twice(values, both.labels, len(train), recipe.settings["c"])
    return Training(inputs | Fitted(weights), held_out)


def predict(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> np.ndarray:
    values = edges(fitted, cohort, recipe.settings["connectivity"])
    return logistic.probability(fitted.arrays, values)
