"""Differential treatment benefit: each patient's chance of remission on each treatment.

The arm is one of the network's inputs, so a patient is scored once for each.
"""

from dataclasses import asdict

import numpy as np
import optuna
import pandas as pd
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from boldcast.models import logistic
from boldcast.models.benefit import network
from boldcast.models.benefit.design import Facts, design, features, fit_design
from boldcast.models.benefit.network import Labelled, Shape
from boldcast.models.cohort import Cohort
from boldcast.models.neural import as_arrays, load_weights
from boldcast.models.protocol import Fitted, Recipe, Training

_PAPERS_FEATURES, _FEWEST_FEATURES = 26, 10


def fit(recipe: Recipe, train: Cohort, validation: Cohort) -> Training:
    facts = fit_design(recipe, train.table)
    both, cut = train + validation, len(train)
    columns = design(facts, features(facts, both.table), both.table["arm"])
    facts["single_best"] = _arms_by_average(facts, both.table, both.labels)
    if not recipe.settings["network"]:
        arrays, held_out = logistic.fit_twice(columns, both.labels, cut, c=1.0)
        return Training(Fitted(arrays, facts), held_out)

    torch.manual_seed(recipe.seed)
    inputs, labels = (torch.tensor(array, dtype=torch.float32) for array in (columns, both.labels))
    feature_of_column, names = pd.factorize(np.array([e["column"] for e in facts["encoding"]]))
    importance = network.importance((inputs[:cut], labels[:cut]), feature_of_column)
    rank_of_column = np.argsort(np.argsort(-importance))[feature_of_column]

    def parts(count: int) -> tuple[Labelled, Labelled]:
        is_chosen = np.append(rank_of_column < count, [True] * len(facts["arms"]))
        chosen = inputs[:, is_chosen.tolist()]
        return (chosen[:cut], labels[:cut]), (chosen[cut:], labels[cut:])

    trials = []

    def attempt(trial: optuna.Trial) -> float:
        count = trial.suggest_int("features", min(_FEWEST_FEATURES, len(names)), len(names))
        shape = Shape(
            trial.suggest_int("units", 16, 64, step=8),
            trial.suggest_float("dropout", 0, 0.5),
            trial.suggest_float("learning_rate", 1e-3, 1e-2, log=True),
            trial.suggest_float("weight_decay", 1e-5, 2e-2, log=True),
        )
        training, held_out = parts(count)
        fitted, history = network.train(recipe, shape, training, held_out)
        scores = expit(fitted(held_out[0]).detach().double().numpy())
        trials.append((count, shape, fitted, history, scores))
        return roc_auc_score(validation.labels, scores)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.TPESampler(seed=recipe.seed)
    )
    papers = asdict(Shape(weight_decay=1e-5)) | {"features": min(_PAPERS_FEATURES, len(names))}
    search.enqueue_trial(papers)
    search.optimize(attempt, n_trials=recipe.settings["trials"])
    count, shape, fitted, history, scores = trials[search.best_trial.number]
    facts |= {
        "encoding": [
            e for e, rank in zip(facts["encoding"], rank_of_column, strict=True) if rank < count
        ],
        "importance": dict(zip(names.tolist(), importance.tolist(), strict=True)),
        "shape": asdict(shape),
    }
    return Training(Fitted(as_arrays(fitted), facts), scores, history)


def predict(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> np.ndarray:
    return answers(recipe, fitted, cohort)["probability"].to_numpy()


def answers(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> pd.DataFrame:
    """`probability` is on the patient's own arm; without one, or with a new one, on the best."""
    chances = on_each_arm(fitted, features(fitted.facts, cohort.table))
    arms, values = chances.columns, chances.to_numpy()
    ranking = arms.to_numpy()[np.argsort(-values, axis=1, kind="stable")]
    own = arms.get_indexer(cohort.table["arm"].astype(object))
    on_own_arm = np.where(own >= 0, values[np.arange(len(own)), own], values.max(axis=1))
    table = chances.add_prefix("probability_")
    table.insert(0, "probability", on_own_arm)
    return table.assign(
        arm=cohort.table["arm"],
        recommended=ranking[:, 0],
        ranking=[" > ".join(row) for row in ranking],
    )


def on_each_arm(fitted: Fitted, values: pd.DataFrame) -> pd.DataFrame:
    facts = fitted.facts
    stacked = np.vstack([design(facts, values, arm) for arm in facts["arms"]])
    if "shape" in facts:
        model = network.build(stacked.shape[1], Shape(**facts["shape"])).eval()
        load_weights(model, fitted)
        scores = expit(model(torch.tensor(stacked, dtype=torch.float32)).detach().double().numpy())
    else:
        scores = logistic.probability(fitted.arrays, stacked)
    return pd.DataFrame(scores.reshape(len(facts["arms"]), -1).T, values.index, facts["arms"])


def _arms_by_average(facts: Facts, table: pd.DataFrame, labels: np.ndarray) -> list[str]:
    """Best first, compared within trials: what to give everyone, with no model of the patient."""
    arms = pd.get_dummies(table["arm"]).reindex(columns=facts["arms"])
    columns = np.hstack([arms, pd.get_dummies(table["study"])]).astype(float)
    effects = (
        LogisticRegression(alpha=0.01, max_iter=1000).fit(columns, labels).coef_[0, : arms.shape[1]]
    )
    return list(arms.columns[np.argsort(-effects)])
