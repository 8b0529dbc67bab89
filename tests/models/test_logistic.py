import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from periop.models.regression import Logistic

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(4000, 3)).astype(np.float32).astype(float)
Y = (POINTS @ [1, -0.5, 0] - 1 + RANDOM.logistic(size=4000) > 0).astype(int)


def test_ridge_is_scikit_learns_on_standardized_columns():
    X, y = POINTS[:200], Y[:200]
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    theirs = LogisticRegression(C=0.1, tol=1e-10).fit(standard, y).decision_function(standard)
    np.testing.assert_allclose(
        Logistic(C=0.1, knots=0).fit(X, y).decision_function(X), theirs, atol=1e-4
    )


def test_firths_fit_maximizes_the_penalized_likelihood_under_separation():
    x = np.linspace(-2, 3, 30).astype(np.float32).astype(float)
    y, design = (x > 1.5).astype(int), np.column_stack([np.ones(30), x])

    def badness(beta):
        logits = design @ beta
        information = design.T * expit(logits) * expit(-logits) @ design
        return np.sum(np.logaddexp(0, logits) - y * logits) - np.linalg.slogdet(information)[1] / 2

    model = Logistic(method="firth", knots=0).fit(x[:, None], y)
    assert model.coefficients_[0] == pytest.approx(minimize(badness, [0, 0]).x[1], rel=1e-3)
    assert model.predict_proba(x[:, None])[:, 1].mean() == pytest.approx(y.mean())


def test_odds_ratios_agree_with_statsmodels_given_many_events():
    odds = Logistic(knots=0).fit(POINTS, Y).exhibits()[0].table
    theirs = sm.Logit(Y, sm.add_constant(POINTS)).fit(disp=False)
    quartiles = np.diff(np.quantile(POINTS, [0.25, 0.75], axis=0), axis=0).T
    expected = np.exp(np.column_stack([theirs.params, theirs.conf_int()])[1:] * quartiles)
    np.testing.assert_allclose(odds["Odds ratio", "low", "high"], expected, rtol=0.01)


def test_splines_follow_a_u_shape():
    y = (2 * POINTS[:, 0] ** 2 - 3 + np.random.default_rng(1).logistic(size=4000) > 0).astype(int)
    curved, straight = (Logistic(knots=k).fit(POINTS[:2000], y[:2000]) for k in ("auto", 0))
    assert roc_auc_score(y[2000:], curved.decision_function(POINTS[2000:])) > 0.85
    assert roc_auc_score(y[2000:], straight.decision_function(POINTS[2000:])) < 0.6


def test_the_printed_equation_gives_the_logit():
    model = Logistic(knots=0).fit(pl.DataFrame(POINTS), Y)
    intercept, *slopes = model.exhibits()[1].table["Coefficient"].cast(float)
    np.testing.assert_allclose(
        intercept + POINTS @ slopes, model.decision_function(POINTS), atol=1e-6
    )
