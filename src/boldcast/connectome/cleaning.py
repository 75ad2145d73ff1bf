"""From a scan's ROI signals to series fit for analysis, or to the reason why there are none."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boldcast.connectome import denoising
from boldcast.connectome.nodes import MIN_FRAMES
from boldcast.connectome.regressors import Confounds, regressors
from boldcast.study.errors import ScanFault

Settings = dict[str, Any]
"""The study's `denoising` section."""


@dataclass(frozen=True)
class Clean:
    series: dict[str, np.ndarray]
    """For each atlas: time by ROI, zero-mean over the kept frames, NaN for a missing ROI."""
    keep: np.ndarray


def from_imaging(
    signals: dict[str, np.ndarray],
    coverage: dict[str, np.ndarray],
    confounds: Confounds,
    tr: float,
    settings: Settings,
    quality: dict[str, Any],
) -> Clean:
    """Gives percent signal change. Fills `quality` as it goes, so an excluded scan has it too."""
    displacement = confounds["framewise_displacement"]
    keep = displacement <= (settings["censor_mm"] or np.inf)
    mean_mm = float(displacement[1:].mean())
    quality |= {"mean_displacement_mm": mean_mm, "max_displacement_mm": float(displacement.max())}
    if mean_mm > (limit := settings["max_mean_displacement_mm"] or np.inf):
        raise ScanFault(f"too much motion: mean displacement {mean_mm:.2f} mm, over {limit:g}")
    nuisance = regressors(settings["preset"], confounds, len(keep))
    projection = _projection(nuisance, keep, tr, settings, quality)
    series = {}
    for atlas, raw in signals.items():
        level = raw[keep].mean(axis=0)
        present = (coverage[atlas] >= settings["min_coverage"]) & _varies(raw[keep]) & (level > 0)
        series[atlas] = 100 * projection.apply(raw) / np.where(present, level, np.nan)
    return _checked(Clean(series, keep), settings, quality)


def from_elsewhere(
    signals: dict[str, np.ndarray],
    tr: float | None,
    denoise: bool,
    min_seconds: float,
    settings: Settings,
    quality: dict[str, Any],
) -> Clean:
    """`min_seconds` is the study's own limit, if it sets one: the default is for denoising."""
    if len(lengths := {len(raw) for raw in signals.values()}) > 1:
        raise ScanFault(f"its atlases' series differ in length: {sorted(lengths)} frames")
    keep = np.all([~_find_censored_frames(raw) for raw in signals.values()], axis=0)
    quality |= {"tr": tr, "volumes": len(keep)}
    if denoise and tr:
        trend = regressors("trend", {}, len(keep))
        clean = _projection(trend, keep, tr, settings, quality).apply
    else:
        _count_frames(keep, tr, min_seconds, quality)

        def clean(series: np.ndarray) -> np.ndarray:
            return denoising.bridge(series[keep] - series[keep].mean(axis=0), keep)

    series = {}
    for atlas, raw in signals.items():
        finite = np.where(np.isfinite(raw[keep]).all(axis=0), raw, 0)
        series[atlas] = np.where(_varies(finite[keep]), clean(finite), np.nan)
    return _checked(Clean(series, keep), settings, quality)


def _find_censored_frames(series: np.ndarray) -> np.ndarray:
    """Mark the frames that the series' maker blanked: with no number, or with one in every ROI."""
    is_finite = np.isfinite(series)
    lowest = series.min(axis=1, where=is_finite, initial=np.inf)
    highest = series.max(axis=1, where=is_finite, initial=-np.inf)
    is_filled = (lowest == highest) & ((lowest == 0) | (is_finite.sum(axis=1) > 2))
    return ~is_finite.any(axis=1) | is_filled


def require_length(volumes: int, tr: float | None, min_seconds: float) -> None:
    if tr and volumes * tr < min_seconds:
        raise ScanFault(
            f"too short: {volumes} volumes are {volumes * tr:g} s, under {min_seconds:g}"
        )
    if volumes < MIN_FRAMES:
        raise ScanFault(f"too short: {volumes} volumes, under {MIN_FRAMES}")


def _count_frames(
    keep: np.ndarray, tr: float | None, min_seconds: float, quality: dict[str, Any]
) -> None:
    kept = int(keep.sum())
    quality |= {"censored_volumes": len(keep) - kept, "kept_seconds": tr and kept * tr}
    require_length(len(keep), tr, min_seconds)
    if kept < MIN_FRAMES or (tr and kept * tr < min_seconds):
        raise ScanFault(
            f"too short after censoring: {kept} of {len(keep)} volumes are kept; "
            f"{MIN_FRAMES} volumes and {min_seconds:g} s are needed"
        )


def _projection(
    nuisance: np.ndarray, keep: np.ndarray, tr: float, settings: Settings, quality: dict[str, Any]
) -> denoising.Projection:
    _count_frames(keep, tr, settings["min_seconds"], quality)
    band = settings["high_pass_hz"], settings["low_pass_hz"]
    projection = denoising.projection(nuisance, keep, tr, *band)
    quality["degrees_of_freedom"] = left = projection.degrees_of_freedom
    if left < (needed := settings["min_degrees_of_freedom"]):
        raise ScanFault(f"too few degrees of freedom: {left} left after denoising, under {needed}")
    return projection


def _varies(signals: np.ndarray) -> np.ndarray:
    return np.ptp(signals, axis=0) > 1e-7 * abs(signals).max(axis=0)


def _checked(clean: Clean, settings: Settings, quality: dict[str, Any]) -> Clean:
    missing = {atlas: np.isnan(series[0]) for atlas, series in clean.series.items()}
    quality["missing_rois"] = int(max(gaps.sum() for gaps in missing.values()))
    for atlas, gaps in missing.items():
        if gaps.mean() > settings["max_missing_rois"] or (~gaps).sum() < 2:
            raise ScanFault(
                f"too many missing ROIs: {gaps.sum()} of {len(gaps)} in {atlas} are flat "
                "or uncovered"
            )
    return clean
