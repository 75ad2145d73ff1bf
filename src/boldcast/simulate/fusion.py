"""Three cohorts like the LGCIF-GNN paper's, with separate imaging and clinical effects."""

from pathlib import Path

import numpy as np
import pandas as pd

from boldcast.clinical.scales import SCALES
from boldcast.simulate.signals import simulate_signals
from boldcast.study.files import atomic, write_text

PLANTED_ROIS = (4, 17, 29, 42, 55, 66)
PLANTED_ITEMS = ("hamd17_08", "hamd17_10", "qlesq_03")
_COHORTS = (("training", 164, "A", 200), ("internal", 66, "A", 200), ("external", 49, "B", 240))


def write_cohorts(folder: Path, effect: float = 1.0, seed: int = 0, rois: int = 70) -> None:
    """Writes series/ and visits.tsv. Given the outcome, the two effects are independent."""
    random, rows = np.random.default_rng(seed), []
    networks = [f"own{at}" if at in PLANTED_ROIS else f"shared{at % 7}" for at in range(rois)]
    planted = tuple(networks[at] for at in PLANTED_ROIS)
    for cohort, count, site, volumes in _COHORTS:
        for number in range(count):
            name, remits = f"sub-{cohort}{number + 1:03}", number % 2
            strength = 0.5 + effect * 1.2 * (remits - 0.5) + random.normal(0, 0.65)
            tilt = 0.3 * (site == "B")
            signals = simulate_signals(networks, 2 * volumes, random, strength, tilt, planted, 0.9)
            with atomic(folder / "series" / f"{name}.npy") as file:
                np.save(file, signals.at(np.arange(volumes) * 2.0).astype(np.float32))
            traits: dict = {"participant_id": name, "cohort": cohort, "site": site}
            traits |= {"age": random.integers(18, 60), "sex": random.choice(["F", "M"])}
            traits |= {"education": random.integers(6, 20), "duration": random.integers(14, 900)}
            end = random.integers(0, 8) if remits else random.integers(8, 25)
            rows.append(traits | {"visit": "baseline"} | _items(effect * (remits - 0.5), random))
            rows.append(traits | {"visit": "week8", "hamd17": end})
    write_text(folder / "visits.tsv", pd.DataFrame(rows).to_csv(sep="\t", index=False))


def _items(shift: float, random: np.random.Generator) -> dict[str, int]:
    items = {}
    for key, level in (("hamd17", 0.45), ("ymrs", 0.08), ("qlesq", 0.4)):
        scale = SCALES[key]
        for measure, top in zip(scale.item_measures, scale.highest, strict=True):
            chance = np.clip(level - 0.27 * shift * (measure in PLANTED_ITEMS), 0, 1)
            items[measure] = scale.lowest + int(random.binomial(top - scale.lowest, chance))
    return items
