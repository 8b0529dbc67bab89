"""Two fits that stay finite under separation. A design's first column is its intercept."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.special import expit

from periop.models.likelihood import Likelihood, fit_logistic

_MOST_ITERATIONS = 100
# From a prior standard deviation of 2.5 on a standardized coefficient, to next to none.
_WEAKEST_RIDGE, _STRONGEST_RIDGE = 0.16, 1e5


class Solution(NamedTuple):
    coefficients: np.ndarray
    covariance: np.ndarray


def independent_columns(design: np.ndarray) -> np.ndarray:
    """The positions of columns that no others add up to."""
    _, order, rank, _ = lapack.dpstrf(design.T @ design / len(design), tol=1e-10)
    return np.sort(order[:rank] - 1)


def fit_firth(design: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Solution:
    """Firth's penalized likelihood, then the intercept alone refitted without the penalty.

    The penalty pulls risks toward one half; the refit makes their mean the event rate again.
    """
    rows, events, flat = weights[None], (weights * labels)[None], np.zeros((design.shape[1],) * 2)
    plain, coefficients = Likelihood(design, rows, events, flat), _start(design, labels, weights)
    for _ in range(_MOST_ITERATIONS):
        risks = expit(plain.logits(coefficients))
        covariance = _covariance(plain, risks)
        leverage = rows * risks * (1 - risks) * ((design @ covariance) * design).sum(axis=1)
        # The penalty acts as half an event and half a non-event, weighted by leverage, on each row.
        padded = Likelihood(design, rows + leverage, events + leverage / 2, flat)
        moved, _, gain = padded.step(coefficients, _covariance(padded, risks))
        if gain[0] < 1e-9:
            break
        coefficients = moved
    shift = fit_logistic(design[:, :1], plain.logits(coefficients), rows, events, np.zeros(1))
    coefficients[0, 0] += shift[0, 0]
    return Solution(coefficients[0], covariance)


def fit_ridge(
    design: np.ndarray, labels: np.ndarray, weights: np.ndarray, given_ridge: float | None
) -> Solution:
    """Ridge regression; unless given, the penalty maximizes the approximate marginal likelihood."""
    penalized = np.r_[0.0, np.ones(design.shape[1] - 1)]
    ridge = given_ridge or max(penalized.sum() / 2, 1.0)
    coefficients = _start(design, labels, weights)
    for _ in range(_MOST_ITERATIONS):
        fit = Likelihood(
            design, weights[None], (weights * labels)[None], np.diag(ridge * penalized)
        )
        covariance = _covariance(fit, expit(fit.logits(coefficients)))
        # The curvature is the costly part, so each one serves several steps.
        for _ in range(8):
            coefficients, _, gain = fit.step(coefficients, covariance)
        wanted = ridge
        if given_ridge is None:
            effective_terms = penalized @ (1 - ridge * covariance.diagonal())
            wanted = effective_terms / (penalized @ coefficients[0] ** 2 + 1e-12)
            wanted = float(np.clip(wanted, _WEAKEST_RIDGE, _STRONGEST_RIDGE))
        if gain[0] < 1e-6 and abs(np.log(wanted / ridge)) < 0.1:
            break
        ridge = wanted
    return Solution(coefficients[0], covariance)


def _start(design: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rate = np.average(labels, weights=weights)
    return np.r_[np.log(rate / (1 - rate)), np.zeros(design.shape[1] - 1)][None]


def _covariance(fit: Likelihood, risks: np.ndarray) -> np.ndarray:
    identity = np.eye(len(fit.penalty))
    return cho_solve(cho_factor(fit.information(risks)[0] + 1e-10 * identity), identity)
