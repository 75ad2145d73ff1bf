"""Writes study-file.md from the schema: python docs/generate.py"""

import ast
import inspect
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic_core import PydanticUndefined

from boldcast.models import settings
from boldcast.study import schema

PAGE = Path(__file__).with_name("study-file.md")
SECTIONS = {
    "The top level": schema.Study,
    "`scans`, for images": schema.ImageSource,
    "`scans`, for ROI series": schema.SeriesSource,
    "`atlases`": schema.AtlasChoice,
    "`imaging`": schema.Imaging,
    "`denoising`": schema.Denoising,
    "`clinical`": schema.ClinicalData,
    "`outcome`": schema.Outcome,
    "`evaluation`": schema.Evaluation,
    "`models`": schema.ModelChoice,
}
OPENING = """<!-- Written by generate.py, from the schema. -->
# The study file

One YAML file describes a study. Paths are relative to it, and unknown keys are refused.
`boldcast init DATA_DIR` prints one to start from, and [config/](../config) has one for each paper.

```yaml
output: results
scans: {source: bids, path: data/bids, task: rest}
atlases: [schaefer400-tian3, reward70]
clinical: {table: visits.tsv}
outcome: {scale: hamd17, visit: week8}
models: [stack, {name: nethgl, epochs: 30}, lgcif]
evaluation: {scheme: kfold, folds: 5, seed: 0}
```

Only `scans` or `clinical` is required. A key that is shown with no default is optional, unless it
is marked as required.
"""


def descriptions(section: type) -> dict[str, str]:
    found = {}
    for parent in reversed(section.__mro__[: section.__mro__.index(schema.Section)]):
        for field, text in pairwise(ast.parse(inspect.getsource(parent)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                found[field.target.id] = " ".join(text.value.value.split())
    return found


def choices(annotation: object) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def table(section: type) -> str:
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for key, meaning in descriptions(section).items():
        field = section.model_fields[key]
        default = field.default[0]["name"] if key == "atlases" and field.default else field.default
        unset = default is PydanticUndefined or default in (None, [], {})
        shown = "" if unset else f"`{str(default).lower() if type(default) is bool else default}`"
        values = ", ".join(f"`{choice}`" for choice in choices(field.annotation))
        meaning += f" Values: {values}." if "," in values else ""
        rows.append(f"| `{key}` | {'required' if field.is_required() else shown} | {meaning} |")
    return "\n".join(rows)


def page() -> str:
    parts = [OPENING, *(f"## {title}\n\n{table(section)}\n" for title, section in SECTIONS.items())]
    for section in vars(settings).values():
        if getattr(section, "__module__", "") == settings.__name__ and section.model_fields:
            parts.append(f"### Settings of {section.__doc__.rstrip('.')}\n\n{table(section)}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
