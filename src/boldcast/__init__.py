"""From raw resting-state fMRI and rating scales to a remission prediction."""

__version__ = "0.3.0"
