"""How well each model predicted, and how the models compare."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from boldcast.evaluation.splits import CROSS_VALIDATION
from boldcast.report.curves import decision_figure, performance_figure
from boldcast.report.results import Results
from boldcast.report.section import Block, Section
from boldcast.report.tables import Table, interval

_METRICS = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "f1": "F1",
    "brier": "Brier score",
    "pooled_calibration_slope": "Calibration slope",
}
_ABLATION_METRICS = ["AUC", "Balanced accuracy", "Specificity", "Sensitivity", "F1"]
_P_VALUES = {"p_holm": "p", "p_normal_holm": "Bootstrap p, normal", "p_t_holm": "Bootstrap p, t"}


def performance(results: Results) -> Section:
    section = Section("How well the models did")
    for position, cohort in enumerate(results.cohorts, start=1):
        cells, compared = _cells(results, cohort), results.compared(cohort)
        about = (
            "Means over splits, with 95% intervals from resampling participants. The calibration "
            "slope is over all splits together, and is ideally 1. Remission is the positive class, "
            "and no threshold was chosen on a test part."
        )
        if cohort == CROSS_VALIDATION:
            about += " These intervals leave out the variation in training, so they are too narrow."
        blocks: list[Block] = [
            performance_figure(results, cohort, position),
            results.table(f"metrics-{cohort}", cells, about),
            *_ablations(results, compared, cells),
            decision_figure(results, cohort, position),
            Section("Every comparison", [_comparisons(results, compared, cohort)], folded=True),
        ]
        title = cohort.capitalize() if cohort == CROSS_VALIDATION else cohort
        section.blocks.append(Section(title, blocks))
    return section


def _cells(results: Results, cohort: str) -> pd.DataFrame:
    own = results.metrics[results.metrics["cohort"] == cohort]
    texts = own.assign(text=own.apply(interval, axis=1).str.replace(" [", "\n["))
    abstains = results.metric("coverage", cohort)["value"].min() < 1
    shown = _METRICS | ({"coverage": "Answered"} if abstains else {})
    order = dict.fromkeys([*results.metric("auc", cohort).index, *own["model"]])
    cells = texts.pivot(index="model", columns="metric", values="text")
    return cells.reindex(index=list(order), columns=list(shown)).rename(columns=shown)


def _ablations(results: Results, compared: pd.DataFrame, cells: pd.DataFrame) -> Iterator[Table]:
    for family, rows in compared[compared["family"].str.endswith(" ablations")].groupby("family"):
        table = cells.loc[[*rows["against"], rows["model"].iloc[0]], _ABLATION_METRICS]
        table.insert(1, "Change in AUC", [*-rows["difference"], np.nan])
        table["p"] = [*rows["p_holm"], np.nan]
        yield results.table(str(family), table, "Ablations, against the full model.")


def _comparisons(results: Results, compared: pd.DataFrame, cohort: str) -> Table:
    differences = [interval(row, "difference", digits=3) for _, row in compared.iterrows()]
    columns = {
        "Model": compared["model"].replace(results.labels),
        "Against": compared["against"].replace(results.labels),
        "Difference in AUC": differences,
        "Verdict": compared["verdict"],
    }
    table = pd.DataFrame(columns).join(compared[list(_P_VALUES)].rename(columns=_P_VALUES))
    test = "the corrected repeated t-test" if cohort == CROSS_VALIDATION else "the bootstrap"
    about = f"The interval, p and verdict come from {test}. Each p has Holm's correction."
    return Table(f"comparisons-{cohort}", table, about)
