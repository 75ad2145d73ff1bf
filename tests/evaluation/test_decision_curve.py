import numpy as np
import pandas as pd
import pytest

from boldcast.evaluation.decision_curve import decision_curve
from boldcast.evaluation.metrics import weighted_metrics


def test_net_benefit_by_hand():
    chances = [0.9, 0.6, 0.1, np.nan, 0.7, 0.3, 0.2, 0.1, 0.1, 0.1]
    table = pd.DataFrame({"cohort": "a", "label": [1] * 4 + [0] * 6, "probability": chances})
    at_a_quarter = decision_curve(table).set_index("threshold").loc[0.25]
    assert at_a_quarter["net_benefit"] == pytest.approx(0.2 - 0.2 / 3)
    assert at_a_quarter["treat_all"] == pytest.approx(0.4 - 0.6 / 3)


def test_an_uncertain_answer_covers_either_outcome():
    answers = ["remit", "uncertain", "not remit", "not remit", "uncertain"]
    table = pd.DataFrame({"label": [1, 1, 1, 0, 0], "answer": answers})
    found = weighted_metrics(table.assign(probability=0.5, threshold=0.5), np.ones((1, 5)))
    assert (found["conformal_coverage"].item(), found["decided"].item()) == (0.8, 0.6)
