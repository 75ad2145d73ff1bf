"""What is known of a scan before any image is opened."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Scan:
    """`files` maps a role (t1w, echo-1, mask, an atlas's name...) to its file.

    `acquisition` holds the checked sidecar values. A `fault` excludes the scan; `notes` do not.
    """

    scan_id: str
    participant_id: str
    session: str | None
    source: str
    files: dict[str, Path] = field(default_factory=dict)
    acquisition: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None
    notes: list[str] = field(default_factory=list)


@dataclass
class Dataset:
    """`anatomies` also holds the T1w images of participants who have no scan yet."""

    scans: list[Scan] = field(default_factory=list)
    anatomies: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
