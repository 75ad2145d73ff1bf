"""The NetHGL paper's analyses of held-out scans' attributions, as tables."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from boldcast.evaluation.comparisons import holm
from boldcast.evaluation.metrics import plain_auc
from boldcast.explain.attribution import DIRECTIONS
from boldcast.explain.clustered import Sample
from boldcast.models.columns import encode, fit_encoding
from boldcast.models.logistic import log_loss

_CONTROLS = ("sham", "placebo", "control", "0", "p", "pbo")
_BOOTSTRAPS = 10_000


def contrast(balances: pd.DataFrame, labels: np.ndarray) -> pd.Series:
    """Remitted minus depressed, in standard deviations of each balance."""
    return (balances[labels == 1].mean() - balances[labels == 0].mean()) / balances.std()


def arms_of(scans: pd.DataFrame) -> tuple[str, str] | None:
    """Control and active, if the study has two arms and everyone stays in theirs."""
    arms = sorted(set(scans["arm"].dropna()), key=lambda arm: (arm not in _CONTROLS, arm))
    constant = (scans.groupby("participant_id")["arm"].nunique() <= 1).all()
    return (arms[0], arms[1]) if len(arms) == 2 and constant else None


def association(balances: pd.DataFrame, scans: pd.DataFrame) -> pd.DataFrame:
    estimate, error = _sample(scans).association(_scaled(balances)).contrast(0)
    table = pd.DataFrame(_odds("", estimate, error), index=balances.columns)
    return table.assign(
        contrast=contrast(balances, scans["label"].to_numpy()), p_holm=holm(table.p)
    )


def moderation(
    balances: pd.DataFrame, scans: pd.DataFrame, active: str, permutations: int, seed: int
) -> pd.DataFrame:
    """Does a balance's slope differ between the arms? `p_fwer` is over this family of balances."""
    known = scans["arm"].notna().to_numpy()
    scans, scaled = scans[known], _scaled(balances[known])
    sample, arm = _sample(scans), (scans["arm"] == active).to_numpy(float)
    fits = sample.moderation(scaled, arm)
    estimate, error = fits.contrast(2)
    maxima = sample.null_maxima(scaled, arm, permutations, seed)
    wald = abs(estimate / error)
    # The null fits stop early, so a shuffle that repeats the real arms must still count as a tie.
    p_fwer = (1 + (maxima >= 0.995 * wald[:, None]).sum(axis=1)) / (permutations + 1)
    columns = _odds("", estimate, error) | {"p_fwer": np.where(np.isnan(wald), np.nan, p_fwer)}
    columns |= _odds("control_", *fits.contrast(0)) | _odds("active_", *fits.contrast(0, 2))
    return pd.DataFrame(columns, index=balances.columns)


def occlusion(
    logits: np.ndarray, occluded: pd.DataFrame, labels: np.ndarray, splits: np.ndarray
) -> pd.DataFrame:
    """What the model loses without each network's input, as the mean over splits."""

    def quality(scores: np.ndarray) -> np.ndarray:
        parts = [(labels[splits == s], scores[splits == s]) for s in np.unique(splits)]
        aucs = pd.Series([plain_auc(*own) for own in parts])
        return np.array([aucs.mean(), log_loss(scores, labels)])

    whole = quality(logits)
    lost = np.array([whole - quality(occluded[name].to_numpy()) for name in occluded])
    table = pd.DataFrame({"auc_loss": lost[:, 0], "loss_increase": -lost[:, 1]}, occluded.columns)
    table["logit_change"] = occluded.sub(logits, axis=0).abs().mean()
    ranked = table.sort_values(["auc_loss", "logit_change"], ascending=False)
    return ranked.assign(rank=np.arange(1, len(table) + 1))


def perturbation(
    logits: np.ndarray, perturbed: np.ndarray, people: pd.Series, networks: list[str], seed: int
) -> pd.DataFrame:
    """Necessity and sufficiency of each network's edges. Its controls are the other networks."""
    change = expit(logits)[:, None, None, None] - expit(perturbed)
    raw = np.stack([change[:, :, 0], -abs(change[:, :, 1])], axis=2)
    count = len(networks)
    effects = (raw - raw.mean(axis=3, keepdims=True)) * count / (count - 1)
    by_person = pd.DataFrame(effects.reshape(len(effects), -1)).groupby(people.to_numpy()).mean()
    even = np.full(len(by_person), 1 / len(by_person))
    draws = np.random.default_rng(seed).multinomial(len(even), even, _BOOTSTRAPS) / len(even)
    low, high = np.percentile(draws @ by_person.to_numpy(), [2.5, 97.5], axis=0)
    effect = by_person.mean().to_numpy().reshape(-1, count)
    p = (effect[:, None] >= effect[:, :, None]).mean(axis=2)
    index = pd.MultiIndex.from_product(
        [DIRECTIONS, ("necessity", "sufficiency"), networks], names=["edges", "test", "network"]
    )
    return pd.DataFrame(
        {"effect": effect.ravel(), "ci_low": low, "ci_high": high, "p": p.ravel()}, index
    )


def _scaled(balances: pd.DataFrame) -> np.ndarray:
    """By their standard deviations, and not centred, as in the paper."""
    return np.ascontiguousarray((balances / balances.std().replace(0, 1)).to_numpy().T)


def _sample(scans: pd.DataFrame) -> Sample:
    """Adjusted for days, age and sex, where they vary."""
    encoding = fit_encoding(scans, ["days", "age", "sex"])
    independent: list[np.ndarray] = []
    for column in encode(scans, encoding).T:
        if np.linalg.matrix_rank(np.array([*independent, column]), tol=1e-6) > len(independent):
            independent.append(column)
    covariates = np.reshape(independent, (-1, len(scans))).T
    return Sample(scans["label"].to_numpy(), scans["participant_id"].to_numpy(str), covariates)


def _odds(prefix: str, estimate: np.ndarray, error: np.ndarray) -> dict[str, np.ndarray]:
    reach = stats.norm.ppf(0.975) * error
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        return {
            f"{prefix}odds_ratio": np.exp(estimate),
            f"{prefix}ci_low": np.exp(estimate - reach),
            f"{prefix}ci_high": np.exp(estimate + reach),
            f"{prefix}p": 2 * stats.norm.sf(abs(estimate / error)),
        }
