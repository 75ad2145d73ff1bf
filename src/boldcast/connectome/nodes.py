"""NetHGL's 64 node features: 32 statistics of each ROI's series, in two normalisations."""

import numpy as np

LAGS = (1, 2, 3, 4, 5, 10, 20, 30)
ORDER = 16
MIN_FRAMES = max(LAGS) + 1
WIDTH = 2 * (8 + len(LAGS) + ORDER)
AUTOCORRELATIONS = tuple(range(8, 8 + len(LAGS)))
RELATIVE_AMPLITUDE = WIDTH // 2 + 1


def node_features(series: np.ndarray) -> np.ndarray:
    """ROI by 64, from time by ROI: z-scored over time, then over ROIs at each time."""
    present = ~np.isnan(series[0])
    rows = np.ascontiguousarray(series[:, present].T, dtype=float)
    features = np.full((len(present), WIDTH), np.nan, np.float32)
    features[present] = np.hstack([_statistics(_z_scores(rows, axis)) for axis in (1, 0)])
    return features


def _z_scores(rows: np.ndarray, axis: int) -> np.ndarray:
    spread = rows.std(axis=axis, ddof=1, keepdims=True)
    return (rows - rows.mean(axis=axis, keepdims=True)) / np.where(spread > 0, spread, 1)


def _statistics(rows: np.ndarray) -> np.ndarray:
    n = rows.shape[1]
    ordered, place = np.sort(rows), (n - 1) * np.array([0.25, 0.5, 0.75])
    below = place.astype(int)
    low, median, high = (
        ordered[:, below] + place % 1 * (ordered[:, below + 1] - ordered[:, below])
    ).T
    mean = rows.mean(axis=1)
    centred = rows - mean[:, None]
    squared = centred**2
    m2 = squared.mean(axis=1)
    m3, m4 = np.vecdot(squared, centred) / n, np.vecdot(squared, squared) / n
    varies = ordered[:, -1] > ordered[:, 0]
    safe = np.where(varies, m2, 1)
    skewness = varies * np.sqrt(n * (n - 1)) / (n - 2) * m3 / safe**1.5
    kurtosis = varies * (n - 1) / ((n - 2) * (n - 3)) * ((n + 1) * (m4 / safe**2 - 3) + 6)
    summary = [mean, np.sqrt(m2 * n / (n - 1)), median, high - low, ordered[:, 0], ordered[:, -1]]

    # As published, these products do not subtract the mean.
    rho = np.zeros((len(rows), MIN_FRAMES))
    for lag in {*range(ORDER + 1), *LAGS} & set(range(n)):
        rho[:, lag] = np.vecdot(rows[:, : n - lag], rows[:, lag:])
    rho /= np.where(rho[:, :1] > 0, rho[:, :1], 1)
    return np.column_stack([*summary, skewness, kurtosis, rho[:, LAGS], _yule_walker(rho)])


def _yule_walker(rho: np.ndarray) -> np.ndarray:
    """Solves (R + 1e-8 I) phi = rho by Levinson's recursion, for all rows at once."""
    phi, error = np.zeros((len(rho), ORDER)), rho[:, 0] + 1e-8
    for k in range(ORDER):
        reflection = (rho[:, k + 1] - np.vecdot(phi[:, :k], rho[:, k:0:-1])) / error
        phi[:, :k] -= reflection[:, None] * phi[:, :k][:, ::-1]
        phi[:, k] = reflection
        error = error * (1 - reflection**2)
    return phi
