"""Confound tables, under fMRIPrep's current column names."""

import re
from pathlib import Path

import numpy as np

from boldcast.study.errors import ScanFault, StudyError, listed
from boldcast.study.files import read_json, write_text
from boldcast.study.tables import Table, read_table

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
TISSUES = ("white_matter", "csf")
_HEAD_RADIUS_MM = 50
_BEFORE_1_2 = dict(
    zip(
        (*MOTION, "white_matter", "global_signal"),
        ("x", "y", "z", "rotx", "roty", "rotz", "whitematter", "globalsignal"),
        strict=True,
    )
)


def framewise_displacement_mm(motion: np.ndarray) -> np.ndarray:
    """Power et al. (2012). The first frame has nothing before it, and gets 0."""
    steps = abs(np.diff(motion, axis=0, prepend=motion[:1]))
    return steps[:, :3].sum(axis=1) + _HEAD_RADIUS_MM * steps[:, 3:].sum(axis=1)


def with_displacement(confounds: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    motion = np.column_stack([confounds[name] for name in MOTION])
    return confounds | {"framewise_displacement": framewise_displacement_mm(motion)}


def save_confounds(confounds: dict[str, np.ndarray], path: Path) -> None:
    rows = ("\t".join(f"{v:.9g}" for v in row) for row in zip(*confounds.values(), strict=True))
    write_text(path, "\n".join(["\t".join(confounds), *rows, ""]).replace("nan", "n/a"))


def read_confounds(path: Path) -> dict[str, np.ndarray]:
    """A table that `save_confounds` wrote."""
    header, *rows = path.read_text().replace("n/a", "nan").splitlines()
    return dict(zip(header.split("\t"), np.loadtxt(rows, ndmin=2).T, strict=True))


def from_fmriprep(path: Path, sidecar: Path | None) -> tuple[dict[str, np.ndarray], int]:
    """The columns that denoising can use, and the number of non-steady-state volumes."""
    try:
        table = read_table(path)
        wanted = {
            name: name if name in table.columns else _BEFORE_1_2.get(name)
            for name in (*MOTION, *TISSUES, "global_signal")
        } | {f"a_comp_cor_{at:02}": name for at, name in enumerate(_components(table, sidecar))}
        confounds = {
            name: np.array(table.parse_column(column), float)
            for name, column in wanted.items()
            if column in table.columns
        }
    except (StudyError, ValueError, AttributeError) as error:
        raise ScanFault(f"the confounds cannot be read: {error}") from None
    if lacking := [n for n in MOTION if not np.isfinite(confounds.get(n, np.nan)).all()]:
        raise ScanFault(f"{path.name} has no complete {listed(lacking)}")
    unsteady = [name for name in table.columns if name.replace("_", "").startswith("nonsteady")]
    return with_displacement(confounds), len(unsteady)


def _components(table: Table, sidecar: Path | None) -> list[str]:
    """Five from white matter and five from CSF, or else the first six from both together."""
    described = read_json(sidecar) if sidecar else {}
    names = [name for name in table.columns if re.fullmatch(r"[acw]_?comp_?cor_?\d+", name)]
    masks = {"w": "WM", "c": "CSF"}
    tissue = {name: masks.get(name[0]) or described.get(name, {}).get("Mask") for name in names}
    white, fluid = ([name for name in names if tissue[name] == mask] for mask in masks.values())
    combined = [name for name in names if tissue[name] not in masks.values()]
    return white[:5] + fluid[:5] if white and fluid else combined[:6]
