"""LGCIF-GNN's interpretation: modality attention, learned connectivity, and masking."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from boldcast.evaluation.metrics import plain_auc
from boldcast.explain.evidence import Evidence
from boldcast.models import lgcif
from boldcast.models.lgcif.inputs import Inputs, inputs_of, reads_scans
from boldcast.models.lgcif.local import LocalNetwork, learned_adjacency
from boldcast.models.logistic import log_loss

_TOP = 10


@torch.no_grad()
def explain(evidence: Evidence) -> dict[str, pd.DataFrame]:
    recipe, attention, masking = evidence.recipe, [], []
    sums, counts = {0: 0.0, 1: 0.0}, np.zeros(2)
    names = list(evidence.training.rois["name"]) if reads_scans(recipe) else []
    for split, fitted, cohort in evidence.held_out():
        model, inputs = lgcif.restore(recipe, fitted, cohort), inputs_of(recipe, fitted, cohort)
        labels, local, embedded = cohort.labels, model.network.local, model.network.embed(inputs)
        fusion = model.fuse(inputs, embedded)
        views = [*model.network.population.modalities, "shared"]
        weights = pd.DataFrame(fusion.attention.cpu().numpy(), cohort.table.index, views)
        attention.append(
            cohort.table[["scan_id", "participant_id"]].assign(split=split).join(weights)
        )

        columns = pd.Series([entry["column"] for entry in fitted.facts["encoding"]])
        masked = {}
        for column in columns.unique():
            kept = torch.tensor((columns != column).to_numpy(), device=recipe.device)
            masked["clinical", column] = model.fuse(
                replace(inputs, clinical=inputs.clinical * kept), embedded
            )
        if local:
            heard = [
                local.encoder(c.windows, c.padding).view(*c.profiles.shape[:2], -1)
                for c in inputs.chunks
            ]
            for name, without in zip(names, _without_each_roi(local, inputs, heard), strict=True):
                masked["roi", name] = model.fuse(inputs, without)
            adjacency = np.concatenate([learned_adjacency(each).cpu().numpy() for each in heard])
            for label in (0, 1):
                sums[label] = sums[label] + adjacency[labels == label].sum(axis=0)
                counts[label] += (labels == label).sum()
        whole = _quality(fusion.scores, labels)
        masking += [
            (split, kind, name, *(whole - _quality(result.scores, labels)))
            for (kind, name), result in masked.items()
        ]
    by_split = pd.DataFrame(masking, columns=["split", "kind", "name", "auc_loss", "loss_increase"])
    tables = {"modality_attention": pd.concat(attention), **_rankings(by_split)}
    if names:
        tables |= _connections(np.asarray(sums[1] / counts[1] - sums[0] / counts[0]), names)
    return tables


def _without_each_roi(
    local: LocalNetwork, inputs: Inputs, heard: list[torch.Tensor]
) -> Iterator[torch.Tensor]:
    """The readouts with one ROI treated as missing. The encoder sees each ROI alone, so it runs
    only once more, on silence."""
    rois = heard[0].shape[1]
    silent = [
        local.encoder(
            0 * c.windows[..., ::rois], None if c.padding is None else c.padding[:, ::rois]
        )
        for c in inputs.chunks
    ]
    for roi in range(rois):
        parts = []
        for chunk, embeddings, silence in zip(inputs.chunks, heard, silent, strict=True):
            changed, profiles = embeddings.clone(), chunk.profiles.clone()
            changed[:, roi], profiles[:, roi], profiles[:, :, roi] = silence, 0, 0
            parts.append(local.readout(learned_adjacency(changed), profiles))
        yield torch.cat(parts)


def _quality(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.array([plain_auc(labels, logits), -log_loss(logits, labels)])


def _rankings(by_split: pd.DataFrame) -> dict[str, pd.DataFrame]:
    by_split["rank"] = by_split.groupby(["split", "kind"])["auc_loss"].rank(ascending=False)
    masking = by_split.groupby(["kind", "name"], sort=False).agg(
        auc_loss=("auc_loss", "mean"),
        loss_increase=("loss_increase", "mean"),
        in_top_ten=("rank", lambda ranks: (ranks <= _TOP).mean()),
    )
    masking = masking.sort_values(["kind", "auc_loss", "loss_increase"], ascending=False)
    stability = []
    for kind, own in by_split.groupby("kind"):
        agreement = own.pivot(index="name", columns="split", values="auc_loss").corr("spearman")
        others = agreement.mask(np.eye(len(agreement), dtype=bool))
        stability.append({"kind": kind, "rank_correlation": others.stack().mean()})
    return {
        "masking": masking.assign(rank=masking.groupby("kind").cumcount() + 1).reset_index(),
        "masking_by_split": by_split,
        "masking_stability": pd.DataFrame(stability),
    }


def _connections(difference: np.ndarray, names: list[str]) -> dict[str, pd.DataFrame]:
    """The learned adjacency, remitted minus the rest. A region's degree adds up its changes."""
    symmetric = (difference + difference.T) / 2
    np.fill_diagonal(symmetric, 0)
    first, second = np.triu_indices(len(names), 1)
    edges = {"roi": np.take(names, first), "other": np.take(names, second)}
    return {
        "learned_connectivity": pd.DataFrame(edges | {"difference": symmetric[first, second]}),
        "degree": pd.DataFrame({"roi": names, "degree": abs(symmetric).sum(axis=1)}),
    }
