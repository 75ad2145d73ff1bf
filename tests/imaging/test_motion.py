import shutil
from contextlib import chdir

import nibabel as nb
import numpy as np
import pytest

from boldcast.atlases.volume import Volume
from boldcast.imaging import confounds, motion, timing
from boldcast.imaging.engines import load_engine
from boldcast.imaging.headers import Source
from boldcast.simulate.heads import Sequence, simulate_bold
from boldcast.stages import correct_motion
from boldcast.study.errors import ScanFault
from boldcast.study.jobs import Job

ENGINE = load_engine("niimath-greedy")
AFNI = pytest.param(
    "afni-ants", marks=pytest.mark.skipif(not shutil.which("3dvolreg"), reason="needs AFNI")
)


def source(path, volume):
    volume.save(path)
    return Source(path)


def corrected(folder, files, **settings):
    settings = {"tr": 2.0, "engine": "niimath-greedy", "dummy_scans": 0} | settings
    with chdir(folder):
        record = correct_motion.run(Job("correct_motion", "sub-1", "", settings, files, {}, {}, {}))
        return record, Volume.load(record.files["bold"])


@pytest.mark.parametrize("engine", ["niimath-greedy", AFNI])
def test_planted_motion_is_recovered_within_a_tenth(tmp_path, head, random, engine):
    planted = random.uniform(-1, 1, (16, 6)) * [1.5, 1.5, 1.5, *np.radians([1.2] * 3)]
    planted[::2] = 0
    bold = simulate_bold(head, Sequence(volumes=16, voxel_mm=3), planted, random)
    found = motion.realign([source(tmp_path / "b.nii", bold)], 0, load_engine(engine))
    # Turns are about the centre of the cropped grid.
    centre = Volume(found.echoes[0], found.affine).points().mean(axis=0)
    shifts = planted[:, :3] + np.cross(planted[:, 3:], centre)
    assert abs(found.parameters[:, :3] - shifts).max() < 0.1
    assert np.degrees(abs(found.parameters[:, 3:] - planted[:, 3:])).max() < 0.1
    series = (found.echoes[0], bold.data[found.box])
    brain = bold.data[found.box].mean(axis=3) > 400
    after, before = ((each[brain].std(axis=1) / each[brain].mean(axis=1)).mean() for each in series)
    assert after < 0.3 * before


def test_blocks_give_what_one_pass_gives(tmp_path, head, random, monkeypatch):
    bold = simulate_bold(head, Sequence(volumes=9), random.normal(0, 0.005, (9, 6)), random)
    whole = motion.realign([source(tmp_path / "b.nii", bold)], 0, ENGINE)
    monkeypatch.setattr(motion, "_BLOCK_SAMPLES", 200_000)
    monkeypatch.setattr("boldcast.imaging.headers._BLOCK_SAMPLES", 200_000)
    pieces = motion.realign([Source(tmp_path / "b.nii")], 0, ENGINE)
    np.testing.assert_allclose(pieces.parameters, whole.parameters, atol=0.01)


@pytest.mark.parametrize(
    ("planted", "asked", "dropped"), [(3, None, 3), (0, None, 0), (3, 0, 0), (0, 2, 2)]
)
def test_non_steady_volumes(tmp_path, head, random, planted, asked, dropped):
    bold = simulate_bold(head, Sequence(volumes=14, dummies=planted), np.zeros((14, 6)), random)
    found = motion.realign([source(tmp_path / "b.nii", bold)], asked, ENGINE)
    assert (found.dummies, len(found.parameters), found.echoes[0].shape[3]) == (
        dropped,
        *[14 - dropped] * 2,
    )


def test_a_blank_volume_or_a_single_one_is_a_fault(tmp_path, head, random):
    bold = simulate_bold(head, Sequence(volumes=8), np.zeros((8, 6)), random)
    bold.data[..., 5] = 0
    with pytest.raises(ScanFault, match=r"volume 6 .* is blank"):
        motion.realign([source(tmp_path / "b.nii", bold)], None, ENGINE)
    with pytest.raises(ScanFault, match="too short: 1 usable"):
        motion.realign([source(tmp_path / "t.nii", head.t1w)], None, ENGINE)


@pytest.mark.parametrize("sense", [1, -1])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_slice_delays_are_undone_on_any_axis_stored_either_way(
    tmp_path, head, axis, sense, monkeypatch
):
    monkeypatch.setattr(timing, "_SLAB_SAMPLES", 1_000_000)
    sequence = Sequence(volumes=48, voxel_mm=5, slice_axis=axis)
    still, starts = head.epi.smoothed(2).onto(sequence.grid), np.arange(48) * 2.0
    delays = np.expand_dims(sequence.slice_times, [other for other in range(4) if other != axis])

    def wave(seconds):
        return 1 + 0.01 * np.sin(2 * np.pi * 0.07 * seconds)

    image = still.with_data(
        (1000 * still.data[..., None] * wave(starts + delays)).astype("f4")
    ).image()
    stored = image.as_reoriented(np.array([[1, sense], [2, sense], [0, sense]]))
    stored.to_filename(tmp_path / "b.nii")
    times = sequence.slice_times[::sense].tolist()
    record, series = corrected(
        tmp_path, {"echo-1": "b.nii"}, slice_times=times, slice_axis=(axis + 1) % 3
    )
    brain = series.data[series.data.mean(axis=3) > 700]
    expected = wave(starts + max(times) / 2)
    error = abs(brain / brain.mean(axis=1, keepdims=True) - expected / expected.mean())[:, 5:-5]
    assert record.quality["slice_timing_corrected"] and np.median(error.max(axis=1)) < 0.0005


def test_slice_times_of_the_wrong_length_are_skipped_with_a_note(tmp_path, head, random):
    simulate_bold(head, Sequence(volumes=6), np.zeros((6, 6)), random).save(tmp_path / "b.nii")
    record, _ = corrected(tmp_path, {"echo-1": "b.nii"}, slice_times=[0, 1], slice_axis=2)
    assert (
        not record.quality["slice_timing_corrected"]
        and "2 values for 42 slices" in record.notes[-1]
    )


def test_echoes_move_together_and_combine_by_their_t2_star_weights(tmp_path, head, random):
    planted = np.zeros((10, 6))
    planted[7:] = [2, -1.5, 1, 0.02, 0, -0.02]
    bold = simulate_bold(head, Sequence(volumes=10, noise=0), planted, random)
    echo_times = np.array([0.012, 0.03, 0.048])
    decay, files = np.exp(-echo_times / 0.04), {f"echo-{n}": f"{n}.nii" for n in (1, 2, 3)}
    for name, left in zip(files.values(), decay, strict=True):
        bold.with_data((bold.data * left).astype("f4")).save(tmp_path / name)
    _, combined = corrected(tmp_path, files, echo_times=echo_times.tolist())
    _, first = corrected(tmp_path, {"echo-1": "1.nii"})
    brain = first.data[..., 0] > 400
    expected = np.average(decay, weights=echo_times * decay) / decay[0]
    assert np.percentile(abs(combined.data[brain] / first.data[brain] / expected - 1), 95) < 0.01
    assert nb.load(next(tmp_path.rglob("*preproc_bold.nii"))).header.get_zooms()[3] == 2


def test_framewise_displacement():
    parameters = np.array([[0, 0, 0, 0, 0, 0], [0.1, -0.2, 0, 0.01, 0, 0]])
    np.testing.assert_allclose(confounds.framewise_displacement_mm(parameters), [0, 0.8])


@pytest.mark.real_data
def test_real_confound_tables_of_every_release(real_data):
    from boldcast.study.tables import read_table

    for path in (real_data / "raw/fmriprep_samples").glob("*/*confounds*.tsv"):
        sidecar = path.with_suffix(".json")
        found, _ = confounds.from_fmriprep(path, sidecar if sidecar.exists() else None)
        theirs = read_table(path).parse_column("framewise_displacement")
        assert np.median(abs(found["framewise_displacement"][1:] - theirs[1:])) < 1e-4
        assert 6 <= len([name for name in found if "comp_cor" in name]) <= 10
