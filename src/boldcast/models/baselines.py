"""`cnn`, `gcn`, `graphsage` and `gat`: two layers, a mean over ROIs and a linear logit."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import DenseGATConv, DenseGCNConv, DenseSAGEConv

from boldcast.models.cohort import Cohort
from boldcast.models.nethgl import HIDDEN, OUT
from boldcast.models.neural import Network, NeuralModel
from boldcast.models.node_inputs import network_of
from boldcast.models.protocol import Recipe


class _AlongRois(nn.Conv1d):
    def __init__(self, before: int, after: int) -> None:
        super().__init__(before, after, kernel_size=3, padding=1)

    def forward(self, h: Tensor, _: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(h.mT).mT


_LAYERS = {"cnn": _AlongRois, "gcn": DenseGCNConv, "graphsage": DenseSAGEConv, "gat": DenseGATConv}


class TwoLayers(Network):
    adjacency: Tensor

    def __init__(self, recipe: Recipe, cohort: Cohort, width: int) -> None:
        super().__init__()
        network = torch.tensor(network_of(cohort)[0])
        self.register_buffer("adjacency", (network[:, None] == network).float()[None], False)
        layer = _LAYERS[recipe.name]
        self.layers = nn.ModuleList([layer(width, HIDDEN), layer(HIDDEN, OUT)])
        self.logit = nn.Linear(OUT, 1)
        self._has_loops = recipe.name in ("gcn", "gat")

    def forward(self, h: Tensor) -> Tensor:
        for layer in self.layers:
            apply = partial(layer, add_loop=False) if self._has_loops else layer
            h = F.gelu(apply(h, self.adjacency))
        return self.logit(h.mean(dim=1))[:, 0]


_model = NeuralModel(TwoLayers)
fit, predict, attribute = _model.fit, _model.predict, _model.attribute
