"""A fitted model on disk: safetensors and JSON, so that opening one runs no code."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from boldcast.models.protocol import Fitted, Recipe
from boldcast.study.errors import StudyError
from boldcast.study.files import atomic, checksum, read_json, write_json
from boldcast.study.jobs import provenance

FORMAT_VERSION = 2
"""Version 1 has hashed IDs in `training`, which are ignored, and no scan signatures."""
WEIGHTS, DESCRIPTION = "model.safetensors", "model.json"


@dataclass(frozen=True)
class Bundle:
    recipe: Recipe
    fitted: Fitted
    threshold: float
    inputs: dict[str, Any]
    """How the features that it learned from were made."""
    training: dict[str, Any] = field(default_factory=dict)
    """What `evaluation.applicability` keeps of the training samples."""

    def save(self, folder: Path) -> list[Path]:
        arrays = {name: np.array(array, order="C") for name, array in self.fitted.arrays.items()}
        with atomic(folder / WEIGHTS) as partial:
            partial.write_bytes(save(arrays))
        description = {
            "format_version": FORMAT_VERSION,
            "facts": self.fitted.facts,
            "threshold": self.threshold,
            "inputs": self.inputs,
            "training": self.training,
            "weights_sha256": checksum(folder / WEIGHTS),
        }
        write_json(folder / DESCRIPTION, provenance(asdict(self.recipe)) | description)
        return [folder / WEIGHTS, folder / DESCRIPTION]

    @classmethod
    def load(cls, folder: Path) -> "Bundle":
        try:
            described = read_json(folder / DESCRIPTION)
            if described["format_version"] > FORMAT_VERSION:
                raise StudyError(
                    f"{folder} was made by Boldcast {described['boldcast_version']}. Upgrade to it."
                )
            if checksum(folder / WEIGHTS) != described["weights_sha256"]:
                raise StudyError(f"{folder / WEIGHTS} is damaged, or from another bundle.")
            fitted = Fitted(load_file(folder / WEIGHTS), described["facts"])
            recipe = Recipe(**described["settings"]).completed()
            rest = (described[key] for key in ("threshold", "inputs", "training"))
            return cls(recipe, fitted, *rest)
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise StudyError(
                f"{folder} is not a whole bundle ({error}). "
                "Give a models/<id>/<inputs>/bundle folder."
            ) from None
