"""NetHGL's training recipe, which its neural baselines share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional as F

from boldcast.models.cohort import Cohort
from boldcast.models.devices import Replayed
from boldcast.models.epochs import Epochs
from boldcast.models.logistic import log_loss
from boldcast.models.node_inputs import fit_nodes, nodes
from boldcast.models.protocol import Arrays, Attribution, Fitted, Recipe, Training, named
from boldcast.models.threshold import best_threshold

_AT_ONCE = {"cpu": 8, "cuda": 128}


class Network(nn.Module):
    """Takes (scans, ROIs, features) and gives each scan's logit of remission."""

    recordable = True
    """Whether a step has fixed shapes and never waits for the GPU."""

    def inputs(self, values: np.ndarray, cohort: Cohort) -> np.ndarray:
        return values

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(self(inputs), labels)


class NeuralModel:
    """The model protocol for a network that `build` makes from a recipe, ROIs and a width."""

    def __init__(self, build: Callable[[Recipe, Cohort, int], Network]) -> None:
        self._build = build

    def fit(self, recipe: Recipe, train: Cohort, validation: Cohort) -> Training:
        inputs, values = fit_nodes(recipe, train)
        torch.manual_seed(recipe.seed)
        network = self._build(recipe, train, values.shape[2])
        held_out = network.inputs(nodes(recipe, inputs, validation), validation)
        with own_stream(recipe.device):
            weights, probabilities, history = train_network(
                network.to(recipe.device),
                recipe,
                (network.inputs(values, train), train.labels),
                (held_out, validation.labels),
            )
        return Training(inputs | Fitted(weights), probabilities, history)

    def restore(self, recipe: Recipe, fitted: Fitted, cohort: Cohort) -> tuple[Network, Tensor]:
        """The fitted network, ready to score, and its inputs for `cohort`."""
        values = nodes(recipe, fitted, cohort)
        network = self._build(recipe, cohort, values.shape[2])
        load_weights(network, fitted)
        inputs = torch.as_tensor(network.inputs(values, cohort), device=recipe.device)
        return network.to(recipe.device).eval(), inputs

    def predict(self, recipe: Recipe, fitted: Fitted, cohort: Cohort) -> np.ndarray:
        return expit(logits(*self.restore(recipe, fitted, cohort)))

    def attribute(self, recipe: Recipe, fitted: Fitted, cohort: Cohort) -> Attribution:
        """Each ROI's departure from the training mean, times the logit's slope."""
        network, inputs = self.restore(recipe, fitted, cohort)
        usual = torch.tensor(fitted.part("preparation")["mean"], device=recipe.device)
        parts = []
        for batch in inputs.split(_AT_ONCE[recipe.device]):
            given = batch.clone().requires_grad_()
            (slope,) = torch.autograd.grad(network(given).sum(), given)
            own = np.s_[..., : usual.shape[1]]  # A network may add inputs after the features.
            parts.append((slope[own] * (batch[own] - usual)).sum(dim=2))
        return Attribution(rois=torch.cat(parts).cpu().numpy())


Labelled = tuple[np.ndarray, np.ndarray]


def train_network(
    network: Network, recipe: Recipe, train: Labelled, validation: Labelled
) -> tuple[Arrays, np.ndarray, list[dict[str, float]]]:
    """Keeps the epoch with the best min(sensitivity, specificity), and then the lowest loss."""
    settings, device = recipe.settings, recipe.device
    inputs, labels, held_out = (
        torch.as_tensor(array, dtype=torch.float32, device=device)
        for array in (*train, validation[0])
    )
    optimiser = torch.optim.AdamW(
        network.parameters(),
        lr=settings["learning_rate"],
        weight_decay=settings["weight_decay"],
        fused=True,
        capturable=device == "cuda",
    )
    total = torch.zeros((), device=device)

    def learn(rows: Tensor) -> None:
        optimiser.zero_grad()
        loss = network.loss(inputs[rows], labels[rows])
        loss.backward()
        optimiser.step()
        total.add_(loss.detach(), alpha=len(rows))

    step, shuffler = Replayed(learn, network.recordable), np.random.default_rng(recipe.seed)
    # A last batch of one joins the batch before it, since batch norm needs two.
    edges = list(range(settings["batch_size"], len(labels) - 1, settings["batch_size"]))
    epochs = Epochs(recipe, network)
    for _ in epochs:
        network.train()
        total.zero_()
        order = torch.as_tensor(shuffler.permutation(len(labels))).to(device)
        for rows in order.tensor_split(edges):
            step(rows)
        scores = logits(network.eval(), held_out)
        recall = best_threshold(validation[1], expit(scores))[1]
        epochs.judge(total.item() / len(labels), log_loss(scores, validation[1]), recall)
    return as_arrays(network), expit(logits(network, held_out)), epochs.history


@torch.no_grad()
def logits(network: nn.Module, inputs: Tensor) -> np.ndarray:
    batches = inputs.split(_AT_ONCE[inputs.device.type])
    return torch.cat([network(batch) for batch in batches]).double().cpu().numpy()


def as_arrays(network: nn.Module) -> Arrays:
    state = network.state_dict()
    return named("network", {name: value.cpu().numpy() for name, value in state.items()})


def load_weights(network: nn.Module, fitted: Fitted) -> None:
    network.load_state_dict({n: torch.tensor(a) for n, a in fitted.part("network").items()})


@contextmanager
def own_stream(device: str) -> Iterator[None]:
    """A CUDA graph cannot be recorded on the default stream."""
    with torch.cuda.stream(torch.cuda.Stream() if device == "cuda" else None):
        yield
