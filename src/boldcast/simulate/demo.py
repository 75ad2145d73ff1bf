"""A multi-site study: one site sends raw images, and the others send ROI series."""

import functools
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from boldcast.atlases import cache
from boldcast.atlases.catalogue import MNI_2009A, Atlas, resolve
from boldcast.atlases.template import Template
from boldcast.simulate import bids, heads
from boldcast.simulate.ratings import simulate_ratings
from boldcast.simulate.signals import simulate_signals
from boldcast.stages.fetch import fill
from boldcast.study.errors import StudyError
from boldcast.study.files import atomic, read_json, write_json, write_text
from boldcast.study.paths import RESOURCES
from boldcast.study.schema import AtlasChoice

ATLAS, SPHERES = "schaefer400-tian3-nearest", "reward70"
SEQUENCE = heads.Sequence(volumes=203, dummies=3)
_SITE_TILTS = {"harbour": 0.0, "hill": 0.1, "lake": -0.1, "valley": 0.05}
_MOST = 5000


@dataclass(frozen=True)
class Design:
    raw: int = 12
    series: int = 150
    effect: float = 1.0
    seed: int = 0

    def extends(self, other: "Design") -> bool:
        """Whether it is `other`, perhaps with more participants of the kinds that it has."""
        same = (self.effect, self.seed, not self.raw) == (other.effect, other.seed, not other.raw)
        return same and self.raw >= other.raw and self.series >= other.series

    def people(self) -> list[tuple[str, str, int]]:
        """ID, site and number at that site. More participants leave the first ones as they were."""
        raw_site, *others = _SITE_TILTS
        raw = [(f"sub-r{at + 1:03}", raw_site, at) for at in range(self.raw)]
        return raw + [(f"sub-s{at + 1:03}", others[at % 3], at // 3) for at in range(self.series)]


def write_demo(folder: Path, design: Design, workers: int = 1) -> Path:
    """Gives the study file. Whatever an earlier call simulated is kept."""
    marker, study = folder / "truth" / "design.json", folder / "study.yaml"
    if not (0 <= design.raw <= _MOST and 20 <= design.series <= _MOST and design.seed >= 0):
        raise StudyError(
            f"The demo takes --raw 0 to {_MOST}, --series 20 to {_MOST}, --seed from 0."
        )
    if marker.exists():
        before = Design(**read_json(marker))
        if not design.extends(before):
            raise StudyError(f"{folder} holds another demo: {asdict(before)}. Choose a new folder.")
        if before == design and study.exists():
            return study
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise StudyError(f"{folder} is not an empty folder. Choose a new one for the demo.")
    print(f"Simulating {design.raw} participants as images and {design.series} as ROI series.")
    write_json(marker, asdict(design))
    text = study.read_text() if study.exists() else (RESOURCES / "demo.yaml").read_text()
    study.unlink(missing_ok=True)  # It comes back last, and so says that the data are whole.
    atlas = resolve(AtlasChoice(name=ATLAS), MNI_2009A)
    if design.raw:
        fill(MNI_2009A, [atlas], [], None)
        bids.write_description(folder / "bids")
    else:
        text = "".join(line for line in text.splitlines(True) if "source: bids" not in line)
    with ProcessPoolExecutor(workers, initializer=threadpool_limits, initargs=(1,)) as pool:
        ratings = pd.concat(
            pool.map(functools.partial(_participant, folder, design, atlas), design.people())
        )
    write_text(folder / "visits.tsv", ratings.to_csv(sep="\t", index=False))
    write_text(study, text)
    return study


@functools.cache
def _parcel_of_each_sphere() -> np.ndarray:
    parcels, spheres = (
        [[roi[axis] for axis in "xyz"] for roi in resolve(AtlasChoice(name=name), MNI_2009A).rois]
        for name in (ATLAS, SPHERES)
    )
    return KDTree(parcels).query(spheres)[1]


def _participant(
    folder: Path, design: Design, atlas: Atlas, person: tuple[str, str, int]
) -> pd.DataFrame:
    name, site, number = person
    random = np.random.default_rng([design.seed, list(_SITE_TILTS).index(site), number])
    remits = number % 5 in (0, 2)
    ratings = simulate_ratings(name, site, remits, design.effect, random)
    strength = design.effect * (remits - 0.4) + random.normal(0, 0.3)
    frames = SEQUENCE.volumes - SEQUENCE.dummies
    networks = [roi["network"] for roi in atlas.rois]
    signals = simulate_signals(networks, frames * SEQUENCE.tr, random, strength, _SITE_TILTS[site])
    times = (np.arange(frames) + 0.5) * SEQUENCE.tr
    planted = signals.at(times)
    if name.startswith("sub-s"):
        # A sphere is small, so it has more noise on the signal of the parcel that it lies in.
        in_spheres = planted[:, _parcel_of_each_sphere()]
        in_spheres += 0.5 * simulate_signals(
            [str(at) for at in range(70)], frames * SEQUENCE.tr, random
        ).at(times)
        for own, series in ((ATLAS, planted), (SPHERES, in_spheres)):
            with atomic(folder / "series" / own / f"{name}.tsv") as file:
                np.savetxt(file, 0.5 * series, "%.3f", "\t")
    elif not (truth := folder / "truth" / f"{name}.npz").exists():
        template = Template.load(MNI_2009A)
        head = heads.simulate_head(template, random)
        motion = heads.simulate_motion(SEQUENCE.volumes, random, random.uniform(0.6, 1.5))
        activity = template, sparse.load_npz(cache.weights(atlas, MNI_2009A)), signals
        bold = heads.simulate_bold(head, SEQUENCE, motion, random, activity)
        subject = folder / "bids" / name
        head.t1w.save(subject / "anat" / f"{name}_T1w.nii.gz")
        bids.write_bold(subject / "func" / f"{name}_task-rest_bold.nii.gz", bold, SEQUENCE)
        with atomic(truth) as partial_file:
            np.savez(partial_file, signals=planted.astype("f4"), motion=motion[SEQUENCE.dummies :])
    return ratings
