"""NetHGL's interpretation: each split's model on its own test scans, then the statistics."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd
import torch

from boldcast.explain import attribution, statistics
from boldcast.explain.evidence import Evidence
from boldcast.models import nethgl
from boldcast.models.cohort import Cohort
from boldcast.models.node_inputs import network_of
from boldcast.models.protocol import Fitted, Recipe

_AT_ONCE = 8


def explain(evidence: Evidence) -> dict[str, pd.DataFrame]:
    recipe, found, tables = evidence.recipe, defaultdict(list), []
    for split, fitted, cohort in evidence.held_out():
        tables.append(cohort.table.assign(split=split))
        for name, values in _measure(recipe, fitted, cohort):
            found[name].append(values)
    networks = network_of(cohort, recipe.settings["networks"])[1]
    rows = pd.concat(tables, ignore_index=True)
    arrays = {name: np.concatenate(parts).astype(float) for name, parts in found.items()}
    occluded = pd.DataFrame(arrays["occluded"], columns=pd.Index(networks, name="network"))
    labels, splits = rows["label"].to_numpy(), rows["split"].to_numpy()
    results = {"occlusion": statistics.occlusion(arrays["logits"], occluded, labels, splits)}
    if "edges" in arrays:
        results["perturbation"] = statistics.perturbation(
            arrays["logits"], arrays["perturbed"], rows["participant_id"], networks, recipe.seed
        )
        results |= _from_attribution(recipe, arrays["edges"], rows, networks)
    return {name: table.reset_index() for name, table in results.items()}


def _measure(recipe: Recipe, fitted: Fitted, cohort: Cohort) -> Iterable[tuple[str, np.ndarray]]:
    network, inputs = nethgl.restore(recipe, fitted, cohort)
    assert isinstance(network, nethgl.NetHGL)
    usual = torch.tensor(fitted.part("preparation")["mean"], device=recipe.device)
    for batch in inputs.split(256 if inputs.is_cuda else _AT_ONCE):
        with torch.no_grad():
            pooled = network.pooled(batch)
            logits = network.from_networks(pooled).cpu().numpy()
        yield "logits", logits
        yield "occluded", attribution.occluded(network, pooled, batch, usual)
        if network.layers:
            yield "edges", attribution.edge_attribution(network, pooled)
            yield "perturbed", attribution.perturbed(network, pooled)


def _from_attribution(
    recipe: Recipe, edges: np.ndarray, rows: pd.DataFrame, networks: list[str]
) -> dict[str, pd.DataFrame]:
    # A scan that was in several test parts counts once, by its mean.
    pairs = pd.MultiIndex.from_product([networks, networks], names=["source", "target"])
    by_scan = pd.DataFrame(edges.reshape(len(rows), -1), rows["scan_id"]).groupby(level=0).mean()
    scans = rows.drop_duplicates("scan_id").set_index("scan_id").loc[by_scan.index]
    edges = by_scan.to_numpy().reshape(-1, len(networks), len(networks))
    pair_balance = attribution.pair_balance(edges)
    balances = pd.DataFrame(
        pair_balance.sum(axis=2), scans.index, pd.Index(networks, name="network")
    )
    flat = pd.DataFrame(pair_balance.reshape(len(scans), -1), scans.index, pairs)
    subgroups = flat.groupby([scans["arm"].fillna("all"), scans["label"].astype(int)]).mean()
    results = {
        "edge_attribution": pd.DataFrame(
            {"attribution": list(by_scan.to_numpy(np.float32))}, scans.index
        ),
        "network_balance": balances.stack().to_frame("balance"),
        "pair_balance": subgroups.stack(["source", "target"]).to_frame("balance"),
        "association": statistics.association(balances, scans),
    }
    if arms := statistics.arms_of(scans):
        options = arms[1], recipe.settings["permutations"], recipe.seed
        results["moderation"] = first = statistics.moderation(balances, scans, *options)
        if first["p"].notna().any():
            focus = first["p"].idxmin()
            second = statistics.moderation(flat[focus].drop(columns=focus), scans, *options)
            results["pair_moderation"] = second.assign(source=focus).rename_axis("network")
        for name in {"moderation", "pair_moderation"} & results.keys():
            results[name] = results[name].assign(control_arm=arms[0], active_arm=arms[1])
    return results
