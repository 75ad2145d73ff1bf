"""An engine estimates the transforms. Everything after them is shared."""

from importlib import import_module
from typing import Protocol, cast

import numpy as np

from boldcast.atlases.template import Template
from boldcast.atlases.volume import Volume


class Engine(Protocol):
    ATTEMPTS: int
    """How many ways `register` has. A later one is tried only after a poor result."""

    def correct_bias(self, t1w: Volume) -> Volume: ...

    def register(self, t1w: Volume, template: Template, attempt: int) -> Volume:
        """A displacement field on the template's grid, affine included."""

    def realign(self, series: Volume, reference: Volume) -> tuple[np.ndarray, np.ndarray]:
        """The series moved onto the reference, and 3dvolreg's six columns for each volume."""


def load_engine(name: str) -> Engine:
    return cast(Engine, import_module(f"{__name__}.{name.replace('-', '_')}"))
