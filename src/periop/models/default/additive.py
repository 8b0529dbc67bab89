"""A smooth curve for each predictor, added up: logistic regression with an adaptive ridge."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from scipy.special import expit

from periop.models.default.basis import Basis
from periop.models.default.training import BAGS, Training

_LOGIT_VARIANCES = 0.25 * 3.0 ** np.arange(8)
_MOST_REWEIGHTINGS = 6
_MOST_ITERATIONS = 10
_WORTHWHILE = 1 - 3e-4


@dataclass(frozen=True)
class Curves:
    """In bag `b`, predictor `j`'s code `c` adds `heights[b, starts[j] + steps[j, c]]`."""

    steps: np.ndarray
    starts: np.ndarray
    heights: np.ndarray

    def centered(self, slope: float, background: np.ndarray) -> tuple[Self, np.ndarray]:
        """The curves times `slope` less their means over the background codes; the means' sums."""
        shares = np.array([np.bincount(column, minlength=256) for column in background])
        means = (self._by_code * shares[: len(self.steps)]).sum(axis=2) / background.shape[1]
        sizes = np.diff(np.r_[self.starts, self.heights.shape[1]]).astype(np.int64)
        heights = slope * (self.heights - np.repeat(means, sizes, axis=1))
        return type(self)(self.steps, self.starts, heights), slope * means.sum(axis=1)

    def logits(self, codes: np.ndarray) -> np.ndarray:
        """Each bag's sum of curves: (bags, rows)."""
        return _summed(self._by_code, codes)

    def contributions(self, codes: np.ndarray) -> np.ndarray:
        """Each curve, summed over the bags: (predictors, rows)."""
        return np.take_along_axis(self._over_bags, codes[: len(self.steps)], axis=1)

    @cached_property
    def _by_code(self) -> np.ndarray:
        return np.ascontiguousarray(self.heights[:, self.starts[:, None] + self.steps])

    @cached_property
    def _over_bags(self) -> np.ndarray:
        return self._by_code.sum(axis=0)


class _Fit(NamedTuple):
    loss: float
    ridges: np.ndarray
    coefficients: np.ndarray
    logits: np.ndarray


def fit_additive(
    training: Training, matrix: np.ndarray, is_text: np.ndarray
) -> tuple[Curves, np.ndarray]:
    """The curves, which add to the base logit, and the training rows' logits (bags, rows).

    While the held-out loss falls, the ridge is first loosened for all predictors alike, and then
    shifted from those that matter onto those that do not.
    """
    basis = Basis.of(training.codes[: len(is_text)], matrix, is_text)
    shape = BAGS, len(basis.spread)

    def refitted(fit: _Fit, ridges: np.ndarray) -> _Fit:
        coefficients, logits = fit.coefficients.copy(), fit.logits.copy()
        training.each_bag(
            lambda bag: _descend(
                basis, training.labels, training.bag_weights(bag), ridges[bag],
                coefficients[bag], logits[bag],
            )
        )  # fmt: skip
        return _Fit(training.loss(training.held_out(logits)), ridges, coefficients, logits)

    flat = np.full((BAGS, len(matrix)), training.base_logit)
    fit = _Fit(np.inf, np.ones(shape), np.zeros(shape), flat)
    for variance in _LOGIT_VARIANCES:
        trial = refitted(fit, np.full(shape, max(basis.spread[1:].sum(), 1) / variance))
        if trial.loss > fit.loss * _WORTHWHILE:
            break
        fit = trial
    even = fit.ridges
    for turn in range(1, _MOST_REWEIGHTINGS + 1):
        relevance = np.array([_relevance(basis, learned) for learned in fit.coefficients])
        trial = refitted(fit, even / (0.75**turn * relevance))
        if trial.loss > fit.loss * _WORTHWHILE:
            break
        fit = trial
    if fit.loss > training.loss(flat[0]):
        fit = fit._replace(coefficients=np.zeros(shape), logits=flat)
    return Curves(basis.steps, basis.starts, (basis.terms @ fit.coefficients.T).T), fit.logits


def _relevance(basis: Basis, coefficients: np.ndarray) -> np.ndarray:
    """For each term, its predictor's effect beside what noise would give it; about 1 on average."""
    spread = np.r_[0, basis.spread[1:]]
    found = np.bincount(basis.owners, spread * coefficients**2)
    by_chance = np.bincount(basis.owners, spread**2) + 1e-12
    strength = (found / by_chance)[basis.owners] ** 0.75
    return 0.1 + 0.9 * strength * spread.sum() / ((strength * spread).sum() + 1e-30)


def _descend(
    basis: Basis,
    labels: np.ndarray,
    weights: np.ndarray,
    ridges: np.ndarray,
    coefficients: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Preconditioned conjugate gradients, in place. No BLAS, whose sums vary with its threads.

    The Newton step of `likelihood.py` would cost the square of the thousands of terms.
    """
    penalty = np.r_[1.0, ridges[1:]]
    direction = previous = np.zeros_like(coefficients)
    previous_size = np.inf
    risks = expit(logits)
    # Predictors overlap, so a term's own curvature overstates what it can add to the others.
    unshared = np.r_[1.0, 0.1 * basis.spread[1:]]
    scale = (weights * risks * (1 - risks)).sum() * unshared + penalty
    for _ in range(_MOST_ITERATIONS):
        downhill = basis.transposed_times(weights * (labels - risks)) - penalty * coefficients
        scaled = downhill / scale
        size = (downhill * scaled).sum()
        if size < 1:
            return
        direction = scaled + max(0, (size - (scaled * previous).sum()) / previous_size) * direction
        previous, previous_size = downhill, size
        change = basis.times(direction)
        curvature = (weights * risks * (1 - risks) * change**2).sum()
        step = (downhill * direction).sum() / (curvature + (penalty * direction**2).sum())
        # Newton's step overshoots where risks are small, so no logit may move far at once.
        step /= max(1.0, np.abs(step * change).max() / 3)
        coefficients += step * direction
        logits += step * change
        risks = expit(logits)


@njit(cache=True, nogil=True)
def _summed(by_code: np.ndarray, codes: np.ndarray) -> np.ndarray:
    logits = np.zeros((len(by_code), codes.shape[1]))
    for bag in range(len(by_code)):
        for index in range(by_code.shape[1]):
            curve, column, out = by_code[bag, index], codes[index], logits[bag]
            for row in range(len(column)):
                out[row] += curve[column[row]]
    return logits
