import sys

import numpy as np
import pytest
import torch
from cohorts import recipe_for, simulated_cohort
from torch.nn import functional as F
from torch_geometric.nn import GATv2Conv, SAGEConv
from torch_geometric.utils import scatter, softmax

from boldcast.atlases.catalogue import MNI_2009C, resolve
from boldcast.connectome.nodes import node_features
from boldcast.models import nethgl, node_inputs
from boldcast.models.threshold import best_threshold
from boldcast.simulate.signals import simulate_signals
from boldcast.study.errors import StudyError
from boldcast.study.schema import AtlasChoice

NETWORK = np.array([0, 1, 0, 2, 2, 1, 0, 3, 2])


def on_edge_lists(ours, features, across):
    """The same weights in torch-geometric's layers, one scan at a time."""
    network = torch.tensor(NETWORK)
    roi_edges = ((network[:, None] == network) | across).nonzero().T
    logits = []
    for h in features:
        for layer in ours.within:
            weights = {
                "lin_l.weight": layer.neighbours.weight,
                "lin_l.bias": layer.neighbours.bias,
                "lin_r.weight": layer.own.weight,
            }
            theirs = SAGEConv(*layer.own.weight.shape[::-1])
            h = F.gelu(torch.func.functional_call(theirs, weights, (h, roi_edges), strict=True))
        z = scatter(h * softmax(ours.importance, network)[:, None], network)
        for layer in ours.layers:
            weights = {f"lin_l.{name}": value for name, value in layer.source.named_parameters()}
            weights |= {f"lin_r.{name}": value for name, value in layer.target.named_parameters()}
            weights |= {"att": layer.attention[None], "bias": layer.bias}
            theirs, edges = (
                GATv2Conv(*layer.source.weight.shape[::-1]),
                torch.ones(4, 4).nonzero().T,
            )
            z = F.gelu(torch.func.functional_call(theirs, weights, (z, edges), strict=True))
        logits.append(ours.ensemble(ours.score(z).T)[0, 0])
    return torch.stack(logits)


@pytest.mark.skipif(
    sys.version_info >= (3, 15), reason="torch-geometric's sparse layers fail on Python 3.15"
)
@pytest.mark.parametrize("across", [False, True])
def test_dense_layers_match_torch_geometric_in_outputs_and_gradients(across):
    torch.manual_seed(0)
    ours = nethgl.NetHGL(NETWORK, 64, across=across).double()
    torch.nn.init.normal_(ours.importance)
    features = (5 * torch.randn(3, len(NETWORK), 64)).double().requires_grad_()
    results = []
    for logits in (ours(features), on_edge_lists(ours, features, across)):
        loss = (logits * torch.tensor([1, -2, 3])).sum()
        results.append([logits, *torch.autograd.grad(loss, [features, *ours.parameters()])])
    torch.testing.assert_close(*results, rtol=1e-7, atol=1e-12)


def test_it_has_the_published_number_of_parameters():
    rois = resolve(AtlasChoice(name="schaefer400-tian3"), MNI_2009C).rois
    network = np.unique([roi["network"] for roi in rois], return_inverse=True)[1]
    assert sum(weights.numel() for weights in nethgl.NetHGL(network, 64).parameters()) == 133_212


def halves(cohort):
    return cohort.take(cohort.table.index[:24]), cohort.take(cohort.table.index[24:])


def test_each_ablation_removes_its_part():
    train, validation = halves(simulated_cohort())

    def weights(name):
        return nethgl.fit(recipe_for(name), train, validation).fitted.part("network")

    assert (
        weights("nethgl")["importance"].any()
        and not weights("nethgl-mean-pooling")["importance"].any()
    )
    assert not [name for name in weights("nethgl-no-messages") if "between" in name]
    assert weights("nethgl-7networks")["ensemble.weight"].shape == (1, 3)


def test_the_best_epoch_is_kept_and_patience_ends_training():
    train, validation = halves(simulated_cohort())
    recipe = recipe_for("nethgl", epochs=50, patience=3)
    training = nethgl.fit(recipe, train, validation)
    best = max(
        training.history, key=lambda row: (row["validation_recall"], -row["validation_loss"])
    )
    assert len(training.history) == best["epoch"] + 3
    scores = nethgl.predict(recipe, training.fitted, validation)
    loss = -np.log(np.where(validation.labels, scores, 1 - scores)).mean()
    assert loss == pytest.approx(best["validation_loss"])


def test_a_loss_that_is_not_finite_names_the_cause():
    with pytest.raises(StudyError, match=r"not finite in epoch .* learning_rate"):
        nethgl.fit(recipe_for("nethgl", learning_rate=1e30), *halves(simulated_cohort()))


def test_lag_features_are_comparable_across_trs(random):
    signals = simulate_signals(["a"] * 6, 600, random)
    slow, fast = (signals.at((np.arange(600 / tr) + 0.5) * tr) for tr in (2.0, 0.8))
    lags = slice(8, 16)
    wanted = node_features(slow)[:, lags]
    assert abs(node_features(fast)[:, lags] - wanted).max() > 0.5
    np.testing.assert_allclose(
        node_features(node_inputs.resampled(fast, 0.8, 2.0))[:, lags], wanted, atol=0.01
    )

    cohort = simulated_cohort(people=4)
    cohort.table.loc[3, "tr"] = 3.0
    fitted, values = node_inputs.fit_nodes(recipe_for("nethgl"), cohort)
    same = (values == cohort.stack("features")).all(axis=(1, 2))
    assert (fitted.facts["tr"], same.tolist()) == (2.0, [True, True, True, False])


def test_the_threshold_rule():
    assert best_threshold(np.array([0, 0, 1, 1]), np.array([0.1, 0.2, 0.3, 0.4])) == (0.3, 1)
    assert best_threshold(np.array([0, 0, 1, 1]), np.array([0.1, 0.6, 0.4, 0.9])) == (0.5, 0.5)
