"""Logistic regressions of remission on each of many balances, with participant-clustered errors.

Every permutation refits every balance, so the fits run together as batched Newton steps.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

_CELLS_AT_ONCE = 150_000


@dataclass(frozen=True)
class Fits:
    """For each fit: the terms that vary from fit to fit come first, then the shared covariates."""

    beta: np.ndarray
    covariance: np.ndarray

    def contrast(self, *terms: int) -> tuple[np.ndarray, np.ndarray]:
        """The sum of some coefficients, and its standard error."""
        variance = self.covariance[..., terms, :][..., terms].sum(axis=(-2, -1))
        with np.errstate(invalid="ignore"):
            return self.beta[..., terms].sum(axis=-1), np.sqrt(variance)


class Sample:
    """Scans with their labels, participants and covariates. An intercept is added."""

    def __init__(self, labels: np.ndarray, clusters: np.ndarray, covariates: np.ndarray) -> None:
        self.clusters = torch.tensor(np.unique(clusters, return_inverse=True)[1])
        self.count = int(self.clusters.max()) + 1
        self.labels = torch.tensor(labels, dtype=torch.float64)
        self.shared = torch.tensor(np.column_stack([np.ones(len(labels)), covariates]))

    def association(self, balances: np.ndarray) -> Fits:
        """Term 0 is the balance. `balances` is (balances, scans)."""
        return self._fit([torch.tensor(balances, dtype=torch.float64)], None, 1e-9)

    def moderation(self, balances: np.ndarray, active: np.ndarray) -> Fits:
        """The terms are the balance, the arm and their product. `active` is (scans,)."""
        z, arm = (torch.tensor(array, dtype=torch.float64) for array in (balances, active))
        return self._fit([z, arm.expand_as(z), z * arm], None, 1e-9)

    def null_maxima(
        self, balances: np.ndarray, active: np.ndarray, count: int, seed: int
    ) -> np.ndarray:
        """The family's largest |Wald z| of the interaction, for each shuffle of the arms among
        participants. All of a participant's scans move together."""
        arms = np.zeros(self.count, np.float32)
        arms[self.clusters] = active
        shuffled = np.random.default_rng(seed).permuted(np.tile(arms, (count, 1)), axis=1)
        base = np.nan_to_num(self.association(balances).beta)
        start = torch.tensor(np.insert(base, [1, 1], 0, axis=1), dtype=torch.float32)
        z, maxima = torch.tensor(balances, dtype=torch.float32), []
        for some in torch.tensor(shuffled).split(max(_CELLS_AT_ONCE // z.numel(), 1)):
            arm = some[:, self.clusters].repeat_interleave(len(z), dim=0)
            own = z.repeat(len(some), 1)
            fits = self._fit([own, arm, own * arm], start.repeat(len(some), 1), 2e-3)
            estimate, error = fits.contrast(2)
            maxima.append(np.nan_to_num(abs(estimate / error)).reshape(len(some), -1).max(axis=1))
        return np.concatenate(maxima)

    def _fit(self, terms: list[Tensor], start: Tensor | None, tolerance: float) -> Fits:
        kind, (fits, scans) = terms[0].dtype, terms[0].shape
        shared = self.shared.to(kind).T.expand(fits, -1, -1)
        design, labels = torch.cat([torch.stack(terms, dim=1), shared], dim=1), self.labels.to(kind)
        size = design.shape[1]
        beta = torch.zeros(fits, 1, size, dtype=kind) if start is None else start[:, None].clone()
        ridge = torch.eye(size, dtype=kind) * torch.finfo(kind).eps
        for _ in range(25):
            fitted = torch.bmm(beta, design).sigmoid_()
            residual = labels - fitted
            hessian = torch.bmm(design * (fitted * (1 - fitted)), design.mT) + ridge
            step = torch.linalg.solve_ex(hessian, torch.bmm(design, residual.mT))[0].mT
            beta += step.nan_to_num().clamp(-5, 5)
            if (settled := step.abs().amax(dim=(1, 2)) < tolerance).all():
                break
        member = torch.nn.functional.one_hot(self.clusters).to(kind)
        influence = torch.linalg.solve_ex(hessian, (design * residual) @ member)[0]
        small_sample = self.count / max(self.count - 1, 1) * (scans - 1) / max(scans - size, 1)
        beta[~settled] = torch.nan  # The classes separate, and the likelihood has no maximum.
        return Fits(beta[:, 0].numpy(), (small_sample * influence @ influence.mT).numpy())
