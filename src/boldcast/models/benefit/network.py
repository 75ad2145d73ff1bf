"""The ELU network, and the CancelOut gate that ranks its inputs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boldcast.models.epochs import Epochs
from boldcast.models.protocol import Recipe

_GATE_PENALTY = 0.001
_GATE_EPOCHS = 90


@dataclass(frozen=True)
class Shape:
    """The paper's network."""

    units: int = 40
    dropout: float = 0.15
    learning_rate: float = 1e-3
    weight_decay: float = 0.0


Labelled = tuple[Tensor, Tensor]


def build(width: int, shape: Shape) -> nn.Sequential:
    hidden = [
        (nn.Linear(n, shape.units), nn.ELU(), nn.Dropout(shape.dropout))
        for n in (width, shape.units)
    ]
    return nn.Sequential(*hidden[0], *hidden[1], nn.Linear(shape.units, 1), nn.Flatten(0))


def train(
    recipe: Recipe, shape: Shape, training: Labelled, validation: Labelled
) -> tuple[nn.Sequential, list[dict[str, float]]]:
    """Keeps the epoch with the lowest validation loss."""
    network = build(training[0].shape[1], shape)
    optimiser = torch.optim.Adam(
        network.parameters(), shape.learning_rate, weight_decay=shape.weight_decay, fused=True
    )
    epochs = Epochs(recipe, network)
    for _ in epochs:
        train_loss = _epoch(network.train(), optimiser, training)
        with torch.no_grad():
            logits = network.eval()(validation[0])
        epochs.judge(train_loss, F.binary_cross_entropy_with_logits(logits, validation[1]).item())
    return network, epochs.history


class CancelOut(nn.Module):
    """x <- x * sigmoid(w), with one w for each feature, shared by a category's columns.
    Columns past the features', the treatment's, are always let through."""

    def __init__(self, feature_of_column: np.ndarray) -> None:
        super().__init__()
        self.feature = torch.tensor(feature_of_column)
        self.weights = nn.Parameter(torch.full((int(self.feature.max()) + 1,), 4.0))

    def forward(self, x: Tensor) -> Tensor:
        gates = self.weights.sigmoid()[self.feature]
        return x * F.pad(gates, (0, x.shape[1] - len(gates)), value=1.0)

    def penalty(self) -> Tensor:
        spread = self.weights.var() if len(self.weights) > 1 else 0
        return _GATE_PENALTY * (self.weights.sigmoid().sum() - spread)


def importance(training: Labelled, feature_of_column: np.ndarray) -> np.ndarray:
    """Each feature's gate, times the size of the weights behind it: gates that stay open all
    saturate at 1, and would tie. The epochs are fixed, since the penalty has no lower bound."""
    gate, network = CancelOut(feature_of_column), build(training[0].shape[1], Shape())
    groups: list[dict] = [
        {"params": gate.parameters()},
        {"params": network.parameters(), "weight_decay": 0.002},
    ]
    optimiser = torch.optim.Adam(groups, 0.005, fused=True)
    for _ in range(_GATE_EPOCHS):
        _epoch(nn.Sequential(gate, network), optimiser, training, gate)
    weights = gate(next(network.parameters())).detach().numpy()[:, : len(feature_of_column)]
    spread = training[0].std(dim=0).numpy()[: len(feature_of_column)]
    return np.bincount(feature_of_column, ((weights * spread) ** 2).sum(axis=0)) ** 0.5


def _epoch(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    data: Labelled,
    gate: CancelOut | None = None,
) -> float:
    """Ten steps whatever the size, so that a step's fixed cost stays small beside its work."""
    total = 0.0
    for rows in torch.randperm(len(data[1])).chunk(10):
        optimiser.zero_grad()
        loss = F.binary_cross_entropy_with_logits(network(data[0][rows]), data[1][rows])
        total += loss.item() * len(rows)
        (loss + gate.penalty() if gate else loss).backward()
        optimiser.step()
    return total / len(data[1])
