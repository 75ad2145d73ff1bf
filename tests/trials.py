"""Clinical tables with known labels, and the samples that Boldcast makes of them."""

import numpy as np
import pandas as pd

from boldcast.clinical.outcomes import find_samples
from boldcast.clinical.tables import Clinical
from boldcast.study.scans import Scan
from boldcast.study.schema import Study

WEEK8 = {"scale": "hamd17", "visit": "week8"}
COUNT = 24
IDS = [f"sub-{number:02}" for number in range(COUNT)]
BASELINE = 18 + np.arange(COUNT) % 7
FINAL = np.where(np.arange(COUNT) % 2, 3, 9) + np.arange(COUNT) % 5
REMITTED = dict(zip(IDS, (FINAL <= 7).astype(int).tolist(), strict=True))


def make_wide_table(**columns):
    ratings = {"hamd17_baseline": BASELINE, "hamd17_week8": FINAL}
    return pd.DataFrame({"participant_id": IDS, "age": 20 + np.arange(COUNT)} | ratings | columns)


def make_long_table(visits=("baseline", "week8"), **columns):
    """Return a block of COUNT rows for each visit. The last visit has the FINAL totals."""
    totals = [BASELINE, *[BASELINE - 5] * (len(visits) - 2), FINAL]
    blocks = [
        pd.DataFrame({"participant_id": IDS, "visit": visit, "hamd17": total})
        for visit, total in zip(visits, totals, strict=True)
    ]
    return pd.concat(blocks, ignore_index=True).assign(**columns)


def load_samples(directory, table, outcome=WEEK8, scans=(), exclude=(), **clinical):
    """`table` is text, a data frame or a list of frames. `scans` are (participant, session)."""
    tables = table if isinstance(table, list) else [table]
    paths = [directory / f"t{index or ''}.csv" for index in range(len(tables))]
    for path, content in zip(paths, tables, strict=True):
        path.write_text(content if isinstance(content, str) else content.to_csv(index=False))
    source = {"scans": {"source": "bids", "path": directory}} if scans else {}
    study = Study(clinical={"table": paths} | clinical, outcome=outcome, exclude=exclude, **source)
    scan_list = [
        Scan(f"{participant}_{session}", participant, session, "bids")
        for participant, session in scans
    ]
    return find_samples(study, Clinical(study.clinical, study.outcome.scale), scan_list)


def get_labels(samples):
    return samples.table.dropna(subset="label").set_index("participant_id")["label"].to_dict()


def drop_participants(labels, count):
    """Return `labels` without the first `count` participants."""
    return dict(list(labels.items())[count:])
