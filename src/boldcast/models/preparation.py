"""Imputation and site harmonisation of imaging features, fitted on training samples only."""

import numpy as np

from boldcast.models.cohort import Cohort
from boldcast.models.protocol import Arrays, Fitted, Recipe, named

MIN_SITE_PARTICIPANTS = 5


def fit_preparation(values: np.ndarray, cohort: Cohort, recipe: Recipe) -> Fitted:
    """`values` has one row, of any shape, for each sample."""
    absent = np.isnan(values)
    counts = (len(values) - absent.sum(axis=0)).clip(1)
    mean = (values.sum(axis=0, where=~absent, dtype=float) / counts).astype(np.float32)
    arrays, sites = {"mean": mean}, []
    if recipe.harmonise:
        people = cohort.table.groupby(cohort.sites)["participant_id"].nunique()
        sites = [str(s) for s in people.index[people >= MIN_SITE_PARTICIPANTS] if s]
    if len(sites) > 1:
        filled = np.where(absent, mean, values)
        arrays |= _combat([filled[cohort.sites == site] for site in sites], mean)
    return Fitted(named("preparation", arrays), {"sites": sites if len(sites) > 1 else []})


def prepare(values: np.ndarray, cohort: Cohort, fitted: Fitted) -> np.ndarray:
    """Works in place. A site that training did not see, or saw too little of, is left as it is."""
    arrays = fitted.part("preparation")
    for position, site in enumerate(fitted.facts["sites"]):
        rows = cohort.sites == site
        departure = values[rows] - arrays["mean"] - arrays["shift"][position]
        values[rows] = arrays["mean"] + departure / arrays["stretch"][position]
    np.copyto(values, arrays["mean"], where=np.isnan(values))
    return values


def _combat(sites: list[np.ndarray], mean: np.ndarray) -> Arrays:
    """Parametric ComBat (Johnson et al., 2007), with no covariates and so never the outcome."""
    pooled = np.average([site.var(axis=0) for site in sites], 0, [len(site) for site in sites])
    varies = pooled > 1e-10
    spread = np.sqrt(pooled[varies])
    shifts, stretches = np.zeros((len(sites), *mean.shape)), np.ones((len(sites), *mean.shape))
    for site, shift, stretch in zip(sites, shifts, stretches, strict=True):
        n, scores = len(site), (site[:, varies] - mean[varies]) / spread
        location, variance = scores.mean(axis=0), scores.var(axis=0, ddof=1)
        prior_mean, prior_variance = location.mean(), location.var(ddof=1)
        level, scatter = variance.mean(), variance.var(ddof=1) + 1e-12
        shape, scale = 2 + level**2 / scatter, level + level**3 / scatter
        delta = variance
        for _ in range(30):
            weight = n * prior_variance
            gamma = (weight * location + delta * prior_mean) / (weight + delta + 1e-12)
            squares = (n - 1) * variance + n * (location - gamma) ** 2
            delta = (squares / 2 + scale) / (n / 2 + shape - 1)
        shift[varies], stretch[varies] = gamma * spread, np.sqrt(delta)
    return {"shift": shifts.astype(np.float32), "stretch": stretches.astype(np.float32)}
