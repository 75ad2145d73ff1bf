"""`random-forest`: class-weighted trees on flattened node features, kept as plain arrays."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from boldcast.models.cohort import Cohort
from boldcast.models.node_inputs import fit_nodes, nodes
from boldcast.models.protocol import Arrays, Fitted, Recipe, Training


def fit(recipe: Recipe, train: Cohort, validation: Cohort) -> Training:
    inputs, values = fit_nodes(recipe, train)
    arrays = grow(
        values.reshape(len(train), -1), train.labels, recipe.settings["trees"], recipe.seed
    )
    fitted = inputs | Fitted(arrays)
    return Training(fitted, predict(recipe, fitted, validation))


def predict(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> np.ndarray:
    return vote(fitted.arrays, nodes(recipe, fitted, cohort).reshape(len(cohort), -1))


def grow(values: np.ndarray, labels: np.ndarray, trees: int, seed: int, leaf: int = 1) -> Arrays:
    forest = RandomForestClassifier(
        trees, min_samples_leaf=leaf, class_weight="balanced", random_state=seed
    )
    grown = [tree.tree_ for tree in forest.fit(values, labels).estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in grown[:-1])])
    children = []
    for tree, root in zip(grown, roots, strict=True):
        both, own = [tree.children_left, tree.children_right], np.arange(tree.node_count)
        children.append(root + np.where(tree.children_left < 0, own, both).T)
    return {
        "roots": roots,
        "children": np.concatenate(children),
        "feature": np.concatenate([tree.feature.clip(0) for tree in grown]),
        "cut": np.concatenate([tree.threshold for tree in grown]),
        "share": np.concatenate([tree.value[:, 0, 1] for tree in grown]),
    }


def vote(arrays: Arrays, values: np.ndarray) -> np.ndarray:
    start, steps = vote_by_feature(arrays, values)
    return (start + steps.sum(axis=1)).round(12).clip(0, 1)  # Equal votes stay equal.


def vote_by_feature(arrays: Arrays, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean share at the roots, and how far the cuts on each feature move each sample's.

    Every sample goes down every tree at once. A leaf is its own child.
    """
    at, rows = np.tile(arrays["roots"], (len(values), 1)), np.arange(len(values))[:, None]
    share, steps = arrays["share"], np.zeros(values.shape)
    while True:
        feature = arrays["feature"][at]
        right = values[rows, feature].astype(np.float32) > arrays["cut"][at]
        before, at = at, arrays["children"][at, right.astype(int)]
        if (at == before).all():
            return share[arrays["roots"]].mean(keepdims=True), steps / len(arrays["roots"])
        np.add.at(steps, (rows, feature), share[at] - share[before])
