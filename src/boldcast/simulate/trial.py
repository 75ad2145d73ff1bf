"""A two-arm trial with many scans of each participant, in the shape of the NetHGL paper's."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from boldcast.simulate.signals import simulate_signals
from boldcast.study.files import atomic, write_text

_DAYS = (0, 1, 3, 5, 12, 33)
_RUNS = 3


def write_trial(
    folder: Path, networks: list[str], effect: float, seed: int = 0, people: int = 42
) -> None:
    """Writes series/ and visits.tsv. The thalamus alone differs while a participant is remitted."""
    random, rows = np.random.default_rng(seed), []
    for person in range(people):
        name, active, own = f"sub-{person + 1:02}", person % 2, random.normal(0, 0.2)
        remits_on = random.choice(_DAYS[1:]) if random.random() < 0.35 + 0.45 * active else np.inf
        traits = {"arm": ("sham", "active")[active], "age": random.integers(22, 70)}
        traits["sex"] = random.choice(["F", "M"])
        for day in _DAYS:
            remitted = day >= remits_on
            madrs = random.integers(0, 11) if remitted else random.integers(14, 40)
            rows.append({"participant_id": name, "visit": f"day{day}", "madrs": madrs, **traits})
            for run in range(_RUNS):
                strength = own + effect * (remitted - 0.25) + random.normal(0, 0.2)
                signals = simulate_signals(networks, 480, random, strength, affected=("THA",))
                with atomic(folder / "series" / f"{name}_ses-day{day}_run-{run + 1}.npy") as file:
                    np.save(file, signals.at(np.arange(240) * 2.0).astype(np.float32))
    write_text(folder / "visits.tsv", pd.DataFrame(rows).to_csv(sep="\t", index=False))


def simulate_balances(
    random: np.random.Generator, interaction: float, networks: int = 24, scans: int = 18
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Balances and scans of 42 participants. The first balance's slope differs between the arms."""
    person = np.repeat(np.arange(42), scans)
    own, passing = random.normal(size=(42, networks)), random.normal(size=(len(person), networks))
    balances, days = 0.6 * own[person] + 0.8 * passing, random.choice(_DAYS, len(person))
    odds = random.normal(-1.2, 0.8, 42)[person] + 0.02 * days
    odds += interaction * balances[:, 0] * (person % 2)
    table = {
        "participant_id": person,
        "label": (random.random(len(person)) < expit(odds)).astype(float),
        "arm": np.array(["sham", "active"])[person % 2],
        "days": days,
        "age": random.normal(45, 12, 42)[person],
        "sex": random.choice(["female", "male"], 42)[person],
    }
    return pd.DataFrame(balances), pd.DataFrame(table)
