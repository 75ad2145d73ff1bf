"""How much of the cohort's connectivity follows motion or site. Streams over the feature table."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

MIN_SCANS = 10


@dataclass(frozen=True)
class EdgeQuality:
    """Each array has one value for each edge."""

    mean: np.ndarray
    motion_correlation: np.ndarray | None
    """QC-FC: the correlation over participants between the edge and mean displacement."""
    motion_scans: int
    site_share: np.ndarray | None
    """Omega squared: the share of the edge's variance that is between sites, 0 by chance."""


def edge_quality(edges: Iterable[tuple[str, np.ndarray]], scans: pd.DataFrame) -> EdgeQuality:
    """`scans` is indexed by scan ID, one for each participant, with `mean_fd` and `site`."""
    by_site: dict[object, np.ndarray] = {}
    with_motion: np.ndarray | float = 0.0
    motion, sites = scans["mean_fd"].dropna().to_dict(), scans["site"].dropna().to_dict()
    for scan_id, z in edges:
        seen, z = ~np.isnan(z), np.nan_to_num(z).astype(float)
        sums = np.array([seen, z, z * z])
        by_site[sites.get(scan_id)] = by_site.get(sites.get(scan_id), 0) + sums
        if (fd := motion.get(scan_id)) is not None:
            with_motion = with_motion + np.vstack([sums, fd * seen, fd * fd * seen, fd * z])
    with np.errstate(invalid="ignore", divide="ignore"):
        count, total, _ = np.sum(list(by_site.values()), axis=0)
        groups = np.array([sums for site, sums in by_site.items() if site is not None])
        enough = len(groups) > 1 and len(sites) >= max(MIN_SCANS, 2 * len(groups))
        varied = len(motion) >= MIN_SCANS and len(set(motion.values())) > 1
        return EdgeQuality(
            total / count,
            _correlation(np.asarray(with_motion)) if varied else None,
            len(motion),
            _omega_squared(groups) if enough else None,
        )


def _correlation(sums: np.ndarray) -> np.ndarray:
    n, z, zz, fd, fdfd, fdz = sums
    return np.where(
        n >= 3, (n * fdz - fd * z) / np.sqrt((n * zz - z**2) * (n * fdfd - fd**2)), np.nan
    )


def _omega_squared(groups: np.ndarray) -> np.ndarray:
    (n, z, zz), present = groups.sum(axis=0), (groups[:, 0] > 0).sum(axis=0)
    total = zz - z**2 / n
    between = (groups[:, 1] ** 2 / groups[:, 0].clip(1)).sum(axis=0) - z**2 / n
    within = (total - between) / (n - present)
    return (between - (present - 1) * within) / (total + within)
