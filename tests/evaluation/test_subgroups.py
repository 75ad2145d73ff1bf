import numpy as np
import pandas as pd
import pytest
from scipy import stats

from boldcast.evaluation.cohort_table import cohort_table
from boldcast.evaluation.subgroups import subgroups


def verdicts(seed, people, bias=0.0):
    random = np.random.default_rng(seed)
    traits = {
        "sex": random.choice(["female", "male"], people),
        "age": random.integers(18, 80, people),
    }
    traits = pd.DataFrame(
        traits | {"race": random.choice(list("abc"), people, p=[0.7, 0.2, 0.1]), "arm": None}
    )
    chance = random.uniform(0.2, 0.7, people)
    table = {
        "participant_id": range(people),
        "label": random.random(people) < chance,
        "cohort": "a",
    }
    table |= {"probability": chance - bias * (traits["race"] == "b"), "threshold": 0.5}
    return subgroups(pd.DataFrame(table), traits).set_index("subgroup")


def test_a_planted_bias_is_caught_and_only_there():
    found = verdicts(0, 5032, bias=0.15)
    assert (
        found.index[found["verdict"] == "fail"].tolist() == ["b"]
        and found["verdict"]["a"] == "pass"
    )


def test_a_fair_model_is_not_accused_where_the_bare_rule_would():
    tables = [verdicts(seed, 400) for seed in range(40)]
    assert np.mean([(table["under_prediction"] > 0.05).any() for table in tables]) > 0.4
    assert not any((table["verdict"] == "fail").any() for table in tables)


def test_the_cohort_table_picks_its_test_by_the_variable(random):
    people = pd.DataFrame(
        {"label": np.arange(80) % 2, "cohort": "a", "age": random.normal(40, 9, 80)}
    )
    people = people.assign(
        days=random.exponential(90, 80), sex=random.choice(["female", "male"], 80)
    )
    table = cohort_table(people, ["age", "days", "sex"]).set_index("variable")[1:]
    yes, no = people[1::2], people[::2]
    assert table["test"].tolist() == ["Welch's t", "Mann-Whitney", "chi-square"]
    expected = [
        stats.ttest_ind(yes["age"], no["age"], equal_var=False).pvalue,
        stats.mannwhitneyu(yes["days"], no["days"]).pvalue,
        stats.chi2_contingency(pd.crosstab(people["sex"], people["label"])).pvalue,
    ]
    assert table["p"].tolist() == pytest.approx(expected)
