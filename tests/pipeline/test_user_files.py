"""Boldcast writes over no file of the user's, and a file that does not open stops the run."""

import shutil

import pytest
from studies import SERIES, edit_study, series_study, write_files

from boldcast.pipeline import ownership
from boldcast.pipeline.planning import make_plan
from boldcast.report import figures
from boldcast.study import paths
from boldcast.study.errors import StudyError
from boldcast.study.loading import load_study


@pytest.mark.parametrize(
    "name", ["report.html", "scans.parquet", "models/mine.pt", "work/plan/a.json", "logs/a.log"]
)
def test_output_that_holds_a_user_file_is_refused(tmp_path, name):
    plan = make_plan(load_study(series_study(tmp_path, output=".")))
    ownership.require_available(plan)
    write_files(tmp_path, {name: "mine"})
    with pytest.raises(StudyError, match=f"holds {name.partition('/')[0]}, which Boldcast did not"):
        ownership.require_available(plan)


def test_name_that_no_run_wrote_is_not_kept(tmp_path):
    plan = make_plan(load_study(series_study(tmp_path)))
    ownership.claim_output(plan)
    write_files(plan.study.output, {"scans.parquet": "cut short"})
    ownership.release_unwritten(plan.study.output)
    write_files(plan.study.output, {"report.html": "mine"})
    with pytest.raises(StudyError, match=r"holds report\.html, which"):
        ownership.require_available(plan)


def test_report_deletes_only_its_own_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"figures/poster.png": "mine", "figures/roc.pdf": "mine"})
    figures.delete_previous_files()
    figure_path = figures.saved(figures.new_figure(1, 1), "motion", "").path
    with pytest.raises(StudyError, match=r"roc\.pdf was not written by Boldcast"):
        figures.saved(figures.new_figure(1, 1), "roc", "")
    assert figure_path.exists()
    figures.delete_previous_files()
    assert {path.name: path.read_text() for path in paths.CAPTIONS.parent.iterdir()} == {
        "poster.png": "mine",
        "roc.pdf": "mine",
    }


def test_dangling_link_stops_the_plan_unless_excluded(tmp_path):
    study = series_study(tmp_path)
    (tmp_path / "series/sub-03.tsv").unlink()
    (tmp_path / "series/sub-03.tsv").symlink_to("unmounted.tsv")
    with pytest.raises(StudyError, match=r"sub-03\.tsv: a link to something that is not there"):
        make_plan(load_study(study))
    edit_study(study, exclude=["sub-03"])
    assert sum(not scan.fault for scan in make_plan(load_study(study)).dataset.scans) == 35


def test_dangling_directory_is_an_io_error(tmp_path):
    study = series_study(
        tmp_path, scans=SERIES | {"pattern": "*/{participant}.tsv", "path": "sites"}
    )
    shutil.copytree(tmp_path / "series", tmp_path / "sites/north")
    (tmp_path / "sites/south").symlink_to("unmounted")
    with pytest.raises(FileNotFoundError, match="south"):
        make_plan(load_study(study))
