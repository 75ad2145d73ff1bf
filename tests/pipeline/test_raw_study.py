"""A small demo through every rule, with some broken scans beside the good ones."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
import yaml
from studies import CHECKOUT, boldcast, edit_study, jobs_run, result

from boldcast.connectome import connectivity, parquet
from boldcast.imaging.confounds import MOTION, framewise_displacement_mm, read_confounds
from boldcast.pipeline.checking import pending_jobs
from boldcast.pipeline.planning import make_plan
from boldcast.simulate.demo import ATLAS, Design, write_demo
from boldcast.study import fingerprints
from boldcast.study.loading import load_study

MODELS = {"splits": 1, "train": 4, "train_gpu": 1, "explain": 1, "evaluate": 1, "predict": 1}
TABLES = {"connectivity": 1, "feature_tables": 1, "report": 1}
SCAN = {"normalize_anatomy": 1, "correct_motion": 1, "coregister": 1, "extract_rois": 1}


def clone_subject(bids, name, source="sub-r001"):
    for file in (bids / source).glob("*/*"):
        target = bids / name / file.parent.name / file.name.replace(source, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)
    return next((bids / name).glob("func/*.nii.gz"))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw") / "it's a “study” é"
    study, bids = write_demo(folder, Design(raw=2, series=30)), folder / "bids"
    cut = clone_subject(bids, "sub-cut")
    cut.write_bytes(cut.read_bytes()[:3_000_000])
    short = clone_subject(bids, "sub-short")
    nb.load(short).slicer[..., :20].to_filename(short)
    shutil.rmtree(clone_subject(bids, "sub-not1w").parents[1] / "anat")
    clone_subject(bids, "sub-notr").with_suffix("").with_suffix(".json").write_text("{}")
    edit_study(
        study,
        models=[{"name": "nethgl", "epochs": 2, "permutations": 100}],
        evaluation={"folds": 2},
    )
    inputs = {path: path.stat().st_mtime_ns for path in bids.rglob("*")}
    boldcast("run", study)
    assert inputs == {path: path.stat().st_mtime_ns for path in bids.rglob("*")}
    return study


@pytest.fixture
def copied(study, tmp_path):
    """Elsewhere, with new file times, and without Snakemake's own folder."""
    ignored = shutil.ignore_patterns(".snakemake")
    return (
        shutil.copytree(study.parent, tmp_path / "copy", copy_function=shutil.copy, ignore=ignored)
        / study.name
    )


def pending(study):
    return dict(Counter(job.stage for job in pending_jobs(make_plan(load_study(study)))))


def test_broken_scans_are_excluded_with_their_reasons_and_the_rest_finish(study):
    scans = result(study, "scans").set_index("participant_id")
    reasons = scans.query("status == 'excluded'")["reason"]
    expected = {
        "sub-cut": "truncated",
        "sub-not1w": "no T1w",
        "sub-notr": "no TR",
        "sub-short": "too short",
    }
    assert list(reasons.index) == list(expected) and all(
        expected[s] in reasons[s] for s in expected
    )
    included = set(scans.query("status == 'included'")["scan_id"])
    for table in ("connectivity", "timeseries", "nodes"):
        assert set(result(study, f"features/{ATLAS}/{table}")["scan_id"]) == included
    assert "simulated" in (study.parent / "results/report.html").read_text()


@pytest.mark.parametrize("name", ["sub-r001", "sub-r002"])
def test_what_was_planted_in_a_raw_scan_comes_out(study, name):
    truth = np.load(study.parent / f"truth/{name}.npz")
    z = result(study, f"features/{ATLAS}/connectivity").set_index("scan_id")["fisher_z"][
        f"{name}_task-rest"
    ]
    planted = connectivity.fisher_z(connectivity.pearson(truth["signals"]))
    assert np.corrcoef(z, planted)[0, 1] > 0.75
    confounds = read_confounds(
        next(study.parent.glob(f"results/imaging/{name}/func/*confounds*.tsv"))
    )
    turns = np.column_stack([confounds[column] for column in MOTION[3:]])
    assert np.degrees(np.ptp(turns - truth["motion"][:, 3:], axis=0)).max() < 0.2
    assert (
        np.corrcoef(
            confounds["framewise_displacement"], framewise_displacement_mm(truth["motion"])
        )[0, 1]
        > 0.9
    )


def test_results_keep_the_contract(study):
    results = study.parent / "results"
    four_d = [path for path in results.rglob("*.nii*") if nb.load(path).ndim == 4]
    assert four_d and all(path.name.endswith("task-rest_desc-preproc_bold.nii") for path in four_d)
    for path in (*results.glob("*.parquet"), *results.glob("[fm]*/**/*.parquet")):
        assert path.is_dir() or parquet.made_with(path).keys() == {
            "format_version",
            "boldcast_version",
            "settings",
        }
    predictions = result(study, f"models/nethgl/{ATLAS}/predictions")
    assert len(predictions) == predictions["scan_id"].nunique() == 32
    assert {"split", "epoch", "seconds", "train_loss"} <= set(
        result(study, f"models/nethgl/{ATLAS}/history")
    )
    assert result(study, "models/clinical/clinical/predictions")["scan_id"].isna().all()
    for bundle in results.glob("models/*/*/bundle"):
        assert sorted(path.name for path in bundle.iterdir()) == ["model.json", "model.safetensors"]
        assert "sub-" not in (bundle / "model.json").read_text()


def test_a_second_run_does_nothing_even_from_a_copy_and_through_plain_snakemake(study, copied):
    assert jobs_run(study) == jobs_run(copied) == {}
    command = [sys.executable, "-m", "snakemake", "--configfile", copied, "--cores", "1"]
    assert (
        "Nothing to be done"
        in subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True).stderr
    )


def test_a_new_subject_with_no_outcome_runs_its_own_imaging_and_is_scored(copied):
    clone_subject(copied.parent / "bids", "sub-new")
    assert jobs_run(copied) == SCAN | TABLES | {"outcomes": 1, "predict": 1}
    new = result(copied, f"models/linear/{ATLAS}/new_predictions")
    # It is a copy of a training scan, which the bundle recognises under the new name.
    assert (new["participant_id"].tolist(), new["in_training"].tolist()) == (["sub-new"], [True])
    assert result(copied, "duplicates")[["scan_id", "copy_id"]].to_numpy().tolist() == [
        ["sub-new_task-rest", "sub-r001_task-rest"]
    ]

    # The same raw scan in another study gets the same probability from the saved bundle.
    other = copied.parent / "other/study.yaml"
    shutil.copytree(copied.parent / "bids/sub-r001", other.parent / "bids/sub-r001")
    other.write_text(
        yaml.safe_dump(
            {"scans": {"source": "bids", "path": "bids"}, "template": "bundled", "atlases": [ATLAS]}
        )
    )
    boldcast("predict", copied.parent / f"results/models/linear/{ATLAS}/bundle", other)
    scored = result(other, "predictions")
    assert (scored["probability"].item(), scored["in_training"].item()) == (
        new["probability"].item(),
        True,
    )


@pytest.mark.parametrize(
    ("change", "jobs"),
    [
        ({"denoising": "36p"}, TABLES | MODELS),
        (
            {"atlases": [ATLAS, "reward70", "brainnetome246-spheres"]},
            {"extract_rois": 4} | TABLES | MODELS,
        ),
        (
            {"imaging": {"dummy_scans": 5}},
            {"correct_motion": 4, "coregister": 4, "extract_rois": 4} | TABLES | MODELS,
        ),
        ({"title": "Another"}, {"report": 1}),
    ],
)
def test_a_changed_setting_reruns_its_stage_and_what_follows(copied, change, jobs):
    edit_study(copied, **change)
    assert pending(copied) == jobs


def test_a_new_session_or_a_changed_sidecar_reruns_only_that_scan(copied):
    subject = copied.parent / "bids/sub-r002"
    (subject / "ses-week8/func").mkdir(parents=True)
    for file in (subject / "func").iterdir():
        shutil.copy(
            file, subject / "ses-week8/func" / file.name.replace("_task", "_ses-week8_task")
        )
    one_run = {"correct_motion": 1, "coregister": 1, "extract_rois": 1} | TABLES
    assert pending(copied) == one_run
    shutil.rmtree(subject / "ses-week8")
    sidecar = next(subject.glob("func/*.json"))
    sidecar.write_text(json.dumps(json.loads(sidecar.read_text()) | {"Manufacturer": "Any"}))
    assert pending(copied) == {}
    sidecar.write_text(json.dumps(json.loads(sidecar.read_text()) | {"RepetitionTime": 2.1}))
    assert pending(copied) == one_run | MODELS


@pytest.mark.parametrize(
    ("module", "jobs"),
    [
        ("report/quality.py", {"report": 1}),
        (
            "models/nethgl.py",
            {"train_gpu": 1, "explain": 1, "evaluate": 1, "predict": 1, "report": 1},
        ),
        ("imaging/coregistration.py", {"coregister": 4, "extract_rois": 4} | TABLES | MODELS),
        ("cli.py", {}),
    ],
)
def test_an_upgrade_reruns_only_stages_whose_code_changed(
    study, tmp_path, monkeypatch, module, jobs
):
    package = shutil.copytree(fingerprints._PACKAGE, tmp_path / "boldcast")
    (package / module).write_text((package / module).read_text() + "\n")
    monkeypatch.setattr(fingerprints, "_PACKAGE", package)
    monkeypatch.setattr(fingerprints, "code", fingerprints.code.__wrapped__)
    assert pending(study) == jobs


def test_fmriprep_derivatives_give_the_signals_that_were_put_in(tmp_path, template, random):
    from scipy import sparse

    from boldcast.atlases import cache
    from boldcast.atlases.catalogue import MNI_2009A, MNI_2009C, resolve
    from boldcast.imaging import transforms
    from boldcast.stages.fetch import fill
    from boldcast.study.schema import AtlasChoice

    # The test has no second template, so the two spaces are made the same.
    carry = cache.transform(MNI_2009A, MNI_2009C)
    transforms.save_field(template.head.with_data(np.zeros((*template.head.shape, 3))), carry)
    cache.seal(carry)
    (tmp_path / "rois.tsv").write_text("x\ty\tz\n-30\t-20\t20\n30\t-20\t20\n0\t30\t10\n0\t-70\t0\n")
    own = {"name": "four", "rois": str(tmp_path / "rois.tsv"), "radius_mm": 6, "space": MNI_2009A}
    atlas = resolve(AtlasChoice(**own), MNI_2009A)
    fill(MNI_2009A, [atlas], [], None)
    assert sparse.load_npz(cache.weights(atlas, MNI_2009A)).shape[0] == 4

    grid, planted = template.head.coarsened(6), random.normal(100, 1, (60, 4))
    centres = np.array([[roi[axis] for axis in "xyz"] for roi in atlas.rois])
    region = (
        np.linalg.norm(grid.points()[:, None] - centres, axis=2).argmin(axis=1).reshape(grid.shape)
    )
    stem = tmp_path / "prep/sub-1/func/sub-1_task-rest"
    grid.with_data(planted.T[region].astype("f4")).save(
        f"{stem}_bold_space-{MNI_2009C}_preproc.nii.gz"
    )
    grid.with_data(region < 3).save(f"{stem}_bold_space-{MNI_2009C}_brainmask.nii.gz")
    table = pd.DataFrame(
        0.0, range(60), ["X", "Y", "Z", "RotX", "RotY", "RotZ", "NonSteadyStateOutlier00"]
    )
    table.assign(FramewiseDisplacement="n/a").to_csv(
        f"{stem}_bold_confounds.tsv", sep="\t", index=False
    )
    study = tmp_path / "study.yaml"
    scans, denoising = {"source": "fmriprep", "path": "prep", "tr": 5}, {"preset": "none"}
    study.write_text(
        yaml.safe_dump(
            {"scans": scans, "template": "bundled", "atlases": [own], "denoising": denoising}
        )
    )
    boldcast("run", study)
    series = np.stack(result(study, "features/four/timeseries")["series"].item())
    np.testing.assert_allclose(
        series[:, :3], (100 * planted[1:] / planted[1:].mean(axis=0) - 100)[:, :3], atol=1e-3
    )
    assert np.isnan(series[:, 3]).all()
    edit_study(study, denoising="default")
    assert "no complete white_matter, csf" in boldcast("run", study, "features")


def test_the_manuals_example_reads_the_tables(study, monkeypatch):
    monkeypatch.chdir(study.parent)
    exec(re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/outputs.md").read_text(), re.S)[1])


def test_the_manuals_command_removes_every_trace_of_a_withdrawn_participant(copied):
    shutil.rmtree(copied.parent / "bids/sub-short")
    assert jobs_run(copied).keys() == {*TABLES, "outcomes", "predict"}
    (command,) = re.findall(r"^rm .*", (CHECKOUT / "docs/reruns.md").read_text(), re.M)
    subprocess.run(
        ["bash", "-c", command.replace("sub-07", "sub-short")], cwd=copied.parent, check=True
    )
    files = [path for path in (copied.parent / "results").rglob("*") if path.is_file()]
    assert [path for path in files if b"sub-short" in bytes(path) + path.read_bytes()] == []
    assert pending(copied) == {}
