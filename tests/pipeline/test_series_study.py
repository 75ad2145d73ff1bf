"""Reruns, recovery and the commands, on a study of ROI series."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
import zlib

import numpy as np
import pandas as pd
import pytest
from studies import (
    SERIES,
    add_series,
    boldcast,
    edit_study,
    jobs_run,
    result,
    series_study,
    write_study,
)

from boldcast.pipeline.feature_jobs import BUCKETS
from boldcast.pipeline.preparation import take_lock

MODELS = {"splits": 1, "train": 3, "evaluate": 1, "predict": 1}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = series_study(tmp_path_factory.mktemp("series"))
    boldcast("run", study)
    return study


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished.parent, tmp_path / "study") / finished.name


def assert_same_tables(one, other):
    found = [
        {path.relative_to(root) for path in root.rglob("*.parquet") if path.is_file()}
        for root in (one.parent / "results", other.parent / "results")
    ]
    assert found[0] == found[1] and len(found[0]) > 100
    for path in found[0]:
        pd.testing.assert_frame_equal(
            *(result(study, path.with_suffix("")) for study in (one, other)), check_exact=True
        )


def edit_ratings(study, change):
    table = pd.read_csv(study.parent / "visits.tsv", sep="\t")
    change(table).to_csv(study.parent / "visits.tsv", sep="\t", index=False)


def test_a_new_scan_rewrites_one_part_and_retrains_nothing(study):
    def parts():
        return {
            (p, p.stat().st_mtime_ns)
            for p in study.parent.glob("results/features/*/nodes.parquet/*")
        }

    before = parts()
    add_series(study.parent, "sub-new", 99, remits=True)
    np.savetxt(study.parent / "series/sub-odd.tsv", np.random.default_rng(0).normal(size=(100, 16)))
    assert jobs_run(study) == dict.fromkeys(
        ["connectivity", "feature_tables", "outcomes", "predict", "report"], 1
    )
    assert len(parts() - before) == 2
    new = result(study, "models/linear/small/new_predictions").set_index("scan_id")
    assert new.loc["sub-new", "probability"] > 0.5 and pd.isna(
        new.loc["sub-new", "unlike_training"]
    )
    assert "autocorrelation" in new.loc["sub-odd", "unlike_training"]
    unrated = result(study, "models/clinical/clinical/new_predictions")
    assert unrated["probability"].isna().all() and set(unrated["unlike_training"]) == {
        "no clinical input"
    }


@pytest.mark.slow
def test_changes_rerun_what_they_touch_and_end_as_a_fresh_run_does(study, tmp_path):
    edit_study(study, models=[{"name": "linear", "c": 0.1}])
    assert jobs_run(study) == {"train": 1, "evaluate": 1, "predict": 1, "report": 1}
    edit_ratings(study, lambda table: table.assign(age=table["age"] + 1))
    assert jobs_run(study) == {"outcomes": 1, "train": 2, "evaluate": 1, "predict": 1, "report": 1}
    edit_ratings(study, lambda table: table.drop(index=5))
    assert jobs_run(study) == {"outcomes": 1, "report": 1} | MODELS

    (study.parent / "series/sub-07.tsv").unlink()
    edit_ratings(study, lambda table: table[table["participant_id"] != "sub-07"])
    assert (
        jobs_run(study)
        == {"connectivity": 1, "feature_tables": 1, "outcomes": 1, "report": 1} | MODELS
    )
    for path in (study.parent / "results").rglob("*.parquet"):
        assert "sub-07" not in pd.read_parquet(path).select_dtypes("str").to_csv()
    assert "sub-07" not in (study.parent / "results/report.html").read_text()

    fresh = shutil.copytree(
        study.parent, tmp_path / "fresh", ignore=shutil.ignore_patterns("results")
    )
    boldcast("run", fresh / "study.yaml", "--", "--cores", 1)
    assert_same_tables(study, fresh / "study.yaml")


def test_going_back_to_a_setting_or_deleting_a_result_makes_it_again(study, finished):
    edit_study(study, scans=SERIES | {"denoise": True}, denoising={"min_seconds": 100})
    boldcast("run", study, "features")
    assert result(study, "scans")["degrees_of_freedom"].notna().all()
    shutil.copy(finished, study)
    boldcast("run", study, "models")
    shutil.rmtree(study.parent / "results/features/small/nodes.parquet")
    assert jobs_run(study, "models") == {"connectivity": 1}
    assert_same_tables(study, finished)


@pytest.mark.slow
def test_kills_and_a_full_disk_end_in_the_tables_of_an_undisturbed_run(study, finished, random):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    shutil.rmtree(study.parent / "results")
    command, quiet = (
        [sys.executable, "-m", "boldcast", "run", study],
        {"stderr": subprocess.DEVNULL},
    )
    assert subprocess.run(command, preexec_fn=no_room, **quiet).returncode
    assert "Failed: OSError" in boldcast("status", study)
    for seconds in random.uniform(1.2, 3, 20):
        run = subprocess.Popen(command, start_new_session=True, **quiet)
        time.sleep(seconds)
        os.killpg(run.pid, signal.SIGKILL)
        run.wait()
    boldcast("run", study)
    assert_same_tables(study, finished)
    assert not list(study.parent.rglob(".partial*"))


def test_a_second_run_on_one_output_is_refused(study):
    edit_study(study, title="Changed")
    lock = take_lock(study.parent / "results")
    assert "Another run is working" in boldcast("run", study, fails=True)
    assert "under way" in boldcast("status", study)
    lock.release()
    assert "report: 0 of 1" in boldcast("status", study)


def test_copies_stay_on_one_side_and_conflicting_ones_are_dropped(study):
    shutil.copy(study.parent / "series/sub-00.tsv", study.parent / "series/sub-02.tsv")
    shutil.copy(study.parent / "series/sub-04.tsv", study.parent / "series/sub-05.tsv")
    boldcast("run", study, "models")
    splits = result(study, "splits")
    both = splits.query("participant_id in ['sub-00', 'sub-02']")
    assert len(both) == 8 and both.groupby("split")["role"].nunique().max() == 1
    assert splits.query("participant_id in ['sub-04', 'sub-05']").empty


def test_copies_are_kept_found_and_dropped_as_scans_come_and_go(study):
    def copies():
        boldcast("run", study, "features")
        return result(study, "duplicates")[["scan_id", "copy_id"]].to_numpy().tolist()

    series = study.parent / "series"
    shutil.copy(series / "sub-05.tsv", series / "sub-z.tsv")
    assert copies() == [["sub-05", "sub-z"]]
    shutil.copy(series / "sub-09.tsv", series / "sub-02.tsv")
    assert copies() == [["sub-02", "sub-09"], ["sub-05", "sub-z"]]
    add_series(study.parent, "sub-05", seed=77)
    assert copies() == [["sub-02", "sub-09"]]


def test_held_out_cohorts_sites_and_partial_correlation(study):
    evaluation = {
        "scheme": "leave-site-out",
        "cohort_column": "site",
        "held_out": ["C"],
        "harmonise": True,
    }
    edit_study(study, evaluation=evaluation, connectivity="partial", scans=SERIES | {"tr": "TR"})
    edit_ratings(study, lambda table: table.assign(TR=1.5))
    boldcast("run", study)
    assert result(study, "models/linear/small/predictions").groupby(
        ["cohort", "split"]
    ).size().to_dict() == {
        ("C", -1): 12,
        ("cross-validation", 0): 12,
        ("cross-validation", 1): 12,
    }
    assert "partial_z" in result(study, "features/small/connectivity")
    assert set(result(study, "scans")["tr"]) == {1.5}


@pytest.mark.parametrize("model", ["linear/small", "clinical/clinical", "confounds/clinical"])
def test_predict_needs_no_outcome_and_marks_training_participants(study, model):
    edit_ratings(study, lambda table: table.query("visit == 'baseline'"))
    edit_study(study, outcome=None, output="elsewhere")
    said = boldcast("predict", study.parent / f"results/models/{model}/bundle", study)
    scored = pd.read_parquet(study.parent / "elsewhere/predictions.parquet")
    assert len(scored) == 36 and scored["in_training"].all() and "Scored 36" in said
    assert scored["probability"][1::2].mean() > scored["probability"][::2].mean()


def test_predict_refuses_other_denoising_and_other_studys_output(study):
    bundle = study.parent / "results/models/linear/small/bundle"
    new = shutil.copy(study, study.with_name("new.yaml"))
    assert "Set `output`" in boldcast("predict", bundle, new, fails=True)
    edit_study(study, scans=SERIES | {"denoise": True})
    assert "set scans.denoise: false" in boldcast("predict", bundle, study, fails=True)
    edit_study(study, scans=SERIES, exclude=["sub-01"])
    assert "Set `output`" in boldcast("predict", bundle, study, fails=True)


def test_predict_refuses_ratings_that_may_be_later(finished, tmp_path):
    bundle = finished.parent / "results/models/clinical/clinical/bundle"
    study = write_study(tmp_path, clinical="t.csv")
    for header, message in (("hamd17_week8", "the later week8"), ("hamd17", "gives no visit")):
        (tmp_path / "t.csv").write_text(f"id,age,{header}\n1,30,5\n")
        assert message in boldcast("predict", bundle, study, fails=True)
    edit_study(study, clinical={"table": "t.csv", "features": ["hamd17"]})
    boldcast("predict", bundle, study)
    assert result(study, "predictions")["in_training"].isna().all()


def test_predict_recognises_scans_by_data_and_skips_later_sessions(study):
    directory, bundle = study.parent / "new", study.parent / "results/models/linear/small/bundle"
    add_series(directory, "sub-00_pre", seed=100)
    add_series(directory, "sub-00_post", seed=101)
    add_series(directory, "renamed_pre", seed=5, remits=True)
    series = np.loadtxt(directory / "series/sub-00_pre.tsv")
    np.savetxt(directory / "series/shuffled_pre.tsv", series[:, np.arange(16) * 5 % 16])
    scans = SERIES | {"pattern": "{participant}_{session}.tsv"}
    new = write_study(directory, scans=scans, atlases=[{"name": "small", "rois": "../rois.tsv"}])
    boldcast("predict", bundle, new)
    scored = result(new, "predictions").set_index("scan_id")
    assert scored["in_training"].to_dict() == {
        "renamed_ses-pre": True,
        "shuffled_ses-pre": False,
        "sub-00_ses-pre": False,
    }
    assert scored["unlike_training"].str.contains("ROI order").tolist() == [False, True, False]
    description = (bundle / "model.json").read_text()
    assert "sub-" not in description and "salt" not in description


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"modles": []}, "Did you mean models?"),
        ({"models": ["nethg"]}, "Did you mean nethgl?"),
        ({"models": [{"name": "nethgl", "epoch": 5}]}, "Did you mean epochs?"),
        ({"models": ["nethgl"], "atlases": ["reward70"]}, "needs an atlas with networks"),
        ({"evaluation": {"folds": 30}}, "Too few participants"),
        ({"outcome": {"scale": "hamd17", "visit": "week8", "threshold": 0}}, "Only one class"),
        (
            {"outcome": {"scale": "hamd17", "visit": "week8", "threshold": 60}},
            "not ill at baseline",
        ),
        ({"scans": SERIES | {"path": "gone"}}, "is not a folder"),
    ],
)
def test_what_is_wrong_stops_the_run_before_any_job(tmp_path, change, message):
    study = series_study(tmp_path, **change)
    assert message in boldcast("run", study, fails=True)
    assert not (tmp_path / "results").exists()


def test_an_atlas_that_is_not_at_hand_stops_the_run_before_any_job(tmp_path):
    for name in ("anat/sub-1_T1w.nii", "func/sub-1_task-rest_bold.nii"):
        (tmp_path / "sub-1" / name).parent.mkdir(parents=True)
        (tmp_path / "sub-1" / name).touch()
    scans = {"source": "bids", "path": ".", "tr": 2}
    study = write_study(tmp_path, scans=scans, template="bundled", atlases=["brainnetome246"])
    assert "boldcast fetch STUDY --from DIR" in boldcast("run", study, fails=True)
    assert not list(tmp_path.glob("results/logs/*/*"))


def test_init_writes_a_study_that_check_accepts(tmp_path):
    series_study(tmp_path / "data").unlink()
    (tmp_path / "data/series/sub-03.tsv").write_text("1\t2\n3\t4\n")
    (tmp_path / "study.yaml").write_text(boldcast("init", tmp_path / "data"))
    said = boldcast("check", tmp_path / "study.yaml")
    for line in (
        "36 scans of 36 participants",
        "18 remitted, 18 not",
        "sub-03: sub-03.tsv is 2 by 2",
        "5 x train",
    ):
        assert line in said
    assert not (tmp_path / "results").exists()


def test_scans_that_are_named_by_another_column_are_matched_to_it(tmp_path):
    study = series_study(tmp_path / "data")
    edit_ratings(
        study, lambda t: t.assign(file=t["participant_id"], participant_id=t.index // 3 + 500)
    )
    output = boldcast("check", study)
    assert "by its column file" in output and "18 remitted, 18 not" in output


def test_a_closed_pipe_is_no_error_and_a_graph_is_printed_alone(finished):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-u", "-m", "boldcast", "run", finished]
    assert subprocess.run(command, stdout=writer, stderr=subprocess.PIPE).stderr == b""
    graph = subprocess.run([*command, "--", "--rulegraph"], capture_output=True, text=True).stdout
    assert graph.startswith("digraph") and graph.rstrip().endswith("}")


def test_scans_that_did_not_change_are_not_computed_again(study):
    """Their bucket is rewritten for a newcomer, from its old part."""
    (study.parent / "series/sub-01.tsv").write_text("1\t2\n")
    boldcast("run", study, "features")
    before = result(study, "features/small/timeseries").set_index("scan_id")
    names = [f"new{number}" for number in range(500)]
    shares_bucket = {zlib.crc32(name.encode()) % BUCKETS: name for name in names}
    for other in ("sub-01", "sub-02"):
        add_series(study.parent, shares_bucket[zlib.crc32(other.encode()) % BUCKETS], seed=7)
    shutil.rmtree(study.parent / "results/logs")
    boldcast("run", study, "features")
    after = result(study, "features/small/timeseries").set_index("scan_id")
    assert len(after) == 37
    pd.testing.assert_frame_equal(after.loc[before.index], before, check_exact=True)
    assert result(study, "scans").set_index("scan_id")["status"]["sub-01"] == "excluded"
    (log,) = study.parent.glob("results/logs/connectivity/*")
    assert "sub-01 is excluded" not in log.read_text()
