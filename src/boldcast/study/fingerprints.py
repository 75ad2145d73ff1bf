"""Fingerprints of input files and of code, which stay the same when either is moved or copied."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from boldcast.study.errors import StudyError, format_system_error
from boldcast.study.files import checksum, digest, read_json, write_json
from boldcast.study.paths import NIIMATH

_PACKAGE = Path(__file__).resolve().parents[1]
_IMPORT = re.compile(r"^\s*from boldcast\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_GZIP_END_BYTES = 16_384


class Fingerprints:
    """Hashes a file once, and again only if its size or times change."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._stored: dict[str, list] = read_json(store) if store.exists() else {}
        self._seen: dict[str, list] = {}

    def of(self, path: Path) -> str:
        try:
            status = path.stat()
            stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            known = self._seen.get(str(path)) or self._stored.get(str(path))
            if not known or known[:3] != stamp:
                known = [*stamp, _content(path, status.st_size)]
        except OSError as error:
            raise StudyError(
                f"{format_system_error(error)} Restore the file, or list its scan under `exclude`."
            ) from None
        self._seen[str(path)] = known
        return known[3]

    def save(self) -> None:
        write_json(self._store, self._seen)


def _content(path: Path, size: int) -> str:
    if path.suffix != ".gz":
        return checksum(path)[:16]
    # A gzip file ends in a CRC of all that it holds, so its two ends stand for the whole.
    with path.open("rb") as stream:
        start = stream.read(_GZIP_END_BYTES)
        stream.seek(max(size - _GZIP_END_BYTES, 0))
        return hashlib.sha256(b"%d" % size + start + stream.read()).hexdigest()[:16]


@cache
def code(modules: tuple[str, ...], tools: tuple[str, ...] = ()) -> str:
    """Covers `modules`, all of Boldcast that they import, and the versions of `tools`.

    `study` is left out: it only finds files and settings, which are fingerprinted themselves.
    """
    sources: dict[str, str] = {}
    _collect(modules, sources)
    return digest(sources, [_get_tool_version(tool) for tool in tools])


def _get_tool_version(tool: str) -> str:
    return checksum(NIIMATH) if tool == "niimath" else version(tool).partition("+")[0]


def _collect(modules: Iterable[str], sources: dict[str, str]) -> None:
    for module in modules:
        path = _PACKAGE.joinpath(*module.split("."))
        path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        if module in sources or module.startswith("study") or not path.is_file():
            continue
        sources[module] = path.read_text(encoding="utf-8")
        for parent, names in _IMPORT.findall(sources[module]):
            _collect([parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))], sources)
