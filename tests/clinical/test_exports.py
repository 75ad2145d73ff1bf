"""Identity, sites, arms and scale names, as REDCap, CDISC and spreadsheets export them."""

import numpy as np
import pandas as pd
import pytest
from trials import (
    COUNT,
    IDS,
    REMITTED,
    WEEK8,
    get_labels,
    load_samples,
    make_long_table,
    make_wide_table,
)

from boldcast.clinical.scales import standard_name
from boldcast.clinical.tables import Clinical
from boldcast.study.errors import StudyError
from boldcast.study.schema import ClinicalData

SCANS = [(participant, None) for participant in IDS]
SITES = np.resize(["north", "south"], COUNT)
ARM_NUMBERS = np.resize(["1", "1", "2"], COUNT)


def make_redcap_table(**baseline_columns):
    """Return an export whose record numbers run against the scans' numbers."""
    table = make_long_table(participant_id=np.tile(np.arange(COUNT)[::-1], 2))
    columns = {name: [*values, *[""] * COUNT] for name, values in baseline_columns.items()}
    return table.rename(columns={"participant_id": "record_id"}).assign(**columns)


@pytest.mark.parametrize("column", ["bids_id", "file", "Studienkennung"])
def test_exact_second_id_beats_loose_record_id(tmp_path, column):
    table = make_redcap_table(**{column: IDS})
    assert get_labels(load_samples(tmp_path, table, scans=SCANS)) == REMITTED


def test_incomplete_or_repeated_second_id_never_falls_back_to_record_id(tmp_path):
    table = make_redcap_table(bids_id=[*IDS[:4], *[""] * (COUNT - 4)])
    assert get_labels(load_samples(tmp_path, table, scans=SCANS)) == {
        i: REMITTED[i] for i in IDS[:4]
    }
    with pytest.raises(StudyError, match="sub-01 in column bids_id is on the lines"):
        load_samples(tmp_path, make_redcap_table(bids_id=[IDS[1], *IDS[1:]]), scans=SCANS)


def test_two_loose_id_columns_need_a_choice(tmp_path):
    table = make_redcap_table(mri_no=range(COUNT))
    with pytest.raises(StudyError, match=r"mri_no.*imaging_id"):
        load_samples(tmp_path, table, scans=SCANS)
    labels = {
        column: get_labels(
            load_samples(tmp_path, table, scans=SCANS, columns={"imaging_id": column})
        )
        for column in ("mri_no", "record_id")
    }
    assert labels["mri_no"] == REMITTED
    assert list(labels["record_id"].values()) == list(REMITTED.values())[::-1]


@pytest.mark.parametrize(
    "columns",
    [
        {
            "redcap_event_name": [
                f"{v}_arm_{n}" for v in ("baseline", "week_8") for n in ARM_NUMBERS
            ],
            "redcap_data_access_group": [*SITES] * 2,
        },
        {
            "Event Name": [
                f"{v} (Arm {n}: X{n})" for v in ("Baseline", "Week 8") for n in ARM_NUMBERS
            ],
            "Data Access Group": [*SITES] * 2,
        },
        {
            "AVISIT": np.repeat(["Baseline", "Week 8"], COUNT),
            "TRTP": [*ARM_NUMBERS] * 2,
            "SITEID": [*SITES] * 2,
        },
    ],
)
def test_site_and_arm_are_found(tmp_path, columns):
    table = load_samples(tmp_path, make_long_table(**columns).drop(columns="visit")).table
    assert table["site"].tolist() == SITES.tolist()
    assert table["arm"].str[-1].tolist() == ARM_NUMBERS.tolist()


def test_site_spellings_are_unified_or_refused(tmp_path):
    sites = [
        "Bern.",
        "\uff22ern",
        "BÉRN",
        "site 1-11",
        "site 11-1",
        "site_b",
        *["Bern", "site_a"] * 9,
    ]
    actual = load_samples(tmp_path, make_wide_table(site=sites)).table["site"]
    assert set(actual) == {"bern", "site 1-11", "site 11-1", "site_a", "site_b"}
    with pytest.raises(StudyError, match="'Berne' is nearly the site 'bern'"):
        load_samples(tmp_path, make_wide_table(site=["Berne", *sites[1:]]))


@pytest.mark.parametrize(
    ("heading", "others", "measure"),
    [
        ("qids_sr_16", (), "qids"),
        ("qids_c16_total", (), "qids"),
        ("madrs10", (), "madrs"),
        ("madrs10", ("madrs8", "madrs9"), "madrs_10"),
        ("madrs_10", ("madrs_total",), "madrs_10"),
        ("hamd6", ("hamd17",), "hamd6"),
        ("hamd6", ("hamd4", "hamd5"), "hamd17_06"),
        ("phq_8", (), "phq_8"),
        ("phq9", ("phq8",), "phq9"),
        ("hamd17_06", (), "hamd17_06"),
        ("q_les_q_sf", (), "qlesq"),
    ],
)
def test_form_length_is_an_item_only_beside_neighbours(heading, others, measure):
    assert standard_name(heading, others) == measure


def test_named_form_is_the_scale(tmp_path):
    table = make_long_table(**{"QIDS-SR": 20, "QIDS-C": np.repeat([20, 3], COUNT)})
    outcome = WEEK8 | {"scale": "qids"}
    with pytest.raises(StudyError, match="are read as qids"):
        load_samples(tmp_path, table, outcome)
    assert set(
        get_labels(load_samples(tmp_path, table, outcome, columns={"qids": "QIDS-C"})).values()
    ) == {1}


def test_unscored_item_code_adds_nothing(tmp_path):
    items = {f"hamd{number}": np.repeat([1, 0], COUNT) for number in range(1, 18)}
    table = make_long_table(**items | {"hamd16": 3}).rename(columns={"hamd17": "hamd_17"})
    table.columns = table.columns.str.replace("_17", "17")
    assert set(load_samples(tmp_path, table).table["hamd17"]) == {16}


@pytest.mark.parametrize("total", [42, 50])
def test_qlesq_is_raw_or_percentage(tmp_path, total):
    items = {f"qlesq_{number}": 3 for number in range(1, 15)}
    assert set(load_samples(tmp_path, make_long_table(qlesq=total, **items)).table["qlesq"]) == {
        total
    }
    assert (
        load_samples(tmp_path, make_long_table(qlesq=4 * np.tile(range(COUNT), 2)))
        .table["qlesq"]
        .max()
        == 92
    )


def test_workbook_sheets_are_chosen_or_refused(tmp_path):
    def load_participants(**settings):
        return Clinical(ClinicalData(table=[tmp_path / "t.xlsx"], **settings)).participants

    def write_workbook(state):
        with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
            pd.DataFrame({"variable": ["age"], "unit": ["years"]}).to_excel(
                writer, sheet_name="codes"
            )
            make_wide_table()[:4].to_excel(writer, sheet_name="interim", index=False)
            make_wide_table()[4:].to_excel(writer, sheet_name="final", index=False)
            writer.book["interim"].sheet_state = state

    write_workbook("hidden")
    assert load_participants() == IDS[4:]
    write_workbook("visible")
    with pytest.raises(StudyError, match=r"interim, final.*clinical\.sheets"):
        load_participants()
    assert load_participants(sheets=["Interim", "final"]) == IDS
