"""What each atlas is: its ROIs, its space, and how its ROIs are drawn. Opens no image."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from boldcast.study.errors import StudyError, listed
from boldcast.study.files import checksum, digest
from boldcast.study.loading import suggestion
from boldcast.study.numbers import MISSING
from boldcast.study.paths import RESOURCES
from boldcast.study.schema import AtlasChoice
from boldcast.study.spellings import unify_spellings
from boldcast.study.tables import read_table

MAX_ROIS = 2000
ROI_COLUMNS = {"index", "name", "network", "x"}
MNI_2009C, MNI_6, MNI_2009A = "MNI152NLin2009cAsym", "MNI152NLin6Asym", "MNI152NLin2009aSym"
TEMPLATE_SPACES = {MNI_2009C: MNI_2009C, "bundled": MNI_2009A}


@dataclass(frozen=True)
class Atlas:
    """`layers` are downloads with the number added to their labels; a later layer wins."""

    name: str
    rois: list[dict[str, Any]] = field(default_factory=list)
    space: str | None = None
    layers: tuple[tuple[str, int], ...] = ()
    image: Path | None = None
    radius_mm: float | None = None
    nearest: bool = False
    description: str = "the study's own atlas"

    @property
    def is_drawable(self) -> bool:
        return bool(self.layers or self.image or self.radius_mm or self.nearest)

    def shape_digest(self) -> str:
        """Covers what decides the ROIs' signals, and so not their names or networks."""
        centred = self.radius_mm or self.nearest
        keys = ("index", "x", "y", "z") if centred else ("index",)
        rois = [[roi[key] for key in keys] for roi in self.rois]
        image = checksum(self.image) if self.image else None
        return digest(rois, self.space, self.layers, image, self.radius_mm, self.nearest)


_SCHAEFER = "400 cortical parcels in {} networks (Schaefer et al., 2018) and 50 subcortical \
parcels (Tian et al., 2020)"
_BUILT_IN = {
    "schaefer400-tian3": Atlas(
        "schaefer400-tian3",
        space=MNI_2009C,
        layers=(("schaefer-17", 0), ("tian", 400)),
        description=_SCHAEFER.format(17),
    ),
    "schaefer400-tian3-7networks": Atlas(
        "schaefer400-tian3-7networks",
        space=MNI_2009C,
        layers=(("schaefer-7", 0), ("tian", 400)),
        description=_SCHAEFER.format(7),
    ),
    "schaefer400-tian3-nearest": Atlas(
        "schaefer400-tian3",
        nearest=True,
        description="a stand-in for Schaefer-400 with Tian S3: grey matter split by the nearest "
        "parcel centre, not the published parcels",
    ),
    "brainnetome246": Atlas(
        "brainnetome246",
        space=MNI_6,
        layers=(("brainnetome", 0),),
        description="the 246 Brainnetome regions (Fan et al., 2016)",
    ),
    "brainnetome246-spheres": Atlas(
        "brainnetome246",
        radius_mm=5,
        description="5 mm spheres at the 246 Brainnetome centres (Fan et al., 2016)",
    ),
    "reward70": Atlas(
        "reward70",
        radius_mm=5,
        description="5 mm spheres at 70 Brainnetome centres of the reward and emotion circuits, "
        "a reconstruction of the LGCIF-GNN paper's list",
    ),
}
BUILT_IN = tuple(_BUILT_IN)


def resolve(choice: AtlasChoice, space: str) -> Atlas:
    """The atlas for a study whose template is in `space`."""
    if choice.rois:
        if choice.name in _BUILT_IN:
            raise StudyError(f"{choice.name} is a built-in atlas. Give your own another name.")
        rois = read_rois(choice.rois)
        if choice.radius_mm and any(roi[axis] is None for roi in rois for axis in "xyz"):
            raise StudyError(f"{choice.rois}: spheres need x, y and z in every row.")
        if choice.image and not choice.image.is_file():
            raise StudyError(f"{choice.image} is not a file. Check the atlas's image.")
        return Atlas(choice.name, rois, choice.space, (), choice.image, choice.radius_mm)
    if choice.name not in _BUILT_IN:
        raise StudyError(
            f"There is no atlas {choice.name}.{suggestion(choice.name, _BUILT_IN)} "
            f"Built in: {listed(_BUILT_IN)}. Your own atlas needs `rois:`."
        )
    entry = _BUILT_IN[choice.name]
    rois = read_rois(RESOURCES / "atlases" / f"{entry.name}.tsv", f"_{space.lower()}")
    return replace(entry, name=choice.name, rois=rois, space=entry.space or space)


def read_rois(path: Path, centre_suffix: str = "") -> list[dict[str, Any]]:
    table = read_table(path, ROI_COLUMNS)
    count = len(table.lines)
    if not 2 <= count <= MAX_ROIS:
        raise StudyError(f"{path} lists {count} ROIs. An atlas can have 2 to {MAX_ROIS}.")
    if not table.columns.keys() & ROI_COLUMNS:
        raise StudyError(
            f"{path} needs a header row with at least one of index, name, network, x, y and z."
        )

    def texts(column: str) -> list[str | None]:
        cells = table.columns.get(column, [""] * count)
        spellings = {} if column == "name" else unify_spellings(cells)
        return [None if cell.lower() in MISSING else spellings.get(cell, cell) for cell in cells]

    def numbers(column: str) -> list[float | None]:
        return table.parse_column(column) if column in table.columns else [None] * count

    given = numbers("index") if "index" in table.columns else range(1, count + 1)
    indices = [
        int(index)
        for index in given
        if index is not None and abs(index) < 2**31 and index.is_integer()
    ]
    if len(set(indices)) < count:
        repeated = [index for index, times in Counter(indices).items() if times > 1]
        cause = f"{listed(repeated)} is repeated" if repeated else "one is missing or fractional"
        raise StudyError(f"{path}: each row needs its own whole index, but {cause}.")
    columns = {
        "index": indices,
        "name": [name or f"roi{index}" for name, index in zip(texts("name"), indices, strict=True)],
        "network": texts("network"),
        "coarse_network": texts("coarse_network"),
        **{axis: numbers(axis + centre_suffix) for axis in "xyz"},
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
