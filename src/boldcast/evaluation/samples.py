"""The samples that a model gets, from a study's results."""

from pathlib import Path

import pandas as pd

from boldcast.models.cohort import Cohort, Features
from boldcast.models.registry import MODELS
from boldcast.study import paths


def usable_samples(with_scans: bool) -> pd.DataFrame:
    samples = pd.read_parquet(paths.OUTCOMES)
    return included(samples, Path()) if with_scans else samples


def included(samples: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Return each participant's included scans from their latest session that has any, with each
    scan's TR, motion and signature."""
    scans = pd.read_parquet(folder / paths.SCANS).query("status == 'included'")
    scans = scans[["scan_id", "tr", "mean_displacement_mm", "signature"]]
    samples = samples.merge(scans, on="scan_id")
    samples = samples[~samples["scan_id"].isin(find_conflicting_copies(samples, folder))]
    if "sessions_ago" in samples:
        latest = samples.groupby("participant_id")["sessions_ago"].transform("min")
        samples = samples[samples["sessions_ago"] == latest].reset_index(drop=True)
    return samples.assign(mean_fd=samples.pop("mean_displacement_mm").fillna(samples["mean_fd"]))


def find_conflicting_copies(samples: pd.DataFrame, output_directory: Path = Path()) -> list[str]:
    """Return the scans that are copies of one another under both labels. One label is wrong."""
    if "label" not in samples:
        return []
    pairs = pd.read_parquet(output_directory / paths.DUPLICATES)[["scan_id", "copy_id"]]
    labels = samples.set_index("scan_id")["label"]
    first, second = (labels.reindex(pairs[column]).to_numpy(float) for column in pairs)
    is_conflict = abs(first - second) == 1
    return sorted(set(pairs[is_conflict].to_numpy().ravel()))


def cohort_for(
    name: str, atlas: str | None, samples: pd.DataFrame, folder: Path = Path()
) -> Cohort:
    """`atlas` may be several, joined by +. Only scans that have them all are kept."""
    if MODELS[name].reads in ("clinical", "course", "questions"):
        visits = samples.drop_duplicates(["participant_id", "visit"]).assign(scan_id=None)
        if "signature" in samples:
            signatures = samples.groupby("participant_id")["signature"].agg(" ".join)
            visits["signature"] = visits["participant_id"].map(signatures)
        return Cohort(visits)
    if atlas is None:
        return Cohort(samples)
    tables = [folder / paths.feature_table(own, "rois") for own in atlas.split("+")]
    for rois in tables:
        present = pd.read_parquet(rois.with_stem("nodes"), columns=["scan_id"])
        samples = samples[samples["scan_id"].isin(present["scan_id"])]
    scans = set(samples["scan_id"])
    first, *more = (Features(pd.read_parquet(rois), rois.parent, scans) for rois in tables)
    return Cohort(samples, first, tuple(more))
