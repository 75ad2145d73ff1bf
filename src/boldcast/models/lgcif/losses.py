"""The two unsupervised losses, in forms whose cost is linear in the patients."""

import torch
from torch import Tensor
from torch.nn import functional as F


def hsic(unique: Tensor, shared: Tensor) -> Tensor:
    """tr(K_s R K_u R) / (m - 1)^2 with linear kernels, which is |(RU)'(RS)|^2 / (m - 1)^2.
    The rows are first scaled to unit length."""
    unique, shared = F.normalize(unique, dim=1), F.normalize(shared, dim=1)
    product = (unique - unique.mean(dim=0)).T @ (shared - shared.mean(dim=0))
    return product.square().sum() / (len(unique) - 1) ** 2


def inconsistency(one: Tensor, other: Tensor) -> Tensor:
    """The mean of (AA' - BB')^2, for the centred, unit-length rows A and B."""
    a, b = (F.normalize(rows - rows.mean(dim=0), dim=1) for rows in (one, other))
    norms = torch.stack([a.T @ a, b.T @ b, a.T @ b]).square().sum(dim=(1, 2))
    return (norms[0] + norms[1] - 2 * norms[2]) / len(a) ** 2
