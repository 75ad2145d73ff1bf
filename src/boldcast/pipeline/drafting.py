"""`boldcast init`: a study file from a look at a dataset."""

import json
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from boldcast.atlases.catalogue import BUILT_IN, MNI_2009C, ROI_COLUMNS, resolve
from boldcast.clinical.scales import SCALES
from boldcast.clinical.tables import Clinical
from boldcast.clinical.timeline import Timeline
from boldcast.connectome.series_files import read_series_file
from boldcast.models.registry import RECOMMENDED
from boldcast.study import workbooks
from boldcast.study.bids_names import Tree
from boldcast.study.errors import ScanFault, StudyError, listed
from boldcast.study.schema import AtlasChoice, ClinicalData
from boldcast.study.tables import read_table

_SERIES = (".1d", ".tsv", ".csv", ".txt", ".npy", ".mat")
_TABLES = (".tsv", ".csv", *workbooks.SUFFIXES)
_ENTITY = re.compile(r"(?<![A-Za-z0-9])(sub|ses|run)-[A-Za-z0-9]+")
_LABELS = ("remission", "remitted", "remit", "remitter", "label", "outcome")


@dataclass(frozen=True)
class Draft:
    """The lines about scans, with the files that they account for."""

    lines: list[str] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)


def draft_study(data: Path) -> str:
    if not data.exists():
        raise StudyError(f"{data} does not exist. Give the folder that holds the dataset.")
    data = data.resolve()
    scans = _images(data) or _series(data) if data.is_dir() else Draft()
    clinical = _clinical(data, scans)
    if not scans.lines and not clinical:
        raise StudyError(
            f"Found no sub-* folders with images, no ROI series and no clinical table in {data}."
        )
    unknown = ["# clinical: {table: visits.tsv}", "# outcome: {scale: hamd17, visit: week8}"]
    return "\n".join(
        [
            "# Save this as study.yaml, then run `boldcast check study.yaml`.",
            "# docs/study-file.md lists every key. Relative paths start from this file.",
            "output: results",
            *scans.lines,
            *(clinical or ["# For models, name the ratings and the outcome:", *unknown]),
        ]
    )


def _quoted(value: object) -> str:
    return json.dumps(str(value), ensure_ascii=False)


def _images(data: Path) -> Draft | None:
    if not any(data.glob("sub-*/**/*.nii*")):
        return None
    tree = Tree(data)
    bolds = [
        i for subject in tree.subjects for i in tree.images(subject, "func") if i.suffix == "bold"
    ]
    source = (
        "fmriprep" if any(image.entities.get("desc") == "preproc" for image in bolds) else "bids"
    )
    tasks = Counter(image.entities["task"] for image in bolds if "task" in image.entities)
    lines = ["scans:", f"  source: {source}", f"  path: {_quoted(data)}"]
    if tasks:
        task = max(
            tasks, key=lambda name: (name.lower() == "rest", "rest" in name.lower(), tasks[name])
        )
        lines.append(f"  task: {_quoted(task)}  # Found: {listed(tasks)}")
    lines += [f"# Built in: {listed(BUILT_IN)}", "atlases: [schaefer400-tian3]"]
    return Draft(lines)


def _series(data: Path) -> Draft:
    """The largest family of files whose names differ only in their numbers, or only in one part."""
    files = [p for p in sorted(data.rglob("*")) if p.suffix.lower() in _SERIES and p.name[0] != "."]
    families: dict[tuple[int, str], list[Path]] = {}
    for path in files:
        families.setdefault((len(path.parts), path.suffix), []).append(path)
    for family in sorted(families.values(), key=len, reverse=True):
        shapes = {path: _shape(path) for path in family[:: len(family) // 20 + 1]}
        if not (known := [shape for shape in shapes.values() if shape and min(shape) > 5]):
            continue
        if len(family) <= 200 or None in shapes.values():
            family = [path for path in family if (shapes.get(path) or _shape(path))]
        rows, columns = ({shape[axis] for shape in known} for axis in (0, 1))
        width = (
            min(rows)
            if len(rows) == 1 < len(columns)
            else Counter(s[1] for s in known).most_common()[0][0]
        )
        pattern = _pattern([str(path.relative_to(data)) for path in family])
        lines = [
            "scans:",
            "  source: timeseries",
            f"  path: {_quoted(data)}",
            f"  pattern: {_quoted(pattern)}",
            "  # tr: 2.0  # Seconds, or a clinical column. It matters where scans differ in TR.",
        ]
        atlas, table = _atlas(data, width, set(family))
        return Draft(lines + atlas, {*family, *table})
    return Draft()


def _shape(path: Path) -> tuple[int, ...] | None:
    try:
        series = read_series_file(path)
    except ScanFault:
        return None
    words = {word.casefold() for row in series.column_headings for word in row}
    return None if words & {"participant_id", "network", "x", "age"} else series.values.shape


def _pattern(names: list[str]) -> str:
    found = [_ENTITY.findall(name) for name in names]
    if all("sub" in entities for entities in found):
        fields = {"sub": "{participant}", "ses": "ses-{session}", "run": "run-{run}"}
        names = [_ENTITY.sub(lambda match: fields[match[1]], name) for name in names]
        return Counter(names).most_common()[0][0]
    start, end = (os.path.commonprefix([name[::step] for name in names]) for step in (1, -1))  # noqa: RUF071
    start, end = re.sub(r"[A-Za-z0-9]*$", "", start), re.sub(r"^[A-Za-z0-9]*", "", end[::-1])
    if len(names) == 1:
        return str(Path(names[0]).with_stem("{participant}"))
    middles = [name[len(start) : len(name) - len(end)] for name in names]
    if all("/" in middle for middle in middles):
        return start + "*/" * middles[0].count("/") + "{participant}" + end
    return f"{start}{{participant}}{end}"


def _atlas(data: Path, width: int, series: set[Path]) -> tuple[list[str], list[Path]]:
    for path in _tables(data, series):
        try:
            table = read_table(path, ROI_COLUMNS)
        except StudyError:
            continue
        if len(table.lines) == width and table.columns.keys() & ROI_COLUMNS:
            return [f"atlases: [{{name: atlas{width}, rois: {_quoted(path)}}}]"], [path]
    for name in BUILT_IN:
        if len(resolve(AtlasChoice(name=name), MNI_2009C).rois) == width:
            doubt = f"# The files have {width} ROIs, as this atlas has. Check that it is theirs."
            return [doubt, f"atlases: [{name}]"], []
    need = f"# Write rois.tsv: a header (name, and network if known), then {width} rows of ROIs."
    return [need, f"atlases: [{{name: atlas{width}, rois: rois.tsv}}]"], []


def _tables(data: Path, taken: set[Path]) -> list[Path]:
    found = (
        [data] if data.is_file() else [*sorted(data.glob("*")), *sorted(data.glob("phenotype/*"))]
    )
    return [path for path in found if path.suffix.lower() in _TABLES and path not in taken]


def _clinical(data: Path, scans: Draft) -> list[str]:
    usable = []
    for path in _tables(data, scans.files):
        try:
            Clinical(ClinicalData(table=[path]))
        except StudyError:
            continue
        usable.append(path)
    if not usable:
        return []
    clinical = Clinical(ClinicalData(table=usable))
    lines = ["clinical:", "  table:", *(f"    - {_quoted(path)}" for path in usable)]
    return lines + _outcome(clinical)


def _find_early_visit(clinical: Clinical, visits: list[str]) -> str | None:
    """Return the middle visit, if it is certain to lie between the first and the last."""
    if len(visits) < 3:
        return None
    timeline, middle = Timeline(clinical), visits[len(visits) // 2]
    try:
        timeline.require_certain_order(middle, visits[-1:], is_concurrent=False)
    except StudyError:
        return None
    return middle if timeline.ranks[middle] > timeline.ranks[timeline.start] else None


def _outcome(clinical: Clinical) -> list[str]:
    lines: list[str] = []
    scales = [key for key, scale in SCALES.items() if scale.remission and key in clinical]
    if not scales and {"basval", "change"} <= set(clinical.measures):
        lines.append("# The table does not name its scale. Check that it is HAM-D17.")
        clinical, scales = Clinical(clinical.settings, "hamd17"), ["hamd17"]
    try:
        visits = clinical.rated_visits
    except StudyError:
        lines.append(
            "  # visits: []  # Put these in time order: "
            f"{listed(sorted(clinical.named_visits), 30)}"
        )
        visits = []
    if label := next((name for name in _LABELS if name in clinical), None):
        lines.append(f"outcome: {{column: {label}}}  # 1 must mean remission.")
    elif scales and len(visits) > 1:
        lines.append(
            f"outcome: {{scale: {scales[0]}, visit: {_quoted(visits[-1])}}}  # Visits: "
            f"{listed(visits, 20)}"
        )
        if early := _find_early_visit(clinical, visits):
            lines.append(
                f"# That predicts from {Timeline(clinical).start}. To use early ratings too, "
                f"and to allow the model trajectory, add\n# predict_from: {early} to the outcome."
            )
    else:
        lines.append(f"# Columns: {listed(clinical.measures, 20)}")
        return [*lines, "# outcome: {column: remitted}  # Or {scale: hamd17, visit: week8}"]
    return [
        *lines,
        "# linear, clinical and confounds run too, wherever they can. With scans, graph models",
        "# join the stack when they are listed, as in [stack, nethgl, lgcif].",
        f"models: [{RECOMMENDED}]",
        "evaluation: {scheme: kfold, folds: 5, seed: 0}",
    ]
