"""Checks on the sidecar values that processing depends on."""

import math
from typing import Any

from boldcast.study.errors import ScanFault
from boldcast.study.schema import TR_RANGE_S

DIRECTIONS = ("i", "j", "k", "i-", "j-", "k-")


def number(value: Any) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError):
        return None


def repetition_time(given: Any) -> float:
    """An image header's TR is never used: converters and pipelines often write 0 or 1 there."""
    if given is None:
        raise ScanFault("no TR: add RepetitionTime to a sidecar, or set scans.tr")
    tr = number(given)
    if tr is None or not TR_RANGE_S[0] <= tr <= TR_RANGE_S[1]:
        raise ScanFault(
            f"a TR of {given} is not {TR_RANGE_S[0]} to {TR_RANGE_S[1]} seconds per volume: "
            "correct it, or set scans.tr"
        )
    return tr


def slice_timing(metadata: dict[str, Any], tr: float) -> dict[str, Any]:
    """Seconds for each slice in the file's order, and the slice axis."""
    given, direction = metadata["SliceTiming"], metadata.get("SliceEncodingDirection", "k")
    times = [number(time) for time in given] if isinstance(given, list) else []
    if not times or not all(time is not None and 0 <= time < tr for time in times):
        raise ScanFault(f"SliceTiming is not a list of seconds below the TR of {tr:g}")
    if direction not in DIRECTIONS:
        raise ScanFault(f"SliceEncodingDirection is {direction!r}")
    return {
        "slice_times": times[::-1] if direction.endswith("-") else times,
        "slice_axis": "ijk".index(direction[0]),
    }


def phase_encoding(metadata: dict[str, Any]) -> dict[str, Any]:
    direction = metadata.get("PhaseEncodingDirection")
    spacing = number(metadata.get("EffectiveEchoSpacing"))
    readout = number(metadata.get("TotalReadoutTime"))
    if direction not in DIRECTIONS:
        raise ScanFault("the sidecar has no valid PhaseEncodingDirection")
    if not (spacing and 0 < spacing < 0.01) and not (readout and 0 < readout < 0.5):
        raise ScanFault("the sidecar has no EffectiveEchoSpacing or TotalReadoutTime in seconds")
    timing = {"echo_spacing": spacing} if spacing and 0 < spacing < 0.01 else {"readout": readout}
    return {"direction": direction, **timing}


def echo_time(metadata: dict[str, Any], key: str = "EchoTime") -> float:
    seconds = number(metadata.get(key))
    if seconds is None or not 0 < seconds < 0.5:
        raise ScanFault(f"a sidecar has no {key} in seconds")
    return seconds
