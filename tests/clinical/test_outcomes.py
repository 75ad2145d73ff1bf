import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trials import WEEK8, load_samples

from boldcast.clinical.identifiers import match_ids
from boldcast.clinical.tables import Clinical
from boldcast.study.errors import StudyError
from boldcast.study.schema import Study
from boldcast.study.visits import visit_key

LONG = """participant_id,visit,age,hamd17
1,baseline,30,20
1,week4,30,12
1,week8,30,7
2,baseline,40,25
2,week4,40,5
2,week8,40,8
3,baseline,50,22
3,week4,50,6
"""
ITEMS = ",".join(f"madrs_{number}" for number in range(1, 11))


@pytest.mark.parametrize(
    ("text", "clinical"),
    [
        (LONG, {}),
        (LONG.replace("baseline", "0").replace("week", "").replace("visit", "Week"), {}),
        (
            LONG.replace("week8", "Week 08")
            .replace("baseline", "BL")
            .replace("hamd17", "HAM-D17 Total"),
            {},
        ),
        (
            LONG.replace("participant_id,visit", "record_id,redcap_event_name").replace(
                "week8", "week_8_arm_1"
            ),
            {},
        ),
        (
            LONG.replace("participant_id,visit,age,hamd17", "who,when,age,score"),
            {"columns": {"participant_id": "who", "visit": "when", "hamd17": "score"}},
        ),
        (LONG + "3,week8,50,-9999\n", {"missing": [-9999]}),
        ("id,age,hamd17_baseline,hamd17_week_8\n1,30,20,7\n2,40,25,8\n3,50,22,n/a\n", {}),
        ("id,age,bl_hdrs,w8_hdrs\n1,30,20,7\n2,40,25,8\n3,50,22,\n", {}),
        ("patient,age,basval,week,change\n1,30,20,8,-13\n2,40,25,8,-17\n3,50,22,4,-16\n", {}),
    ],
)
def test_every_layout_gives_the_same_samples(tmp_path, text, clinical):
    found = load_samples(tmp_path, text, **clinical)
    np.testing.assert_array_equal(found.table["label"], [1, 0, np.nan])
    assert found.features == ["hamd17", "age"]
    assert found.table[found.features].to_numpy().tolist() == [[20, 30], [25, 40], [22, 50]]


def test_the_first_rated_of_several_visits_counts(tmp_path):
    assert load_samples(tmp_path, LONG, WEEK8 | {"visit": ["week8", "week4"]}).table[
        "label"
    ].tolist() == [1, 0, 1]


def test_a_total_comes_from_its_items_only_when_all_are_there(tmp_path):
    text = f"id,visit,{ITEMS}\n1,w6{',1' * 10}\n2,w6,2{',1' * 9}\n3,w6,{',0' * 9}\n"
    np.testing.assert_array_equal(
        load_samples(tmp_path, text, {"scale": "madrs", "visit": 6}).table["label"], [1, 0, np.nan]
    )


def test_nothing_after_the_time_of_prediction_is_an_input(tmp_path):
    scans = [("sub-01", session) for session in ("baseline", "week2", "week4", "week8")]
    assert load_samples(tmp_path, LONG, scans=scans).table["scan_id"].tolist() == [
        "sub-01_baseline"
    ]
    later = load_samples(tmp_path, LONG, WEEK8 | {"predict_from": "week4"}, scans).table
    assert (later["sessions_ago"].tolist(), set(later["hamd17"])) == ([2, 1, 0], {12})
    with pytest.raises(StudyError, match="after the prediction"):
        load_samples(tmp_path, LONG, features=["hamd17_week4"])
    with pytest.raises(StudyError, match="not before the outcome"):
        load_samples(tmp_path, LONG, WEEK8 | {"predict_from": "week8"})


def test_a_concurrent_label_is_the_scans_own_and_never_an_input(tmp_path):
    scans = [("2", "baseline"), ("2", "w4"), ("2", "v3")]
    table = load_samples(
        tmp_path, LONG, WEEK8 | {"visit": "concurrent"}, scans, sessions={"v3": "week8"}
    ).table
    assert (table["label"].tolist(), table["days"].tolist()) == ([0, 1, 0], [0, 28, 56])
    np.testing.assert_array_equal(table["hamd17"], [np.nan, 25, 5])


def test_a_rating_with_no_visit_is_an_input_only_when_named(tmp_path):
    text, outcome = "id,remitted,hamd17,age\n1,Yes,5,30\n2,no,20,40\n", {"column": "remitted"}
    found = load_samples(tmp_path, text, outcome)
    assert (found.table["label"].tolist(), found.features) == ([1, 0], ["age"])
    assert load_samples(tmp_path, text, outcome, features=["hamd17"]).features == ["hamd17"]
    with pytest.raises(StudyError, match="which is the outcome"):
        load_samples(tmp_path, text, outcome, features=["Remitted"])


def test_unmatched_ids_are_listed_on_both_sides(tmp_path):
    notes = " ".join(load_samples(tmp_path, LONG, scans=[("sub-001", None), ("sub-9", None)]).notes)
    assert "in no table (1): sub-9" in notes and "no scan (2): 2, 3" in notes


@pytest.mark.parametrize(
    ("text", "outcome", "message"),
    [
        (LONG + "3,week8,50,99\n", WEEK8, "line 10, column hamd17: '99' is outside 0 to 52"),
        (LONG + "3,week8,50,lost\n", WEEK8, "line 10, column hamd17: 'lost' is not a number"),
        (
            LONG + "1,week8,30,9\n",
            WEEK8,
            "line 10, column hamd17: '9' conflicts with '7' on line 4",
        ),
        (LONG + ",week8,30,9\n", WEEK8, "line 10: the row has no participant ID"),
        (LONG + "1,unscheduled,30,9\n", WEEK8, "order of visits"),
        (LONG, WEEK8 | {"visit": "week9"}, "are baseline, week4, week8"),
        (LONG, {"column": "remission"}, "no such column"),
        (LONG, {"column": "age"}, "must hold 1 for remission"),
        (
            f"id,visit,{ITEMS},madrs\n1,w6{',1' * 10},11\n",
            {"scale": "madrs", "visit": 6},
            "line 2, column madrs: '11' disagrees",
        ),
    ],
)
def test_a_wrong_table_is_refused_by_its_place(tmp_path, text, outcome, message):
    with pytest.raises(StudyError, match=message):
        load_samples(tmp_path, text, outcome)


def test_sessions_that_are_no_visits_need_a_map(tmp_path):
    with pytest.raises(StudyError, match=r"clinical\.sessions"):
        load_samples(tmp_path, LONG, scans=[("1", "01"), ("1", "02")])


@given(
    st.sets(st.integers(0, 5000), min_size=1),
    st.sampled_from(["sub-{:05}", "{:03}", "SUB_{}", "{}.0"]),
)
def test_ids_match_however_they_are_padded(numbers, form):
    expected = {form.format(number): str(number) for number in numbers}
    assert match_ids(expected, map(str, numbers)) == expected


def test_ambiguous_ids_are_not_matched():
    assert match_ids(["sub-007"], ["007", "7"]) == match_ids(["1-11"], ["11-1", "111"]) == {}


@given(st.text("weekdaybl_- 0128.", max_size=10))
def test_a_visit_key_is_its_own_key(name):
    assert visit_key(visit_key(name)) == visit_key(name)


@pytest.mark.real_data
def test_real_tables_load_as_they_are(real_data):
    def load(*names, scale=None, **settings):
        tables = [real_data / "clinical" / name for name in names]
        return Clinical(
            Study(clinical={"table": tables} | settings, outcome={"column": "x"}).clinical, scale
        )

    trial = load("dia_hamd17_week8.csv", scale="hamd17").values("hamd17").unstack()
    completers = trial[["baseline", "week4", "week8"]].dropna()
    assert (len(completers), (completers["week8"] <= 7).sum()) == (131, 55)
    assert load("riesby_hamd.csv").visits == ["baseline", *(f"week{n}" for n in range(1, 6))]
    ketamine = load("ds005917/participants.tsv", "ds005917/phenotype/phenotype.tsv")
    assert len(ketamine.values("madrs").index.intersection(ketamine.values("hamd17").index)) == 207
    items = load("ds000030/participants.tsv", "ds000030/phenotype/hamilton.tsv", missing=[-9999])
    assert len(items.values("hamd17")) > 100 and "hamd17_16" in items
    assert load("ds002748/participants.tsv").values("madrs").between(0, 60).all()
