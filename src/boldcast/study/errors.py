"""The expected failures. Anything else is a bug or a machine fault, and fails its job."""

import os
import re
from collections.abc import Iterable


class StudyError(Exception):
    """Something the user must fix. The message names the file, the cause and the next step."""


class FormatError(StudyError):
    """A file opens, but its content is damaged or over a limit. In a scan's file, it excludes."""


class ScanFault(Exception):
    """A fault in one scan's data. The scan is excluded with this reason and the cohort goes on."""


def format_system_error(error: OSError | MemoryError) -> str:
    """Return one line that names the file and the cause."""
    if isinstance(error, MemoryError):
        return "There is not enough memory for this input."
    if not error.filename:
        return f"{error.strerror or error}."
    is_dangling = isinstance(error, FileNotFoundError) and os.path.islink(error.filename)  # noqa: PTH114
    cause = "a link to something that is not there" if is_dangling else error.strerror
    return f"{error.filename}: {cause}."


def listed(values: Iterable[object], most: int = 8) -> str:
    texts = [str(value) for value in values]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def kind_of(reason: str) -> str:
    """A scan's reason or note without its own names and figures, for counting those alike."""
    general = re.sub(r"\S+\.(nii|1D|tsv|csv|txt|npy|mat|json)\S*", "a file", reason, flags=re.I)
    return re.split(r": | \(| for sub-|,? \d", general)[0]
