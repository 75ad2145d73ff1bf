"""BIDS file names, folder listings and sidecar inheritance."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from boldcast.study.errors import ScanFault, StudyError, listed
from boldcast.study.files import is_directory, read_json

_NAME = re.compile(r"((?:[a-z]+-[A-Za-z0-9+]+_)*)([A-Za-z0-9]+)((?:\.[A-Za-z0-9]+)+)")
_FMRIPREP_1_0 = re.compile(r"(.*)_bold(_space-[A-Za-z0-9]+)?_(preproc|brainmask|confounds)(\..+)")
_RENAMED = {
    "preproc": "desc-preproc_bold",
    "brainmask": "desc-brain_mask",
    "confounds": "desc-confounds_timeseries",
}
IMAGE = (".nii", ".nii.gz")


@dataclass(frozen=True)
class BidsFile:
    path: Path
    entities: dict[str, str]
    suffix: str
    extension: str

    def name(self, *without: str) -> str:
        return "_".join(f"{k}-{v}" for k, v in self.entities.items() if k not in without)

    def describes(self, other: "BidsFile") -> bool:
        return self.entities.items() <= other.entities.items()


def parse(path: Path) -> BidsFile | None:
    name = path.name
    if old := _FMRIPREP_1_0.fullmatch(name):
        name = f"{old[1]}{old[2] or ''}_{_RENAMED[old[3]]}{old[4]}"
    if not (parts := _NAME.fullmatch(name)):
        return None
    entities = dict(pair.split("-") for pair in parts[1].split("_") if pair)
    return BidsFile(path, entities, parts[2], parts[3])


class Tree:
    """A BIDS folder. Each directory is listed, and each sidecar read, at most once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.misnamed: list[Path] = []
        self._listings: dict[Path, list[BidsFile]] = {}
        self._sidecars: dict[Path, dict[str, Any]] = {}

    @cached_property
    def subjects(self) -> list[Path]:
        found = _list_directories(self.root, "sub-")
        if not found:
            raise StudyError(f"{self.root} has no sub-* folders. Set scans.path to the BIDS root.")
        return found

    def files(self, folder: Path) -> list[BidsFile]:
        if folder not in self._listings:
            paths = sorted(folder.iterdir()) if is_directory(folder) else []
            parsed = {path: parse(path) for path in paths if not path.name.startswith(".")}
            self._listings[folder] = [file for file in parsed.values() if file]
            self.misnamed += [p for p, file in parsed.items() if not file and ".nii" in p.name]
        return self._listings[folder]

    def images(self, subject: Path, datatype: str) -> Iterator[BidsFile]:
        for folder in (subject, *_list_directories(subject, "ses-")):
            for file in self.files(folder / datatype):
                if file.extension not in IMAGE or file.entities.get("part", "mag") != "mag":
                    continue
                if file.path.name.startswith(f"{subject.name}_"):
                    yield file
                else:
                    self.misnamed.append(file.path)

    def metadata(self, image: BidsFile) -> dict[str, Any]:
        """The sidecars that apply to an image, merged from the root down."""
        merged: dict[str, Any] = {}
        for level in reversed(image.path.relative_to(self.root).parents):
            sidecars = [
                file
                for file in self.files(self.root / level)
                if (file.suffix, file.extension) == (image.suffix, ".json")
                and file.describes(image)
            ]
            sidecars.sort(key=lambda file: len(file.entities))
            for position, sidecar in enumerate(sidecars):
                for earlier in sidecars[:position]:
                    self._refuse_conflict(earlier, sidecar)
                merged |= self._read(sidecar.path)
        return merged

    def _refuse_conflict(self, first: BidsFile, second: BidsFile) -> None:
        if first.describes(second):
            return
        one, other = self._read(first.path), self._read(second.path)
        if differing := [key for key in one if one[key] != other.get(key, one[key])]:
            raise ScanFault(
                f"sidecars {first.path.name} and {second.path.name} both apply, "
                f"and disagree on {listed(differing)}"
            )

    def _read(self, path: Path) -> dict[str, Any]:
        if path not in self._sidecars:
            try:
                content = read_json(path)
            except ValueError as error:
                raise ScanFault(f"sidecar {path.name} is not readable JSON ({error})") from None
            if not isinstance(content, dict):
                raise ScanFault(f"sidecar {path.name} is not a JSON object")
            self._sidecars[path] = content
        return self._sidecars[path]


def _list_directories(parent: Path, prefix: str) -> list[Path]:
    paths = sorted(path for path in parent.iterdir() if path.name.startswith(prefix))
    return [path for path in paths if is_directory(path)]


def of_task(images: list[BidsFile], task: str | None, root: Path) -> list[BidsFile]:
    tasks = sorted({image.entities.get("task", "") for image in images})
    if task is None:
        resting = [name for name in tasks if name.lower() == "rest"]
        if not resting and len(tasks) > 1:
            raise StudyError(f"{root} has several tasks: {listed(tasks)}. Set scans.task to one.")
        chosen = resting or tasks
    else:
        chosen = [name for name in tasks if name.lower() == task.lower().removeprefix("task-")]
        if tasks and not chosen:
            raise StudyError(f"{root} has no task {task}. Set scans.task to: {listed(tasks)}.")
    return [image for image in images if image.entities.get("task", "") in chosen]
