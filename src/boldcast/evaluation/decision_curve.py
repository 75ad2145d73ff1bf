"""Decision curves (Vickers and Elkin, 2006): is acting on a model better than acting on all?

To act is to give this treatment to someone because they are expected to remit on it. Someone who
acts from a chance of t upwards counts one failure as t / (1 - t) of one remission.
"""

import numpy as np
import pandas as pd

THRESHOLDS = np.arange(1, 100) / 100
_COLUMNS = ["cohort", "threshold", "net_benefit", "treat_all"]


def decision_curve(predictions: pd.DataFrame) -> pd.DataFrame:
    """Net remissions for each patient. Where a model abstains, nobody acts."""
    rows = []
    for cohort, own in predictions.groupby("cohort", sort=False):
        labels, probabilities = own["label"].to_numpy(), own["probability"].to_numpy()
        for threshold in THRESHOLDS:
            worth = labels - (1 - labels) * threshold / (1 - threshold)
            net_benefit = (worth * (probabilities >= threshold)).mean()
            rows.append((cohort, threshold, net_benefit, worth.mean()))
    return pd.DataFrame(rows, columns=_COLUMNS)
