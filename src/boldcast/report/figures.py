"""Saving a figure as a file, and embedding pictures in the page."""

import base64
import re
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from boldcast.study import paths
from boldcast.study.errors import StudyError
from boldcast.study.files import atomic, write_text

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#6b7280"
matplotlib.rcParams.update(
    {
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
        "text.parse_math": False,  # A dollar sign in a user's label is a dollar sign.
    }
)


@dataclass(frozen=True)
class Picture:
    path: Path
    caption: str

    @property
    def uri(self) -> str:
        kind = "png" if self.path.suffix == ".png" else "jpeg"
        return f"data:image/{kind};base64,{base64.b64encode(self.path.read_bytes()).decode()}"


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def delete_previous_files() -> None:
    """Delete the files that an earlier report wrote under figures/, and none of the user's."""
    names = paths.FIGURE_NAMES.read_text().splitlines() if paths.FIGURE_NAMES.exists() else []
    if not paths.FIGURE_NAMES.exists() and paths.REPORT.exists() and paths.CAPTIONS.exists():
        # Without that list, the captions of the earlier report name its figures.
        stems = re.findall(r"^([^/\s:]+): ", paths.CAPTIONS.read_text(), re.MULTILINE)
        names = [paths.CAPTIONS.name, *(stem + end for stem in stems for end in (".png", ".pdf"))]
    for name in names:
        paths.CAPTIONS.with_name(name).unlink(missing_ok=True)
    write_text(paths.FIGURE_NAMES, "")


def claim_files(*files: Path) -> None:
    """List `files` as the report's own, before they are written."""
    claimed = paths.FIGURE_NAMES.read_text().splitlines()
    for file in files:
        if file.exists() and file.name not in claimed:
            raise StudyError(
                f"{file.absolute()} was not written by Boldcast, and the report needs its name. "
                "Move it out of the output directory."
            )
    with paths.FIGURE_NAMES.open("a") as stream:
        stream.writelines(f"{file.name}\n" for file in files)


def saved(figure: Figure, name: str, caption: str) -> Picture:
    """As a PNG for the page, and as a PDF for a paper."""
    path = paths.figure(name.replace("/", "_"))
    claim_files(path, path.with_suffix(".pdf"))
    for file, dpi in ((path, 150), (path.with_suffix(".pdf"), 300)):
        with atomic(file) as partial:
            figure.savefig(partial, dpi=dpi, facecolor="white")
        figure.set_layout_engine("none")  # Laying out is half of the time, and is done.
    return Picture(path, caption)
