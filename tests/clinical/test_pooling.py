import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldcast.clinical import equate
from boldcast.clinical.pooling import fit_pooling, pooled, validity
from boldcast.clinical.scales import RANGES, SCALES
from boldcast.clinical.taxonomy import DEFAULT, read_taxonomy
from boldcast.study.errors import StudyError

scores = st.lists(st.integers(0, 8), min_size=3, max_size=40).filter(lambda own: len(set(own)) > 1)


def test_equating_on_a_worked_case():
    source, target = [0, 0, 1, 2], [1, 2, 2, 4]
    np.testing.assert_allclose(
        equate(source, target, "equipercentile", (0, 2), (0, 4)), [1.5, 2.25, 4]
    )
    np.testing.assert_allclose(equate([0, 2], [1, 5], "linear", (0, 2), (0, 6)), [1, 3, 5])
    with pytest.raises(ValueError, match="from 0 to 1"):
        equate(source, target, "linear", (0, 1), (0, 4))


@given(scores, scores, st.sampled_from(["linear", "equipercentile"]))
def test_equating_never_falls_and_takes_a_scale_to_itself(source, target, method):
    assert (np.diff(equate(source, target, method, (0, 8), (0, 8))) >= 0).all()
    np.testing.assert_allclose(
        equate(source, source, method, (0, 8), (0, 8))[source], source, atol=1e-9
    )


@pytest.mark.real_data
@pytest.mark.parametrize("method", ["linear", "equipercentile"])
def test_equating_matches_r(real_data, method):
    folder = real_data / "clinical"
    act = pd.read_csv(folder / "actmath.csv")
    found = equate(
        *(act["scale"].repeat(act[n]) for n in ("xcount", "ycount")), method, (0, 40), (0, 40)
    )
    np.testing.assert_allclose(
        found, pd.read_csv(folder / "oracle_actmath_x_to_y.csv")[method], atol=1e-6
    )
    pairs = pd.read_csv(folder / "ds005917/phenotype/phenotype.tsv", sep="\t")[
        ["MADRS_Total", "HAM17_Total"]
    ]
    found = equate(*pairs.dropna().to_numpy().T, method, (0, 60), (0, 52))
    np.testing.assert_allclose(
        found, pd.read_csv(folder / "oracle_ds005917_madrs_to_hamd17.csv")[method], atol=1e-6
    )


def test_the_scales_have_their_published_totals_and_the_taxonomy_has_every_symptom():
    totals = {
        "hamd17": (0, 52),
        "madrs": (0, 60),
        "qids": (0, 27),
        "phq9": (0, 27),
        "ymrs": (0, 60),
        "qlesq": (14, 70),
    }
    assert {key: RANGES[key] for key in SCALES} == totals
    taxonomy = read_taxonomy(DEFAULT)
    listed = {q["question"] for own in taxonomy.values() for q in own}
    assert all(
        listed >= set(SCALES[key].item_measures) for key in ("hamd17", "madrs", "qids", "phq9")
    )
    assert "madrs_09" in [q["question"] for q in taxonomy["mood/guilt"]]


def own_taxonomy(folder, text):
    (folder / "t.yaml").write_text(text)
    return read_taxonomy(folder / "t.yaml")


def test_two_scales_become_one_feature_on_the_wider(tmp_path, random):
    taxonomy = own_taxonomy(
        tmp_path, "mood: [madrs_01, {question: joy, range: [1, 3], flags: [reversed]}]"
    )
    level = random.uniform(0, 1, 400)
    table = pd.DataFrame({"madrs_01": np.floor(7 * level), "joy": 3 - np.floor(3 * level)})
    table.loc[:199, "joy"] = table.loc[200:, "madrs_01"] = np.nan
    pooling = fit_pooling(table, taxonomy)
    feature = pooled(table, pooling)["mood"]
    assert (
        feature[:200].equals(table["madrs_01"][:200])
        and np.corrcoef(feature[200:], level[200:])[0, 1] > 0.9
    )
    assert validity(table, pooling)["passed"].all()
    unrelated = table.assign(joy=random.integers(1, 4, 400))
    assert not validity(unrelated, fit_pooling(unrelated, taxonomy))["passed"].any()


def test_normal_scores_are_equated_linearly_and_binary_ones_binarise_the_rest(tmp_path, random):
    text = """
    total: [{question: a, range: [0, 100]}, {question: b, range: [0, 80]}]
    plan: [{question: c, range: [0, 1]}, {question: d, range: [0, 1]},
           {question: madrs_10, present_from: 4}]
    more: {plan: [{question: c, range: [0, 1], flags: [past]}]}
    """
    columns = {"a": random.normal(50, 9, 80).round(), "b": random.normal(40, 7, 80).round()}
    columns |= {
        name: random.integers(0, top, 80) for name, top in (("c", 2), ("d", 2), ("madrs_10", 7))
    }
    pooling = fit_pooling(pd.DataFrame(columns), own_taxonomy(tmp_path, text))
    assert pooling["total"]["b"]["how"] == "linear" and "more/plan (past)" in pooling
    assert pooling["plan"]["madrs_10"]["table"] == [0, 0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [own]", "give own its range"),
        ("a: [{question: madrs_01, also: b}]", "no category"),
        ("a: 3", "must hold"),
    ],
)
def test_a_wrong_taxonomy_is_refused(tmp_path, text, message):
    with pytest.raises(StudyError, match=message):
        own_taxonomy(tmp_path, text)
