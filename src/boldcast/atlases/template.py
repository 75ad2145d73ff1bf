"""A template, and what is derived from it alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from boldcast.atlases import cache
from boldcast.atlases.volume import Volume

CSF, GREY, WHITE = 0, 1, 2


@dataclass(frozen=True)
class Template:
    head: Volume
    mask: np.ndarray

    @classmethod
    def load(cls, space: str) -> "Template":
        mask = Volume.load(cache.brain_mask(space)).data > 0.5
        return cls(Volume.load(cache.head(space)), ndimage.binary_fill_holes(mask))

    @cached_property
    def surroundings(self) -> np.ndarray:
        """The brain and the dark rim of fluid and skull around it."""
        return ndimage.binary_dilation(self.mask, iterations=3)

    @cached_property
    def tissue(self) -> np.ndarray:
        """CSF, GREY or WHITE for each voxel, and -1 outside the brain."""
        level = tissue_level(self.head.data, self.head.data[self.mask])
        return np.where(self.mask, np.round(level), -1)

    def deep_white_matter(self) -> np.ndarray:
        """Clear of the cortex, and of the deep nuclei, some of which are as bright."""
        x, y, z = self._coordinates()
        nuclei = (abs(x) < 36) & (y > -38) & (y < 28) & (z < 24)
        return ndimage.binary_erosion(self.tissue == WHITE, iterations=2) & ~nuclei & (z > 0)

    def ventricles(self) -> np.ndarray:
        """The lateral ventricles, without the fissure and cisterns on the midline."""
        x, y, z = self._coordinates()
        around = (abs(x) > 2) & (abs(x) < 34) & (y > -56) & (y < 32) & (z > 4) & (z < 32)
        return ndimage.binary_erosion(self.tissue == CSF) & around

    def _coordinates(self) -> np.ndarray:
        return self.head.points().T.reshape(3, *self.head.shape)


def tissue_level(intensity: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """T1w intensity on a scale from CSF (0) over GREY (1) to WHITE (2), by k-means of `brain`."""
    values = np.sort(brain.clip(max=np.percentile(brain, 99.5)))
    centres = np.percentile(values, [5, 45, 85])
    for _ in range(30):
        classes = np.split(values, np.searchsorted(values, (centres[1:] + centres[:-1]) / 2))
        if not all(len(members) for members in classes):
            break
        centres = np.array([members.mean() for members in classes])
    return np.interp(intensity, centres, [CSF, GREY, WHITE]).astype(np.float32)
