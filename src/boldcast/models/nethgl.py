"""NetHGL, in dense form.

Its ROI graph is one clique for each network, so a neighbour mean is a network mean. Its network
graph is complete, so attention is one small table. Shapes: B scans, N ROIs, K networks.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boldcast.models.cohort import Cohort
from boldcast.models.neural import Network, NeuralModel
from boldcast.models.node_inputs import network_of
from boldcast.models.protocol import Recipe

HIDDEN, OUT = 256, 64


class OwnWeights(nn.Module):
    """h_i <- W_i h_i. With shared weights, an edge would mean the same whichever ROI it left from.

    They start at zero: among so many inputs, a random start is noise that training never removes.
    """

    def __init__(self, rois: int, before: int, after: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(rois, before, after))

    def forward(self, h: Tensor) -> Tensor:
        return h @ self.weight


class CliqueSage(nn.Module):
    """h_i <- W_self h_i + W_nb mean_{j in clique(i)} h_j + b"""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.own, self.neighbours = nn.Linear(before, after, bias=False), nn.Linear(before, after)

    def forward(self, h: Tensor, member: Tensor) -> Tensor:
        """`member` is (N, K). `h` is (N, B, width), so that sums over ROIs are one product."""
        rois, scans, _ = h.shape
        means = (member / member.sum(dim=0)).T @ h.flatten(1)
        heard = self.neighbours(means.view(-1, scans, h.shape[2])).flatten(1)
        # As a 1 x 1 convolution, this product goes to oneDNN, which is up to twice as fast as BLAS.
        own = F.conv2d(h[:, :, None].permute(0, 3, 1, 2), self.own.weight[..., None, None])
        return own.permute(0, 2, 3, 1).reshape(rois, -1).addmm_(member, heard).view(rois, scans, -1)


class CompleteAttention(nn.Module):
    """GATv2: alpha_nm = softmax_n(a . LeakyReLU(s_n + t_m));  z_m <- sum_n alpha_nm s_n + b"""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.source, self.target = nn.Linear(before, after), nn.Linear(before, after)
        self.attention = nn.Parameter(torch.empty(1, after))
        self.bias = nn.Parameter(torch.zeros(after))
        for weight in (self.source.weight, self.target.weight, self.attention):
            nn.init.xavier_uniform_(weight)

    def attend(self, z: Tensor, edges: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """alpha as (B, source, target), and the messages s. `edges` says which pairs exist."""
        s, t = self.source(z), self.target(z)
        scores = F.leaky_relu_(s[:, :, None] + t[:, None], 0.2) @ self.attention[0]
        if edges is not None:
            scores = scores.masked_fill(~edges, -torch.inf)
        return scores.softmax(dim=1), s

    def gather(self, alpha: Tensor, messages: Tensor) -> Tensor:
        return F.gelu(alpha.mT @ messages + self.bias)


class NetHGL(Network):
    member: Tensor
    clique: Tensor

    def __init__(
        self,
        network: np.ndarray,
        width: int,
        across: bool = False,
        learned_pooling: bool = True,
        messages: bool = True,
        embedding: int = 0,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        member = F.one_hot(torch.tensor(network)).float()
        self.register_buffer("member", member, persistent=False)
        self.register_buffer("clique", torch.ones(len(network), 1) if across else member, False)
        self.dropout = nn.Dropout(dropout)
        self.embed = OwnWeights(len(network), width, embedding) if embedding else nn.Identity()
        self.within = nn.ModuleList(
            [CliqueSage(embedding or width, HIDDEN), CliqueSage(HIDDEN, OUT)]
        )
        self.importance = nn.Parameter(torch.zeros(len(network)), requires_grad=learned_pooling)
        sizes = ((OUT, HIDDEN), (HIDDEN, OUT)) if messages else ()
        self.layers = [CompleteAttention(*size) for size in sizes]
        self.between = nn.ModuleList(self.layers)
        self.score, self.ensemble = nn.Linear(OUT, 1), nn.Linear(member.shape[1], 1)

    def pooled(self, features: Tensor) -> Tensor:
        """From (B, N, width) to one embedding for each network, (B, K, OUT)."""
        h = self.embed(self.dropout(features.transpose(0, 1).contiguous()))
        for layer in self.within:
            h = F.gelu(layer(h, self.clique))
        weights = (self.importance[:, None] + self.member.log()).softmax(dim=0)
        return (weights.T @ h.flatten(1)).view(-1, *h.shape[1:]).transpose(0, 1).contiguous()

    def from_networks(self, z: Tensor, edges: Tensor | None = None) -> Tensor:
        for layer in self.layers:
            z = layer.gather(*layer.attend(z, edges))
        return self.readout(z)

    def readout(self, z: Tensor) -> Tensor:
        return self.ensemble(self.score(z)[..., 0])[:, 0]

    def forward(self, features: Tensor) -> Tensor:
        return self.from_networks(self.pooled(features))


def _build(recipe: Recipe, cohort: Cohort, width: int) -> NetHGL:
    settings = recipe.settings
    return NetHGL(
        network_of(cohort, settings["networks"])[0],
        width,
        across=settings["roi_messages"] == "across",
        learned_pooling=settings["pooling"] == "learned",
        messages=settings["network_messages"],
        embedding=settings["embedding"],
        dropout=settings["dropout"],
    )


_model = NeuralModel(_build)
fit, predict, restore, attribute = _model.fit, _model.predict, _model.restore, _model.attribute
