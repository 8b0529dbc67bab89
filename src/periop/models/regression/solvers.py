"""Two fits that stay finite under separation. A design's first column is its intercept."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.special import expit

from periop.models.calibration import total_log_loss

_MOST_ITERATIONS = 100
_ROWS_AT_ONCE = 20_000
# From a prior standard deviation of 2.5 on a standardized coefficient, to next to none.
_WEAKEST_RIDGE, _STRONGEST_RIDGE = 0.16, 1e5


class Solution(NamedTuple):
    coefficients: np.ndarray
    covariance: np.ndarray
    ridge: float = 0.0


def independent_columns(design: np.ndarray) -> np.ndarray:
    """The positions of columns that no others add up to."""
    _, order, rank, _ = lapack.dpstrf(design.T @ design / len(design), tol=1e-10)
    return np.sort(order[:rank] - 1)


def fit_firth(design: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Solution:
    """Firth's penalized likelihood, then the intercept alone refitted without the penalty.

    The penalty pulls risks toward one half; the refit makes their mean the event rate again.
    """

    def objective(coefficients: np.ndarray) -> float:
        logits = design @ coefficients
        volume = np.linalg.slogdet(_information(design, weights, logits))[1]
        return total_log_loss(logits, labels, weights) - volume / 2

    coefficients = _start(design, labels, weights)
    value = objective(coefficients)
    for _ in range(_MOST_ITERATIONS):
        logits = design @ coefficients
        risks = expit(logits)
        covariance = _inverse(_information(design, weights, logits))
        leverage = weights * risks * (1 - risks) * ((design @ covariance) * design).sum(axis=1)
        score = design.T @ (weights * (labels - risks) + leverage * (0.5 - risks))
        # The penalty acts as half an event and half a non-event, weighted by leverage, on each row.
        step = _inverse(_information(design, weights + leverage, logits)) @ score
        if step @ score < 1e-9:
            break
        coefficients, value = _downhill(objective, coefficients, step, value)
    for _ in range(_MOST_ITERATIONS):
        risks = expit(design @ coefficients)
        shift = weights @ (labels - risks) / (weights @ (risks * (1 - risks)))
        coefficients[0] += np.clip(shift, -1, 1)
        if abs(shift) < 1e-10:
            break
    return Solution(coefficients, covariance)


def fit_ridge(
    design: np.ndarray, labels: np.ndarray, weights: np.ndarray, given_ridge: float | None
) -> Solution:
    """Ridge regression; unless given, the penalty maximizes the approximate marginal likelihood."""
    penalized = np.r_[0.0, np.ones(design.shape[1] - 1)]
    ridge = given_ridge or max(penalized.sum() / 2, 1.0)

    def objective(coefficients: np.ndarray) -> float:
        penalty = ridge * (penalized @ coefficients**2) / 2
        return total_log_loss(design @ coefficients, labels, weights) + penalty

    coefficients = _start(design, labels, weights)
    for _ in range(_MOST_ITERATIONS):
        information = _information(design, weights, design @ coefficients)
        covariance = _inverse(information + np.diag(ridge * penalized))
        # The curvature is the costly part, so each one serves several steps.
        value = objective(coefficients)
        for _ in range(8):
            residuals = weights * (labels - expit(design @ coefficients))
            score = design.T @ residuals - ridge * penalized * coefficients
            step = covariance @ score
            coefficients, value = _downhill(objective, coefficients, step, value)
        wanted = ridge
        if given_ridge is None:
            effective_terms = penalized @ (1 - ridge * covariance.diagonal())
            wanted = effective_terms / (penalized @ coefficients**2 + 1e-12)
            wanted = float(np.clip(wanted, _WEAKEST_RIDGE, _STRONGEST_RIDGE))
        if step @ score < 1e-6 and abs(np.log(wanted / ridge)) < 0.1:
            break
        ridge = wanted
    return Solution(coefficients, covariance, ridge)


def _start(design: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rate = np.average(labels, weights=weights)
    return np.r_[np.log(rate / (1 - rate)), np.zeros(design.shape[1] - 1)]


def _information(design: np.ndarray, weights: np.ndarray, logits: np.ndarray) -> np.ndarray:
    roots = np.sqrt(weights * expit(logits) * expit(-logits))
    information = 1e-10 * np.eye(design.shape[1])
    for start in range(0, len(design), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        scaled = design[rows] * roots[rows, None]
        information += scaled.T @ scaled
    return information


def _inverse(matrix: np.ndarray) -> np.ndarray:
    return cho_solve(cho_factor(matrix), np.eye(len(matrix)))


def _downhill(
    objective: Callable[[np.ndarray], float], start: np.ndarray, step: np.ndarray, value: float
) -> tuple[np.ndarray, float]:
    """Take the step, halved until it helps."""
    for halvings in range(30):
        moved = start + step / 2**halvings
        if (reached := objective(moved)) <= value + 1e-10 * abs(value):
            return moved, reached
    return start, value
