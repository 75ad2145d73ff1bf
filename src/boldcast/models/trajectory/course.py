"""A cohort's ratings at the three times of a trial: the start, the time of prediction, the end."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from boldcast.models.protocol import Recipe

REMISSION, RESPONSE, NON_RESPONSE = "remission", "response", "non-response"
START, MIDDLE, END = range(3)


@dataclass(frozen=True)
class Course:
    totals: np.ndarray
    """(patients, 3), NaN where not rated. The end is known only along with the label."""
    items: np.ndarray
    """(patients, 3, items); there may be no items."""
    remitted: np.ndarray

    @classmethod
    def of(cls, recipe: Recipe, table: pd.DataFrame) -> "Course":
        ratings = np.stack(
            [table.reindex(columns=own).to_numpy(float) for own in recipe.settings["ratings"]],
            axis=1,
        )
        remitted = (
            table["label"].to_numpy(float) if "label" in table else np.full(len(table), np.nan)
        )
        return cls(ratings[:, :, 0], ratings[:, :, 1:], remitted)

    def __getitem__(self, rows: np.ndarray) -> "Course":
        return Course(self.totals[rows], self.items[rows], self.remitted[rows])

    def halved(self, time: int) -> np.ndarray:
        return self.totals[:, time] <= self.totals[:, START] / 2

    @property
    def outcomes(self) -> np.ndarray:
        return np.where(
            self.remitted == 1, REMISSION, np.where(self.halved(END), RESPONSE, NON_RESPONSE)
        )

    @property
    def completed(self) -> np.ndarray:
        return ~np.isnan(self.totals).any(axis=1)
