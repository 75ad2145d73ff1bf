"""From a clinical table to the model's columns: pooled features, other columns, then the arm."""

from typing import Any

import numpy as np
import pandas as pd

from boldcast.clinical.pooling import fit_pooling, pooled
from boldcast.models.columns import encode, fit_encoding, list_common_categories
from boldcast.models.protocol import Recipe
from boldcast.study.errors import StudyError

Facts = dict[str, Any]


def fit_design(recipe: Recipe, table: pd.DataFrame) -> Facts:
    """A feature that some arm never has would only tell the model which trial it is looking at."""
    taxonomy = recipe.settings["taxonomy"]
    questions = {q["question"] for listed in taxonomy.values() for q in listed}
    others = [name for name in recipe.columns if name not in questions | {"arm", "study"}]
    facts: Facts = {"pooling": fit_pooling(table, taxonomy), "others": others}
    values = features(facts, table)
    everywhere = values.notna().groupby(table["arm"]).any().all()
    kept = [name for name in values if everywhere[name] and values[name].nunique() > 1]
    arms = list_common_categories(table, "arm")
    if len(arms) < 2 or not kept:
        raise StudyError(
            f"{recipe.name} needs two arms or more, and a feature that all of them have. "
            f"Its training rows have {len(arms)} arms and {len(kept)} such features."
        )
    dropped = [name for name in values if name not in kept]
    return facts | {"encoding": fit_encoding(values, kept), "dropped": dropped, "arms": arms}


def features(facts: Facts, table: pd.DataFrame) -> pd.DataFrame:
    others = table[facts["others"]].rename(
        columns={name: f"{name} (column)" for name in facts["pooling"]}
    )
    return pooled(table, facts["pooling"]).join(others)


def design(facts: Facts, values: pd.DataFrame, arm: "pd.Series | str") -> np.ndarray:
    given = np.broadcast_to(np.asarray(arm, object), len(values))
    return np.hstack(
        [encode(values, facts["encoding"]), given[:, None] == np.array(facts["arms"], object)]
    )
