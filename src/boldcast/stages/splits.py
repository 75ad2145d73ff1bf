"""The participants' roles in each split, which all of a study's models share."""

import pandas as pd

from boldcast.connectome import parquet
from boldcast.evaluation.samples import usable_samples
from boldcast.evaluation.splits import groups_of, make_splits
from boldcast.study import paths
from boldcast.study.jobs import Job, Record
from boldcast.study.schema import Evaluation


def run(job: Job) -> Record:
    with_scans = job.settings["with_scans"]
    samples = usable_samples(with_scans).dropna(subset="label")
    copies = (
        pd.read_parquet(paths.DUPLICATES)[["scan_id", "copy_id"]].to_numpy() if with_scans else []
    )
    samples["group"] = groups_of(samples, copies)
    splits = make_splits(samples, Evaluation(**job.settings["evaluation"]))
    parquet.save(splits, paths.SPLITS, job.settings)
    return Record({"splits": paths.SPLITS})
