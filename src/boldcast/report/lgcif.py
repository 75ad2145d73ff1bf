"""LGCIF-GNN's interpretation."""

from typing import Any

import numpy as np
import pandas as pd

from boldcast.connectome.connectivity import as_matrix
from boldcast.report.brain_plots import draw_chords, has_centres
from boldcast.report.figures import BLUE, ORANGE, Picture, new_figure, saved
from boldcast.report.section import Block, Section
from boldcast.report.tables import Table
from boldcast.study import paths

_KINDS = {"roi": "ROI", "clinical": "clinical feature"}


def blocks(model: str, tables: dict[str, pd.DataFrame], settings: dict[str, Any]) -> list[Block]:
    attention = tables["modality_attention"].drop(columns=["scan_id", "participant_id", "split"])
    shares = ", ".join(f"{view} {weight:.2f}" for view, weight in attention.mean().items())
    found: list[Block] = [f"Mean attention on held-out patients: {shares}."]
    for kind, masking in tables["masking"].groupby("kind", sort=False):
        agreement = tables["masking_stability"].set_index("kind")["rank_correlation"][kind]
        by_split = tables["masking_by_split"][tables["masking_by_split"]["kind"] == kind]
        found.append(_masking(model, str(kind), masking, by_split, agreement))
    if "degree" in tables:
        rois = pd.read_parquet(paths.feature_table(paths.atlases_of(model)[0], "rois"))
        found.append(_connectivity(model, tables["learned_connectivity"]))
        if has_centres(rois):
            found.append(_glass_brain(model, rois.assign(degree=tables["degree"]["degree"])))
    about = "“In top ten” is the share of splits in which it was among the ten most needed."
    return [*found, Section("Tables", [Table("masking", tables["masking"], about)], folded=True)]


def _masking(
    model: str, kind: str, masking: pd.DataFrame, by_split: pd.DataFrame, agreement: float
) -> Picture:
    top, figure = masking.head(15), new_figure(10, 4)
    figure.set_layout_engine("constrained", rect=(0, 0, 0.94, 1))  # Room for the petals' names.
    heat, rose = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2, projection="polar")
    losses = by_split.pivot(index="name", columns="split", values="auc_loss").loc[top["name"]]
    limit = np.nanmax(abs(losses.to_numpy())) or 1
    figure.colorbar(
        heat.imshow(losses, "RdBu_r", vmin=-limit, vmax=limit, aspect="auto"), label="AUC lost"
    )
    heat.set_yticks(range(len(top)), top["name"])
    heat.set_xticks(
        range(losses.shape[1]), ["final" if n < 0 else str(n + 1) for n in losses.columns]
    )
    heat.set_xlabel("Split")
    petals = top.head(10)
    angles = np.linspace(0, 2 * np.pi, len(petals), endpoint=False)
    rose.bar(angles, petals["auc_loss"].clip(lower=0), 5.6 / max(len(petals), 6), color=ORANGE)
    rose.set_xticks(angles, petals["name"], size=7)
    rose.set_yticks([round(rose.get_ylim()[1], 3)])
    for label, angle in zip(rose.get_xticklabels(), angles, strict=True):
        label.set_horizontalalignment("left" if np.cos(angle) > 0 else "right")
    rose.tick_params(axis="y", labelsize=7)
    caption = f"AUC lost when each {_KINDS[kind]} is masked: by split, and the mean of the top ten."
    if not np.isnan(agreement):
        caption += f" Two splits' rankings correlate {agreement:.2f} on average."
    return saved(figure, f"masking-{kind}-{model}", caption)


def _connectivity(model: str, edges: pd.DataFrame) -> Picture:
    figure = new_figure(10, 4.2)
    matrix, circle = figure.subplots(1, 2)
    limit = abs(edges["difference"]).max() or 1
    image = matrix.imshow(
        as_matrix(edges["difference"].to_numpy()), "RdBu_r", vmin=-limit, vmax=limit
    )
    matrix.set(xlabel="ROI", ylabel="ROI")
    figure.colorbar(image, label="Remitted minus not")
    strongest = pd.concat([edges.nlargest(5, "difference"), edges.nsmallest(5, "difference")])
    names = sorted({*strongest["roi"], *strongest["other"]})
    chords = [
        (names.index(e.roi), names.index(e.other), e.difference) for e in strongest.itertuples()
    ]
    draw_chords(circle, names, chords, arrows=False)
    caption = (
        "The learned connectivity of held-out patients, remitted minus not, with its five most "
        "raised (orange) and lowered (blue) connections. These are descriptive, and untested."
    )
    return saved(figure, f"learned-{model}", caption)


def _glass_brain(model: str, rois: pd.DataFrame) -> Picture:
    from nilearn.plotting import plot_glass_brain

    top, figure = rois.nlargest(10, "degree"), new_figure(10, 3)
    figure.set_layout_engine("none")
    display = plot_glass_brain(None, figure=figure)
    display.add_markers(top[["x", "y", "z"]].to_numpy(), BLUE, 60)
    caption = f"The ten regions whose learned connections differ most: {', '.join(top['name'])}."
    return saved(figure, f"degree-{model}", caption)
