"""Scoring new samples with a saved model."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from boldcast.evaluation import applicability
from boldcast.evaluation.samples import cohort_for
from boldcast.models.bundle import Bundle

_AT_ONCE = 500
_NOT_ANSWERS = ["scan_id", "participant_id", "threshold", "in_training", "unlike_training"]


def score_new(bundle: Bundle, samples: pd.DataFrame, results: Path = Path()) -> pd.DataFrame:
    recipe, parts = replace(bundle.recipe, device="cpu"), []
    people = samples["participant_id"].factorize()[0]
    for _, some in samples.groupby(people // _AT_ONCE) if len(samples) else [(0, samples)]:
        cohort = cohort_for(recipe.name, bundle.inputs["atlas"], some, results)
        table = cohort.table[["scan_id", "participant_id"]].astype(str)
        table = table.join(recipe.answers(bundle.fitted, cohort)).assign(threshold=bundle.threshold)
        table = table.join(applicability.assess(recipe, bundle.training, cohort))
        if recipe.columns and not cohort.features:  # With no input, there is nothing to score.
            answers = table.columns.difference(_NOT_ANSWERS)
            has_input = cohort.table[recipe.columns].notna().any(axis=1)
            table[answers] = table[answers].where(has_input, axis=0)
        parts.append(table)
    return pd.concat(parts, ignore_index=True)
