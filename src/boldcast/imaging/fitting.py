"""Fitting a rigid or affine transform to any cost of an image's values at a set of points.

The gradient is exact and nothing is sampled at random, so a fit is repeatable to the last bit.
"""

from collections.abc import Callable

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import optimize

from boldcast.atlases.volume import Volume

Cost = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From the image's values at the points, to the cost and its derivative by each value."""

_HEAD_RADIUS_MM = 60
_GENERATORS = np.array([np.cross(np.eye(3), axis) for axis in np.eye(3)])


def rotation(angles: np.ndarray) -> np.ndarray:
    """Right-handed turns in radians about x, then y, then z."""
    x, y, z = _turns(angles)
    return z @ y @ x


def about(centre: np.ndarray, linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return from_matvec(linear, centre - linear @ centre + shift)


def unexplained(predictors: np.ndarray) -> Cost:
    """The share of the values' variance that the (n, k) predictors cannot explain."""
    basis, _ = np.linalg.qr(predictors - predictors.mean(axis=0, dtype=float))

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        centred = values - values.mean()
        residual = centred - basis @ (basis.T @ centred)
        total = centred @ centred + 1e-9
        share = (residual @ residual + 1e-9) / total
        return share, 2 * (residual - share * centred) / total

    return cost


def fit(
    image: Volume,
    points: np.ndarray,
    cost: Cost,
    start: np.ndarray,
    offsets: np.ndarray | float = 0.0,
    rigid: bool = True,
) -> tuple[np.ndarray, float]:
    """The matrix near `start` that takes `points` to where the cost is lowest, and that cost.

    `offsets` are added after the matrix: distortion is fixed to the scanner's axes.
    """
    placed = apply_affine(start, points)
    centre = placed.mean(axis=0)
    arms, values = placed - centre, np.ascontiguousarray(image.data).ravel()
    to_voxels = np.linalg.inv(image.affine[:3, :3])
    linear_part = _rigid_part if rigid else _affine_part

    def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
        linear, derivatives = linear_part(step[3:] / _HEAD_RADIUS_MM)
        moved = arms @ linear.T + centre + step[:3] + offsets
        sampled, slopes = _with_slopes(values, *image.corners(moved))
        total, by_value = cost(sampled)
        force = (slopes * by_value).T @ to_voxels
        by_linear = np.tensordot(derivatives, force.T @ arms / _HEAD_RADIUS_MM)
        return total, np.concatenate([force.sum(axis=0), by_linear])

    options = {"maxiter": 60, "ftol": 1e-7, "gtol": 1e-6}
    zero = np.zeros(6 if rigid else 12)
    best = optimize.minimize(objective, zero, jac=True, method="L-BFGS-B", options=options)
    linear, _ = linear_part(best.x[3:] / _HEAD_RADIUS_MM)
    return about(centre, linear, best.x[:3]) @ start, best.fun


def _rigid_part(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (x, y, z), (dx, dy, dz) = _turns(angles), _GENERATORS
    return z @ y @ x, np.array([z @ y @ x @ dx, z @ y @ dy @ x, z @ dz @ y @ x])


def _affine_part(changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.eye(3) + changes.reshape(3, 3), np.eye(9).reshape(9, 3, 3)


def _turns(angles: np.ndarray) -> list[np.ndarray]:
    return [
        np.eye(3) + np.sin(angle) * axis + (1 - np.cos(angle)) * axis @ axis
        for angle, axis in zip(angles, _GENERATORS, strict=True)
    ]


def _with_slopes(
    values: np.ndarray, corners: np.ndarray, along: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Linear interpolation, and its derivative along each voxel axis."""

    def mix(pair: np.ndarray, axis: int) -> np.ndarray:
        return pair[0] + along[axis] * (pair[1] - pair[0])

    cell = values[corners]
    face = mix(cell, 0)
    edge = mix(face, 1)
    slopes = [mix(mix(cell[1] - cell[0], 1), 2), mix(face[1] - face[0], 2), edge[1] - edge[0]]
    return mix(edge, 2).astype(float), np.array(slopes)
