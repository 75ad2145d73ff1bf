"""The coil's smooth bias field in a BOLD or field-map image."""

import numpy as np

from boldcast.atlases.volume import Volume


def brightness(image: Volume, blur_mm: float) -> np.ndarray:
    """How bright tissue is around each voxel. Each round finds more of the dim side's tissue."""
    coarse = image.coarsened(6)
    values = coarse.data.clip(0)
    field = np.full(coarse.shape, np.percentile(values, 95) or 1.0, np.float32)
    for floor in (0.1, 0.2, 0.3, 0.4, 0.4, 0.4):
        flat = values / field
        inside = flat > floor * np.percentile(flat, 95)
        logs = np.log(flat, out=np.zeros_like(flat), where=inside)
        total, weight = (coarse.with_data(data).smoothed(blur_mm).data for data in (logs, inside))
        field *= np.exp(total / (weight + 1e-3))
    return coarse.with_data(field).onto(image, extend=True).data


def flatten(image: Volume) -> Volume:
    """With the brain near 1 everywhere."""
    return image.with_data((image.data / brightness(image, blur_mm=20)).clip(0, 2.5))
