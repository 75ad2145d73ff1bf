"""What an interpretation works from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from boldcast.evaluation.fitting import part
from boldcast.evaluation.splits import FINAL, TEST, TRAIN, VALIDATION
from boldcast.models.cohort import Cohort
from boldcast.models.protocol import Fitted, Recipe


@dataclass(frozen=True)
class Evidence:
    recipe: Recipe
    tests: dict[int, Cohort]
    """Each split's test part, where it has one."""
    training: Cohort
    """Everyone whom the final model learned from."""
    load: Callable[[int], Fitted]
    """A split's model, which is read only when needed."""

    def held_out(self) -> Iterator[tuple[int, Fitted, Cohort]]:
        return ((split, self.load(split), cohort) for split, cohort in self.tests.items())

    @classmethod
    def of(
        cls, recipe: Recipe, cohort: Cohort, splits: pd.DataFrame, load: Callable[[int], Fitted]
    ) -> "Evidence":
        tests = {n: part(cohort, rows, TEST) for n, rows in splits.groupby("split", sort=False)}
        final = splits[splits["split"] == FINAL]
        training = part(cohort, final, TRAIN) + part(cohort, final, VALIDATION)
        return cls(recipe, {n: test for n, test in tests.items() if len(test)}, training, load)
