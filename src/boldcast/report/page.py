"""The whole report, from a study's results."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from boldcast.models.registry import MODELS
from boldcast.report import quality
from boldcast.report.answer import answer, head_count
from boldcast.report.methods import methods
from boldcast.report.performance import performance
from boldcast.report.results import Results
from boldcast.report.section import Section
from boldcast.report.subgroups import subgroups
from boldcast.study import paths
from boldcast.study.jobs import Record


def sections(study: dict[str, Any], context: dict[str, Any]) -> list[Section]:
    outcomes = pd.read_parquet(paths.OUTCOMES) if study["outcome"] else None
    scans = _scans(outcomes, context["traits"]) if context["atlases"] else None
    results = Results.read(context["recipes"]) if context["recipes"] else None
    opening = [head_count(scans, outcomes), *(answer(results) if results else [])]
    found = [Section("The answer", opening + (context["notes"] if scans is None else []))]
    if scans is not None:
        found.append(quality.inclusion(scans, context["notes"]))
        found.append(quality.cohort_quality(scans, list(context["atlases"])))
    if results:
        found += [performance(results), *_interpretations(results, context), subgroups(results)]
    if scans is not None:
        found.append(quality.each_scan(scans, context["imaging"]))
    return [*found, methods(study, context, scans)]


def _interpretations(results: Results, context: dict[str, Any]) -> Iterator[Section]:
    for model, record in context["explained"].items():
        tables = {name: pd.read_parquet(path) for name, path in Record.read(record).files.items()}
        writer = import_module(f"boldcast.report.{MODELS[results.names[model]].module}")
        blocks = writer.blocks(model, tables, context["recipes"][model]["settings"])
        yield Section(f"What {results.labels[model]} found", blocks)


def render(study: dict[str, Any], parts: list[Section]) -> str:
    pages = Environment(
        loader=FileSystemLoader(paths.PAGES), autoescape=True, undefined=StrictUndefined
    )
    pages.filters["kind"] = lambda block: type(block).__name__
    title = study["title"] or "Boldcast report"
    return pages.get_template("report.html").render(
        title=title, simulated=study["simulated"], sections=parts
    )


def _scans(outcomes: pd.DataFrame | None, traits: dict[str, list]) -> pd.DataFrame:
    """With each scan's outcome, site and motion."""
    scans = pd.read_parquet(paths.SCANS)
    given = pd.DataFrame(traits).set_index("scan_id")
    labels = {} if outcomes is None else outcomes.set_index("scan_id")["label"]
    return scans.assign(
        label=scans["scan_id"].map(labels),
        site=scans["scan_id"].map(given["site"]),
        mean_fd=scans["mean_displacement_mm"].fillna(
            scans["scan_id"].map(given["mean_fd"]).astype(float)
        ),
    )
