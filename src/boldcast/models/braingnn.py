"""`braingnn` (Li et al., 2021): ROI-specific weights, and top-k pooling on partial correlations."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn.pool.select import SelectTopK

from boldcast.connectome.connectivity import as_matrix
from boldcast.models.cohort import Cohort
from boldcast.models.edges import partial_z
from boldcast.models.neural import Network, NeuralModel

_UNITS, _COMMUNITIES = 32, 8


class RoiAwareBlock(nn.Module):
    """ROI r's matrix is B_0 + sum_u ReLU(theta_ur) B_u. Neighbours count by softmax(edge weight).
    The half of the ROIs with the highest scores goes on, each multiplied by its score."""

    def __init__(self, rois: int, width: int) -> None:
        super().__init__()
        self.communities = nn.Parameter(
            torch.empty(rois, _COMMUNITIES).uniform_(-1, 1) * rois**-0.5
        )
        self.bases = nn.Linear(width, (1 + _COMMUNITIES) * _UNITS, bias=False)
        self.bias = nn.Parameter(torch.zeros(_UNITS))
        self.select = SelectTopK(_UNITS, ratio=0.5, act="sigmoid")

    def forward(self, h: Tensor, edges: Tensor, rois: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The kept ROIs' features, their positions, and every ROI's score."""
        scans, count, _ = h.shape
        mixture = F.pad(F.embedding(rois, self.communities).relu(), (1, 0), value=1.0)
        own = (mixture[..., None] * self.bases(h).view(scans, count, -1, _UNITS)).sum(dim=2)
        h = (edges + torch.eye(count, device=h.device)).softmax(dim=2) @ own + self.bias
        scan = torch.arange(scans, device=h.device).repeat_interleave(count)
        chosen = self.select(h.flatten(0, 1), scan)
        kept = h.flatten(0, 1)[chosen.node_index] * chosen.weight[:, None]
        scores = torch.sigmoid(h @ F.normalize(self.select.weight[0], dim=0))
        return kept.view(scans, -1, _UNITS), chosen.node_index.view(scans, -1) % count, scores


class BrainGNN(Network):
    recordable = False

    def __init__(self, rois: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.blocks = nn.ModuleList([RoiAwareBlock(rois, width), RoiAwareBlock(rois, _UNITS)])
        layers: list[nn.Module] = []
        for before, after in ((4 * _UNITS, 32), (32, 512)):
            layers += [nn.Linear(before, after), nn.ReLU(), nn.BatchNorm1d(after), nn.Dropout(0.5)]
        self.head = nn.Sequential(*layers, nn.Linear(512, 1))

    def inputs(self, values: np.ndarray, cohort: Cohort) -> np.ndarray:
        """Each ROI's features, then its absolute partial correlations; a missing ROI has none."""
        edges = [as_matrix(np.nan_to_num(abs(np.tanh(z)))) for z in partial_z(cohort)]
        return np.concatenate([values, np.stack(edges)], axis=2)

    def forward(self, inputs: Tensor) -> Tensor:
        return self._logits_and_scores(inputs)[0]

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        logits, scores = self._logits_and_scores(inputs)
        loss = F.binary_cross_entropy_with_logits(logits, labels)
        for layer in scores:
            ranked, half = layer.sort(dim=1).values, max(layer.shape[1] // 2, 1)
            sure = (ranked[:, -half:] + 1e-10).log() + (1 - ranked[:, :half] + 1e-10).log()
            loss = loss - 0.1 * sure.mean()
        for group in (scores[0][labels == label] for label in (0, 1)):
            loss = loss + (0.1 * group.var(dim=0, correction=0).sum() if len(group) else 0)
        return loss

    def _logits_and_scores(self, inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
        h, edges = inputs[..., : self.width], inputs[..., self.width :]
        scans = torch.arange(len(h), device=h.device)[:, None]
        rois = torch.arange(h.shape[1], device=h.device).expand(len(h), -1)
        summaries, scores = [], []
        for block in self.blocks:
            h, kept, score = block(h, edges, rois)
            summaries += [h.amax(dim=1), h.mean(dim=1)]
            scores.append(score)
            rois, eye = rois[scans, kept], torch.eye(kept.shape[1], device=h.device)
            edges = edges[scans[..., None], kept[..., None], kept[:, None]] + eye
            edges = edges @ edges * (1 - eye)
        return self.head(torch.cat(summaries, dim=1))[:, 0], scores


_model = NeuralModel(lambda _, cohort, width: BrainGNN(len(cohort.rois), width))
fit, predict, attribute = _model.fit, _model.predict, _model.attribute
