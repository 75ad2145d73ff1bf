"""Trials with no scans, in the shapes of the two clinical papers', with known truth."""

import numpy as np
import pandas as pd
from scipy.special import expit

from boldcast.clinical.scales import SCALES
from boldcast.clinical.taxonomy import DEFAULT, read_taxonomy
from boldcast.simulate.ratings import CORE_WEIGHTS, items_adding_to

STRATUM_MEANS = ((16, 22, 29), (5, 12, 20), (3.5, 11.5, 21))
DRUGS = ("bupropion", "duloxetine", "escitalopram", "fluoxetine", "paroxetine", "venlafaxine")
PREDICTORS = ("suicidality", "somatic/fatigue", "age")
MODERATORS = ("anxiety/psychic", "appetite/reduced")
_TRANSITIONS = (
    ((0.55, 0.35, 0.10), (0.35, 0.40, 0.25), (0.25, 0.35, 0.40)),
    ((0.85, 0.12, 0.03), (0.25, 0.60, 0.15), (0.05, 0.20, 0.75)),
)


def simulate_courses(people: int = 947, placebo: bool = False, seed: int = 0) -> pd.DataFrame:
    """HAM-D17 over three strata at each visit. On the drug, four core symptoms are severe together
    and carry the change. On placebo, the total is spread over all symptoms with no such group."""
    random, rows = np.random.default_rng(seed), []
    for person in range(people):
        stratum, own = int(random.integers(3)), _traits(f"p{seed}-{person + 1:04}", random)
        own["arm"] = "placebo" if placebo else "drug"
        for time, visit in enumerate(("baseline", "week4", "week8")):
            stratum = random.choice(3, p=_TRANSITIONS[time - 1][stratum]) if time else stratum
            total = int(np.clip(round(random.normal(STRATUM_MEANS[time][stratum], 1.6)), 0, 44))
            weights = random.gamma(0.4, size=17) + 1e-6 if placebo else CORE_WEIGHTS
            rows.append(
                own | {"visit": visit} | items_adding_to(total, SCALES["hamd17"], random, weights)
            )
    return pd.DataFrame(rows)


def simulate_trials(people: int = 5032, interaction: float = 1.0, seed: int = 0) -> pd.DataFrame:
    """17 trials of two or three drugs each, on differing scales. With an `interaction`, half of the
    drugs suit anxious patients, and the other half those who have lost their appetite."""
    random, taxonomy = np.random.default_rng(seed), read_taxonomy(DEFAULT)
    table = pd.DataFrame(_traits(f"p{person + 1:05}", random) for person in range(people))
    trial = np.arange(people) % 17
    drug = (trial + random.integers(0, 2 + trial % 2)) % 6
    severity = random.normal(size=people)
    levels = {name: 0.35 * severity + 0.94 * random.normal(size=people) for name in taxonomy}
    asked = {
        "hamd17": trial % 3 != 0,
        "madrs": trial % 3 != 1,
        "qids": trial % 4 == 0,
        "qlesq": trial == 0,
    }
    for name, questions in taxonomy.items():
        for question in questions:
            item, sign = question["question"], -1 if question["reversed"] else 1
            if (scale := item.split("_")[0]) in asked and item not in table:
                low, high = question["range"]
                level = sign * (levels[name] + random.normal(0, 0.3, people))
                scores = np.round((low + high) / 2 + level * (high - low) / 4).clip(low, high)
                table[item] = pd.Series(scores).where(asked[scale]).astype("Int64")
    levels["age"] = (table["age"].to_numpy() - 42) / 13
    odds = (
        -0.3 + np.linspace(-0.15, 0.15, 6)[drug] - 0.45 * sum(levels[name] for name in PREDICTORS)
    )
    odds += 0.5 * interaction * (levels[MODERATORS[0]] - levels[MODERATORS[1]]) * (1 - drug % 2 * 2)
    remitted = (random.random(people) < expit(odds)).astype(int)
    return table.assign(
        study=[f"trial{at + 1:02}" for at in trial], arm=np.take(DRUGS, drug), remitted=remitted
    )


def _traits(participant: str, random: np.random.Generator) -> dict:
    return {
        "participant_id": participant,
        "age": int(random.integers(19, 66)),
        "sex": random.choice(["F", "M"], p=[0.62, 0.38]),
        "race": random.choice(["group A", "group B", "group C"], p=[0.7, 0.2, 0.1]),
    }
