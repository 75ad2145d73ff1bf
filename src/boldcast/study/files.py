"""Writing files whole, and naming things by their content."""

import hashlib
import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from boldcast.study.errors import FormatError

MAX_BYTES = 500_000_000


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a hidden path to write to, which replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial{os.getpid()}.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, default=str))


def read_json(path: Path) -> Any:
    """Return the parsed content of `path`, or raise ValueError."""
    try:
        return json.loads(path.read_bytes())
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def is_directory(path: Path) -> bool:
    """Unlike Path.is_dir, raise OSError for a dangling link or a path that cannot be reached."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return stat.S_ISDIR(path.stat().st_mode)


def require_size_limit(path: Path) -> None:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise FormatError(f"{path} has {size // 10**6} MB. The limit is {MAX_BYTES // 10**6} MB.")


def digest(*values: Any) -> str:
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest()
