"""A cohort as LGCIF-GNN takes it: windows of each ROI's series, FC profiles and clinical values."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from boldcast.connectome.connectivity import as_matrix, standardized
from boldcast.models.cohort import Cohort
from boldcast.models.columns import encode, fit_encoding
from boldcast.models.edges import edges, fit_edges
from boldcast.models.lgcif.encoder import WINDOW
from boldcast.models.protocol import Fitted, Recipe
from boldcast.models.registry import MODELS

# On a CPU a chunk's state fits the cache. A GPU wants few, large launches.
_SEQUENCES = {"cpu": 5000, "cuda": 150_000}


@dataclass(frozen=True)
class Chunk:
    windows: Tensor
    """(steps, WINDOW, patients x ROIs)"""
    padding: Tensor | None
    profiles: Tensor
    """(patients, ROIs, ROIs): connectivity, less the training mean, over the training spread."""


@dataclass(frozen=True)
class Inputs:
    chunks: list[Chunk]
    clinical: Tensor


def reads_scans(recipe: Recipe) -> bool:
    return MODELS[recipe.name].on_atlas


def fit_inputs(recipe: Recipe, train: Cohort) -> Fitted:
    fitted = Fitted({}, {"encoding": fit_encoding(train.table, recipe.columns)})
    if not reads_scans(recipe):
        return fitted
    inputs, values = fit_edges(recipe, train, recipe.settings["connectivity"])
    return fitted | inputs | Fitted({}, {"spread": float(values.var(axis=0).mean() ** 0.5) or 1.0})


def inputs_of(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> Inputs:
    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=recipe.device)

    def chunk(some: Cohort) -> Chunk:
        series = [some.stored("series", scan) for scan in some.table["scan_id"]]
        windows, padding = _windows(series, recipe.settings["frames"])
        values = edges(fitted, some, recipe.settings["connectivity"])
        scores = (values - fitted.part("preparation")["mean"]) / fitted.facts["spread"]
        profiles = tensor(np.stack([as_matrix(row) for row in scores]))
        return Chunk(tensor(windows), tensor(padding) if padding.any() else None, profiles)

    encoding = fitted.facts["encoding"]
    clinical = tensor(encode(cohort.table, encoding)[:, : len(encoding)])
    if not reads_scans(recipe):
        return Inputs([], clinical)
    size = max(_SEQUENCES[recipe.device] // len(cohort.rois), 1)
    return Inputs([chunk(some) for some in cohort.batches(size)], clinical)


def _windows(series: list[np.ndarray], frames: int) -> tuple[np.ndarray, np.ndarray]:
    """Each scan's first whole windows, z-scored. A missing ROI is silent."""
    steps, rois = [min(len(scan), frames) // WINDOW for scan in series], series[0].shape[1]
    windows = np.zeros((max(steps), WINDOW, len(series), rois), np.float32)
    for position, (scan, count) in enumerate(zip(series, steps, strict=True)):
        scores = np.nan_to_num(standardized(scan))[: count * WINDOW]
        windows[:count, :, position] = scores.reshape(count, WINDOW, rois)
    padding = np.arange(max(steps))[:, None] >= np.repeat(steps, rois)
    return windows.reshape(max(steps), WINDOW, -1), padding
