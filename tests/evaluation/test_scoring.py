import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from cohorts import splits_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics as sk
from statsmodels.stats.multitest import multipletests

from boldcast.evaluation import comparisons, metrics
from boldcast.evaluation.scoring import score
from boldcast.models.cohort import Cohort


@given(st.integers(0, 999))
def test_weighted_metrics_match_scikit_learn(seed):
    random = np.random.default_rng(seed)
    y, w = np.arange(60) % 2, random.integers(0, 4, 60).astype(float)
    p = special.expit(random.normal(y - 0.5, 1.2)).round(1).clip(0.05, 0.95)
    ours = metrics.weighted_metrics(
        pd.DataFrame({"label": y, "probability": p, "threshold": 0.5}), w[None]
    )
    called, weighted = p >= 0.5, {"sample_weight": w}
    slope = sm.GLM(
        y, sm.add_constant(special.logit(p)), sm.families.Binomial(), freq_weights=w
    ).fit()
    theirs = {
        "auc": sk.roc_auc_score(y, p, **weighted),
        "accuracy": sk.accuracy_score(y, called, **weighted),
        "balanced_accuracy": sk.balanced_accuracy_score(y, called, **weighted),
        "sensitivity": sk.recall_score(y, called, **weighted),
        "specificity": sk.recall_score(y, called, pos_label=0, **weighted),
        "ppv": sk.precision_score(y, called, **weighted),
        "npv": sk.precision_score(y, called, pos_label=0, **weighted),
        "f1": sk.f1_score(y, called, **weighted),
        "brier": sk.brier_score_loss(y, p, **weighted),
        "calibration_slope": slope.params[1],
    }
    assert {name: ours[name][0] for name in theirs} == pytest.approx(theirs, abs=1e-6)


def test_copying_each_scan_does_not_narrow_the_interval(random):
    people = [f"p{at}" for at in range(40)]
    once = pd.DataFrame(
        {"participant_id": people, "label": np.arange(40) % 2, "probability": random.random(40)}
    )
    draws = metrics.resample(pd.Series(people, people), 0)
    tables = (table.assign(split=0, threshold=0.5) for table in (once, pd.concat([once] * 5)))
    single, copied = (metrics.summarise(metrics.by_split(table, draws)["auc"]) for table in tables)
    assert single == pytest.approx(copied) and single["ci_high"] - single["ci_low"] > 0.3


@given(st.lists(st.floats(0, 1), min_size=1, max_size=9))
def test_holm_matches_statsmodels(p):
    np.testing.assert_allclose(comparisons.holm(pd.Series(p)), multipletests(p, method="holm")[1])


def test_the_corrected_t_test_on_a_worked_case(random):
    observed = [0.10, 0.05, 0.20, 0.00, 0.15]
    replicates = pd.DataFrame([observed, *random.normal(0.1, 0.05, (50, 5))])
    found = comparisons.compare(replicates, "cross-validation", 34, test_to_train=0.25)
    assert found["p"] == pytest.approx(2 * stats.t.sf(0.1 / np.sqrt(0.00625 * 0.45), 4))
    z = 0.1 / replicates[1:].mean(axis=1).std()
    assert (found["p_normal"], found["p_t"]) == pytest.approx(
        (2 * stats.norm.sf(z), 2 * stats.t.sf(z, 33))
    )


@pytest.mark.parametrize(("effect", "lowest", "highest"), [(0, 0, 0.05), (0.8, 0.9, 1)])
@pytest.mark.parametrize("scheme", ["kfold", "balanced"])
def test_how_often_a_refitted_model_is_called_better_than_chance(
    scheme, effect, lowest, highest, monkeypatch
):
    monkeypatch.setattr(metrics, "REPLICATES", 3)
    people, labels, better = [f"p{at:02}" for at in range(80)], np.arange(80) % 2, []
    table = pd.DataFrame({"participant_id": people, "scan_id": people, "label": labels})
    splits = splits_of(Cohort(table.assign(site=None, arm=None, cohort=None)), scheme=scheme)
    tests = splits.query("role == 'test'").merge(table).assign(threshold=0.5)
    rows = tests["scan_id"].str[1:].astype(int).to_numpy()
    for seed in range(100 if effect == 0 else 20):
        features = np.random.default_rng(seed).normal(effect * labels[:, None], 1, (80, 10))
        for number in tests["split"].unique():
            own = (tests["split"] == number).to_numpy()
            train = np.setdiff1d(range(80), rows[own])
            direction = features[train].T @ (labels[train] - labels[train].mean()) / 80
            tests.loc[own, "probability"] = special.expit(features[rows[own]] @ direction)
        _, compared = score({"m/a": tests}, {"m/a": "svm"}, splits, 0)
        better.append(compared["verdict"].item() == "better")
    assert lowest <= np.mean(better) <= highest
