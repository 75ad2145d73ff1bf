import numpy as np
from nibabel.affines import from_matvec
from nilearn.image import resample_to_img
from nilearn.maskers import NiftiLabelsMasker
from scipy import sparse

from boldcast.atlases.volume import Volume
from boldcast.imaging import extraction, fitting

LABELS = Volume(np.zeros((12, 13, 14), np.int32), from_matvec(np.eye(3) * 2, [-11, -12, -13]))
LABELS.data[1:5], LABELS.data[5:8], LABELS.data[8:11, 2:9] = 1, 2, 3
ROIS = sparse.csr_array(np.array([LABELS.data.ravel() == label for label in (1, 2, 3)], "f4"))
NATIVE = from_matvec(fitting.rotation(np.array([0.2, -0.1, 0.1])) * [3, 3, 3.5], [-25, -24, -36])


def test_roi_means_equal_resampling_and_then_nilearn(random):
    series = Volume(random.normal(size=(19, 20, 18, 6)), NATIVE)
    means = extraction.averaging(
        ROIS, LABELS.points(), series.with_data(np.ones(series.shape, bool))
    )
    resampled = resample_to_img(series.image(), LABELS.image(), interpolation="linear")
    theirs = NiftiLabelsMasker(LABELS.image(), standardize=None).fit_transform(resampled)
    ours = extraction.signals(means.matrix, np.split(series.data, 2, axis=3))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    np.testing.assert_allclose(means.coverage, 1, atol=1e-5)


def test_an_uncovered_roi_keeps_its_row_and_the_rest_average_what_is_there():
    usable = LABELS.data != 2
    usable[1] = False
    means = extraction.averaging(ROIS, LABELS.points(), LABELS.with_data(usable))
    np.testing.assert_allclose(means.coverage, [0.75, 0, 1])
    signals = extraction.signals(means.matrix, [(100.0 * usable)[..., None]])
    np.testing.assert_allclose(signals, [[100, 0, 100]], rtol=1e-6)


def test_noise_components_find_planted_sources_and_not_the_drift(random):
    sources = np.sin(np.outer(np.arange(200), [0.5, 0.9]))
    drift = 50 * np.cos(np.pi * (np.arange(200) + 0.5) / 200)[:, None]
    voxels = sources @ random.normal(size=(2, 300)) + drift + random.normal(0, 0.3, (200, 300))
    components = extraction.noise_components(voxels, tr=2.0)
    explained = np.linalg.norm(components[:, :2].T @ sources, axis=0) / np.linalg.norm(
        sources, axis=0
    )
    assert components.shape == (200, 5) and explained.min() > 0.99
    np.testing.assert_allclose(drift.T @ components, 0, atol=1e-6)
