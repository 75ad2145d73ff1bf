"""The bias test: is any subgroup's remission under-predicted by more than five points?

A calibrated model breaks that bare rule by chance in most samples, so the verdict comes from an
interval, widened for the number of subgroups.
"""

import numpy as np
import pandas as pd
from scipy import stats

from boldcast.evaluation.metrics import weighted_metrics

LIMIT = 0.05
MIN_PARTICIPANTS = 10
_AGES = {"under 26": 26, "26 to 40": 41, "41 to 64": 65, "65 and over": np.inf}
_METRICS = ("auc", "sensitivity", "specificity", "ppv", "npv")
_COLUMNS = [
    *("cohort", "by", "subgroup", "participants", "observed", "predicted", *_METRICS),
    *("under_prediction", "ci_low", "ci_high", "verdict"),
]


def subgroups(predictions: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """`people` is indexed by participant, with sex, race, age and arm."""
    bands = pd.cut(people["age"], [-np.inf, *_AGES.values()], right=False, labels=list(_AGES))
    traits = people[["sex", "race", "arm"]].assign(age=bands)
    rows = []
    for cohort, own in predictions.dropna(subset="probability").groupby("cohort", sort=False):
        groups = [
            (by, str(name), members)
            for by, values in traits.items()
            for name, members in own.groupby(own["participant_id"].map(values), observed=True)
        ]
        rows += [
            {"cohort": cohort, "by": by, "subgroup": name} | _test(members, len(groups))
            for by, name, members in groups
        ]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _test(members: pd.DataFrame, family: int) -> dict:
    people = members.groupby("participant_id")[["label", "probability"]].mean()
    gaps, count = people["label"] - people["probability"], len(people)
    # In a small group all outcomes can agree, which would make their spread look like none.
    variance = max(gaps.var(), (people["probability"] * (1 - people["probability"])).mean())
    reach = stats.t.ppf(1 - 0.025 / family, count - 1) * np.sqrt(variance / count)
    low, high = gaps.mean() - reach, gaps.mean() + reach
    verdict = "fail" if low > LIMIT else "pass" if high <= LIMIT else "inconclusive"
    metrics = weighted_metrics(members, np.ones((1, len(members))))
    return {name: metrics[name][0] for name in _METRICS} | {
        "participants": count,
        "observed": people["label"].mean(),
        "predicted": people["probability"].mean(),
        "under_prediction": gaps.mean(),
        "ci_low": low,
        "ci_high": high,
        "verdict": verdict if count >= MIN_PARTICIPANTS else "inconclusive",
    }
