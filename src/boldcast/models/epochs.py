"""Early stopping, for every network."""

import logging
import math
import time
from collections.abc import Iterator

from torch import nn

from boldcast.models.protocol import Recipe
from boldcast.study.errors import StudyError

log = logging.getLogger(__name__)


class Epochs:
    """Loop over this, and `judge` the network once in each turn. The loop ends after `patience`
    epochs with no gain, and leaves the network with the best epoch's weights."""

    def __init__(self, recipe: Recipe, network: nn.Module) -> None:
        self._recipe, self._network = recipe, network
        self._best, self._best_epoch = (-math.inf, -math.inf), 0
        self.history: list[dict[str, float]] = []

    def __iter__(self) -> Iterator[int]:
        settings = self._recipe.settings
        for epoch in range(1, settings["epochs"] + 1):
            started = time.perf_counter()
            self.history.append({"epoch": epoch, "seconds": 0.0})
            yield epoch
            self.history[-1]["seconds"] = time.perf_counter() - started
            if epoch - self._best_epoch >= settings["patience"]:
                break
        self._network.load_state_dict(self._kept)

    def judge(self, train_loss: float, validation_loss: float, recall: float | None = None) -> None:
        """The best epoch has the highest `recall`, if that is given, and then the lowest loss."""
        epoch = len(self.history)
        if not math.isfinite(train_loss + validation_loss):
            raise StudyError(
                f"{self._recipe.name}: the loss is not finite in epoch {epoch}. "
                "Lower its learning_rate, or look for extreme values in the inputs."
            )
        log.info("Epoch %d: loss %.4f, validation loss %.4f", epoch, train_loss, validation_loss)
        self.history[-1] |= {"train_loss": train_loss, "validation_loss": validation_loss}
        if recall is not None:
            self.history[-1]["validation_recall"] = recall
        # Rounded, so that a loss that only creeps down does not keep training alive.
        if (merit := (recall or 0.0, -round(validation_loss, 5))) > self._best:
            self._best, self._best_epoch = merit, epoch
            self._kept = {name: value.clone() for name, value in self._network.state_dict().items()}
