"""The global network: graphs over patients, one for each modality, and their fusion.

The first `known` rows are the training patients. Only they send messages or enter a mean, so the
patients after them change nothing for anyone else.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

HIDDEN, LAYERS, OUT, TRAITS = 32, 8, 16, 128
NEIGHBOURS = 10
_PAIR_NORM_SCALE = 10


@dataclass(frozen=True)
class Graph:
    """Each patient's self-loop and nearest known patients, with D^-1/2 W D^-1/2 as weights."""

    sources: Tensor
    weights: Tensor

    @classmethod
    def nearest(cls, vectors: Tensor, known: int) -> "Graph":
        """W_ij = (cos(v_i, v_j) + 1) / 2"""
        unit = F.normalize(vectors, dim=1)
        own = torch.arange(len(unit), device=unit.device)[:, None]
        with torch.no_grad():
            # In double precision and rounded, ties fall the same way whoever else is scored.
            cosine = (unit.double() @ unit[:known].double().T).round(decimals=5)
            cosine -= 1e-6 * own[:known, 0] / known
            others = cosine.fill_diagonal_(-2).topk(min(NEIGHBOURS, known - 1), dim=1).indices
        weights = F.pad(((unit[:, None] * unit[others]).sum(dim=2) + 1) / 2, (1, 0), value=1.0)
        sources, scale = torch.cat([own, others], dim=1), weights.sum(dim=1).rsqrt()
        return cls(sources, scale[:, None] * weights * scale[sources])

    def __matmul__(self, h: Tensor) -> Tensor:
        return (self.weights[..., None] * h[self.sources]).sum(dim=1)


class MultiHopResidualGcn(nn.Module):
    """H_1 = g(X), H_l+1 = H_l + g(H_l), with g(H) = tanh(PairNorm(L H W)).
    Its output is tanh([X, H_1 ... H_8] W_n) W_c, each row scaled to a root mean square of 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(n, HIDDEN) for n in [width, *[HIDDEN] * (LAYERS - 1)])
        self.combine = nn.Linear(width + LAYERS * HIDDEN, HIDDEN)
        self.project, self.dropout = nn.Linear(HIDDEN, OUT), nn.Dropout(0.5)

    def forward(self, x: Tensor, graph: Graph, known: int) -> Tensor:
        hops = [x]
        for depth, layer in enumerate(self.layers):
            heard = graph @ layer(hops[-1])
            spread = _PAIR_NORM_SCALE * F.normalize(heard - heard[:known].mean(dim=0), dim=1)
            change = self.dropout(spread.tanh())
            hops.append(hops[-1] + change if depth else change)
        # The hops grow with depth, and would drown the patient's own features.
        joined = torch.cat(
            [F.dropout(x, 0.3, self.training), *(hop / LAYERS for hop in hops[1:])], dim=1
        )
        return F.normalize(self.project(self.combine(joined).tanh()), dim=1) * OUT**0.5


@dataclass(frozen=True)
class Fusion:
    logits: Tensor
    attention: Tensor
    """Patients by view: each modality's own, then the shared one."""
    unique: list[Tensor]
    shared: list[Tensor]

    @property
    def scores(self) -> np.ndarray:
        return self.logits.double().cpu().numpy()


class PopulationNetwork(nn.Module):
    def __init__(self, imaging: int, clinical: int) -> None:
        """The widths of the two modalities; 0 for one that is left out."""
        super().__init__()
        self.modalities = ["imaging"] * bool(imaging) + ["clinical"] * bool(clinical)
        self.traits = nn.Linear(clinical, TRAITS) if clinical else nn.Identity()
        self.unique = nn.ModuleList(
            MultiHopResidualGcn(imaging + clinical) for _ in self.modalities
        )
        self.shared = MultiHopResidualGcn(imaging + clinical)
        self.scorers = nn.ModuleList(nn.Linear(OUT, 1) for _ in range(len(self.modalities) + 1))
        self.classifier = nn.Linear(OUT, 1)

    def forward(self, imaging: Tensor, clinical: Tensor, known: int) -> Fusion:
        inputs = {
            "imaging": (torch.cat([imaging, torch.zeros_like(clinical)], dim=1), imaging),
            "clinical": (torch.cat([imaging, clinical], dim=1), self.traits(clinical)),
        }
        graphs = [
            (inputs[name][0], Graph.nearest(inputs[name][1], known)) for name in self.modalities
        ]
        unique = [block(*graph, known) for block, graph in zip(self.unique, graphs, strict=True)]
        shared = [self.shared(*graph, known) for graph in graphs]
        views = [*unique, torch.stack(shared).mean(dim=0)]
        scores = [scorer(view).tanh() for scorer, view in zip(self.scorers, views, strict=True)]
        attention = torch.cat(scores, dim=1).softmax(dim=1)
        fused = (torch.stack(views, dim=1) * attention[..., None]).sum(dim=1)
        return Fusion(self.classifier(fused)[:, 0], attention, unique, shared)
