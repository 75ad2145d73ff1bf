"""Is the treatment recommendation worth following, and what does it rest on?"""

import numpy as np
import pandas as pd
from scipy import optimize, stats
from scipy.sparse.csgraph import connected_components

from boldcast.clinical.pooling import validity
from boldcast.evaluation.splits import FINAL
from boldcast.explain.evidence import Evidence
from boldcast.models import benefit
from boldcast.models.benefit.design import Facts, features
from boldcast.models.protocol import Fitted

_CURVE_POINTS = 7


def explain(evidence: Evidence) -> dict[str, pd.DataFrame]:
    final, table = evidence.load(FINAL), evidence.training.table
    table = table.assign(study=table["study"].fillna("all"))
    trained_on = features(final.facts, table)
    gains, curves, chosen = [], [], []
    for _, fitted, cohort in evidence.held_out():
        values = features(fitted.facts, cohort.table)
        gains.append(_gains(fitted, values, cohort.table, table))
        curves.append(_curves(fitted, values, selected(final.facts), trained_on))
        chosen.append(selected(fitted.facts))
    missing = trained_on.isna().groupby(table["study"]).mean().rename_axis(columns="feature")
    sensitivity = pd.concat(curves).groupby(["feature", "value"], sort=False).mean()
    return {
        "recommendation": recommendation_value(pd.concat(gains)),
        "confounding": confounding(table),
        "selection": _selection(final.facts, chosen),
        "questionnaire": shortest_questionnaire(final.facts),
        "sensitivity": sensitivity.reset_index(),
        "pooling": validity(table, final.facts["pooling"]),
        "missingness": missing.stack().rename("missing").reset_index(),
    }


def selected(facts: Facts) -> list[str]:
    return list(dict.fromkeys(entry["column"] for entry in facts["encoding"]))


def _gains(
    fitted: Fitted, values: pd.DataFrame, rows: pd.DataFrame, training: pd.DataFrame
) -> pd.DataFrame:
    """Each patient's doubly robust estimate of remission under the two policies.

    Arms were drawn by lot only within a trial, so both policies choose among that trial's arms.
    """
    chances, trial = benefit.on_each_arm(fitted, values), rows["study"].fillna("all")
    everyone = pd.concat([training, rows.assign(study=trial)]).drop_duplicates("participant_id")
    shares = pd.crosstab(everyone["study"], everyone["arm"], normalize="index")
    offered = shares.reindex(index=trial, columns=chances.columns).fillna(0).to_numpy()
    given = rows["arm"].to_numpy(object)[:, None] == chances.columns.to_numpy(object)
    residual = (rows["label"].to_numpy()[:, None] - chances.to_numpy()) * given
    estimates = chances.to_numpy() + residual / np.where(offered > 0, offered, 1)
    preference = [-fitted.facts["single_best"].index(arm) for arm in chances.columns]
    picks = {
        name: np.where(offered > 0, merit, -np.inf).argmax(axis=1)
        for name, merit in (("recommended", chances.to_numpy()), ("single_best", preference))
    }
    gains = {name: estimates[np.arange(len(rows)), arms] for name, arms in picks.items()}
    usable = ((offered > 0).sum(axis=1) > 1) & given.any(axis=1)
    return rows[["cohort", "participant_id"]].assign(**gains)[usable]


def recommendation_value(gains: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for cohort, own in gains.groupby("cohort", sort=False):
        people = own.groupby("participant_id")[["recommended", "single_best"]].mean()
        gain = people["recommended"] - people["single_best"]
        reach = stats.t.ppf(0.975, len(gain) - 1) * gain.sem()
        low, high = gain.mean() - reach, gain.mean() + reach
        verdict = "better" if low > 0 else "worse" if high < 0 else "not shown"
        rows.append((cohort, len(gain), *people.mean(), gain.mean(), low, high, verdict))
    figures = ["recommended", "single_best", "gain", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=["cohort", "participants", *figures, "verdict"])


def confounding(table: pd.DataFrame) -> pd.DataFrame:
    """Two arms can be compared only through trials that link them. Others differ by trial too."""
    together = pd.crosstab(table["arm"], table["study"]) > 0
    _, group = connected_components(together.to_numpy(int) @ together.to_numpy(int).T)
    unlinked = [", ".join(together.index[group != own]) or None for own in group]
    found = together.sum(axis=1).to_frame("trials").assign(not_comparable_with=unlinked)
    return found.assign(confounded=found["not_comparable_with"].notna()).reset_index()


def shortest_questionnaire(facts: Facts) -> pd.DataFrame:
    """The fewest questions that give each selected feature an answer: an exact set cover."""
    asks = {name: list(facts["pooling"].get(name, [name])) for name in selected(facts)}
    questions = sorted({question for listed in asks.values() for question in listed})
    feeds = np.array(
        [[question in listed for question in questions] for listed in asks.values()], float
    )
    # Among equally short lists, prefer questions that need no equating.
    references = {
        q
        for own in facts["pooling"].values()
        for q, entry in own.items()
        if entry["how"] == "reference"
    }
    cost = [1 + 1e-3 * (question not in references) for question in questions]
    constraint = optimize.LinearConstraint(feeds, lb=1)
    taken = optimize.milp(cost, constraints=constraint, integrality=1, bounds=(0, 1)).x > 0.5
    rows = [
        (q, ", ".join(name for name in asks if q in asks[name])) for q in np.array(questions)[taken]
    ]
    return pd.DataFrame(rows, columns=["question", "features"])


def _selection(facts: Facts, chosen: list[list[str]]) -> pd.DataFrame:
    importance = pd.Series(
        facts.get("importance") or dict.fromkeys(selected(facts)), name="importance", dtype=float
    )
    ranked = importance.sort_values(ascending=False)
    table = ranked.reindex([*ranked.index, *facts["dropped"]]).to_frame()
    table["selected"] = table.index.isin(selected(facts))
    table["dropped"] = table.index.isin(facts["dropped"])
    table["share_of_splits"] = [np.mean([name in own for own in chosen]) for name in table.index]
    return table.rename_axis("feature").reset_index()


def _curves(
    fitted: Fitted, values: pd.DataFrame, names: list[str], training: pd.DataFrame
) -> pd.DataFrame:
    """Mean remission over held-out patients and arms, with one feature set to each value."""
    rows, some = [], values.head(500)
    numeric = training.select_dtypes("number").columns
    for name in numeric.intersection(names).intersection(values.columns):
        low, high = training[name].quantile([0.01, 0.99])
        for value in np.linspace(low, high, _CURVE_POINTS):
            chances = benefit.on_each_arm(fitted, some.assign(**{name: value}))
            rows.append((name, value, chances.to_numpy().mean()))
    return pd.DataFrame(rows, columns=["feature", "value", "probability"])
