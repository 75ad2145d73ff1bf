"""The taxonomy: which questions, on whichever scale, ask about the same thing."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from boldcast.clinical.scales import RANGES, standard_name
from boldcast.study.errors import StudyError
from boldcast.study.loading import explain, read_yaml
from boldcast.study.paths import RESOURCES
from boldcast.study.schema import Section
from boldcast.study.tables import column_key

DEFAULT = RESOURCES / "taxonomy.yaml"


class Question(Section):
    question: str
    also: str | None = None
    """A secondary category, as a path such as mood/guilt."""
    flags: tuple[Literal["self-rated", "past", "reversed"], ...] = ()
    range: tuple[int, int] | None = None
    present_from: int | None = None
    """The lowest score that counts as yes, where its category is made binary."""


def read_taxonomy(path: Path) -> dict[str, list[dict[str, Any]]]:
    """Each feature's questions. A question about the past is a feature apart from the present."""
    try:
        tree = read_yaml(path)
        leaves = [(category, Question.model_validate(q)) for category, q in _walk(tree, "", path)]
    except OSError as error:
        raise StudyError(f"The taxonomy {path} cannot be read: {error}") from None
    except ValidationError as error:
        raise StudyError(f"{path}:\n{explain(error, Question.model_fields)}") from None
    categories, features = {category for category, _ in leaves}, dict[str, list]()
    for category, entry in leaves:
        measure = standard_name(column_key(entry.question))
        span = entry.range or RANGES.get(measure)
        if span is None or not 0 < span[1] - span[0] <= 1000:
            raise StudyError(f"{path}: give {entry.question} its range, as in `range: [0, 4]`.")
        if entry.also and entry.also not in categories:
            raise StudyError(
                f"{path}: {entry.question} is also in {entry.also}, which is no category."
            )
        question = {
            "question": measure,
            "range": list(span),
            "reversed": "reversed" in entry.flags,
            "self_rated": "self-rated" in entry.flags,
            "present_from": entry.present_from,
        }
        for name in filter(None, (category, entry.also)):
            features.setdefault(name + " (past)" * ("past" in entry.flags), []).append(question)
    return features


def _walk(node: Any, category: str, path: Path) -> Iterator[tuple[str, Any]]:
    """A category holds categories, or a list of questions, or a list of both."""
    if isinstance(node, str) and category:
        yield category, {"question": node}
    elif isinstance(node, dict) and "question" in node and category:
        yield category, node
    elif isinstance(node, dict):
        for name, branch in node.items():
            yield from _walk(branch, f"{category}/{name}".lstrip("/"), path)
    elif isinstance(node, list) and category:
        for entry in node:
            yield from _walk(entry, category, path)
    else:
        raise StudyError(f"{path}: {category or 'the file'} must hold categories or questions.")
