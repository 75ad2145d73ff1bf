import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from cohorts import evidence_for, recipe_for, simulated_cohort, splits_of
from scipy.special import expit
from torch.nn import functional as F

from boldcast.explain import attribution, statistics
from boldcast.explain.clustered import Sample
from boldcast.explain.nethgl import explain
from boldcast.models.nethgl import NetHGL
from boldcast.simulate.trial import simulate_balances

NETWORK = np.array([0, 1, 0, 2, 2, 1, 3])


@pytest.fixture
def network():
    torch.manual_seed(0)
    return NetHGL(NETWORK, 64).double()


def test_the_attribution_identities(network):
    pooled = torch.randn(3, 4, 64).double()
    edges = attribution.edge_attribution(network, pooled)
    first, last = network.layers
    alpha, messages = last.attend(first.gather(*first.attend(pooled)))
    before_gelu = alpha.mT @ messages + last.bias
    (slope,) = torch.autograd.grad(network.readout(F.gelu(before_gelu)).sum(), before_gelu)
    np.testing.assert_allclose(edges, (alpha * (messages @ slope.mT)).detach(), atol=1e-12)
    balance = attribution.pair_balance(edges).sum(axis=2)
    np.testing.assert_allclose(balance, edges.sum(axis=2) - edges.sum(axis=1), atol=1e-12)
    np.testing.assert_allclose(balance.sum(axis=1), 0, atol=1e-12)


@torch.no_grad()
def test_occlusion_equals_replacing_the_input(network):
    inputs, usual = torch.randn(3, 7, 64).double(), torch.randn(7, 64).double()
    found = attribution.occluded(network, network.pooled(inputs), inputs, usual)
    for number in range(4):
        replaced = torch.where(torch.tensor(number == NETWORK)[:, None], usual, inputs)
        np.testing.assert_allclose(found[:, number], network(replaced), atol=1e-12)


@torch.no_grad()
def test_deleting_a_networks_edges_cuts_it_off(network):
    pooled = torch.randn(2, 4, 64).double()
    edges = torch.ones(4, 4, dtype=torch.bool)
    edges[2, [0, 1, 3]] = False
    alpha, _ = network.layers[0].attend(pooled, edges)
    assert not alpha[:, 2, [0, 1, 3]].any()
    np.testing.assert_allclose(alpha.sum(dim=1), 1)
    np.testing.assert_allclose(
        attribution.perturbed(network, pooled)[:, 0, 0, 2], network.from_networks(pooled, edges)
    )


def test_clustered_regressions_match_statsmodels(random):
    people = np.repeat(np.arange(30), random.integers(3, 9, 30))
    z, covariates = random.normal(0.5, 1, (2, len(people))), random.normal(size=(len(people), 2))
    arm = people % 2.0
    labels = (random.random(len(people)) < expit(z[0] * arm + random.normal(size=30)[people])) * 1.0
    sample = Sample(labels, people, covariates)
    for terms, fits in (
        ([z[1]], sample.association(z)),
        ([z[1], arm, z[1] * arm], sample.moderation(z, arm)),
    ):
        design = np.column_stack([*terms, np.ones(len(people)), covariates])
        theirs = sm.Logit(labels, design).fit(
            disp=0, cov_type="cluster", cov_kwds={"groups": people}
        )
        np.testing.assert_allclose(fits.beta[1], theirs.params, atol=1e-7)
        np.testing.assert_allclose(fits.covariance[1], theirs.cov_params(), atol=1e-7)

    arms = np.random.default_rng(5).permuted(np.tile(np.arange(30) % 2.0, (20, 1)), axis=1)
    exact = [abs(np.divide(*sample.moderation(z, each[people]).contrast(2))).max() for each in arms]
    np.testing.assert_allclose(sample.null_maxima(z, arm, 20, seed=5), exact, rtol=3e-3)


def test_a_planted_interaction_is_found(random):
    balances, scans = simulate_balances(random, interaction=-1.5)
    table = statistics.moderation(balances, scans, "active", 300, seed=0)
    assert table["p"].idxmin() == 0 and table.loc[0, "p_fwer"] < 0.01
    assert table.loc[0, "ci_low"] < np.exp(-1.5) < table.loc[0, "ci_high"] < 1


def test_the_family_wise_error_rate_holds():
    nulls = (
        simulate_balances(np.random.default_rng(seed), 0, networks=6, scans=6)
        for seed in range(150)
    )
    lowest = [statistics.moderation(*null, "active", 99, seed=0)["p_fwer"].min() for null in nulls]
    assert 0.005 < np.mean(np.array(lowest) <= 0.05) < 0.09


def test_occlusion_finds_the_planted_network_and_each_scan_counts_once():
    cohort = simulated_cohort(people=90, effect=2)
    recipe = recipe_for("nethgl", epochs=20, batch_size=16, permutations=100)
    tables = explain(evidence_for(recipe, cohort, splits_of(cohort, folds=2, repeats=2)))
    assert tables["occlusion"]["network"][0] == "THA"
    assert tables["edge_attribution"]["scan_id"].tolist() == cohort.table["scan_id"].tolist()
    assert set(tables["perturbation"]["p"]) == {0.25, 0.5, 0.75, 1}
    assert (tables["moderation"]["active_arm"] == "active").all() and len(
        tables["pair_moderation"]
    ) == 3
    balances = tables["network_balance"].pivot(index="scan_id", columns="network", values="balance")
    expected = (balances[1::2].mean() - balances[::2].mean()) / balances.std()
    found = tables["association"].set_index("network")["contrast"]
    pd.testing.assert_series_equal(found.sort_index(), expected, check_names=False)
