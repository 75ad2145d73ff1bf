import numpy as np
import pandas as pd
import pytest
from cohorts import recipe_for, simulated_cohort
from scipy import linalg
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from boldcast.connectome.connectivity import shrunk_correlation, upper_triangle
from boldcast.models import edges, forest, logistic
from boldcast.models.cohort import Cohort
from boldcast.models.columns import encode, fit_encoding
from boldcast.models.preparation import fit_preparation, prepare


@pytest.mark.parametrize("width", [5, 300])
def test_the_logistic_fit_matches_scikit_learn(random, width):
    features, labels = random.normal(1, 1, (60, width)), np.arange(60) % 2
    arrays, held_out = logistic.fit_twice(features.copy(), labels, 45, c=0.5)
    whole, inner = (
        LogisticRegression(alpha=2, tol=1e-8).fit(features[:n], labels[:n]) for n in (60, 45)
    )
    new = random.normal(1, 1, (9, width))
    np.testing.assert_allclose(
        logistic.probability(arrays, new), whole.predict_proba(new)[:, 1], atol=0.01
    )
    np.testing.assert_allclose(held_out, inner.predict_proba(features[45:])[:, 1], atol=0.01)


@pytest.mark.parametrize("shrinkage", [0, 0.3])
def test_tangent_vectors_follow_their_definition(shrinkage):
    cohort = simulated_cohort(people=4)
    matrices = [shrunk_correlation(cohort.kept_series(scan)) for scan in cohort.table["scan_id"]]
    matrices = [(1 - shrinkage) * matrix + shrinkage * np.eye(12) for matrix in matrices]
    reference = np.mean(matrices, axis=0)
    whitener = linalg.inv(linalg.sqrtm(reference))
    expected = [upper_triangle(linalg.logm(whitener @ matrix @ whitener)) for matrix in matrices]
    ours = edges.raw_edges(edges.fit_reference(cohort, shrinkage), cohort, "tangent")
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_a_completed_matrix_keeps_what_was_seen_and_stays_positive(random):
    reference, whole = (
        shrunk_correlation(random.normal(size=(30, 8)) + random.normal(size=(30, 1))) for _ in "ab"
    )
    holed = whole.copy()
    holed[:2] = holed[:, :2] = np.nan
    completed = edges.completed(holed, reference)
    np.testing.assert_allclose(completed[2:, 2:], whole[2:, 2:], atol=1e-6)
    assert np.linalg.eigvalsh(completed).min() > 0


def test_the_stored_forest_votes_as_scikit_learn_does(random):
    values, labels = random.normal(size=(80, 9)).astype("f4"), (random.random(80) < 0.3).astype(int)
    theirs = RandomForestClassifier(25, class_weight="balanced", random_state=1).fit(
        values[:60], labels[:60]
    )
    ours = forest.vote(forest.grow(values[:60], labels[:60], 25, 1), values)
    np.testing.assert_allclose(ours, theirs.predict_proba(values)[:, 1])


def test_harmonisation_removes_a_site_and_leaves_an_unseen_one(random):
    sites = np.repeat(["a", "b"], 100)
    cohort = Cohort(pd.DataFrame({"site": sites, "participant_id": range(200)}))
    values = random.normal(size=(200, 50))
    values[100:] = 2 * values[100:] + random.normal(1, 1, 50)
    values[0, 0] = np.nan
    fitted = fit_preparation(values, cohort, recipe_for("linear", harmonise=True))
    one, other = np.split(prepare(values.copy(), cohort, fitted), 2)
    assert abs(one.mean(axis=0) - other.mean(axis=0)).max() < 0.2
    assert one.std(axis=0).mean() == pytest.approx(other.std(axis=0).mean(), rel=0.03)
    unseen = prepare(values.copy(), Cohort(cohort.table.assign(site="c")), fitted)
    np.testing.assert_array_equal(unseen[1:], values[1:])
    assert unseen[0, 0] == pytest.approx(np.nanmean(values[:, 0]))


def test_columns_are_scaled_and_filled_from_training_rows():
    training = pd.DataFrame({"age": [20.0, 40] * 3, "site": ["a", "b"] * 3})
    encoding = fit_encoding(training, ["age", "site"])
    new = pd.DataFrame({"age": [50, np.nan], "site": ["a", "unseen"]})
    assert encode(new, encoding).tolist() == [[2, 0.5, -0.5], [0, 0, 0]]


def test_encoding_holds_no_text_of_fewer_than_three_participants():
    jobs = ["teacher"] * 3 + ["mayor of Bern"] * 4
    training = pd.DataFrame({"participant_id": list("abcdddd"), "job": jobs})
    assert [entry["category"] for entry in fit_encoding(training, ["job"])] == ["teacher"]
