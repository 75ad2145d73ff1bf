import pytest

from boldcast.study.errors import StudyError
from boldcast.study.loading import load_study

SCANS = "scans: {source: bids, path: data}\n"


def load(tmp_path, text):
    (tmp_path / "study.yaml").write_text(text)
    return load_study(tmp_path / "study.yaml")


def test_paths_start_from_the_study_file(tmp_path):
    study = load(tmp_path, SCANS)
    assert (study.scans[0].path, study.output) == (tmp_path / "data", tmp_path / "results")


def test_ids_with_leading_zeros_stay_as_written(tmp_path):
    assert list(load(tmp_path, SCANS + "exclude: [0012, 0050003, 7]").exclude) == [
        "0012",
        "0050003",
        "7",
    ]


def test_preset_none_turns_off_only_what_is_not_set(tmp_path):
    denoising = load(tmp_path, SCANS + "denoising: {preset: none, censor_mm: 0.3}").denoising
    assert (denoising.high_pass_hz, denoising.low_pass_hz, denoising.censor_mm) == (None, None, 0.3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SCANS + "atlas: x", "atlas: unknown key. Did you mean atlases?"),
        ("scans: {source: bids, path: a, taks: b}", "scans.0.taks: unknown key. Did you mean task"),
        ("scans: {source: dicom, path: a}", "'bids', 'fmriprep', 'timeseries'"),
        (SCANS + SCANS, "scans is set twice"),
        ("scans: [", "not valid YAML"),
        ("", "must hold keys and values"),
        ("output: here", "give scans or clinical"),
        (SCANS + "outcome: {column: y}", "outcome needs clinical"),
        (SCANS + "clinical: t.tsv\noutcome: {scale: madrs}", "scale needs visit"),
        (SCANS + "evaluation: {folds: 1}", "evaluation.folds"),
        (SCANS + "denoising: {high_pass_hz: 0.2}", "below low_pass_hz"),
        (SCANS + "atlases: [../up]", "atlases.0.name"),
        ("scans: {source: timeseries, path: a, pattern: '*.1D'}", "must hold {participant}"),
        ("scans: {source: timeseries, path: a, pattern: '{participant}', tr: 2000}", "in seconds"),
    ],
)
def test_a_wrong_file_is_refused_with_its_name_and_the_cause(tmp_path, text, message):
    with pytest.raises(StudyError) as refusal:
        load(tmp_path, text)
    assert "study.yaml" in str(refusal.value) and message in str(refusal.value)


def test_a_missing_file_points_to_init(tmp_path):
    with pytest.raises(StudyError, match="boldcast init"):
        load_study(tmp_path / "none.yaml")


def test_dates_and_country_codes_stay_text(tmp_path):
    text = "output: 2027-02-30\nscans: {source: bids, path: a}\n"
    text += "evaluation: {held_out: [NO], harmonise: yes}"
    (tmp_path / "study.yaml").write_text(text)
    study = load_study(tmp_path / "study.yaml")
    assert (study.output.name, study.evaluation.held_out) == ("2027-02-30", ["NO"])
    assert study.evaluation.harmonise is True


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title: " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("exclude: &a [*a]", "aliases that expand"),
        ("exclude: [[a]]", "give a list of IDs"),
    ],
    ids=["nested", "recursive", "unhashable"],
)
def test_malformed_yaml_gives_short_error(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(StudyError, match=message):
        load_study(tmp_path / "study.yaml")
