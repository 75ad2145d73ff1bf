"""Cohorts whose chance of remission is a known function of one circuit and a few ratings."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit

from boldcast.simulate.signals import simulate_signals
from boldcast.study.files import atomic, write_text

Effect = Literal["none", "linear", "nonlinear"]
NETWORKS = np.repeat(["THA", "DefaultA", "ContA", "Vis", "SomMot", "Limbic"], 5).tolist()
CIRCUIT = ("THA", "DefaultA")


def simulate_patients(effect: Effect, people: int, seed: int) -> Iterator[tuple[dict, np.ndarray]]:
    """Each patient's row, with their true `chance`, and their ROI series at a TR of 2 s.

    Linear: remission rises with the circuit's coupling, and falls with severity. Nonlinear: it is
    likeliest at a middling coupling, and severity counts the opposite way on each arm.
    """
    random = np.random.default_rng(seed)
    for number in range(people):
        coupling, severity = random.normal(size=2)
        active = int(random.integers(2))
        odds = {
            "none": 0.0,
            "linear": 1.3 * coupling - 0.7 * severity,
            "nonlinear": 1.3 * (1 - coupling**2) + 0.7 * severity * (2 * active - 1),
        }[effect]
        chance = expit(odds - 0.4)
        row: dict[str, Any] = {
            "participant_id": f"sub-{number + 1:05}",
            "severity": round(24 + 4 * severity),
            "age": int(random.integers(19, 66)),
            "sex": random.choice(["female", "male"]),
            "arm": ("sham", "active")[active],
            "chance": chance,
            "remitted": int(random.random() < chance),
        }
        signals = simulate_signals(NETWORKS, 300, random, 0.2 + 0.45 * coupling, affected=CIRCUIT)
        yield row, signals.at(np.arange(150) * 2.0)


def write_patients(folder: Path, effect: Effect, people: int, seed: int) -> None:
    """Writes series/, rois.tsv and patients.tsv."""
    rows = []
    for row, series in simulate_patients(effect, people, seed):
        rows.append(row)
        with atomic(folder / "series" / f"{row['participant_id']}.npy") as file:
            np.save(file, series.astype(np.float32))
    write_text(folder / "rois.tsv", "\n".join(["network", *NETWORKS]))
    write_text(folder / "patients.tsv", pd.DataFrame(rows).to_csv(sep="\t", index=False))
