"""Which of a study's settings reach which sources. None that the user gives is ignored."""

from typing import Any

from boldcast.study.errors import StudyError, listed
from boldcast.study.schema import SeriesSource, Study

_RAW_ONLY = ("imaging.engine", "imaging.slice_timing", "imaging.field_maps")
_IMAGES_ONLY = (
    "imaging.dummy_scans",
    "denoising.preset",
    "denoising.censor_mm",
    "denoising.min_coverage",
)
_BAND = ("denoising.high_pass_hz", "denoising.low_pass_hz")
_NO_REQUEST = (None, 0, "none", "default", "auto", "niimath-greedy")
"""Values that ask nothing of a source, `false` among them."""


def require_applicable_settings(study: Study) -> None:
    requested = {
        f"{section}.{key}"
        for section in ("imaging", "denoising")
        for key, value in getattr(study, section).model_dump(exclude_unset=True).items()
        if value not in _NO_REQUEST
    }
    kinds = {source.source for source in study.scans}
    if "bids" not in kinds and (unused := sorted(requested & set(_RAW_ONLY))):
        raise StudyError(
            f"{listed(unused)} is for raw images, and {study.file} has none. Remove it."
        )
    if not kinds and requested:
        raise StudyError(f"{listed(sorted(requested))} is for scans, and {study.file} has none.")
    for source in study.scans:
        if isinstance(source, SeriesSource):
            _require_applicable_to_series(source, requested, study, has_images=len(kinds) > 1)


def _require_applicable_to_series(
    source: SeriesSource, requested: set[str], study: Study, has_images: bool
) -> None:
    series = f"the series in {source.path}"
    if isinstance(source.tr, str) and not study.clinical:
        raise StudyError(
            "scans.tr must be seconds, or a column of a clinical table: none is named."
        )
    if "denoising.min_seconds" in requested and source.tr is None:
        raise StudyError(f"denoising.min_seconds needs scans.tr for {series}.")
    if "denoising.max_mean_displacement_mm" in requested and not study.clinical:
        raise StudyError(
            f"denoising.max_mean_displacement_mm needs a clinical table with mean_fd for {series}."
        )
    of_filtering = set() if source.denoise else {*_BAND, "denoising.min_degrees_of_freedom"}
    is_filtered_elsewhere = any(getattr(other, "denoise", True) for other in study.scans)
    if "denoise" in source.model_fields_set and not source.denoise:
        requested = requested - (set(_IMAGES_ONLY) if has_images else set())
        requested = requested - (of_filtering if is_filtered_elsewhere else set())
    exemption = " If it is meant for the other sources only, give this one `denoise: false`."
    if unused := sorted(requested & set(_IMAGES_ONLY)):
        raise StudyError(
            f"{listed(unused)} needs images, and cannot apply to {series}. Remove it."
            + exemption * has_images
        )
    if unused := sorted(requested & of_filtering):
        raise StudyError(
            f"{listed(unused)} does not apply to {series}, which count as already denoised. Give "
            "that source `denoise: true`, or remove it." + exemption * is_filtered_elsewhere
        )


def describe_processing(study: Study) -> dict[str, Any]:
    """Return the settings that shape the signals of the study's sources, and no others."""
    settings = {f"denoising.{key}": value for key, value in study.denoising.model_dump().items()}
    is_filtered = {getattr(source, "denoise", True) for source in study.scans}
    keys = [*_BAND] if True in is_filtered else []
    described: dict[str, Any] = {"scans.denoise": sorted(is_filtered)}
    if any(not isinstance(source, SeriesSource) for source in study.scans):
        keys += [key for key in _IMAGES_ONLY if key in settings]
        described["template"] = study.template
    return described | {key: settings[key] for key in keys}
