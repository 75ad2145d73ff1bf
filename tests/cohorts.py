"""Small cohorts in memory, for models and their evaluation."""

import numpy as np
import pandas as pd
import torch

from boldcast.connectome.tables import features
from boldcast.evaluation.fitting import fit_split
from boldcast.evaluation.splits import FINAL, make_splits
from boldcast.explain.evidence import Evidence
from boldcast.models.cohort import Cohort, Features
from boldcast.models.protocol import Recipe
from boldcast.models.registry import MODELS
from boldcast.simulate import effects
from boldcast.simulate.signals import simulate_signals
from boldcast.study.schema import Evaluation

NETWORKS = np.repeat(["THA", "DefaultA", "DefaultB", "Vis"], 3).tolist()
RATINGS = [["hamd17_baseline"], ["hamd17_week4"], ["later:hamd17"]]
_QUICK = {"epochs": 2, "trees": 20, "batch_size": 64, "trials": 2, "frames": 16, "folds": 3}
_QUESTION = {"question": "hamd17_01", "range": [0, 4], "reversed": False, "present_from": None}
_OF_ITS_KIND = {
    "course": (["hamd17_baseline", "hamd17_week4", "age"], {"ratings": RATINGS, "item_names": []}),
    "questions": (["hamd17_01", "age", "sex", "arm"], {"taxonomy": {"mood": [_QUESTION]}}),
    "scans": ([], {}),
    "networks": ([], {}),
}


def simulated_cohort(people=40, scans=1, effect=0.0, seed=0, networks=NETWORKS, affected=("THA",)):
    """Each participant has one label, and scans that are nearly the same."""
    random, rows, held = np.random.default_rng(seed), [], {}
    for person in range(people):
        label = person % 2
        signals = simulate_signals(networks, 128, random, effect * (label - 0.5), affected=affected)
        own = {
            "participant_id": f"p{person:03}",
            "label": float(label),
            "age": random.normal(40 + 10 * effect * label, 10),
            "sex": random.choice(["female", "male"]),
            "site": random.choice(["a", "b"]),
            "arm": random.choice(["active", "sham"]),
        }
        middle = abs(round(random.normal(14 - 4 * effect * (label - 0.5), 3.5)))
        totals = (
            random.integers(22, 34),
            middle,
            random.integers(0, 8) if label else random.integers(8, 25),
        )
        own |= {name: float(total) for (name,), total in zip(RATINGS, totals, strict=True)}
        own["hamd17_01"] = float(random.integers(0, 5))
        for scan in range(scans):
            series = signals.at(np.arange(64) * 2.0) + random.normal(0, 0.1, (64, len(networks)))
            rows.append(own | {"scan_id": f"p{person:03}_{scan}"})
            for name, value in features(series - series.mean(0), np.ones(64, bool), False).items():
                held.setdefault(name, {})[rows[-1]["scan_id"]] = value
    table = pd.DataFrame(rows).assign(
        tr=2.0, cohort=None, days=0.0, visit="baseline", study=None, race=None
    )
    rois = pd.DataFrame(
        {
            "name": [f"roi{at}" for at in range(len(networks))],
            "network": networks,
            "coarse_network": [name[:3] for name in networks],
        }
    )
    return Cohort(table, Features(rois, held=held))


def cohort_with(effect, people, seed):
    """Each patient's true `chance` of remission is known."""
    rows, held = [], {}
    for row, series in effects.simulate_patients(effect, people, seed):
        name = row["participant_id"]
        rows.append(row | {"scan_id": name, "group": name, "label": row["remitted"]})
        for column, value in features(series, np.ones(len(series), bool), False).items():
            held.setdefault(column, {})[name] = value
    rois = pd.DataFrame({"network": effects.NETWORKS}).rename(index="roi{}".format)
    table = pd.DataFrame(rows).assign(tr=2.0, site=None, cohort=None)
    return Cohort(table, Features(rois.reset_index(names="name"), held=held))


def recipe_for(name, harmonise=False, device="cpu", **settings):
    entry = MODELS[name]
    quick = {key: value for key, value in _QUICK.items() if key in entry.settings.model_fields}
    chosen = entry.settings(**(entry.preset | quick | settings)).model_dump()
    if "connectivity" in chosen:
        chosen["connectivity"] = chosen["connectivity"] or "tangent"
    columns, bound = _OF_ITS_KIND.get(entry.reads, (["age", "sex", "site"], {}))
    return Recipe(name, chosen | bound, columns, harmonise, device=device)


def splits_of(cohort, **settings):
    samples = cohort.table.assign(group=cohort.table["participant_id"])
    return make_splits(samples, Evaluation(**settings))


def cross_validate(recipe, cohort, splits):
    tested = splits[splits["split"] != FINAL].groupby("split")
    return pd.concat(fit_split(recipe, cohort, rows).tables["predictions"] for _, rows in tested)


def evidence_for(recipe, cohort, splits):
    @torch.enable_grad()
    def load(number):
        return fit_split(recipe, cohort, splits[splits["split"] == number]).fitted

    return Evidence.of(recipe, cohort, splits, load)
