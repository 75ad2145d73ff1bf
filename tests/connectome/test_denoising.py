import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn import signal
from scipy import fft

from boldcast.connectome import cleaning
from boldcast.connectome.denoising import projection
from boldcast.connectome.regressors import regressors
from boldcast.imaging.confounds import MOTION, with_displacement
from boldcast.study.errors import ScanFault
from boldcast.study.schema import Denoising

ALL = np.ones(200, bool)


def confounds_of(random, frames=200):
    names = (*MOTION, "white_matter", "csf", "global_signal", "w_comp_cor_00", "c_comp_cor_00")
    return with_displacement({name: random.normal(0, 1e-4, frames) for name in names})


def cleaned(signals, confounds, coverage=None, **settings):
    quality, coverage = {}, np.ones(signals.shape[1]) if coverage is None else coverage
    chosen = Denoising(**settings).model_dump()
    clean = cleaning.from_imaging({"a": signals}, {"a": coverage}, confounds, 2.0, chosen, quality)
    return clean.series["a"], clean.keep, quality


def test_it_matches_nilearn_where_the_methods_coincide(random):
    series, nuisance = random.normal(size=(200, 5)), random.normal(size=(200, 8))
    theirs = signal.clean(
        series,
        confounds=nuisance,
        filter="cosine",
        high_pass=0.0105,
        t_r=2,
        detrend=False,
        standardize=None,
    )
    ours = projection(nuisance, ALL, 2.0, 0.0105, None).apply(series)
    np.testing.assert_allclose(ours, theirs - theirs.mean(axis=0), atol=1e-8)


def test_no_power_is_left_outside_the_band_and_the_count_is_right(random):
    found = projection(random.normal(size=(200, 27)), ALL, 2.0, 0.01, 0.1)
    spectrum = fft.dct(found.apply(random.normal(size=(200, 5))), axis=0, norm="ortho")
    hertz = np.arange(200) / 800
    inside = (hertz >= 0.01) & (hertz <= 0.1)
    assert abs(spectrum[~inside]).max() < 1e-10
    assert found.degrees_of_freedom == inside.sum() - 27


@given(st.integers(0, 1000), st.floats(0, 0.3), st.sampled_from([0.8, 2.0, 3.0]))
def test_censored_frames_count_for_nothing_and_nothing_of_a_confound_is_left(seed, share, tr):
    random = np.random.default_rng(seed)
    series, nuisance = random.normal(size=(200, 3)), random.normal(size=(200, 6))
    keep = random.random(200) >= share
    keep[:3] = keep[-2:] = False
    found = projection(nuisance, keep, tr, 0.01, 0.1)
    clean = found.apply(series)
    np.testing.assert_allclose(clean, found.apply(np.where(keep[:, None], series, 1e9)))
    np.testing.assert_allclose(np.c_[nuisance, ALL][keep].T @ clean[keep], 0, atol=1e-6)
    assert abs(clean).max() == abs(clean[keep]).max()


def test_a_signal_in_the_band_survives_censoring(random):
    wave, keep = np.sin(2 * np.pi * 0.04 * 2 * np.arange(200))[:, None], random.random(200) > 0.15
    clean = projection(np.empty((200, 0)), keep, 2.0, 0.01, 0.1).apply(wave)
    assert np.corrcoef(clean[:, 0], wave[:, 0])[0, 1] > 0.98


def test_a_long_gap_costs_degrees_of_freedom():
    gap = np.arange(200) // 50 != 1
    whole, less = (projection(np.empty((200, 0)), keep, 2.0, 0.01, 0.1) for keep in (ALL, gap))
    assert whole.degrees_of_freedom - less.degrees_of_freedom == pytest.approx(2 * 0.1 * 100, abs=3)


@pytest.mark.parametrize(
    ("preset", "count"), [("default", 27), ("36p", 37), ("acompcor", 15), ("none", 0)]
)
def test_each_preset_has_its_regressors(random, preset, count):
    assert regressors(preset, confounds_of(random), 200).shape == (200, count)


def test_percent_change_and_missing_rois(random):
    signals = 500 + 5 * random.normal(size=(200, 6))
    signals[:, 1] = 500
    series, _, quality = cleaned(
        signals, confounds_of(random), np.array([1, 1, 0.49, 0.5, 1, 1]), preset="none"
    )
    assert np.isnan(series[0]).tolist() == [False, True, True, False, False, False]
    np.testing.assert_allclose(series[:, 0], 100 * (signals[:, 0] / signals[:, 0].mean() - 1))
    assert quality["missing_rois"] == 2


def test_frames_over_the_limit_are_censored(random):
    confounds = confounds_of(random)
    confounds["framewise_displacement"][[10, 11]] = 0.51, 0.5
    _, keep, quality = cleaned(500 + random.normal(size=(200, 3)), confounds)
    assert np.flatnonzero(~keep).tolist() == [10] and quality["kept_seconds"] == 398


@pytest.mark.parametrize(
    ("frames", "settings", "reason"),
    [
        (100, {}, "too short: 100 volumes are 200 s"),
        (130, {"preset": "36p"}, "too few degrees of freedom"),
        (200, {"censor_mm": 0.015}, "too short after censoring"),
        (200, {"max_mean_displacement_mm": 0.001}, "too much motion"),
    ],
)
def test_exclusions(random, frames, settings, reason):
    with pytest.raises(ScanFault, match=reason):
        cleaned(500 + random.normal(size=(frames, 3)), confounds_of(random, frames), **settings)


def test_a_gap_in_a_confound_is_a_fault(random):
    confounds = confounds_of(random)
    confounds["csf"][50] = np.nan
    with pytest.raises(ScanFault, match="no complete csf"):
        regressors("default", confounds, 200)


def test_series_from_elsewhere_lose_only_their_mean_and_their_empty_frames_are_censored(random):
    raw = 7 + random.normal(size=(60, 4))
    raw[20], raw[30, 3] = np.nan, np.nan
    clean = cleaning.from_elsewhere({"a": raw}, None, False, 0, Denoising().model_dump(), {})
    series = clean.series["a"]
    np.testing.assert_allclose(
        series[clean.keep, :3], (raw - np.nanmean(raw, axis=0))[clean.keep, :3]
    )
    np.testing.assert_allclose(series[20, :3], series[[19, 21], :3].mean(axis=0))
    assert np.isnan(series[:, 3]).all()


@pytest.mark.parametrize("fill", [0, -999])
def test_filled_frames_are_censored(random, fill):
    raw = 1000 + random.normal(size=(60, 4))
    raw[[0, 7, 59]] = fill
    clean = cleaning.from_elsewhere({"a": raw}, 2, False, 0, Denoising().model_dump(), {})
    assert np.flatnonzero(~clean.keep).tolist() == [0, 7, 59]
    assert abs(clean.series["a"]).max() < 5
