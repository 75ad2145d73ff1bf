"""Fitting one model on one split. No test sample reaches `fit`, and no label reaches `predict`."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from boldcast.evaluation.splits import TEST, TRAIN, VALIDATION
from boldcast.models.cohort import Cohort
from boldcast.models.protocol import Fitted, Recipe
from boldcast.models.threshold import best_threshold
from boldcast.study.errors import StudyError


@dataclass(frozen=True)
class SplitResult:
    fitted: Fitted
    threshold: float
    tables: dict[str, pd.DataFrame]
    """predictions, inner_predictions and history."""


def part(cohort: Cohort, split: pd.DataFrame, role: str) -> Cohort:
    """The samples that have `role` in one split's rows, each with its `cohort` and `group`."""
    people = split[split["role"] == role].groupby("participant_id")[["cohort", "group"]].first()
    own = cohort.table[cohort.table["participant_id"].isin(people.index)]
    return replace(
        cohort, table=own.assign(**{n: own["participant_id"].map(people[n]) for n in people})
    )


def fit_split(recipe: Recipe, cohort: Cohort, split: pd.DataFrame) -> SplitResult:
    number = int(split["split"].iloc[0])
    train, validation, test = (part(cohort, split, role) for role in (TRAIN, VALIDATION, TEST))
    if any(len(set(side.labels)) < 2 for side in (train, validation)):
        raise StudyError(
            f"{recipe.name}: too few participants have its inputs, so that split {number} has only "
            "one class to learn from. Run it on an atlas that every site has."
        )
    seed = int(np.random.SeedSequence([recipe.seed, number + 1]).generate_state(1)[0])
    training = recipe.model.fit(replace(recipe, seed=seed), train, validation)
    threshold = training.threshold or best_threshold(validation.labels, training.validation)[0]

    def rows(side: Cohort, answers: pd.DataFrame) -> pd.DataFrame:
        names = side.table[["scan_id", "participant_id", "cohort"]].astype(str)
        return (
            names.assign(split=number, label=side.labels).join(answers).assign(threshold=threshold)
        )

    inner = pd.DataFrame({"probability": training.validation}, validation.table.index)
    history = pd.DataFrame(training.history)
    history.insert(0, "split", number)
    tables = {
        "predictions": rows(test, recipe.answers(training.fitted, test)),
        "inner_predictions": rows(validation, inner),
        "history": history,
    }
    return SplitResult(training.fitted, threshold, tables)
