import itertools

import nibabel as nb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import from_matvec

from boldcast.imaging import fitting, transforms
from boldcast.imaging.headers import Source
from boldcast.study.errors import ScanFault

AFFINE = from_matvec(fitting.rotation(np.array([0.2, 0.1, 0])) * [2, 3, 4], [-9, -8, -7])
DATA = np.random.default_rng(0).integers(0, 200, (15, 16, 17, 8)).astype("f4")


def saved(path, data=DATA, change=lambda header: None):
    image = nb.Nifti1Image(data, AFFINE)
    change(image.header)
    nb.Nifti1Image(data, None, image.header).to_filename(path)
    return path


@given(
    st.sampled_from(list(itertools.permutations(range(3)))),
    st.tuples(*[st.sampled_from([1, -1])] * 3),
    st.sampled_from(["u1", "<i2", ">i2", "f8"]),
    st.sampled_from([nb.Nifti1Image, nb.Nifti2Image]),
    st.sampled_from(["a.nii", "a.nii.gz"]),
)
def test_any_storage_reads_the_same(tmp_path_factory, order, signs, kind, image_type, name):
    turned = nb.Nifti1Image(DATA, AFFINE).as_reoriented(np.column_stack([order, signs]))
    header = image_type.header_class(endianness=">" if ">" in kind else "<")
    path = tmp_path_factory.mktemp("i") / name
    image_type(turned.get_fdata().astype(kind), turned.affine, header, dtype=kind).to_filename(path)
    source = Source(path)
    np.testing.assert_array_equal(source.read(), DATA)
    np.testing.assert_allclose(source.affine, AFFINE, atol=1e-4)
    assert [source.axis(stored) for stored in order] == list(enumerate(signs))


def test_the_sform_wins_over_another_qform_with_a_note(tmp_path):
    source = Source(saved(tmp_path / "a.nii", change=lambda header: header.set_qform(np.eye(4), 1)))
    np.testing.assert_allclose(source.affine, AFFINE, atol=1e-5)
    assert "qform and sform" in source.notes[0]


def test_a_header_tr_that_disagrees_is_noted(tmp_path):
    source = Source(saved(tmp_path / "a.nii"))
    source.note_tr(2.0)
    assert source.notes == ["the header's TR is 1 s; 2 s was used"]


def test_unknown_orientation_is_never_guessed(tmp_path):
    with pytest.raises(ScanFault, match="unknown orientation"):
        Source(saved(tmp_path / "a.nii", change=lambda header: header.set_sform(None, 0)))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.999])
def test_a_truncated_file_is_a_fault_of_the_scan(tmp_path, name, kept):
    content = saved(tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ScanFault, match=f"{name} is truncated or damaged"):
        Source(tmp_path / name).read()


def test_a_wrong_gzip_checksum_is_caught(tmp_path):
    content = bytearray(saved(tmp_path / "a.nii.gz").read_bytes())
    content[-6] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(content)
    with pytest.raises(ScanFault, match="damaged"):
        Source(tmp_path / "a.nii.gz").read()


def test_dangling_link_is_an_io_error(tmp_path):
    (tmp_path / "a.nii").symlink_to("gone")
    with pytest.raises(FileNotFoundError):
        Source(tmp_path / "a.nii")


def test_opposite_handedness_excludes(tmp_path):
    mirrored = np.diag([-1, 1, 1, 1]) @ AFFINE
    with pytest.raises(ScanFault, match="opposite handedness"):
        Source(saved(tmp_path / "a.nii", change=lambda header: header.set_qform(mirrored, 1)))


@pytest.mark.parametrize(
    ("shape", "reason"),
    [((2**22, 2**21, 2**21, 200), "size limit"), ((700, 700, 700), "truncated")],
)
def test_declared_shape_is_checked_before_reading(tmp_path, shape, reason):
    header = nb.Nifti2Header()
    header.set_data_shape(shape)
    header.set_sform(np.eye(4), 1)
    header["vox_offset"] = 544
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(1000))
    with pytest.raises(ScanFault, match=reason):
        Source(tmp_path / "a.nii")


def test_nan_is_background_only_where_it_is_in_every_volume(tmp_path):
    data = DATA.copy()
    data[0, 0, 0] = np.nan
    assert not Source(saved(tmp_path / "a.nii", data)).read()[0, 0, 0].any()
    data[5, 5, 5, 3] = np.inf
    with pytest.raises(ScanFault, match="in some volumes"):
        Source(saved(tmp_path / "a.nii", data)).read()


def test_a_saved_rigid_transform_means_the_same_to_itk(tmp_path):
    import SimpleITK as sitk

    matrix, flip = from_matvec(fitting.rotation(np.array([0.1, 0.2, 0.3])), [1, 2, 3]), [-1, -1, 1]
    transforms.save_rigid(matrix, tmp_path / "xfm.txt")
    moved = sitk.ReadTransform(tmp_path / "xfm.txt").TransformPoint((-10.0, -20.0, 30.0))
    np.testing.assert_allclose(np.multiply(moved, flip), (matrix @ [10, 20, 30, 1])[:3])
    np.testing.assert_allclose(transforms.read_rigid(tmp_path / "xfm.txt"), matrix, atol=1e-9)
