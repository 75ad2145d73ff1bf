"""Resting signals with known networks, and an effect planted in their coupling and spectra."""

from dataclasses import dataclass

import numpy as np

AFFECTED = ("THA", "DefaultA", "DefaultB", "ContA", "ContB")
_BAND_HZ = (0.012, 0.095)


@dataclass(frozen=True)
class Signals:
    """Sums of cosines, so that they are known at any moment, such as a slice's."""

    hertz: np.ndarray
    amplitudes: np.ndarray
    """Complex, frequencies by ROI."""

    def at(self, seconds: np.ndarray) -> np.ndarray:
        """Time by ROI, with a standard deviation near 1."""
        return (np.exp(2j * np.pi * np.outer(seconds, self.hertz)) @ self.amplitudes).real


def simulate_signals(
    networks: list[str],
    seconds: float,
    random: np.random.Generator,
    strength: float = 0.0,
    site_tilt: float = 0.0,
    affected: tuple[str, ...] = AFFECTED,
    loading: float = 0.65,
) -> Signals:
    """As `strength` rises, the affected networks grow slower and more alike. `loading` is how
    much of each ROI's signal is its network's."""
    names, member = np.unique(networks, return_inverse=True)
    hertz = np.arange(*_BAND_HZ, 1 / (2 * seconds))
    touched = np.isin(names, affected)

    def waves(tilts: np.ndarray) -> np.ndarray:
        shape = hertz[:, None] ** (-tilts / 2)
        phases = random.normal(size=(*shape.shape, 2)) @ [1, 1j]
        return shape / np.linalg.norm(shape, axis=0) * phases

    tilts = 0.6 + site_tilt + 0.15 * random.normal(size=len(names)) + 1.6 * strength * touched
    coupling = np.clip(0.35 + 0.4 * strength, 0, 0.95) * touched
    circuit = waves(tilts[touched].mean(keepdims=True) if touched.any() else tilts[:1])
    shared = np.sqrt(1 - coupling) * waves(tilts) + np.sqrt(coupling) * circuit
    own = np.sqrt(0.94 - loading**2)
    mixed = loading * shared[:, member] + own * waves(tilts[member]) + 0.25 * waves(tilts[:1])
    return Signals(hertz, mixed)
