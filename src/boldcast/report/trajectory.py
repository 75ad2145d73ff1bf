"""The symptom-trajectory model's section."""

from typing import Any

import pandas as pd
from scipy.cluster import hierarchy

from boldcast.report.figures import BLUE, GREY, ORANGE, Picture, new_figure, saved
from boldcast.report.section import Block, Section
from boldcast.report.tables import Table, interval

_TIMES = ["Start", "Time of prediction", "Outcome"]


def blocks(model: str, tables: dict[str, pd.DataFrame], settings: dict[str, Any]) -> list[Block]:
    counts, symptoms = tables["completers"].iloc[0], tables["symptoms"]
    prognostic = list(symptoms["item"][symptoms["prognostic"]])
    if len(tables["rules"]):
        how = (
            f"Its prognostic symptoms are {', '.join(prognostic)}. It abstains where no rule "
            "applies."
        )
    else:
        cause = "No symptom met the three criteria" if len(symptoms) else "There are totals only"
        how = f"{cause}, so it gives the remission rate of each patient's path."
    found: list[Block] = [
        f"The final model has {counts['completers']} completers, of whom "
        f"{counts['remitters']} remitted. {how}",
        _paths(model, tables["strata"], tables["paths"]),
    ]
    if len(tables["rules"]):
        found.append(
            Table(
                "rules", tables["rules"], "The final model's rules, with their chance of remission."
            )
        )
    if len(accuracy := tables["rule_accuracy"]):
        shown = accuracy.assign(odds_ratio=accuracy.apply(interval, axis=1, value="odds_ratio"))
        about = (
            "Each split's rules on its held-out patients. Accuracy is over remission, response and "
            "non-response, and is tested against the paper's 0.53 and this cohort's "
            "commonest outcome."
        )
        found.append(Table("rule-accuracy", shown.drop(columns=["ci_low", "ci_high"]), about))
    if len(tables["symptom_tree"]):
        found.append(_symptoms(model, tables["symptom_tree"], tables["courses"], symptoms))
    details: list[Block] = [
        Table("paths", tables["paths"][["path", "patients", "share", "likelihood"]])
    ]
    if len(tables["associations"]):
        details.append(
            Table("associations", tables["associations"], "Do the rules serve some groups less?")
        )
    return [*found, Section("Tables", details, folded=True)]


def _paths(model: str, strata: pd.DataFrame, paths: pd.DataFrame) -> Picture:
    figure = new_figure(7, 3.6)
    axes, level = figure.subplots(), strata.set_index("stratum")[["lowest", "highest"]].mean(axis=1)
    for path in paths.itertuples():
        width = 1 + 9 * path.patients / paths["patients"].max()
        axes.plot(
            range(3),
            level[path.path.split("-")],
            color=f"C{path.strata[0] % 10}",
            linewidth=width,
            alpha=0.45,
        )
    for row in strata.itertuples():
        label = f"{row.stratum}: {row.lowest:g} to {row.highest:g}\nn = {row.patients}"
        box = {"facecolor": "white", "edgecolor": GREY}
        axes.text(row.time, level[row.stratum], label, ha="center", va="center", size=7, bbox=box)
    axes.set_xticks(range(3), _TIMES)
    axes.set(
        xlim=(-0.3, 2.3), ylim=(-2, (level.max() if len(level) else 0) + 4), ylabel="Total score"
    )
    return saved(
        figure,
        f"paths-{model}",
        "Strata and symptom dynamic paths. Width is the number of patients.",
    )


def _symptoms(
    model: str, tree: pd.DataFrame, courses: pd.DataFrame, symptoms: pd.DataFrame
) -> Picture:
    figure, names = new_figure(10, 3.6), list(symptoms["item"])
    clusters, *panels = figure.subplots(1, 3)
    hierarchy.dendrogram(
        tree.to_numpy(),
        labels=names,
        orientation="right",
        ax=clusters,
        leaf_font_size=7,
        link_color_func=lambda _: BLUE,
    )
    for label in clusters.get_yticklabels():
        label.set_color(
            ORANGE if symptoms["prognostic"][names.index(label.get_text())] else "black"
        )
    clusters.set_xticks([])
    ordered = symptoms.sort_values("prognostic", ascending=False, kind="stable")["item"]
    severest = courses[courses["path"].str[:2] == courses["path"].str[:2].max()]
    for axes, item in zip(panels, (ordered.iloc[0], ordered.iloc[-1]), strict=True):
        for path, own in severest[severest["item"] == item].groupby("path"):
            axes.errorbar(
                own["time"], own["mean"], 1.96 * own["standard_error"], label=path, capsize=2
            )
        axes.set_xticks(range(3), _TIMES)
        axes.set(title=item, ylim=(0, None))
    panels[0].legend()
    caption = (
        "Symptom clusters in the largest baseline stratum, prognostic ones in orange; and two "
        "symptoms' courses on the paths from the severest, with 95% intervals."
    )
    return saved(figure, f"symptoms-{model}", caption)
