"""The treatment-benefit model's section."""

from typing import Any

import pandas as pd

from boldcast.report.curves import calibration_points
from boldcast.report.figures import BLUE, GREY, Picture, new_figure, saved
from boldcast.report.section import Block, Section
from boldcast.report.tables import Table, interval
from boldcast.study import paths

_CLAIMS = {
    "better": "so the recommendation did better",
    "worse": "so the recommendation did worse",
    "not shown": "so the recommendation was not shown to do better",
}


def blocks(model: str, tables: dict[str, pd.DataFrame], settings: dict[str, Any]) -> list[Block]:
    found: list[Block] = [
        f"In {row['cohort']}, an estimated {row['recommended']:.1%} would remit on their "
        f"recommended arm, and {row['single_best']:.1%} on the best single one. The difference is "
        f"{interval(row, 'gain', digits=3)}, {_CLAIMS[row['verdict']]}. Both choose among the arms "
        "of each patient's own trial."
        for _, row in tables["recommendation"].iterrows()
    ] or ["No trial compares two arms, so the recommendation cannot be tested."]
    if (confounded := tables["confounding"].query("confounded"))["arm"].any():
        about = (
            "Treatment is confounded with trial: no chain of trials links these arms, so "
            "their ranking may only reflect their trials."
        )
        found.append(Table("confounding", confounded.drop(columns="confounded"), about))
    found.append(_calibration(model, pd.read_parquet(paths.model_table(model, "predictions"))))
    if len(tables["sensitivity"]):
        found.append(_sensitivity(model, tables["sensitivity"], tables["selection"]))
    failed = tables["pooling"].query("not passed")["feature"].unique()
    if len(failed):
        found.append(f"These features' questions agree poorly after equating: {', '.join(failed)}.")
    missing = tables["missingness"].pivot(index="feature", columns="study", values="missing")
    details: list[Block] = [
        Table(
            "selection",
            tables["selection"],
            "CancelOut's ranking in the final model. A dropped feature is constant, or "
            "missing from a whole arm.",
        ),
        Table(
            "pooling",
            tables["pooling"],
            "How each question was put on its feature's scale, with the validity checks.",
        ),
        Table(
            "missingness", missing.reset_index(), "The share of each trial that lacks each feature."
        ),
    ]
    about = "The shortest questionnaire that yields the selected features."
    return [
        *found,
        Table("questionnaire", tables["questionnaire"], about),
        Section("Tables", details, folded=True),
    ]


def _calibration(model: str, predictions: pd.DataFrame) -> Picture:
    figure = new_figure(5.5, 3.4)
    axes = figure.subplots()
    for arm, own in predictions.groupby("arm"):
        axes.plot(*calibration_points(own, 4), ".-", label=f" {arm}")
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    axes.set(xlabel="Predicted chance of remission", ylabel="Share who remitted")
    figure.legend(loc="outside right upper")
    return saved(figure, f"arms-{model}", "Calibration on held-out patients by arm, in quarters.")


def _sensitivity(model: str, curves: pd.DataFrame, selection: pd.DataFrame) -> Picture:
    names = [name for name in selection["feature"] if name in set(curves["feature"])][:10]
    rows, columns = -(-len(names) // 5), min(len(names), 5)
    figure = new_figure(2 * columns + 0.4, 1.8 * rows + 0.2)
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, name in zip(panels, names, strict=False):
        own = curves[curves["feature"] == name]
        axes.plot(own["value"], own["probability"], color=BLUE)
        axes.set_title(name, size=8)
    for axes in panels[len(names) :]:
        axes.set_axis_off()
    caption = (
        "Mean predicted remission with one feature set to each value, for the highest-ranked "
        "features."
    )
    return saved(figure, f"sensitivity-{model}", caption)
