"""Training under a rule of its own, which asks for a GPU."""

from boldcast.stages.train import run

__all__ = ["run"]
