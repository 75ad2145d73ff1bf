"""All models' result tables, joined for the report."""

from dataclasses import dataclass

import pandas as pd

from boldcast.models.registry import RECOMMENDED
from boldcast.report.tables import Table
from boldcast.study import paths


@dataclass(frozen=True)
class Results:
    metrics: pd.DataFrame
    predictions: pd.DataFrame
    subgroups: pd.DataFrame
    decision_curves: pd.DataFrame
    comparisons: pd.DataFrame
    names: dict[str, str]
    """For each <id>/<inputs>, the model that it is."""
    labels: dict[str, str]
    """For each <id>/<inputs>, what the report calls it."""

    @classmethod
    def read(cls, recipes: dict[str, dict]) -> Results:
        def joined(table: str) -> pd.DataFrame:
            parts = [pd.read_parquet(paths.model_table(m, table)).assign(model=m) for m in recipes]
            return pd.concat(parts, ignore_index=True)

        ids, labels = [model.partition("/")[0] for model in recipes], {}
        for (model, recipe), own in zip(recipes.items(), ids, strict=True):
            remarks = paths.atlases_of(model) if ids.count(own) > 1 else []
            remarks += ["transductive"] * bool(recipe["settings"].get("transductive"))
            labels[model] = f"{own} ({', '.join(remarks)})" if remarks else own
        tables = map(joined, ("metrics", "predictions", "subgroups", "decision_curve"))
        metrics, predictions, subgroups, curves = tables
        names = {model: recipe["name"] for model, recipe in recipes.items()}
        comparisons = pd.read_parquet(paths.COMPARISONS)
        return cls(metrics, predictions, subgroups, curves, comparisons, names, labels)

    @property
    def cohorts(self) -> list[str]:
        return list(self.metrics["cohort"].unique())

    @property
    def recommended(self) -> str | None:
        return next((model for model, name in self.names.items() if name == RECOMMENDED), None)

    def metric(self, name: str, cohort: str) -> pd.DataFrame:
        """By model, highest first."""
        own = self.metrics[(self.metrics["cohort"] == cohort) & (self.metrics["metric"] == name)]
        return own.set_index("model").sort_values("value", ascending=False)

    def compared(self, cohort: str) -> pd.DataFrame:
        return self.comparisons[self.comparisons["cohort"] == cohort]

    def table(self, name: str, by_model: pd.DataFrame, about: str) -> Table:
        labelled = by_model.rename(index=self.labels).rename_axis("Model")
        return Table(name, labelled.reset_index(), about)
