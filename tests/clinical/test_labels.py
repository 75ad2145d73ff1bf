"""Only a participant who was ill at baseline, and rated at the outcome visit, has a label."""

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
    drop_participants,
    get_labels,
    load_samples,
    make_long_table,
    make_wide_table,
)

from boldcast.study.errors import StudyError

IS_FIRST_SIX = np.arange(COUNT) < 6
IS_DROPOUT_ROW = np.concatenate([np.zeros(COUNT, bool), IS_FIRST_SIX])
LABELS = list(REMITTED.values())


def mark_first_six(marked, other):
    return np.where(IS_FIRST_SIX, marked, other)


@pytest.mark.parametrize(
    "columns",
    [
        {"hamd17_baseline": mark_first_six(7, BASELINE)},
        {"group": mark_first_six("HC", "MDD")},
        {"group": mark_first_six("control", "depr")},
        {"diagnosis": mark_first_six("CONTROL", "F32.1")},
        {"hamd17_baseline": [2, 1, 0, np.nan, np.nan, np.nan, *BASELINE[6:]]},
        {
            "hamd17_baseline": mark_first_six(np.nan, BASELINE),
            "madrs_baseline": mark_first_six(2, 30),
        },
    ],
)
@pytest.mark.parametrize("outcome", [WEEK8, {"column": "remitted"}])
def test_controls_have_no_label(tmp_path, columns, outcome):
    table = make_wide_table(remitted=LABELS, **columns)
    assert get_labels(load_samples(tmp_path, table, outcome)) == drop_participants(REMITTED, 6)


@pytest.mark.parametrize(
    "columns",
    [
        {"group": mark_first_six("control", "treatment")},
        {"hamd17_baseline": mark_first_six(np.nan, BASELINE)},
    ],
)
def test_control_arm_and_missing_baseline_keep_labels(tmp_path, columns):
    assert get_labels(load_samples(tmp_path, make_wide_table(**columns))) == REMITTED


def test_diagnosis_as_label_column_keeps_controls(tmp_path):
    table = make_wide_table(label=IS_FIRST_SIX * 1, diagnosis=mark_first_six("ASD", "Control"))
    samples = load_samples(tmp_path, table.filter(regex="^(?!hamd)"), {"column": "label"})
    assert len(get_labels(samples)) == COUNT


def test_diagnosis_at_outcome_visit_marks_no_control(tmp_path):
    table = make_long_table(diagnosis=[""] * COUNT + np.where(LABELS, "healthy", "MDD").tolist())
    assert get_labels(load_samples(tmp_path, table)) == REMITTED


def test_empty_label_column_gives_no_label(tmp_path):
    table = make_wide_table(remitted=np.nan, sex=np.nan, site=np.nan)
    assert get_labels(load_samples(tmp_path, table, {"column": "remitted"})) == {}


def test_concurrent_outcome_drops_controls(tmp_path):
    table = make_long_table()
    table.loc[:5, "hamd17"] = 2
    scans = [(participant, "week8") for participant in IDS]
    samples = load_samples(tmp_path, table, WEEK8 | {"visit": "concurrent"}, scans)
    assert get_labels(samples) == drop_participants(REMITTED, 6)


def make_phq_table(answered_count, total=None):
    """Return PHQ-9 forms. At week 8, the first six have only `answered_count` items."""
    items = np.repeat([2.0, 0], COUNT)[:, None] * np.ones(9)
    items[COUNT:, 0] = 1
    items[COUNT::2, 1:] = 1
    items[IS_DROPOUT_ROW, answered_count:] = np.nan
    totals = np.nansum(items, axis=1)
    totals[IS_DROPOUT_ROW] = totals[IS_DROPOUT_ROW] if total is None else total
    columns = {f"phq9_{number}": item for number, item in enumerate(items.T, start=1)}
    return make_long_table(phq9=totals, **columns).drop(columns="hamd17")


@pytest.mark.parametrize(
    ("answered_count", "total", "label_count"),
    [(0, None, 18), (3, None, 18), (8, None, 18), (2, 9, 18), (8, 9, 24), (0, 9, 24)],
)
def test_blank_and_partial_forms_have_no_label(tmp_path, answered_count, total, label_count):
    samples = load_samples(
        tmp_path, make_phq_table(answered_count, total), WEEK8 | {"scale": "phq9"}
    )
    assert list(get_labels(samples)) == IDS[-label_count:]


def test_total_of_zero_stands_where_items_were_not_collected(tmp_path):
    table = make_phq_table(0)
    table.loc[COUNT:, table.columns.str.startswith("phq9_")] = np.nan
    assert len(get_labels(load_samples(tmp_path, table, WEEK8 | {"scale": "phq9"}))) == COUNT


@pytest.mark.parametrize(
    ("column", "marked", "other"),
    [
        ("DTYPE", "LOCF", ""),
        ("dtype", "WOCF", "AVERAGE"),
        ("locf", 1, 0),
        ("hamd17_imputed", "yes", "no"),
        ("source", "LOCF", "observed"),
        ("QSSTAT", "NOT DONE", ""),
        ("visit", "Week 8 (LOCF)", make_long_table()["visit"]),
        ("hamd17_complete", 0, 2),
        ("visit_date", "2020-01-06", np.repeat(["2020-01-06", "2020-03-02"], COUNT)),
    ],
)
def test_unobserved_ratings_give_no_label(tmp_path, column, marked, other):
    table = make_long_table(**{column: np.where(IS_DROPOUT_ROW, marked, other)})
    table.loc[IS_DROPOUT_ROW, "hamd17"] = 0
    assert get_labels(load_samples(tmp_path, table)) == drop_participants(REMITTED, 6)


def test_wide_locf_flag_and_unrated_label_column(tmp_path):
    expected = drop_participants(REMITTED, 6)
    assert get_labels(load_samples(tmp_path, make_wide_table(locf=IS_FIRST_SIX))) == expected
    table = make_wide_table(remitted=LABELS, hamd17_week8=mark_first_six(np.nan, FINAL))
    assert get_labels(load_samples(tmp_path, table, {"column": "remitted"})) == expected


@pytest.mark.parametrize(
    "row",
    [
        "Mean,31.5,20.9,7.9",
        "SD,7,2,3",
        "Total (n=24),756,501,190",
        "Keskiarvo,31.5,20.9,7.9",
        ",Mean,20.9,7.9",
        "Exported on 3 May,,,",
    ],
)
def test_summary_rows_are_no_participants(tmp_path, row):
    samples = load_samples(tmp_path, make_wide_table().to_csv(index=False) + row)
    assert samples.table["participant_id"].tolist() == IDS


def test_description_row_is_skipped_but_summary_like_id_is_kept(tmp_path):
    header, rest = make_wide_table().to_csv(index=False).split("\n", 1)
    text = f"{header}\nSubject ID in the study,Age,HAM-D at start,HAM-D at end\n{rest}SD-01,30,20,4"
    assert get_labels(load_samples(tmp_path, text)) == REMITTED | {"SD-01": 1}


@pytest.mark.parametrize("suffixes", [("", "--1", "--2"), ("--1", "--2")])
def test_double_entries_are_one_participant(tmp_path, suffixes):
    entries = [make_wide_table(participant_id=[name + end for name in IDS]) for end in suffixes]
    assert get_labels(load_samples(tmp_path, pd.concat(entries))) == REMITTED
    entries[-1] = entries[-1].assign(hamd17_week8=20)
    if "" in suffixes:
        assert get_labels(load_samples(tmp_path, pd.concat(entries))) == REMITTED
    else:
        with pytest.raises(StudyError, match="conflicts with"):
            load_samples(tmp_path, pd.concat(entries))


def test_id_spellings_are_merged_unless_their_rows_differ(tmp_path):
    table = make_long_table()
    table.loc[COUNT:, "participant_id"] = [f"SUB_{number}" for number in range(COUNT)]
    assert get_labels(load_samples(tmp_path, table)) == REMITTED
    text = "id,hamd17_baseline,hamd17_week8\n01,20,3\n001,22,15\n"
    assert get_labels(load_samples(tmp_path, text)) == {"01": 1, "001": 0}


def test_missing_codes_apply_by_column(tmp_path):
    table = make_wide_table(hamd17_03_baseline=mark_first_six(9, 1))
    features = ["hamd17", "hamd17_03"]
    with pytest.raises(StudyError, match=r"clinical.missing: \{hamd17_03: \['9'\]\}"):
        load_samples(tmp_path, table, features=features)
    with pytest.raises(StudyError, match=r"column hamd17_week8: '9' is a code.*valid value"):
        load_samples(tmp_path, table, features=features, missing=[9])
    for key in ("hamd17_03", "hamd17_items", "HAMD17_03_baseline"):
        samples = load_samples(tmp_path, table, features=features, missing={key: [9]})
        assert get_labels(samples) == REMITTED
        assert samples.table["hamd17_03"].isna().sum() == 6


@pytest.mark.parametrize(
    ("column", "code"), [("age", -9999), ("age", 999), ("age", 99), ("bmi", -9), ("site", -99)]
)
def test_unlisted_missing_code_is_refused(tmp_path, column, code):
    table = make_wide_table(**{column: mark_first_six(code, 20 + np.arange(COUNT) // 4)})
    with pytest.raises(StudyError, match=f"column {column}: '{code}'"):
        load_samples(tmp_path, table, features=[column])
    samples = load_samples(tmp_path, table, features=[column], missing=[code])
    assert samples.table[column].isna().sum() == 6


def test_column_can_declare_that_it_has_no_codes(tmp_path):
    table = make_wide_table(age=mark_first_six(99, 20 + np.arange(COUNT)))
    assert load_samples(tmp_path, table, missing={"age": []}).table["age"].max() == 99


@pytest.mark.parametrize("rating", ["hamd17_week8", "hamd17", "hamd17_post"])
def test_inverted_label_column_is_refused(tmp_path, rating):
    table = make_wide_table(failed=1 - np.array(LABELS)).rename(columns={"hamd17_week8": rating})
    table = table.drop(columns=["hamd17_baseline"] * (rating == "hamd17"))
    with pytest.raises(StudyError, match="those with 1 have the higher hamd17 totals"):
        load_samples(tmp_path, table, {"column": "failed"})


def test_change_column_direction(tmp_path):
    def load_labels(changes, **clinical):
        table = make_wide_table(week=8, **changes).drop(columns="hamd17_week8")
        return get_labels(load_samples(tmp_path, table, **clinical))

    fall = BASELINE - FINAL
    assert load_labels({"hamd17_change": -fall}) == REMITTED
    assert load_labels({"hamd17_improvement": fall}) == REMITTED
    assert load_labels({"hamd17_change": fall, "hamd17": mark_first_six(FINAL, np.nan)}) == REMITTED
    with pytest.raises(StudyError, match=r"\{hamd17_decrease: hamd17_change\}"):
        load_labels({"hamd17_change": fall})
    advice = {"hamd17_decrease": "hamd17_change"}
    assert load_labels({"hamd17_change": fall}, columns=advice) == REMITTED


def test_excluded_participant_leaves_clinical_study(tmp_path):
    samples = load_samples(tmp_path, make_wide_table(), exclude=["0"])
    assert samples.table["participant_id"].tolist() == IDS[1:]
