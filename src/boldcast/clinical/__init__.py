"""Clinical tables, rating scales, outcomes, and equating between scales."""

from boldcast.clinical.equating import equate

__all__ = ["equate"]
