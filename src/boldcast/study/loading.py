"""Reading a study file, with errors in the user's terms."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from boldcast.study import schema
from boldcast.study.errors import StudyError
from boldcast.study.schema import Section, Study

MAX_YAML_BYTES = 5_000_000


class _Loader(yaml.SafeLoader):
    """YAML that refuses a repeated key, and keeps 0012, NO and 2027-01-08 as they are written."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = set()
        for key, _ in node.value:
            if str(key.value) in keys:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            keys.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        return int(node.value) if re.fullmatch(r"-?(0|[1-9]\d{,99})", node.value) else node.value

    def construct_text(self, node: yaml.ScalarNode) -> str:
        return node.value

    def construct_boolean(self, node: yaml.ScalarNode) -> bool | str:
        """A setting that is true or false still takes `yes` and `no`, since pydantic does."""
        return (
            node.value.lower() == "true" if node.value.lower() in ("true", "false") else node.value
        )


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)
_Loader.add_constructor("tag:yaml.org,2002:bool", _Loader.construct_boolean)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_text)


def read_yaml(path: Path) -> Any:
    if path.stat().st_size > MAX_YAML_BYTES:
        raise StudyError(f"{path} is over the limit of {MAX_YAML_BYTES // 10**6} MB for YAML.")
    try:
        content = yaml.load(path.read_bytes(), _Loader)
        _require_bounded(content, path)
    except (yaml.YAMLError, ValueError) as error:
        raise StudyError(f"{path} is not valid YAML: {error}") from None
    except RecursionError:
        raise StudyError(f"{path} is not valid YAML: it is nested too deeply.") from None
    return content


def _require_bounded(content: Any, path: Path) -> None:
    """Refuse aliases that refer to themselves, or expand to over a million values."""
    pending = [content]
    for _ in range(MAX_YAML_BYTES // 5):
        if not pending:
            return
        if isinstance(value := pending.pop(), dict | list):
            pending += value.values() if isinstance(value, dict) else value
        if len(pending) > MAX_YAML_BYTES:
            break
    raise StudyError(f"{path} has aliases that expand to over a million values.")


def load_study(path: Path, overrides: dict[str, Any] | None = None) -> Study:
    try:
        given = read_yaml(path)
    except OSError as error:
        raise StudyError(
            f"{path}: {error.strerror}. `boldcast init DATA_DIR` prints a study file to start from."
        ) from None
    if not isinstance(given, dict):
        raise StudyError(f"{path} must hold keys and values, such as `scans:`.")
    try:
        return Study.model_validate(given | (overrides or {}), context={"file": path.absolute()})
    except ValidationError as error:
        sections = [item for item in vars(schema).values() if isinstance(item, type)]
        known = {key for item in sections if issubclass(item, Section) for key in item.model_fields}
        raise StudyError(f"{path}:\n{explain(error, known)}") from None


def explain(error: ValidationError, known_keys: Iterable[str]) -> str:
    lines = []
    for problem in error.errors()[:20]:
        place = ".".join(str(step) for step in problem["loc"] if not _is_internal(step))
        if problem["type"] == "extra_forbidden":
            cause = "unknown key." + suggestion(str(problem["loc"][-1]), known_keys)
        else:
            cause = problem["msg"].removeprefix("Value error, ")
            if not isinstance(problem["input"], dict | list):
                cause += f" (got {problem['input']!r:.80})"
        lines.append(f"  {place}: {cause}" if place else f"  {cause}")
    return "\n".join([*lines, "docs/study-file.md lists every key."])


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, set(known) - {word}, n=1)
    return f" Did you mean {close[0]}?" if close else ""


def _is_internal(step: int | str) -> bool:
    """Pydantic adds the branch of a union to an error's location."""
    return isinstance(step, str) and (
        "[" in step or step in ("bids", "fmriprep", "timeseries", "constrained-int")
    )
