"""NetHGL's edge attribution, occlusion and edge perturbation, for each scan.

All are in units of the logit of remission. Edge tables are (scans, source, target).
"""

import numpy as np
import torch
from torch import Tensor

from boldcast.models.nethgl import NetHGL

DIRECTIONS = ("outgoing", "incoming", "incident")


def edge_attribution(network: NetHGL, pooled: Tensor) -> np.ndarray:
    """A_nm = alpha_nm d(logit)/d(alpha_nm), with the last layer's alpha as free variables."""
    *earlier, last = network.layers
    with torch.no_grad():
        for layer in earlier:
            pooled = layer.gather(*layer.attend(pooled))
        alpha, messages = last.attend(pooled)
    alpha.requires_grad_()
    (slope,) = torch.autograd.grad(network.readout(last.gather(alpha, messages)).sum(), alpha)
    return (alpha.detach() * slope).cpu().numpy()


def pair_balance(attribution: np.ndarray) -> np.ndarray:
    """D_nm = A_nm - A_mn. Its rows add up to the network balances B_n."""
    return attribution - attribution.mT


@torch.no_grad()
def occluded(network: NetHGL, pooled: Tensor, inputs: Tensor, usual: Tensor) -> np.ndarray:
    """The logit (scans, networks) with one network's input replaced by the `usual` one."""
    separate = network.clique.shape == network.member.shape
    blank, logits = network.pooled(usual[None]), []
    for number, members in enumerate(network.member.T.bool()):
        if separate:  # Until pooling, a network's ROIs hear only each other.
            changed = pooled.clone()
            changed[:, number] = blank[:, number]
        else:
            changed = network.pooled(torch.where(members[:, None], usual, inputs))
        logits.append(network.from_networks(changed))
    return torch.stack(logits, dim=1).cpu().numpy()


@torch.no_grad()
def perturbed(network: NetHGL, pooled: Tensor) -> np.ndarray:
    """The logit (scans, direction, deleted or kept alone, network) when one network's edges are
    deleted, or are the only ones kept. Self-edges always stay, and attention renormalises."""
    count = pooled.shape[1]
    own = torch.eye(count, dtype=torch.bool, device=pooled.device)
    outgoing, incoming = own[:, :, None].expand(-1, -1, count), own[:, None].expand(-1, count, -1)
    chosen = torch.stack([outgoing, incoming, outgoing | incoming])
    graphs = (torch.stack([~chosen, chosen], dim=1) | own).flatten(0, 2)
    logits = torch.stack([network.from_networks(pooled, edges) for edges in graphs], dim=1)
    return logits.view(len(pooled), len(DIRECTIONS), 2, count).cpu().numpy()
