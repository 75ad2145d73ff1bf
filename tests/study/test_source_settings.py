"""A setting that the user gives applies to every source, or is refused for it."""

import numpy as np
import pandas as pd
import pytest
from studies import SERIES, edit_study, series_study

from boldcast.pipeline.planning import make_plan
from boldcast.study.errors import StudyError
from boldcast.study.loading import load_study
from boldcast.study.schema import Study
from boldcast.study.source_settings import require_applicable_settings

BIDS = {"source": "bids", "path": "bids"}
DECLARED = SERIES | {"denoise": False}


@pytest.mark.parametrize(
    ("scans", "settings", "message"),
    [
        (SERIES, {"denoising": "36p"}, "denoising.preset needs images"),
        (DECLARED, {"denoising": {"censor_mm": 0.5}}, "denoising.censor_mm needs images"),
        (SERIES, {"denoising": {"low_pass_hz": 0.08}}, "`denoise: true`"),
        (SERIES | {"tr": None}, {"denoising": {"min_seconds": 300}}, "needs scans.tr"),
        (SERIES, {"denoising": {"max_mean_displacement_mm": 0.2}}, "needs a clinical table"),
        (SERIES, {"imaging": {"dummy_scans": 4}}, "imaging.dummy_scans needs images"),
        (BIDS | {"source": "fmriprep"}, {"imaging": {"engine": "afni-ants"}}, "is for raw images"),
        ([BIDS, SERIES], {"denoising": "36p"}, "`denoise: false`"),
        ([BIDS, DECLARED], {"denoising": {"preset": "36p", "low_pass_hz": 0.08}}, None),
        (SERIES | {"denoise": True}, {"denoising": {"low_pass_hz": 0.08}}, None),
        (SERIES, {"denoising": "none"}, None),
    ],
)
def test_setting_is_applied_or_refused(scans, settings, message):
    study = Study(scans=scans, **settings)
    if message:
        with pytest.raises(StudyError, match=message):
            require_applicable_settings(study)
    else:
        assert require_applicable_settings(study) is None


def test_motion_limit_uses_the_tables_mean_fd(tmp_path):
    study = series_study(tmp_path, denoising={"max_mean_displacement_mm": 0.3, "min_seconds": 90})
    with pytest.raises(StudyError, match="mean_fd"):
        make_plan(load_study(study))
    table = pd.read_csv(tmp_path / "visits.tsv", sep="\t")
    table["mean_fd"] = np.repeat([0.9, np.nan, *[0.1] * 34], 3)
    table.to_csv(tmp_path / "visits.tsv", sep="\t", index=False)
    scans = make_plan(load_study(study)).dataset.scans
    assert [scan.fault.partition(":")[0] for scan in scans if scan.fault] == [
        "too much motion",
        "unknown motion",
    ]
    assert {scan.acquisition["min_seconds"] for scan in scans} == {90}
    table.drop(columns="site").to_csv(tmp_path / "visits.tsv", sep="\t", index=False)
    edit_study(study, evaluation={"harmonise": True})
    with pytest.raises(StudyError, match="harmonise needs scans from two sites"):
        make_plan(load_study(study))
