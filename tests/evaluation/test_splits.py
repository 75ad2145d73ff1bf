import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldcast.evaluation.splits import FINAL, groups_of, make_splits
from boldcast.study.errors import StudyError
from boldcast.study.schema import Evaluation


def samples_of(people, seed=0, concurrent=False, copies=()):
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), random.integers(1, 6, people))
    table = pd.DataFrame(
        {
            "scan_id": [f"s{at}" for at in range(len(person))],
            "participant_id": [f"p{at:03}" for at in person],
            "label": (random.random(len(person)) < 0.3 if concurrent else person % 3 == 0) * 1.0,
            "site": (person // 3 % 3).astype(str),
            "arm": (person % 2).astype(str),
            "cohort": None,
        }
    )
    return table.assign(group=groups_of(table, copies))


@given(
    st.integers(24, 70),
    st.integers(0, 999),
    st.booleans(),
    st.sampled_from(["kfold", "balanced", "leave-site-out"]),
)
def test_no_participant_and_no_copy_is_on_two_sides(people, seed, concurrent, scheme):
    copies = [("s0", "s15"), ("s15", "s23")]
    samples = samples_of(people, seed, concurrent, copies)
    splits = make_splits(samples, Evaluation(scheme=scheme, seed=seed, repeats=2))
    for _, split in splits.merge(samples[["scan_id", "label"]]).groupby("split"):
        assert sorted(split["scan_id"]) == sorted(samples["scan_id"])
        assert split.groupby("participant_id")["role"].nunique().max() == 1
        assert split[split["scan_id"].isin(["s0", "s15", "s23"])]["role"].nunique() == 1
        assert split.groupby("role")["label"].nunique()[["train", "validation"]].min() == 2
    if scheme != "balanced":
        tested = splits.query("role == 'test'")["scan_id"].value_counts()
        assert len(tested) == len(samples) and tested.nunique() == 1


def test_folds_are_stratified_and_follow_the_seed():
    samples = samples_of(60)
    first, again, other = (make_splits(samples, Evaluation(seed=seed)) for seed in (0, 0, 1))
    tested = (
        first.query("role == 'test'").merge(samples[["scan_id", "label"]]).drop_duplicates("group")
    )
    assert tested.groupby("split")["label"].sum().tolist() == [4] * 5
    assert first.equals(again) and not first.equals(other)


def test_balanced_splits_have_the_papers_sizes_and_matched_parts():
    samples = samples_of(42, concurrent=True)
    splits = make_splits(samples, Evaluation(scheme="balanced")).query("split >= 0")
    parts = splits.merge(samples[["scan_id", "label", "arm"]]).groupby(["role", "split"])
    assert parts["group"].nunique().tolist() == [7] * 10 + [29] * 10 + [6] * 10
    assert parts["arm"].nunique().min() == 2
    assert abs(parts["label"].mean() - samples["label"].mean()).max() < 0.1


def test_a_held_out_cohort_is_tested_once_and_never_trained_on():
    samples = samples_of(60, copies=[("s0", "s150")])
    samples.loc[samples["participant_id"] >= "p040", "cohort"] = "external"
    splits = make_splits(samples, Evaluation(held_out=["external"]))
    outside = splits[splits["participant_id"] >= "p040"]
    assert set(zip(outside["split"], outside["role"], outside["cohort"], strict=True)) == {
        (FINAL, "test", "external")
    }
    assert outside["participant_id"].nunique() == 19 and "s150" not in set(splits["scan_id"])


def test_too_few_and_one_class():
    with pytest.raises(StudyError, match=r"Too few participants: training has 3 .* and 6"):
        make_splits(samples_of(9), Evaluation())
    with pytest.raises(StudyError, match="Only one class"):
        make_splits(samples_of(30).assign(label=0.0), Evaluation())
