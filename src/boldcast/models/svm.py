"""`svm`: a class-weighted RBF machine on standardised node features, with C from validation."""

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from boldcast.models.cohort import Cohort
from boldcast.models.node_inputs import fit_nodes, nodes
from boldcast.models.protocol import Fitted, Recipe, Training

_PENALTIES = (1.0, 10.0, 0.1, 100.0)


def fit(recipe: Recipe, train: Cohort, validation: Cohort) -> Training:
    inputs, values = fit_nodes(recipe, train)
    values = values.reshape(len(train), -1)
    centre, spread = values.mean(axis=0), values.std(axis=0)
    spread[spread < 1e-5] = 1
    values = (values - centre) / spread
    held_out = (nodes(recipe, inputs, validation).reshape(len(validation), -1) - centre) / spread
    kernel, across = rbf_kernel(values), rbf_kernel(held_out, values)
    machines = [
        SVC(C=c, kernel="precomputed", class_weight="balanced").fit(kernel, train.labels)
        for c in _PENALTIES
    ]
    best = max(
        machines, key=lambda m: roc_auc_score(validation.labels, m.decision_function(across))
    )
    arrays = {
        "centre": centre,
        "spread": spread,
        "support": values[best.support_],
        "weights": best.dual_coef_[0],
        "intercept": best.intercept_,
    }
    fitted = inputs | Fitted(arrays, {"c": best.C})
    return Training(fitted, expit(best.decision_function(across)))


def predict(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> np.ndarray:
    """The logistic function of the margin: it ranks, but it is not calibrated."""
    arrays = fitted.arrays
    values = nodes(recipe, fitted, cohort).reshape(len(cohort), -1)
    kernel = rbf_kernel((values - arrays["centre"]) / arrays["spread"], arrays["support"])
    return expit(kernel @ arrays["weights"] + arrays["intercept"])
