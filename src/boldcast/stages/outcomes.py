"""Each sample's label, with what was known of it at the time of prediction."""

import pandas as pd

from boldcast.connectome import parquet
from boldcast.study import paths
from boldcast.study.jobs import Job, Record


def run(job: Job) -> Record:
    columns, types = job.context["columns"], job.context["types"]
    parquet.save(pd.DataFrame(columns).astype(types), paths.OUTCOMES, job.settings)
    return Record({"outcomes": paths.OUTCOMES})
