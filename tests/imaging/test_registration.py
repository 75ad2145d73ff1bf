import shutil
from pathlib import Path

import nibabel as nb
import numpy as np
import pytest
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from boldcast.atlases.volume import Volume
from boldcast.imaging import coregistration, distortion, fitting, normalization, transforms
from boldcast.imaging.bias import flatten
from boldcast.imaging.engines import load_engine
from boldcast.imaging.headers import Source
from boldcast.imaging.interfaces import Niimath, scratch
from boldcast.simulate.heads import Sequence, simulate_bold
from boldcast.study.errors import ScanFault

ENGINE = load_engine("niimath-greedy")
POSE = from_matvec(fitting.rotation(np.radians([4, -2, 3])), [2, -3, 1])
SPACING = 0.0006


@pytest.fixture(scope="module")
def target(anatomy):
    return coregistration.Target.of(anatomy.t1w, anatomy.brain, anatomy.t1w_to_template)


def one_volume(head, **options):
    random = np.random.default_rng(2)
    bold = simulate_bold(
        head, Sequence(1, voxel_mm=3), np.zeros((1, 6)), random, pose=POSE, **options
    )
    return bold.with_data(bold.data[..., 0].astype("f4"))


def error_mm(target, found, true):
    points = target.t1w.points(target.brain)[::50]
    return np.linalg.norm(apply_affine(found, points) - apply_affine(true, points), axis=1).mean()


def warp_error_mm(field, head, template):
    landed = transforms.destinations(field)[template.mask.ravel()]
    return np.median(
        np.linalg.norm(head.in_template(landed) - template.head.points(template.mask), axis=1)
    )


def test_the_planted_shape_is_recovered_without_folding(anatomy, head, template):
    assert warp_error_mm(anatomy.t1w_to_template, head, template) < 1
    assert transforms.jacobian(anatomy.t1w_to_template).min() > 0
    true = (
        template.head.with_data(template.mask).sample(head.in_template(anatomy.t1w.points())) > 0.5
    )
    assert 2 * (true & anatomy.brain.ravel()).sum() / (true.sum() + anatomy.brain.sum()) > 0.96


def test_the_second_attempt_works_too(head, template):
    upright = ENGINE.correct_bias(head.t1w)
    assert warp_error_mm(ENGINE.register(upright, template, attempt=1), head, template) < 1.2


def test_simpleitk_applies_the_saved_warp_as_boldcast_does(tmp_path, anatomy):
    transforms.save_field(anatomy.t1w_to_template, tmp_path / "xfm.nii.gz")
    anatomy.t1w.save(tmp_path / "t1w.nii")
    field = sitk.ReadImage(tmp_path / "xfm.nii.gz", sitk.sitkVectorFloat64)
    warp = sitk.DisplacementFieldTransform(sitk.Image(field))
    theirs = sitk.GetArrayFromImage(
        sitk.Resample(sitk.ReadImage(tmp_path / "t1w.nii"), field, warp)
    )
    ours = anatomy.t1w.sample(transforms.destinations(anatomy.t1w_to_template))
    assert np.corrcoef(theirs.T.ravel(), ours)[0, 1] > 0.99


def test_a_fold_is_smoothed_out_and_the_rest_is_left(template):
    vectors = np.zeros((*template.head.shape, 3), "f4")
    vectors[40:43, 40:43, 40:43, 0] = 7
    field = template.head.with_data(vectors + 1)
    mended = transforms.unfolded(field)
    assert transforms.jacobian(field).min() < 0 < transforms.jacobian(mended).min()
    assert (mended.data[60:] == 1).all()


def test_noise_for_a_t1w_is_a_fault(head, template, random):
    noise = head.t1w.with_data(random.uniform(0, 1000, head.t1w.shape))
    with pytest.raises(ScanFault, match="T1w did not align"):
        normalization.normalize(noise, template, ENGINE)


@pytest.mark.parametrize("case", ["as scanned", "header moved", "strong bias", "slab"])
def test_the_planted_pose_is_recovered(head, target, case):
    bold, true = one_volume(head), POSE
    if case == "header moved":
        moved = from_matvec(fitting.rotation(np.radians([15, 5, -10])), [20, -20, 10])
        bold, true = Volume(bold.data, moved @ bold.affine), moved @ POSE
    if case == "strong bias":
        bold = bold.with_data(
            bold.data * np.exp(bold.points() @ [0.01, -0.008, 0.008]).reshape(bold.shape)
        )
    if case == "slab":
        bold = bold.cropped((slice(0, None), slice(0, None), slice(22, 48)))
    flat = flatten(bold)
    matrix = coregistration.search(flat, target)
    refined = coregistration.refine(flat, target, matrix)
    matrix = matrix if refined is None else refined
    assert error_mm(target, matrix, true) < 0.5
    assert coregistration.alignment(flat, target, matrix) > 0.7


def test_the_boundary_fit_mends_a_small_error(head, target):
    start = from_matvec(np.eye(3), [1.2, -1, 1]) @ POSE
    refined = coregistration.refine(flatten(one_volume(head)), target, start)
    assert error_mm(target, refined, POSE) < error_mm(target, start, POSE) / 3


def test_a_wrong_pose_or_noise_scores_under_the_limit(head, target, random):
    bold = one_volume(head)
    off = from_matvec(np.eye(3), [6, 0, 6]) @ POSE
    assert coregistration.alignment(flatten(bold), target, off) < 0.25
    noise = flatten(bold.with_data(random.uniform(0, 1000, bold.shape)))
    assert coregistration.alignment(noise, target, coregistration.search(noise, target)) < 0.25


@pytest.mark.skipif(not shutil.which("antsRegistration"), reason="needs ANTs")
def test_ants_recovers_the_planted_pose(head, target):
    from boldcast.imaging.engines.afni_ants import align_rigidly

    brain = target.t1w.with_data(target.t1w.data * target.brain)
    assert error_mm(target, align_rigidly(brain, flatten(one_volume(head))), POSE) < 1


def hertz_at(points):
    return 110 * np.exp(-np.sum((points - [10, 40, -10]) ** 2, axis=1) / (2 * 28**2))


@pytest.mark.parametrize(
    ("direction", "kind"),
    [
        ("i", "fieldmap"),
        ("i-", "phasediff"),
        ("j", "phase1"),
        ("j-", "phasediff"),
        ("k", "fieldmap"),
        ("k-", "fieldmap"),
    ],
)
def test_planted_distortion_is_undone(tmp_path, head, target, direction, kind):
    magnitude = one_volume(head)
    # The files are stored with y reversed, so that j runs from front to back.
    axis, sign = "ijk".index(direction[0]), (-1) ** (direction.count("-") + (direction[0] == "j"))
    step = sign * SPACING * magnitude.shape[axis] * 3 * np.eye(3)[axis]
    bold = one_volume(head, distortion=lambda points: hertz_at(points)[:, None] * step)
    hertz = hertz_at(magnitude.points()).reshape(magnitude.shape)

    def stored_phase(turns):
        anything = np.random.default_rng(0).uniform(0, 1, hertz.shape)
        return np.floor((np.where(magnitude.data > 50, turns, anything) + 0.5) % 1 * 4096)

    own = {
        "fieldmap": {"fieldmap": hertz * 2 * np.pi},
        "phasediff": {"phasediff": stored_phase(hertz * 0.006)},
        "phase1": {"phase1": stored_phase(hertz * 0.004), "phase2": stored_phase(hertz * 0.01)},
    }[kind] | {"magnitude": magnitude.data, "echo-1": bold.data}
    for role, data in own.items():
        image = magnitude.with_data(data.astype("f4")).image()
        image.as_reoriented(np.array([[0, 1], [1, -1], [2, 1]])).to_filename(
            tmp_path / f"{role}.nii"
        )
    settings = {
        "direction": direction,
        "echo_spacing": SPACING,
        "echo_gap": 0.006,
        "hertz_per_unit": 0.5 / np.pi,
    }
    shifts = distortion.shifts_on_anatomy(
        {r: tmp_path / f"{r}.nii" for r in own}, settings, target, POSE
    )

    def shifted(points):
        return transforms.vectors_at(shifts, points)

    points = target.t1w.points(ndimage.binary_erosion(target.brain))[::20]
    true = apply_affine(POSE, points) + hertz_at(apply_affine(POSE, points))[:, None] * step
    matrix = coregistration.search(flatten(bold), target, shifted)
    left = np.linalg.norm(apply_affine(matrix, points) + shifted(points) - true, axis=1)
    before = np.linalg.norm(apply_affine(POSE, points) - true, axis=1)
    assert np.percentile(left, 99) < 1 and np.percentile(before, 99) > 7


@pytest.mark.parametrize("direction", ["j", "j-"])
def test_the_shift_has_the_size_and_sign_of_niimaths_fugue(head, direction):
    bold = one_volume(head).smoothed(2)
    with scratch():
        # Stored as FSL expects, with x reversed.
        for name, data in (
            ("bold", bold.data),
            ("field", np.full(bold.shape, 2 * np.pi * 40, "f4")),
        ):
            image = bold.with_data(data).image().as_reoriented(np.array([[0, -1], [1, 1], [2, 1]]))
            nb.save(image, f"{name}.nii")
        Niimath(in_file="bold.nii", operations=f"-fugue field.nii {SPACING} {direction}").run()
        theirs = Volume.load("out.nii").data
        step = distortion.millimetres_per_hertz(
            Source(Path("bold.nii")), {"direction": direction, "echo_spacing": SPACING}
        )
    assert np.corrcoef(bold.sample(bold.points() + 40 * step), theirs.ravel())[0, 1] > 0.999
