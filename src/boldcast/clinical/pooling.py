"""Pooling trials that used different scales into one set of features, fitted on training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from boldcast.clinical.equating import Method, equate

MIN_ANSWERS = 20
Pooling = dict[str, dict[str, dict[str, Any]]]
"""For each feature, each question's `lowest` score, the `table` of its equivalents, and how."""


def looks_normal(values: pd.Series) -> bool:
    return values.nunique() > 2 and stats.shapiro(values[:5000]).pvalue > 0.05


def fit_pooling(table: pd.DataFrame, taxonomy: dict[str, list[dict[str, Any]]]) -> Pooling:
    """Questions go onto their feature's widest scale; or to yes and no, where most are binary."""
    pooling: Pooling = {}
    for feature, listed in taxonomy.items():
        answers = {q["question"]: _upright(table, q) for q in listed if q["question"] in table}
        usable = {n for n, own in answers.items() if len(own) >= MIN_ANSWERS and own.nunique() > 1}
        if asked := [q for q in listed if q["question"] in usable]:
            pooling[feature] = dict(_conversions(asked, answers))
    return pooling


def _conversions(
    asked: list[dict[str, Any]], answers: dict[str, pd.Series]
) -> Iterator[tuple[str, dict[str, Any]]]:
    widest = max(asked, key=lambda q: (np.ptp(q["range"]), len(answers[q["question"]])))
    binary = 2 * sum(np.ptp(q["range"]) == 1 for q in asked) > len(asked)
    for q in asked:
        own, target = answers[q["question"]], answers[widest["question"]]
        scores = np.arange(q["range"][0], q["range"][1] + 1)
        if binary:
            how, values = "binarised", scores >= (q["present_from"] or scores[0] + 1)
        elif q is widest:
            how, values = "reference", scores
        else:
            how = method = _method(own, target)
            values = equate(own, target, method, q["range"], widest["range"]).clip(*widest["range"])
        values = (values[::-1] if q["reversed"] else values).astype(float)
        yield q["question"], {"lowest": int(scores[0]), "table": values.tolist(), "how": how}


def equivalents(table: pd.DataFrame, questions: dict[str, dict[str, Any]]) -> pd.DataFrame:
    columns = {
        name: np.interp(table[name].astype(float) - q["lowest"], range(len(q["table"])), q["table"])
        for name, q in questions.items()
    }
    return pd.DataFrame(columns, table.index)


def pooled(table: pd.DataFrame, pooling: Pooling) -> pd.DataFrame:
    """Each feature as the mean of whichever of its questions a patient answered."""
    means = {
        feature: equivalents(table, questions).mean(axis=1)
        for feature, questions in pooling.items()
    }
    return pd.DataFrame(means, table.index)


def validity(table: pd.DataFrame, pooling: Pooling) -> pd.DataFrame:
    """The paper's checks: a patient's answers in one feature vary by at most 1, and no question's
    distribution departs from the feature's (here: in mean, by over a quarter of an SD)."""
    rows = []
    for feature, questions in pooling.items():
        answers = equivalents(table, questions)
        whole = answers.mean(axis=1)
        variance = answers.var(axis=1, ddof=0)[answers.count(axis=1) > 1].mean()
        for name, q in questions.items():
            shift = (answers[name].mean() - whole.mean()) / (whole.std() or 1)
            passed = not variance > 1 and abs(shift) <= 0.25
            rows.append((feature, name, q["how"], answers[name].count(), variance, shift, passed))
    return pd.DataFrame(
        rows, columns=["feature", "question", "how", "answers", "variance", "shift", "passed"]
    )


def _upright(table: pd.DataFrame, question: dict[str, Any]) -> pd.Series:
    answers = table[question["question"]].dropna()
    return sum(question["range"]) - answers if question["reversed"] else answers


def _method(source: pd.Series, target: pd.Series) -> Method:
    return "linear" if looks_normal(source) and looks_normal(target) else "equipercentile"
