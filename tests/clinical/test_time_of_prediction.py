"""Nothing from after the time of prediction is an input."""

import numpy as np
import pandas as pd
import pytest
from trials import (
    BASELINE,
    COUNT,
    FINAL,
    IDS,
    REMITTED,
    WEEK8,
    get_labels,
    load_samples,
    make_long_table,
    make_wide_table,
)

from boldcast.clinical.timeline import parse_dates
from boldcast.study.errors import StudyError

LABEL_COLUMN = {"column": "remitted"}
LABELS = list(REMITTED.values())
SWITCH = np.where(FINAL <= 7, "continue", "switch")
ARMS = np.resize(["drug", "drug", "placebo"], COUNT)


@pytest.mark.parametrize(
    ("first", "last", "features"),
    [
        ("intake", "week8", ["hamd17", "age"]),
        ("admission", "discharge", ["hamd17", "age"]),
        ("erstgespraech", "week8", ["age"]),
        ("week8", "week12", ["age"]),
        ("screen1a", "post", ["age"]),
        ("screen1a", "t1", ["age"]),
    ],
)
def test_outcome_rating_is_no_input_for_label_column(tmp_path, first, last, features):
    table = make_wide_table(remitted=LABELS)
    table.columns = table.columns.str.replace("week8", last).str.replace("baseline", first)
    samples = load_samples(tmp_path, table, LABEL_COLUMN)
    assert samples.features == features
    assert "hamd17" not in features or samples.table["hamd17"].tolist() == BASELINE.tolist()


@pytest.mark.parametrize(
    ("outcome", "features", "message"),
    [
        (LABEL_COLUMN | {"predict_from": "week8"}, None, "that rating is the outcome"),
        (WEEK8, ["hamd17_locf"], "does not place in time"),
        (WEEK8, ["hamd17_change"], "does not place in time"),
        (WEEK8, ["responder"], "the outcome under other values"),
        (WEEK8, ["dob"], "differs for most participants"),
    ],
)
def test_unsafe_feature_is_refused_by_name(tmp_path, outcome, features, message):
    births = pd.date_range("1970-01-01", periods=COUNT, freq="100D")
    columns = {"hamd17_locf": FINAL, "hamd17_change": FINAL - BASELINE, "dob": births}
    columns["responder"] = np.where(LABELS, "yes", "no")
    with pytest.raises(StudyError, match=message):
        load_samples(
            tmp_path, make_wide_table(remitted=LABELS, **columns), outcome, features=features
        )


def test_rating_without_visit_in_long_table_is_refused(tmp_path):
    with pytest.raises(StudyError, match=r"line 50.*cannot be placed in time"):
        load_samples(tmp_path, make_long_table().to_csv(index=False) + "sub-00,,4\n")


@pytest.mark.parametrize(
    "table",
    [
        make_long_table(treatment=[*[""] * COUNT, *SWITCH]),
        make_long_table(
            ("baseline", "week4", "week8"), treatment=[*[""] * COUNT, *SWITCH, *SWITCH]
        ),
        make_wide_table(treatment_week8=SWITCH),
        [make_wide_table(), make_long_table(treatment=[*SWITCH] * 2)[COUNT:]],
    ],
)
def test_arm_recorded_later_is_no_input(tmp_path, table):
    samples = load_samples(tmp_path, table)
    assert "arm" not in samples.features
    assert samples.table["arm"].isna().all()


def test_arm_is_the_one_at_the_time_of_prediction(tmp_path):
    table = make_long_table(treatment=[*ARMS, *SWITCH])
    assert load_samples(tmp_path, table).table["arm"].tolist() == ARMS.tolist()
    table = make_long_table(("week1", "week8"), basval=[*BASELINE] * 2, trt=[*ARMS] * 2)
    table = table.rename(columns={"basval": "hamd17_baseline"})
    assert load_samples(tmp_path, table).table["arm"].tolist() == ARMS.tolist()


@pytest.mark.parametrize(
    ("predict_from", "visit"), [("month6", "post"), ("post", "month6"), ("month6", "followup")]
)
def test_unnumbered_end_visit_needs_stated_order(tmp_path, predict_from, visit):
    table = make_long_table(("pre", predict_from, visit))
    outcome = WEEK8 | {"visit": visit}
    assert get_labels(load_samples(tmp_path, table, outcome)) == REMITTED
    outcome["predict_from"] = predict_from
    with pytest.raises(StudyError, match=r"clinical\.visits"):
        load_samples(tmp_path, table, outcome)
    assert (
        load_samples(tmp_path, table, outcome, visits=["pre", predict_from, visit]).now
        == predict_from
    )


def test_bare_visit_numbers_are_not_items(tmp_path):
    outcome = {"scale": "hamd17", "visit": 3, "predict_from": 2}
    table = load_samples(tmp_path, make_long_table((1, 2, 3)), outcome).table
    assert table["hamd17_visit1"].tolist() == BASELINE.tolist()
    assert table["hamd17"].tolist() == (BASELINE - 5).tolist()


CROSSOVER_VISITS = ["b0", "p2", "p10", "d2", "d10"]
IS_PLACEBO_FIRST = np.arange(COUNT) % 4 < 2


def make_crossover_table(order_column):
    table = make_long_table(CROSSOVER_VISITS)
    periods = np.concatenate(
        [np.zeros(COUNT), *[2 - IS_PLACEBO_FIRST] * 2, *[1 + IS_PLACEBO_FIRST] * 2]
    )
    days = 20 * periods + np.repeat([0, 2, 10, 2, 10], COUNT)
    table.loc[3 * COUNT : 4 * COUNT - 1, "hamd17"] = np.nan  # So that p10 is the latest rating.
    columns = {
        "period": {"period": periods},
        "date": {
            "date": (pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y")
        },
        "infusion": {
            "infusion_1": np.tile(np.where(IS_PLACEBO_FIRST, "p", "d"), 5),
            "infusion_2": np.tile(np.where(IS_PLACEBO_FIRST, "d", "p"), 5),
        },
    }
    return table.assign(**columns.get(order_column, {}))


@pytest.mark.parametrize("order_column", ["period", "date", "infusion"])
def test_crossover_uses_each_participants_order(tmp_path, order_column):
    table, outcome = make_crossover_table(order_column), {"scale": "hamd17", "visit": "d10"}
    samples = load_samples(
        tmp_path, table, outcome | {"predict_from": "d2"}, visits=CROSSOVER_VISITS
    )
    assert get_labels(samples) == REMITTED
    np.testing.assert_array_equal(samples.table["hamd17"], BASELINE - 5 * IS_PLACEBO_FIRST)
    samples = load_samples(
        tmp_path, table, outcome | {"predict_from": "p10"}, visits=CROSSOVER_VISITS
    )
    assert list(get_labels(samples)) == np.array(IDS)[IS_PLACEBO_FIRST].tolist()


def test_crossover_without_order_is_refused_after_baseline(tmp_path):
    table, outcome = make_crossover_table(None), {"scale": "hamd17", "visit": "d10"}
    assert get_labels(load_samples(tmp_path, table, outcome, visits=CROSSOVER_VISITS)) == REMITTED
    with pytest.raises(StudyError, match="crossover"):
        load_samples(tmp_path, table, outcome | {"predict_from": "d2"}, visits=CROSSOVER_VISITS)


@pytest.mark.real_data
def test_real_crossover_labels_match_independent_calculation(real_data, tmp_path):
    directory = real_data / "clinical/ds005917"
    participants = pd.read_csv(directory / "participants.tsv", sep="\t")
    ratings = pd.read_csv(directory / "phenotype/phenotype.tsv", sep="\t")
    outcome = {"scale": "madrs", "visit": "d10", "predict_from": "d2"}
    samples = load_samples(tmp_path, [participants, ratings], outcome, visits=CROSSOVER_VISITS)
    totals = ratings.pivot(index="participant_id", columns="session_id", values="MADRS_Total")
    patients = participants.query("group == 'MDD'")["participant_id"]
    assert get_labels(samples) == (totals["ses-d10"][patients].dropna() <= 10).to_dict()
    placebo = samples.inputs.named(["madrs_p10"])[0]
    has_input = samples.table.dropna(subset=placebo)["participant_id"]
    assert set(participants.set_index("participant_id")["infusion_1"][has_input]) == {"p"}


@pytest.mark.parametrize(
    ("sessions", "table"),
    [
        (("pre", "post"), make_wide_table(remitted=LABELS)[["participant_id", "remitted"]]),
        (("01", "02"), make_wide_table(remitted=LABELS)[["participant_id", "remitted"]]),
        (("before", "after"), make_wide_table(remitted=LABELS)),
        (("baseline", "week8"), make_wide_table(remitted=LABELS).drop(columns="hamd17_baseline")),
        (("2", "1"), make_long_table(remitted=LABELS * 2, session=np.repeat([2, 1], COUNT))),
        (
            ("20200108", "20200301"),
            make_long_table(
                remitted=LABELS * 2, date=np.repeat(["2020-01-06", "2020-03-02"], COUNT)
            ),
        ),
    ],
)
def test_later_session_is_no_input(tmp_path, sessions, table):
    scans = [(participant, session) for participant in IDS for session in sessions]
    samples = load_samples(tmp_path, table, LABEL_COLUMN, scans)
    assert samples.table["scan_id"].tolist() == [f"{name}_{sessions[0]}" for name in IDS]


@pytest.mark.parametrize(
    ("sessions", "key"), [(("a", "b"), "clinical.sessions"), (("20200108", "20200301"), "date: ")]
)
def test_unplaced_sessions_are_refused(tmp_path, sessions, key):
    table = make_wide_table(remitted=LABELS)[["participant_id", "remitted"]]
    scans = [(participant, session) for participant in IDS for session in sessions]
    with pytest.raises(StudyError, match=key):
        load_samples(tmp_path, table, LABEL_COLUMN, scans)
    stated = dict(zip(sessions, ("post", "baseline"), strict=True))
    samples = load_samples(tmp_path, table, LABEL_COLUMN, scans, sessions=stated)
    assert set(samples.table["scan_id"].str.partition("_")[2]) == {sessions[1]}


def test_baseline_columns_survive_later_time_of_prediction(tmp_path):
    traits = pd.DataFrame({"participant_id": IDS, "bmi": 20 + np.arange(COUNT)})
    table = make_long_table(("baseline", "week4", "week8"))
    samples = load_samples(tmp_path, [traits, table], WEEK8 | {"predict_from": "week4"})
    names = samples.inputs.select_at_start(["bmi", "hamd17", "hamd17_week4"])
    assert names == ["bmi", "hamd17_baseline"]


@pytest.mark.parametrize(
    "text",
    [
        "2021-03-25",
        "25.03.2021",
        "3/25/21",
        "25MAR2021",
        "2021-03-25T10:15",
        "44280",
        "March 25, 2021",
    ],
)
def test_date_spellings_give_one_day(text):
    (days,) = parse_dates(pd.Series([text]))
    assert pd.Timestamp(days[0], unit="D") == pd.Timestamp("2021-03-25")


def test_ambiguous_date_has_two_readings():
    assert len(parse_dates(pd.Series(["01/02/2021"]))) == 2
    assert parse_dates(pd.Series(["2021-01-02", "0021-01-02"])) == []
