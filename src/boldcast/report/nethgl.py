"""NetHGL's interpretation."""

from typing import Any

import numpy as np
import pandas as pd

from boldcast.report.brain_plots import brain_map, draw_chords, has_centres
from boldcast.report.figures import BLUE, ORANGE, Picture, new_figure, saved
from boldcast.report.section import Block, Section
from boldcast.report.tables import Table, interval
from boldcast.study import paths

_MODERATION = {
    "p_fwer": "Family-wise p",
    "control_odds_ratio": "Control OR",
    "active_odds_ratio": "Active OR",
}
_OCCLUSION = {"network": "Network", "auc_loss": "AUC lost", "logit_change": "Change in logit"}


def blocks(model: str, tables: dict[str, pd.DataFrame], settings: dict[str, Any]) -> list[Block]:
    occlusion = tables["occlusion"]
    found: list[Block] = [
        f"The model depends most on {', '.join(occlusion['network'].head(3))}. Occlusion shows "
        "where its signal is. Attention balance shows how it passes messages, and does not locate "
        "a signal.",
        _bars(model, occlusion),
    ]
    details: list[Block] = [
        Table("occlusion", occlusion[list(_OCCLUSION)].rename(columns=_OCCLUSION))
    ]
    if (association := tables.get("association")) is not None:
        found += _balance_map(model, association, settings["networks"])
        found.append(_chords(model, tables["pair_balance"], list(association["network"])))
        details += _association_tables(association, tables["perturbation"])
    for name in ("moderation", "pair_moderation"):
        if name in tables:
            sentence, table = _moderation(name, tables[name])
            found.append(sentence)
            details.append(table)
    return [*found, Section("Tables", details, folded=True)]


def _balance_map(model: str, association: pd.DataFrame, column: str) -> list[Picture]:
    rois = pd.read_parquet(paths.feature_table(paths.atlases_of(model)[0], "rois"))
    if not has_centres(rois):
        return []
    values = rois[column].fillna("none").map(association.set_index("network")["contrast"])
    figure = brain_map(rois, values.to_numpy(float), "Standard deviations")
    caption = (
        "Network balance, remitted minus depressed. Red: more outgoing attribution in remitted "
        "scans. Each place takes its nearest ROI centre's value."
    )
    return [saved(figure, f"balance-{model}", caption)]


def _association_tables(association: pd.DataFrame, perturbation: pd.DataFrame) -> list[Table]:
    odds = "Odds of remission for one SD of balance, adjusted for days, age and sex if they vary."
    edges = "Deleting a network's edges (necessity) or keeping only them (sufficiency)."
    ranked = perturbation.sort_values(["p", "effect"], ascending=[True, False])
    return [
        _odds_table("association", association, {"contrast": "Contrast", "p_holm": "Holm p"}, odds),
        Table("perturbation", ranked, f"{edges} The other networks are the controls."),
    ]


def _moderation(name: str, table: pd.DataFrame) -> tuple[str, Table]:
    first, family = table.iloc[0], "network balances"
    if "source" in table:
        family = f"pair balances of {first['source']}, chosen after the fact"
    passed = ", ".join(table["network"][table["p_fwer"] < 0.05]) or "none"
    arms = f"{first['active_arm']} against {first['control_arm']}"
    return (
        f"Of the {len(table)} {family}, these interact with the arm after correction: {passed}.",
        _odds_table(name, table, _MODERATION, f"The interaction of the {family}, with {arms}."),
    )


def _odds_table(name: str, table: pd.DataFrame, extra: dict[str, str], about: str) -> Table:
    shown = table[["network", "p", *extra]].rename(columns=extra | {"network": "Network"})
    shown.insert(1, "Odds ratio", table.apply(interval, axis=1, value="odds_ratio"))
    return Table(name, shown.sort_values("p"), about)


def _bars(model: str, occlusion: pd.DataFrame) -> Picture:
    figure, top = new_figure(10, 3.4), occlusion.head(40)
    panels = figure.subplots(2, 1, sharex=True)
    for axes, column, colour in zip(
        panels, ("auc_loss", "logit_change"), (ORANGE, BLUE), strict=True
    ):
        axes.bar(range(len(top)), top[column], color=colour)
        axes.set_ylabel(_OCCLUSION[column])
    panels[1].set_xticks(range(len(top)), top["network"], rotation=45, ha="right")
    caption = "Each network's input replaced by its training mean, on held-out scans."
    return saved(figure, f"occlusion-{model}", caption)


def _chords(model: str, balances: pd.DataFrame, networks: list[str]) -> Picture:
    groups = list(balances.groupby(["arm", "label"]))[:8]
    rows, columns = -(-len(groups) // 4), min(len(groups), 4)
    figure = new_figure(2.9 * columns, 3.1 * rows)
    place = {name: at for at, name in enumerate(networks)}
    for position, ((arm, label), pairs) in enumerate(groups):
        forward = pairs[pairs["balance"] > 0]
        strongest = forward.nlargest(int(np.ceil(len(forward) / 4)), "balance")
        chords = [
            (place[pair.source], place[pair.target], pair.balance)
            for pair in strongest.itertuples()
        ]
        axes = figure.add_subplot(rows, columns, position + 1)
        draw_chords(axes, networks, chords, arrows=True)
        axes.set_title(f"{arm}, {'remitted' if label else 'depressed'}")
    caption = "The top quarter of pairs by balance in each subgroup. Arrows show the net direction."
    return saved(figure, f"chords-{model}", caption)
