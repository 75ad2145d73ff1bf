"""Finding the B0 field map that a scan names, or that names the scan."""

import math
from typing import Any

from boldcast.study import acquisition
from boldcast.study.bids_names import BidsFile, Tree
from boldcast.study.errors import ScanFault
from boldcast.study.scans import Scan

HERTZ_PER_UNIT = {"hz": 1.0, "rad/s": 1 / (2 * math.pi), "t": 42.577478e6}
_SUPPORTED = ("phasediff", "fieldmap", "phase1")


def attach_field_map(scan: Scan, bold: BidsFile, maps: list[BidsFile], tree: Tree) -> None:
    """Raises ScanFault with the reason why a field map that is there cannot be used."""
    metadata = tree.metadata(bold)
    candidates = [file for file in maps if file.suffix in (*_SUPPORTED, "epi")]
    meant = [file for file in candidates if _is_meant_for(tree.metadata(file), scan, metadata)]
    usable = [file for file in meant if file.suffix in _SUPPORTED]
    if not usable:
        nearby = [file for file in candidates if file.entities.get("ses") == scan.session]
        if meant or (nearby and all(file.suffix == "epi" for file in nearby)):
            raise ScanFault(
                "reversed phase-encoding pairs are not supported; "
                "run fMRIPrep and use `source: fmriprep`"
            )
        if nearby:
            raise ScanFault("no field map names this scan in IntendedFor or B0FieldIdentifier")
        return
    chosen = usable[0]
    siblings = {file.suffix: file for file in maps if file.entities == chosen.entities}
    magnitude = siblings.get("magnitude") or siblings.get("magnitude1")
    if magnitude is None:
        raise ScanFault(f"{chosen.path.name} has no magnitude image")
    files = {"magnitude": magnitude.path, chosen.suffix: chosen.path}
    own = tree.metadata(chosen)
    settings = acquisition.phase_encoding(metadata)
    if chosen.suffix == "fieldmap":
        units = str(own.get("Units")).lower()
        if units not in HERTZ_PER_UNIT:
            raise ScanFault(f"{chosen.path.name} needs Units of Hz, rad/s or T")
        settings["hertz_per_unit"] = HERTZ_PER_UNIT[units]
    else:
        if chosen.suffix == "phasediff":
            first, second = (acquisition.echo_time(own, f"EchoTime{echo}") for echo in (1, 2))
        elif "phase2" in siblings:
            files["phase2"] = siblings["phase2"].path
            first, second = map(acquisition.echo_time, (own, tree.metadata(siblings["phase2"])))
        else:
            raise ScanFault(f"{chosen.path.name} has no phase2 image")
        if second <= first:
            raise ScanFault(f"the second echo time of {chosen.path.name} is not after the first")
        settings["echo_gap"] = second - first
    scan.files |= files
    scan.acquisition["field_map"] = settings


def _is_meant_for(field_map: dict[str, Any], scan: Scan, bold: dict[str, Any]) -> bool:
    if _texts(bold.get("B0FieldSource")) & _texts(field_map.get("B0FieldIdentifier")):
        return True
    echoes = {path.name.split(".")[0] for role, path in scan.files.items() if "echo" in role}
    targets = _texts(field_map.get("IntendedFor"))
    return any(target.rsplit("/")[-1].split(".")[0] in echoes for target in targets)


def _texts(value: Any) -> set[str]:
    values = value if isinstance(value, list) else [value]
    return {text for text in values if isinstance(text, str)}
