import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from periop.evaluation.fitting.thresholds import choose_threshold
from periop.study.validation import ThresholdRule

ROWS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6)), max_size=25).map(
    lambda rows: np.array([*rows, (0, 2), (1, 3)], float).T
)


def measures(label, score, threshold):
    flagged = score >= threshold
    caught, events = label[flagged].sum(), label.sum()
    sensitivity, specificity = caught / events, (~flagged[label == 0]).mean()
    return {
        "youden": sensitivity + specificity,
        "f1": 2 * caught / (flagged.sum() + events),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": caught / flagged.sum(),
        "alert_rate": flagged.mean(),
    }


@given(ROWS, st.sampled_from(["youden", "f1"]))
def test_best_points_match_brute_force(rows, rule):
    label, score = rows
    chosen = choose_threshold(ThresholdRule(rule=rule), label, score)
    best = max(measures(label, score, each)[rule] for each in score)
    assert measures(label, score, chosen)[rule] == pytest.approx(best)


@given(ROWS, st.sampled_from(["sensitivity", "specificity", "precision", "alert_rate"]))
def test_targets_match_brute_force(rows, rule):
    label, score = rows
    reached = {each: measures(label, score, each)[rule] for each in score}
    met = [
        t
        for t, value in reached.items()
        if (value <= 0.6 if rule == "alert_rate" else value >= 0.6)
    ]
    expected = (max if rule == "sensitivity" else min)(met, default=None)
    assert choose_threshold(ThresholdRule(rule=rule, target=0.6), label, score) == expected
