"""From the study's `models` to what is trained: each model, with its settings, on each input."""

from dataclasses import dataclass, replace
from typing import Any

from boldcast.atlases.catalogue import Atlas
from boldcast.clinical.outcomes import Samples
from boldcast.models.registry import GRAPH_MODELS, MODELS, REFERENCES, settings_of
from boldcast.pipeline.model_inputs import bind
from boldcast.study.errors import StudyError, listed
from boldcast.study.schema import ModelChoice, Study


@dataclass(frozen=True)
class Run:
    id: str
    name: str
    settings: dict[str, Any]
    atlases: list[str]
    columns: list[str]
    members: tuple[Run, ...] = ()

    @property
    def model(self) -> str:
        return f"{self.id}/{'+'.join(self.atlases) or 'clinical'}"

    @property
    def neural(self) -> bool:
        return any(MODELS[run.name].neural for run in (self, *self.members))


def choose_runs(
    study: Study, atlases: dict[str, Atlas], usual: list[str], samples: Samples
) -> list[Run]:
    """A model runs on the `usual` atlases unless it names its own."""
    runs: dict[str, Run] = {}
    for choice in _with_companions(study, atlases, samples):
        columns, settings = bind(choice.name, settings_of(choice), samples, study)
        for inputs in _inputs_for(choice, settings, atlases, usual):
            if not inputs and not columns:
                raise StudyError(
                    f"Model {choice.name} has no column to learn from. Add age, sex, site or "
                    "baseline ratings to the clinical table, or name columns under "
                    "`clinical.features`."
                )
            run = Run(choice.id or choice.name, choice.name, settings, inputs, columns)
            if runs.setdefault(run.model.lower(), run) is not run:
                raise StudyError(f"Model {run.id} is listed twice. Give each variant its own `id`.")
    if not runs:
        raise StudyError("There is nothing to learn from. Name columns under `clinical.features`.")
    every = list(runs.values())
    return [_with_members(run, every) if MODELS[run.name].is_stack else run for run in every]


def _with_companions(
    study: Study, atlases: dict[str, Atlas], samples: Samples
) -> list[ModelChoice]:
    """The study's models, after the references and comparators that it did not name itself."""
    added = {
        name: ModelChoice(name=name)
        for name in REFERENCES
        if (atlases if MODELS[name].on_atlas else bind(name, {}, samples, study)[0])
    }
    both_kinds = atlases and samples.features
    for choice in study.models:
        for name in MODELS[choice.name].comparators:
            # A model's clinical half shows what scans add, which takes both kinds of input.
            if both_kinds or MODELS[name].reads != "clinical":
                shared = MODELS[name].settings.model_fields.keys() - MODELS[name].preset
                added[name] = ModelChoice(name=name, **choice.model_dump(include=shared))
    named = {choice.id or choice.name for choice in study.models}
    return [*(choice for name, choice in added.items() if name not in named), *study.models]


def _inputs_for(
    choice: ModelChoice, settings: dict[str, Any], atlases: dict[str, Atlas], usual: list[str]
) -> list[list[str]]:
    """The atlases of each of a model's runs."""
    entry, wanted = MODELS[choice.name], list(dict.fromkeys(choice.atlases or usual))
    if entry.on_atlas and not atlases:
        raise StudyError(f"Model {choice.name} needs scans, and the study has none.")
    if unknown := [name for name in wanted if name not in atlases]:
        raise StudyError(f"Model {choice.name} names {listed(unknown)}, which is not in `atlases`.")
    if not entry.on_atlas:
        return [wanted if entry.reads == "anything" else []]
    column = settings.get("networks", "network")
    lacking = [
        name
        for name in wanted
        if entry.reads == "networks" and len({roi[column] for roi in atlases[name].rois}) < 2
    ]
    if lacking and (choice.atlases or lacking == wanted):
        raise StudyError(
            f"Model {choice.name} needs an atlas with networks, and {listed(lacking)} has none. "
            f"Add schaefer400-tian3 to the study, or a {column} column to your rois table."
        )
    return [[name] for name in wanted if name not in lacking]


def _with_members(stack: Run, runs: list[Run]) -> Run:
    able = [
        run
        for run in runs
        if MODELS[run.name].neural and run.atlases and run.atlases[0] in stack.atlases
    ]
    if (wanted := stack.settings["members"]) is None:
        return replace(stack, members=tuple(run for run in able if run.name in GRAPH_MODELS))
    if unknown := [name for name in wanted if name not in {run.id for run in able}]:
        raise StudyError(
            f"The members of {stack.id} include {listed(unknown)}. A member must be a neural model "
            "under `models` that runs on one of the stack's atlases. Connectivity and the "
            "clinical columns join without being named."
        )
    return replace(stack, members=tuple(run for run in able if run.id in wanted))
