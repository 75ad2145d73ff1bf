"""Participants, and their item-level ratings over visits."""

import numpy as np
import pandas as pd

from boldcast.clinical.scales import SCALES, Scale

VISITS = ("baseline", "week4", "week8")
CORE_ITEMS = (1, 2, 7, 10)
CORE_WEIGHTS = np.where(np.isin(np.arange(1, 18), CORE_ITEMS), 9.0, 1.0)
"""Mood, guilt, work and psychic anxiety are severe together."""


def items_adding_to(
    total: int, scale: Scale, random: np.random.Generator, weights: np.ndarray | None = None
) -> dict[str, int]:
    """An item with more weight takes its points sooner."""
    points = np.repeat(np.arange(len(scale.highest)), scale.highest)
    waits = random.exponential(size=len(points)) / (1 if weights is None else weights[points])
    scores = np.bincount(points[np.argsort(waits)[:total]], minlength=len(scale.highest))
    return dict(zip(scale.item_measures, scores.tolist(), strict=True))


def simulate_ratings(
    participant: str, site: str, remits: bool, effect: float, random: np.random.Generator
) -> pd.DataFrame:
    """HAM-D17 at each visit. With an effect, those who will remit start a little less ill,
    and improve sooner."""
    scale = SCALES["hamd17"]
    start = int(np.clip(random.normal(23 - 2 * effect * remits, 3.5), 14, 38))
    end = int(random.integers(1, 8)) if remits else int(np.clip(start - random.normal(6, 4), 8, 38))
    middle = int(np.clip(start - 7 - 4 * effect * (remits - 0.5) + random.normal(0, 4), 0, 40))
    traits = {
        "site": site,
        "age": int(random.integers(19, 66)),
        "sex": random.choice(["F", "M"], p=[0.62, 0.38]),
        "arm": random.choice(["active", "sham"]),
    }
    return pd.DataFrame(
        {"participant_id": participant, "visit": visit, **traits, "hamd17": total}
        | items_adding_to(total, scale, random, CORE_WEIGHTS)
        for visit, total in zip(VISITS, (start, middle, end), strict=True)
    )
