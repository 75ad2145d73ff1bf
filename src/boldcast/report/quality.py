"""Quality control: who was included, and how far the cohort's connectivity can be trusted."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import pdist

from boldcast.connectome import parquet
from boldcast.connectome.connectivity import as_matrix
from boldcast.connectome.quality import MIN_SCANS, EdgeQuality, edge_quality
from boldcast.evaluation.samples import find_conflicting_copies
from boldcast.report.figures import BLUE, GREY, ORANGE, Picture, new_figure, saved
from boldcast.report.section import Block, Section
from boldcast.report.tables import Table
from boldcast.study import paths
from boldcast.study.errors import counted, kind_of, listed
from boldcast.study.jobs import Record

MOST_PICTURED = 40
_CAPTIONS = {
    "carpet": "Head motion, over each ROI's signal before denoising.",
    "coregistration": "The mean BOLD image, with the T1w's white matter outlined.",
    "normalization": "The T1w in template space, with the template's brain tissue outlined.",
}
_SHOWN = {
    "scan_id": "Scan",
    "site": "Site",
    "status": "Status",
    "reason": "Reason",
    "volumes": "Volumes",
    "censored_volumes": "Censored",
    "kept_seconds": "Kept s",
    "degrees_of_freedom": "Degrees of freedom",
    "mean_fd": "Mean FD mm",
    "missing_rois": "Missing ROIs",
    "t1w_alignment": "T1w alignment",
    "bold_alignment": "BOLD alignment",
}


def inclusion(scans: pd.DataFrame, notes: list[str]) -> Section:
    fate = (
        scans["reason"]
        .fillna("")
        .map(lambda why: f"Excluded: {kind_of(why)}" if why else "Included")
    )
    outcome = scans["label"].map({1: "Remitted", 0: "Not remitted"}).fillna("No outcome")
    flow = (
        pd.crosstab(fate, outcome)
        if scans["label"].notna().any()
        else pd.DataFrame(index=fate.unique())
    )
    flow = flow.assign(All=fate.value_counts()).sort_index(key=lambda names: names == "Included")
    flow = pd.concat([flow.sum().to_frame("Found").T, flow]).rename_axis("Scans").reset_index()
    noted = scans.assign(note=scans["notes"].str.split("\n")).explode("note")
    alike = [
        f"{counted(len(ids), 'scan')} ({listed(ids, 3)}): {note}."
        for note, ids in noted.groupby("note")["scan_id"]
    ]
    return Section("Who was included", [Table("inclusion", flow), *notes, *alike[:30]])


def cohort_quality(scans: pd.DataFrame, atlases: list[str]) -> Section:
    pairs = pd.read_parquet(paths.DUPLICATES)
    section = Section("Quality of the cohort")
    if len(pairs):
        about = (
            "The two scans of each pair have the same time courses, and so are copies. Each pair "
            "is kept on one side of every split. Find out whose they are."
        )
        if conflicting := find_conflicting_copies(scans):
            about += (
                f" No model sees those that are filed under both outcomes: {listed(conflicting)}."
            )
        section.blocks.append(Table("duplicates", pairs, about))
    else:
        section.blocks.append("No scan is a copy of another.")
    firsts = (
        scans.query("status == 'included'").drop_duplicates("participant_id").set_index("scan_id")
    )
    for atlas in atlases:
        table = paths.feature_table(atlas, "connectivity")
        own = firsts[firsts.index.isin(pd.read_parquet(table, columns=["scan_id"])["scan_id"])]
        if len(own):
            rois = pd.read_parquet(paths.feature_table(atlas, "rois"))
            edges = edge_quality(parquet.arrays(table, "fisher_z", set(own.index)), own)
            blocks = [_edge_figure(atlas, rois, edges), *_coverage(atlas, rois)]
            section.blocks.append(Section(atlas, blocks, folded=atlas != atlases[0]))
    return section


def each_scan(scans: pd.DataFrame, records: dict[str, str]) -> Section:
    ordered = scans.sort_values(["status", "mean_fd"], ascending=[True, False])
    table = ordered[list(_SHOWN)].dropna(axis=1, how="all").rename(columns=_SHOWN)
    section = Section("Each scan", [Table("scans", table, "Click a heading to sort.")])
    imaged = scans[scans["scan_id"].isin(records)]
    ranks = [imaged["bold_alignment"], imaged["t1w_alignment"], -imaged["mean_fd"]]
    concern = pd.concat([values.rank() for values in ranks], axis=1).min(axis=1)
    chosen = imaged.assign(concern=concern).sort_values(["concern", "scan_id"]).head(MOST_PICTURED)
    if len(imaged) > len(chosen):
        section.blocks.append(
            f"These {len(chosen)} of {len(imaged)} scans have the poorest alignment or the most "
            "motion. Every scan's pictures are in imaging/sub-*/figures/."
        )
    for position, scan in enumerate(chosen.itertuples()):
        found = Record.read(records[scan.scan_id]).pictures
        blocks: list[Block] = [
            Picture(Path(found[k]), text) for k, text in _CAPTIONS.items() if k in found
        ]
        title = scan.scan_id + (f" (excluded: {scan.reason})" if scan.status == "excluded" else "")
        section.blocks.extend([Section(title, blocks, folded=position > 0)] if blocks else [])
    return section


def _coverage(atlas: str, rois: pd.DataFrame) -> list[Block]:
    missing, scans = np.zeros(len(rois)), 0
    for _, features in parquet.arrays(paths.feature_table(atlas, "nodes"), "features"):
        missing, scans = missing + np.isnan(features[:, 0]), scans + 1
    covered = parquet.arrays(paths.feature_table(atlas, "timeseries"), "coverage")
    table = pd.DataFrame({"ROI": rois["name"], "Scans missing": missing, "Share": missing / scans})
    table["Mean coverage"] = pd.DataFrame(values for _, values in covered).mean().astype(float)
    table = table[(missing > 0) | (table["Mean coverage"] < 0.9)].dropna(axis=1, how="all")
    if table.empty:
        return ["No ROI is missing in any included scan, or poorly covered."]
    about = "ROIs that are missing in some scan, or under 90% covered. Models impute missing ROIs."
    worst_first = Table(f"coverage-{atlas}", table.sort_values("Share", ascending=False), about)
    return [
        Section(f"Missing or poorly covered: {counted(len(table), 'ROI')}", [worst_first], True)
    ]


def _edge_figure(atlas: str, rois: pd.DataFrame, edges: EdgeQuality) -> Picture:
    centres = rois[["x", "y", "z"]].to_numpy(float)
    with_motion = edges.motion_correlation is not None
    with_distance = with_motion and np.isfinite(centres).all()
    count = 1 + with_motion + with_distance + (edges.site_share is not None)
    figure = new_figure(max(2.7 * count, 3.6), 2.7)
    panels = iter(figure.subplots(1, count, squeeze=False)[0])
    order = np.argsort(rois["network"].fillna("").to_numpy(), kind="stable")
    axes, limit = next(panels), np.nanpercentile(abs(edges.mean), 99.5)
    image = axes.imshow(as_matrix(edges.mean)[order][:, order], "RdBu_r", vmin=-limit, vmax=limit)
    axes.set(title="Mean Fisher z", xticks=[], yticks=[], xlabel="ROIs, by network")
    figure.colorbar(image, shrink=0.7)
    caption = ["Connectivity, from one scan of each participant."]
    if (r := edges.motion_correlation) is not None:
        known, n = np.isfinite(r), edges.motion_scans
        axes, grid = next(panels), np.linspace(-1, 1, 201)
        null = stats.beta(n / 2 - 1, n / 2 - 1, loc=-1, scale=2)
        axes.hist(r[known], 60, density=True, color=BLUE)
        axes.plot(grid, null.pdf(grid), color=GREY, label="by chance")
        axes.set(title="QC-FC", xlabel="Correlation with motion", yticks=[])
        axes.legend(handlelength=1)
        caption.append(
            f"Over {n} participants, an edge's median absolute correlation with mean displacement "
            f"is {np.median(abs(r[known])):.2f}; chance alone gives {null.ppf(0.75):.2f}."
        )
        if with_distance:
            axes, distance = next(panels), pdist(centres)[known]
            axes.hexbin(distance, r[known], gridsize=35, cmap="Blues", mincnt=1, linewidths=0)
            bins = pd.DataFrame({"mm": distance, "r": r[known]}).groupby(distance // 15).mean()
            axes.plot(bins["mm"], bins["r"], color=ORANGE)
            axes.set(title="QC-FC by distance", xlabel="Distance between ROIs (mm)")
            rho = stats.spearmanr(distance, r[known]).statistic
            caption.append(f"Its rank correlation with distance is {rho:.2f}.")
    else:
        caption.append(f"QC-FC needs the motion of {MIN_SCANS} participants or more.")
    if (share := edges.site_share) is not None:
        axes = next(panels)
        axes.hist(100 * share[np.isfinite(share)], 60, color=BLUE)
        axes.set(title="Site effects", xlabel="Variance between sites (%)", yticks=[])
        caption.append(f"Site explains a median {np.nanmedian(share):.1%} of an edge's variance.")
    return saved(figure, f"quality-{atlas}", " ".join(caption))
