import pytest
from studies import write_files

from boldcast.study.discovery import exclude_scans, find_scans
from boldcast.study.errors import StudyError
from boldcast.study.schema import Study

T1W, BOLD = "sub-01/anat/sub-01_T1w.nii.gz", "sub-01/func/sub-01_task-rest_bold.nii.gz"
SIDECAR = BOLD.replace(".nii.gz", ".json")
BASIC = {T1W: "", BOLD: "", "task-rest_bold.json": {"RepetitionTime": 2}}
ENCODING = {"PhaseEncodingDirection": "j-", "EffectiveEchoSpacing": 0.0005}


def found(root, files, exclude=(), **source):
    write_files(root, files)
    study = Study(scans={"source": "bids", "path": root} | source, exclude=exclude)
    dataset = find_scans(study)
    exclude_scans(dataset, study.exclude, {})
    return dataset


def test_sidecars_merge_from_the_root_down(tmp_path):
    own = {SIDECAR: {"SliceTiming": [0, 1], "SliceEncodingDirection": "j-"}}
    (scan,) = found(tmp_path, BASIC | own | {"task-other_bold.json": {"RepetitionTime": 1}}).scans
    assert scan.acquisition == {"tr": 2, "slice_times": [1, 0], "slice_axis": 1}
    (scan,) = found(tmp_path, {SIDECAR: {"RepetitionTime": 3}}).scans
    assert scan.acquisition["tr"] == 3


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"task-rest_bold.json": {}}, "no TR"),
        ({SIDECAR: {"RepetitionTime": 0.065}}, "TR of 0.065"),
        ({SIDECAR: {"RepetitionTime": 2000}}, "TR of 2000"),
        ({SIDECAR: "{"}, "not readable JSON"),
        ({"sub-01_bold.json": {"RepetitionTime": 3}}, "disagree on RepetitionTime"),
        ({BOLD.removesuffix(".gz"): ""}, "there twice"),
    ],
)
def test_faults_exclude_the_scan(tmp_path, files, reason):
    assert reason in found(tmp_path, BASIC | files).scans[0].fault


def test_the_study_can_override_a_wrong_tr(tmp_path):
    (scan,) = found(tmp_path, BASIC | {SIDECAR: {"RepetitionTime": 0.065}}, tr=2.08).scans
    assert (scan.fault, scan.acquisition["tr"]) == (None, 2.08)


def test_slice_times_beyond_the_tr_are_skipped_with_a_note(tmp_path):
    (scan,) = found(tmp_path, BASIC | {SIDECAR: {"SliceTiming": [0, 1000]}}).scans
    assert not scan.fault and "slice_times" not in scan.acquisition
    assert "SliceTiming" in scan.notes[0]


def test_entities_are_kept_as_written_and_echoes_are_one_run(tmp_path):
    stem = "sub-01/func/sub-01_task-rest_acq-mb_run-02"
    files = {f"{stem}_echo-{n}_bold.nii": "" for n in (1, 2)}
    files |= {f"{stem}_echo-{n}_bold.json": {"EchoTime": 0.05 / n} for n in (1, 2)}
    files[f"{stem}_echo-1_part-phase_bold.nii"] = ""
    scan, plain = found(tmp_path, BASIC | files).scans[::-1]
    assert (scan.scan_id, plain.scan_id) == ("sub-01_task-rest_acq-mb_run-02", "sub-01_task-rest")
    assert scan.acquisition["echo_times"] == [0.025, 0.05]
    assert "echo-2" in scan.files["echo-1"].name


def test_a_scan_takes_its_sessions_t1w_or_else_the_earliest(tmp_path):
    files = {"task-rest_bold.json": {"RepetitionTime": 2}}
    for session in ("baseline", "week4", "week12"):
        files[f"sub-01/ses-{session}/func/sub-01_ses-{session}_task-rest_bold.nii"] = ""
        if session != "baseline":
            files[f"sub-01/ses-{session}/anat/sub-01_ses-{session}_T1w.nii"] = ""
    files["sub-02/func/sub-02_task-rest_bold.nii"] = ""
    *own, other = found(tmp_path, files).scans
    chosen = {scan.session: scan.files["t1w"].parents[1].name for scan in own}
    assert chosen == {"baseline": "ses-week4", "week4": "ses-week4", "week12": "ses-week12"}
    assert other.fault == "no T1w image for sub-02"


def test_the_task_is_rest_or_the_only_one(tmp_path):
    assert len(found(tmp_path / "a", BASIC | {BOLD.replace("rest", "back"): ""}).scans) == 1
    assert len(found(tmp_path / "b", {BOLD.replace("rest", "back"): ""}).scans) == 1
    with pytest.raises(StudyError, match="several tasks: back, faces"):
        found(tmp_path / "b", {BOLD.replace("rest", "faces"): ""})
    with pytest.raises(StudyError, match="no task rest"):
        found(tmp_path / "b", {}, task="rest")


def test_misnamed_images_are_reported(tmp_path):
    dataset = found(tmp_path, BASIC | {"sub-01/func/rest scan.nii": "", "sub-01/func/._x.nii": ""})
    assert dataset.notes == ["Images without a valid BIDS name were passed over: rest scan.nii."]


@pytest.mark.parametrize(
    ("own", "bold"),
    [
        ({"IntendedFor": f"bids::{BOLD}"}, {}),
        ({"IntendedFor": [BOLD.removeprefix("sub-01/")]}, {}),
        ({"B0FieldIdentifier": "a"}, {"B0FieldSource": ["a"]}),
    ],
)
def test_a_field_map_is_found_however_it_is_linked(tmp_path, own, bold):
    files = {f"sub-01/fmap/sub-01_{kind}.nii": "" for kind in ("phasediff", "magnitude1")}
    files["sub-01/fmap/sub-01_phasediff.json"] = own | {"EchoTime1": 0.005, "EchoTime2": 0.0075}
    (scan,) = found(tmp_path, BASIC | files | {SIDECAR: ENCODING | bold}).scans
    assert scan.acquisition["field_map"]["echo_gap"] == pytest.approx(0.0025)
    assert {"phasediff", "magnitude"} <= scan.files.keys()


def test_reversed_pairs_point_to_fmriprep(tmp_path):
    (scan,) = found(tmp_path, BASIC | {"sub-01/fmap/sub-01_dir-PA_epi.nii": ""}).scans
    assert not scan.fault and "source: fmriprep" in scan.notes[0]


def test_exclusion_by_hand(tmp_path):
    assert found(tmp_path, BASIC, {"sub-01": "asleep"}).scans[0].fault == "excluded by hand: asleep"
    with pytest.raises(StudyError, match=r"sub-1, which is no scan.*Did you mean sub-01"):
        found(tmp_path, BASIC, ["sub-1"])


@pytest.mark.parametrize(
    "names",
    [
        (
            "space-MNI152NLin2009cAsym_res-2_desc-preproc_bold.nii.gz",
            "space-MNI152NLin2009cAsym_res-2_desc-brain_mask.nii.gz",
            "desc-confounds_timeseries.tsv",
        ),
        (
            "space-MNI152NLin6Asym_desc-preproc_bold.nii.gz",
            "space-MNI152NLin6Asym_desc-brain_mask.nii.gz",
            "desc-confounds_regressors.tsv",
        ),
        (
            "bold_space-MNI152NLin2009cAsym_preproc.nii.gz",
            "bold_space-MNI152NLin2009cAsym_brainmask.nii.gz",
            "bold_confounds.tsv",
        ),
    ],
)
def test_fmriprep_names_of_every_age(tmp_path, names):
    others = ("space-T1w_desc-preproc_bold.nii.gz", "desc-brain_mask.nii.gz")
    files = {f"sub-01/func/sub-01_task-rest_{name}": "" for name in (*names, *others)}
    (scan,) = found(tmp_path, files, source="fmriprep", tr=2).scans
    assert scan.scan_id == "sub-01_task-rest"
    assert [scan.files[role].name[17:] for role in ("bold", "mask", "confounds")] == list(names)


@pytest.mark.real_data
def test_a_real_fmriprep_listing(tmp_path, real_data):
    listing = (real_data / "raw/fmriprep_samples/ds000005-fmriprep/filetree.txt").read_text()
    files = {
        name: "{}" for name in listing.split() if name.startswith("sub-0") and "/func/" in name
    }
    scans = found(tmp_path, files, source="fmriprep", tr=2).scans
    assert len(scans) == 27 and not any(scan.fault for scan in scans)
    assert all("2009cAsym_res-2_desc-brain" in scan.files["mask"].name for scan in scans)


def test_series_patterns(tmp_path):
    files = {"a/NYU_007_ses1.1D": "", "b/UM_a [b]_ses2.1D": "", "a/._NYU_007_ses1.1D": ""}
    scans = found(
        tmp_path, files, source="timeseries", pattern="*/*_{participant}_ses{session}.1D"
    ).scans
    assert [scan.scan_id for scan in scans] == ["007_ses-1", "a [b]_ses-2"]
    with pytest.raises(StudyError, match=r"No file in .* matches"):
        found(tmp_path, {}, source="timeseries", pattern="{participant}.csv")
    with pytest.raises(StudyError, match="are both scan 007"):
        found(
            tmp_path,
            {"b/NYU_007_ses3.1D": ""},
            source="timeseries",
            pattern="*/*_{participant}_*.1D",
        )


def test_tr_override_is_noted_and_refused_for_mixed_trs(tmp_path):
    assert "the sidecar's TR is 2 s" in found(tmp_path, BASIC, tr=2.5).scans[0].notes[0]
    other = {BOLD.replace("sub-01", "sub-02"): "", SIDECAR: {"RepetitionTime": 0.8}}
    with pytest.raises(StudyError, match=r"give the TRs 0\.8, 2\.0"):
        found(tmp_path, other, tr=2.5)


def test_dangling_participant_directory_is_an_io_error(tmp_path):
    (tmp_path / "sub-02").symlink_to("unmounted")
    with pytest.raises(FileNotFoundError, match="sub-02"):
        found(tmp_path, BASIC)
