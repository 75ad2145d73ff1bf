"""The local network: one graph over each patient's ROIs. B is patients and N is ROIs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from boldcast.models.lgcif.encoder import SeriesEncoder

WIDTH, OUT = 70, 8
NEIGHBOURS = 10


def learned_adjacency(embeddings: Tensor) -> Tensor:
    """A_ij = ReLU(cos(h_i, h_j)), for each ROI's nearest NEIGHBOURS, itself among them."""
    unit = F.normalize(embeddings, dim=2)
    cosine = (unit @ unit.mT).relu()
    nearest = cosine.topk(min(NEIGHBOURS, cosine.shape[1]), dim=2, sorted=False).indices
    return cosine * torch.zeros_like(cosine).scatter_(2, nearest, 1.0)


class GraphLayer(nn.Module):
    """H <- skip(H) + LeakyReLU(MLP(D^-1/2 A D^-1/2 H)). The skip keeps the ROIs distinct."""

    def __init__(self, before: int, inner: int, after: int) -> None:
        super().__init__()
        self.skip = nn.Identity() if before == after else nn.Linear(before, after, bias=False)
        self.mlp = nn.Sequential(
            nn.Linear(before, inner), nn.LeakyReLU(0.2), nn.Linear(inner, after)
        )

    def forward(self, h: Tensor, propagation: Tensor) -> Tensor:
        return self.skip(h) + F.leaky_relu(self.mlp(propagation @ h), 0.2)


class LocalNetwork(nn.Module):
    def __init__(self, rois: int) -> None:
        super().__init__()
        self.encoder = SeriesEncoder()
        sizes = ((rois, WIDTH, WIDTH), (WIDTH, WIDTH, WIDTH), (WIDTH, 64, OUT))
        self.layers = nn.ModuleList(GraphLayer(*size) for size in sizes)
        self.head = nn.Sequential(
            nn.Linear(rois * OUT, 256),
            nn.LeakyReLU(0.2),
            nn.Linear(256, 32),
            nn.LeakyReLU(0.2),
            nn.Linear(32, 1),
        )

    def readout(self, adjacency: Tensor, profiles: Tensor) -> Tensor:
        """concat_i(a_i H_i), with a = N softmax(sum_j A_ij): (B, N OUT)."""
        degree = adjacency.sum(dim=2)
        scale = degree.clamp_min(1e-6).rsqrt()
        propagation, h = scale[:, :, None] * adjacency * scale[:, None], profiles
        for layer in self.layers:
            h = layer(h, propagation)
        return (h * (h.shape[1] * degree.softmax(dim=1))[..., None]).flatten(1)

    def forward(self, windows: Tensor, padding: Tensor | None, profiles: Tensor) -> Tensor:
        embeddings = self.encoder(windows, padding).view(*profiles.shape[:2], -1)
        return self.readout(learned_adjacency(embeddings), profiles)
