"""LGCIF-GNN: the local and the global network, and the loss that trains them together."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from boldcast.models.lgcif import local, losses
from boldcast.models.lgcif.inputs import Inputs
from boldcast.models.lgcif.population import Fusion, PopulationNetwork

LOCAL_WEIGHT = 0.2
_LENGTH = 5
# Beyond this many steps of sequences, activations are computed again rather than kept.
_STEPS_KEPT = {"cpu": 260_000, "cuda": 4_000_000}


class Lgcif(nn.Module):
    def __init__(self, rois: int, clinical: int) -> None:
        super().__init__()
        self.local = local.LocalNetwork(rois) if rois else None
        self.population = PopulationNetwork(rois * local.OUT, clinical)

    def embed(self, inputs: Inputs) -> Tensor:
        """Each patient's local readout."""
        parts, kept = [], 0
        for chunk in inputs.chunks:
            assert self.local
            given = chunk.windows, chunk.padding, chunk.profiles
            kept += chunk.windows[:, 0].numel()
            again = self.training and kept > _STEPS_KEPT[chunk.windows.device.type]
            parts.append(
                checkpoint(self.local, *given, use_reentrant=False) if again else self.local(*given)
            )
        return torch.cat(parts) if parts else inputs.clinical[:, :0]

    def fuse(self, embedded: Tensor, clinical: Tensor, known: int) -> Fusion:
        return self.population(_spread(embedded, known), clinical, known)

    def loss(self, embedded: Tensor, clinical: Tensor, labels: Tensor) -> Tensor:
        """CE_global + 0.2 CE_local + sum of HSIC(U, S) + L_shared"""
        fusion = self.fuse(embedded, clinical, len(labels))
        shared = torch.stack(fusion.shared).mean(dim=0)
        loss = F.binary_cross_entropy_with_logits(fusion.logits, labels)
        loss = loss + sum(losses.hsic(unique, shared) for unique in fusion.unique)
        if len(fusion.shared) == 2:
            loss = loss + losses.inconsistency(*fusion.shared)
        if self.local:
            logits = self.local.head(_spread(embedded, len(labels)))[:, 0]
            loss = loss + LOCAL_WEIGHT * F.binary_cross_entropy_with_logits(logits, labels)
        return loss


def _spread(embedded: Tensor, known: int) -> Tensor:
    """Centred on the training patients, and as long as a few dozen clinical values are."""
    return F.normalize(embedded - embedded[:known].mean(dim=0), dim=1) * _LENGTH
