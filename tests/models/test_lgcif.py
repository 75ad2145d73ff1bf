from dataclasses import replace

import numpy as np
import pytest
import torch
from cohorts import evidence_for, recipe_for, simulated_cohort, splits_of
from torch import nn
from torch.nn import functional as F
from torch_geometric.nn import DenseGCNConv, PairNorm

from boldcast.explain.lgcif import _without_each_roi, explain
from boldcast.models import lgcif
from boldcast.models.lgcif import encoder, local, losses, network, population
from boldcast.models.lgcif.inputs import fit_inputs, inputs_of


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_encoder_is_a_bidirectional_gru_for_any_lengths():
    ours, theirs = encoder.SeriesEncoder(), nn.GRU(8, 8, num_layers=4, bidirectional=True)
    names = {
        "input": "weight_ih",
        "hidden": "weight_hh",
        "input_bias": "bias_ih",
        "hidden_bias": "bias_hh",
    }
    weights = {
        f"{name}_l{depth}{suffix}": getattr(layer, own)[direction].squeeze(1)
        for depth, layer in enumerate(ours.layers)
        for own, name in names.items()
        for direction, suffix in enumerate(("", "_reverse"))
    }
    theirs.load_state_dict(weights)
    windows, lengths = torch.randn(6, 8, 3, requires_grad=True), torch.tensor([6, 2, 4])
    found = ours.final_states(windows, (torch.arange(6)[:, None] >= lengths).float())
    _, last = theirs(nn.utils.rnn.pack_padded_sequence(windows.mT, lengths, enforce_sorted=False))
    expected = torch.cat([last[-2], last[-1]], dim=1)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.square().sum(), windows) for each in (found, expected))
    )
    assert sum(weights.numel() for weights in ours.parameters()) == 4816


def test_the_adjacency_keeps_each_rois_nearest(monkeypatch):
    monkeypatch.setattr(local, "NEIGHBOURS", 2)
    embeddings = torch.tensor([[[2.0, 0], [3, 4], [0, 1], [-1, -1]]])
    expected = [[1, 0.6, 0, 0], [0, 1, 0.8, 0], [0, 0.8, 1, 0], [0, 0, 0, 1]]
    torch.testing.assert_close(local.learned_adjacency(embeddings)[0], torch.tensor(expected))


def test_the_local_readout_follows_its_equations():
    block, profiles = local.LocalNetwork(20), torch.randn(1, 20, 20)
    adjacency, h = local.learned_adjacency(torch.randn(1, 20, 8)), profiles
    for layer in block.layers:
        gcn = DenseGCNConv(h.shape[2], h.shape[2], bias=False)
        gcn.lin.weight.data = torch.eye(h.shape[2])
        h = layer.skip(h) + F.leaky_relu(layer.mlp(gcn(h, adjacency, add_loop=False)), 0.2)
    expected = 20 * adjacency.sum(dim=2).softmax(dim=1)[..., None] * h
    torch.testing.assert_close(block.readout(adjacency, profiles), expected.flatten(1))


def test_rois_pass_messages_and_stay_distinct():
    block, profiles = local.LocalNetwork(70), torch.randn(1, 70, 70)
    adjacency = local.learned_adjacency(torch.randn(1, 70, 8))
    edited = profiles.clone()
    edited[0, 0] += 1
    before, after = (block.readout(adjacency, each).view(70, 8) for each in (profiles, edited))
    assert (before != after).any(dim=1)[adjacency[0, :, 0] > 0].all()
    directions = F.normalize(before, dim=1)
    assert (directions @ directions.T).mean() < 0.2


def test_the_population_graph_and_its_block_follow_their_equations():
    x = torch.randn(15, 5)
    similarity = (F.cosine_similarity(x[:, None], x, dim=2) + 1) / 2
    weights = similarity * (similarity >= similarity.topk(11).values[:, -1:])
    dense = weights / (weights.sum(dim=1)[:, None] * weights.sum(dim=1)).sqrt()
    graph, block = population.Graph.nearest(x, 15), population.MultiHopResidualGcn(5).eval()
    torch.testing.assert_close(graph @ torch.eye(15), dense)
    norm, hops = PairNorm(10, scale_individually=True, eps=0), []
    for layer in block.layers:
        change = norm(dense @ layer(hops[-1] if hops else x)).tanh()
        hops.append(hops[-1] + change if hops else change)
    expected = block.project(
        block.combine(torch.cat([x, *(hop / 8 for hop in hops)], dim=1)).tanh()
    )
    torch.testing.assert_close(
        block(x, graph, 15), 4 * F.normalize(expected, dim=1), atol=1e-4, rtol=0
    )


def test_fusion_weighs_the_three_views():
    block = population.PopulationNetwork(6, 3).eval()
    fusion = block(torch.randn(12, 6), torch.randn(12, 3), 12)
    views = [*fusion.unique, sum(fusion.shared) / 2]
    e = torch.cat(
        [scorer(view).tanh().exp() for scorer, view in zip(block.scorers, views, strict=True)],
        dim=1,
    )
    fused = sum(e[:, [at]] * view for at, view in enumerate(views)) / e.sum(dim=1, keepdim=True)
    torch.testing.assert_close(fusion.logits, block.classifier(fused)[:, 0])


def test_the_losses_equal_their_quadratic_forms():
    u, s = (F.normalize(torch.randn(9, 4), dim=1) for _ in "us")
    centring = torch.eye(9) - 1 / 9
    torch.testing.assert_close(
        losses.hsic(u, s), torch.trace(s @ s.T @ centring @ u @ u.T @ centring) / 64
    )
    a, b = (F.normalize(centring @ rows, dim=1) for rows in (u, s))
    torch.testing.assert_close(losses.inconsistency(u, s), (a @ a.T - b @ b.T).square().mean())


@pytest.fixture(scope="module")
def trained():
    cohort, recipe = simulated_cohort(people=50, effect=2), recipe_for("lgcif", epochs=8, frames=64)
    scan = cohort.table["scan_id"][45]
    cohort.features.held["series"][scan] = cohort.stored("series", scan)[:40]
    fitted = lgcif.fit(recipe, cohort.take(range(30)), cohort.take(range(30, 40))).fitted
    return recipe, fitted, cohort.take(range(40, 50))


def test_clinical_inputs_matter(trained):
    recipe, fitted, test = trained
    scrambled = replace(test, table=test.table.assign(age=test.table["age"].to_numpy()[::-1]))
    assert (
        abs(lgcif.predict(recipe, fitted, test) - lgcif.predict(recipe, fitted, scrambled)).mean()
        > 0.005
    )


@pytest.mark.parametrize("transductive", [False, True])
def test_others_matter_only_when_transductive(trained, transductive):
    recipe, fitted, test = trained
    recipe = replace(recipe, settings=recipe.settings | {"transductive": transductive})
    alone = [lgcif.predict(recipe, fitted, test.take([row]))[0] for row in test.table.index]
    assert np.allclose(alone, lgcif.predict(recipe, fitted, test), atol=1e-6) != transductive


@torch.no_grad()
def test_the_quick_masking_equals_masking_the_inputs(trained):
    recipe, fitted, test = trained
    block, inputs = (
        lgcif.restore(recipe, fitted, test).network.local,
        inputs_of(recipe, fitted, test),
    )
    (chunk,) = inputs.chunks
    heard = [block.encoder(chunk.windows, chunk.padding).view(10, 12, 8)]
    quick = list(_without_each_roi(block, inputs, heard))[3]
    chunk.windows[..., 3::12] = chunk.profiles[:, 3] = chunk.profiles[:, :, 3] = 0
    torch.testing.assert_close(
        quick, block(chunk.windows, chunk.padding, chunk.profiles), atol=1e-4, rtol=0
    )


def test_recomputing_activations_changes_no_gradient(monkeypatch):
    cohort, recipe = simulated_cohort(people=14), recipe_for("lgcif")
    inputs, gradients = inputs_of(recipe, fit_inputs(recipe, cohort), cohort), []
    for kept in (10**9, 0):
        monkeypatch.setitem(network._STEPS_KEPT, "cpu", kept)
        torch.manual_seed(0)
        model = network.Lgcif(12, inputs.clinical.shape[1])
        model.loss(model.embed(inputs), inputs.clinical, torch.arange(14.0) % 2).backward()
        gradients.append([weights.grad for weights in model.parameters()])
    torch.testing.assert_close(*gradients)
    assert all(gradient.any() for gradient in gradients[0])


def test_the_planted_column_and_regions_lead_the_masking_ranks():
    cohort = simulated_cohort(people=150, effect=1.2, affected=("THA", "DefaultA"))
    tables = explain(
        evidence_for(recipe_for("lgcif", epochs=25), cohort, splits_of(cohort, folds=3))
    )
    leaders = tables["masking"].query("rank == 1").set_index("kind")["name"]
    assert leaders["clinical"] == "age" and int(leaders["roi"][3:]) < 6
    np.testing.assert_allclose(
        tables["modality_attention"][["imaging", "clinical", "shared"]].sum(axis=1), 1, atol=1e-6
    )
    assert len(tables["learned_connectivity"]) == 66
