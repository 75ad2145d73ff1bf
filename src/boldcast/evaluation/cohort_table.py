"""Who remitted and who did not, in each cohort, with the usual tests."""

import pandas as pd
from scipy import stats

from boldcast.clinical.pooling import looks_normal
from boldcast.study.errors import listed

_COLUMNS = ["cohort", "variable", "remitted", "not_remitted", "test", "p"]


def cohort_table(people: pd.DataFrame, variables: list[str]) -> pd.DataFrame:
    """`people` has one row for each participant, with `cohort` and `label`."""
    rows = []
    for cohort, own in people.groupby("cohort", sort=False):
        groups = [own[own["label"] == label] for label in (1, 0)]
        rows.append((cohort, "participants", *(str(len(group)) for group in groups), None, None))
        for variable in variables:
            values = [group[variable].dropna() for group in groups]
            if min(map(len, values)) >= 3 and pd.concat(values).nunique() > 1:
                describe = _numbers if pd.api.types.is_numeric_dtype(own[variable]) else _categories
                rows.append((cohort, variable, *describe(values)))
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"p": float, "test": str})


def _numbers(groups: list[pd.Series]) -> tuple:
    if all(map(looks_normal, groups)):
        texts = [f"{group.mean():.1f} (SD {group.std():.1f})" for group in groups]
        return (*texts, "Welch's t", stats.ttest_ind(*groups, equal_var=False).pvalue)
    texts = [
        "{:.3g} [{:.3g}, {:.3g}]".format(*group.quantile([0.5, 0.25, 0.75])) for group in groups
    ]
    return (*texts, "Mann-Whitney", stats.mannwhitneyu(*groups).pvalue)


def _categories(groups: list[pd.Series]) -> tuple:
    counts = pd.concat([group.value_counts() for group in groups], axis=1).fillna(0).sort_index()
    texts = [listed(f"{name} {n:.0f}" for name, n in own.items()) for _, own in counts.items()]
    return (*texts, "chi-square", stats.chi2_contingency(counts).pvalue)
