import numpy as np
import pandas as pd
import pytest
from nilearn.connectome import ConnectivityMeasure
from scipy import linalg, stats

from boldcast.connectome import connectivity, duplicates
from boldcast.connectome.nodes import node_features
from boldcast.connectome.quality import edge_quality


def by_the_book(s):
    rho = np.array([s[: len(s) - k] @ s[k:] for k in range(31)]) / (s @ s)
    summary = [s.mean(), s.std(ddof=1), np.median(s), stats.iqr(s), s.min(), s.max()]
    shape = [stats.skew(s, bias=False), stats.kurtosis(s, bias=False)]
    ar = np.linalg.solve(linalg.toeplitz(rho[:16]) + 1e-8 * np.eye(16), rho[1:17])
    return [*summary, *shape, *rho[[1, 2, 3, 4, 5, 10, 20, 30]], *ar]


@pytest.mark.parametrize("frames", [31, 200])
def test_node_features_follow_their_definitions(random, frames):
    series = random.normal(size=(frames, 7)).cumsum(axis=0) + random.normal(0, 3, 7)
    views = [stats.zscore(series, axis=axis, ddof=1) for axis in (0, 1)]
    expected = [
        [value for view in views for value in by_the_book(view[:, roi])] for roi in range(7)
    ]
    np.testing.assert_allclose(node_features(series), expected, atol=1e-5)


def test_a_missing_roi_is_nan_and_changes_no_other(random):
    series = random.normal(size=(80, 5))
    holed = np.insert(series, 2, np.nan, axis=1)
    assert np.isnan(node_features(holed)[2]).all()
    np.testing.assert_array_equal(np.delete(node_features(holed), 2, axis=0), node_features(series))
    z = connectivity.fisher_z(connectivity.pearson(holed))
    assert np.isnan(z).sum() == 5
    expected = np.arctanh(np.corrcoef(series.T)[np.triu_indices(5, 1)])
    np.testing.assert_allclose(z[~np.isnan(z)], expected, atol=1e-6)


def test_partial_correlation_matches_nilearn(random):
    series = stats.zscore(random.normal(size=(60, 20)) + random.normal(size=(60, 1)))
    (theirs,) = ConnectivityMeasure(kind="partial correlation", standardize=False).fit_transform(
        [series]
    )
    ours = connectivity.partial_correlation(series)
    np.testing.assert_allclose(*map(connectivity.upper_triangle, (ours, theirs)), atol=1e-8)


def test_copies_are_found_after_noise_rescaling_and_trimming(random):
    scans = [random.normal(size=(120, 30)) for _ in range(40)]
    scans += [
        5 * scans[0] + 100,
        scans[1] + random.normal(0, 0.4, (120, 30)),
        scans[2][10:],
        scans[3][:100],
    ]
    pairs = duplicates.similar_pairs(np.array([duplicates.sketch(scan) for scan in scans]))
    assert pairs == [(0, 40), (1, 41), (2, 42), (3, 43)]


def test_streamed_quality_figures_equal_direct_ones(random):
    scans = pd.DataFrame({"mean_fd": random.random(30), "site": np.repeat(list("abc"), 10)})
    edges = random.normal(size=(30, 3)) + np.outer(scans["mean_fd"], [3, 0, 0])
    edges[:10, 1] += 2
    edges[4, 2] = np.nan
    found = edge_quality(enumerate(edges), scans)
    np.testing.assert_allclose(
        found.motion_correlation, pd.DataFrame(edges).corrwith(scans["mean_fd"])
    )
    f = stats.f_oneway(*np.split(edges[:, 1], 3)).statistic
    assert found.site_share[1] == pytest.approx(2 * (f - 1) / (2 * (f - 1) + 30))


def test_shared_transient_does_not_make_copies(random):
    scans = 1000 + 3 * random.normal(size=(12, 100, 20))
    scans[:, :3] += np.outer([100, 30, 10], random.uniform(0.5, 1.5, 20))
    scans[5] = scans[2] + random.normal(size=(100, 20))
    assert duplicates.similar_pairs(np.array([duplicates.sketch(scan) for scan in scans])) == [
        (2, 5)
    ]


def test_signature_survives_rescaling_and_rounding(random):
    series, other = random.normal(size=(2, 100, 20))
    signature = set(duplicates.compute_signature(series))
    copy = duplicates.compute_signature((500 + 3 * series).round(3))
    assert len(signature.intersection(copy)) >= duplicates.MIN_SHARED_DIGESTS
    assert signature.isdisjoint(duplicates.compute_signature(other))
