import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics as reference

from periop.evaluation.binary import calibration, metrics
from periop.evaluation.ranking import Ranking
from tests.evaluation.samples import predictions

RISK = [0.05, 0.1, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 0.9]
LABEL = [0, 0, 0, 1, 0, 0, 1, 0, 1, 1]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("auroc", 0.8333),
        ("calibration_slope", 1.0724),
        ("calibration_intercept", 0.0316),
        ("oe_ratio", 1.0127),
        ("brier", 0.15725),
    ],
)
def test_worked_example(metric, expected):
    assert metrics.METRICS[metric](LABEL, RISK) == pytest.approx(expected, abs=5e-5)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=2, max_size=40))
def test_tied_scores_agree_with_scikit_learn(rows):
    label, score = np.array([(0, 2), (1, 3), *rows]).T
    assert metrics.auroc(label, score) == pytest.approx(reference.roc_auc_score(label, score))
    assert metrics.auprc(label, score) == pytest.approx(
        reference.average_precision_score(label, score)
    )


def test_losses_agree_with_scikit_learn_even_at_certainty():
    label, risk = [*LABEL, 1, 0], [*RISK, 0.0, 0.0]
    assert metrics.log_loss(label, risk) == pytest.approx(reference.log_loss(label, risk))
    assert metrics.brier(label, risk) == pytest.approx(reference.brier_score_loss(label, risk))


@pytest.mark.parametrize("distortion", [(0, 1), (6, 1), (0, 8), (-3, 0.05)])
def test_calibration_agrees_with_statsmodels(distortion):
    frame = predictions()
    label, values = frame["label"].to_numpy(), logit(frame["risk"].to_numpy())
    values = np.clip(distortion[0] + distortion[1] * values, -20, 20)
    line = sm.Logit(label, sm.add_constant(values)).fit(disp=0)
    assert metrics.calibration_slope(label, expit(values)) == pytest.approx(
        line.params[1], rel=1e-5
    )
    intercept = metrics.calibration_intercept(label, expit(values))
    assert expit(values + intercept).sum() == pytest.approx(label.sum())


def test_the_smoothed_curve_is_a_natural_spline_fit():
    from patsy import cr

    frame = predictions(4000)
    label, risk = frame["label"].to_numpy(), frame["risk"].to_numpy()
    values = logit(risk)
    knots = calibration.fit_curve(label, values).knots
    basis = np.asarray(cr(values, knots=knots[1:-1], lower_bound=knots[0], upper_bound=knots[-1]))
    observed = sm.GLM(label, basis, sm.families.Binomial()).fit().fittedvalues
    assert metrics.ici(label, risk) == pytest.approx(np.abs(observed - risk).mean(), abs=1e-4)


def test_ici_finds_a_planted_gap():
    random = np.random.default_rng(1)
    risk = random.uniform(0.05, 0.6, 40_000)
    assert metrics.ici(random.random(len(risk)) < risk, risk) < 0.005
    assert metrics.ici(random.random(len(risk)) < risk * 1.3, risk) == pytest.approx(
        0.3 * risk.mean(), abs=0.005
    )


def test_recalibration_leaves_the_auroc_unchanged():
    frame = predictions(tied=True)
    moved = expit(0.4 + 0.7 * logit(frame["risk"].to_numpy()))
    assert metrics.auroc(frame["label"], moved) == metrics.auroc(frame["label"], frame["risk"])


@pytest.mark.parametrize("label", [[], [0, 0, 0], [1, 1, 1]])
@pytest.mark.parametrize(
    "metric", ["auroc", "auprc", "calibration_slope", "calibration_intercept", "ici"]
)
def test_one_class_is_undefined(metric, label):
    assert np.isnan(metrics.METRICS[metric](label, [0.1, 0.2, 0.3][: len(label)]))


@pytest.mark.parametrize("risk", [[0.1, 0.2, 0.3, 0.4], [0.3] * 4, [0.1, 0.2, 0.2, 0.4]])
def test_a_slope_needs_overlapping_risks(risk):
    assert np.isnan(metrics.calibration_slope([0, 0, 1, 1], risk))


def test_net_benefit_agrees_with_dcurves():
    from dcurves import dca

    assert metrics.net_benefit(LABEL, RISK, [0.25]) == pytest.approx([0.2])
    thresholds = [0.1, 0.2, 0.45, 0.8]
    theirs = dca(pd.DataFrame({"y": LABEL, "p": RISK}), "y", ["p"], thresholds)
    expected = theirs[theirs["model"] == "p"]["net_benefit"].to_numpy()
    assert metrics.net_benefit(LABEL, RISK, thresholds) == pytest.approx(expected)


def test_a_drawn_roc_curve_is_true_and_pools_rows():
    frame = predictions(300)
    ranking = Ranking(frame["label"].to_numpy(), frame["score"].to_numpy())
    false_rate, sensitivity, _ = ranking.curve()
    exact = reference.roc_curve(frame["label"], frame["score"], drop_intermediate=False)[:2]
    assert set(zip(false_rate, sensitivity, strict=True)) <= set(zip(*exact, strict=True))
    rows = false_rate * ranking.others + sensitivity * ranking.events
    assert np.diff(rows.round(), prepend=0).min() >= 5
