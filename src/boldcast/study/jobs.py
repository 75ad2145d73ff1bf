"""A job as it is planned, and the record that it leaves.

A record's file name holds a digest of all that the job's result depends on: its input files'
contents, its settings, its code and the jobs before it. So a job is done exactly when its record
exists, whatever the files' times and wherever the study has been moved.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from boldcast import __version__
from boldcast.study import paths
from boldcast.study.files import read_json

FORMAT_VERSION = 1
SCAN_STAGES = (
    "normalize_anatomy",
    "correct_motion",
    "coregister",
    "extract_rois",
    "extract_fmriprep",
)


@dataclass(frozen=True)
class Job:
    """`settings` enter the digest as they are, and `files` by their contents."""

    stage: str
    key: str
    digest: str
    settings: dict[str, Any]
    files: dict[str, str]
    needs: dict[str, list[str]]
    context: dict[str, Any]
    """What the job reads that is already covered by the digest, or cannot change the result."""
    cost: dict[str, Any]

    @property
    def name(self) -> str:
        return f"{self.key}.{self.digest}"

    @property
    def record(self) -> str:
        return paths.record(self.stage, self.name)

    def file(self, role: str) -> Path:
        return Path(self.files[role])

    def before(self, stage: str) -> "Record":
        (record,) = self.needs[stage]
        return Record.read(record)


@dataclass
class Record:
    """`files` are the job's own. A scan's quality, pictures and notes gather over its stages."""

    files: dict[str, Any] = field(default_factory=dict)
    quality: dict[str, Any] = field(default_factory=dict)
    pictures: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    fault: str | None = None

    @classmethod
    def read(cls, path: str | Path) -> "Record":
        return cls(**read_json(Path(path)))

    def after(self, earlier: list["Record"]) -> "Record":
        steps = [*earlier, self]
        return Record(
            self.files,
            {name: value for step in steps for name, value in step.quality.items()},
            {name: path for step in steps for name, path in step.pictures.items()},
            list(dict.fromkeys(note for step in steps for note in step.notes)),
            next((step.fault for step in steps if step.fault), None),
        )


def provenance(settings: dict[str, Any]) -> dict[str, Any]:
    """What every table and bundle says of its own making."""
    return {"format_version": FORMAT_VERSION, "boldcast_version": __version__, "settings": settings}
