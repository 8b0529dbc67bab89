"""The one logistic optimizer: Newton's method, for one fit or for many resamples at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_ROWS_AT_ONCE = 20_000
_MOST_HALVINGS = 60
_FEW_TERMS = 8


def log_loss(logits: np.ndarray, rows: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Summed over the last axis, for `events` among `rows` at each logit."""
    shared = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    return (rows * shared - events * logits).sum(axis=-1)


@dataclass(frozen=True)
class Likelihood:
    """A penalized logistic likelihood. Its methods take coefficients of shape (fits, terms).

    Args:
        design: The terms' values, (points, terms).
        rows: How many rows each point stands for in each fit, (fits, points).
        events: How many of those rows had the outcome.
        penalty: The precision of a normal prior around zero, (terms, terms).
        offset: What is added to each point's logit.
    """

    design: np.ndarray
    rows: np.ndarray
    events: np.ndarray
    penalty: np.ndarray
    offset: np.ndarray | float = 0.0

    def logits(self, coefficients: np.ndarray) -> np.ndarray:
        return _product(coefficients, self.design.T) + self.offset

    def loss(self, coefficients: np.ndarray, logits: np.ndarray) -> np.ndarray:
        prior = (coefficients @ self.penalty * coefficients).sum(axis=1) / 2
        return log_loss(logits, self.rows, self.events) + prior

    def information(self, risks: np.ndarray) -> np.ndarray:
        """The curvature of the loss, (fits, terms, terms)."""
        variances = self.rows * risks * (1 - risks)
        if len(variances) > 1:
            return (variances @ self._products).reshape(-1, *self.penalty.shape) + self.penalty
        total = self.penalty.copy()
        for start in range(0, len(self.design), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            scaled = self.design[block] * np.sqrt(variances[0, block, None])
            total += scaled.T @ scaled
        return total[None]

    def step(
        self, coefficients: np.ndarray, covariance: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One Newton step, halved until it helps. A wide fit reuses a `covariance`, to save time.

        Returns:
            The new coefficients; and for the whole step, the largest change of any logit and
            twice the gain that it promised.
        """
        logits = self.logits(coefficients)
        risks = 1 / (1 + np.exp(-np.maximum(logits, -700)))
        score = _product(self.events - self.rows * risks, self.design) - coefficients @ self.penalty
        step = _solved(self.information(risks), score) if covariance is None else score @ covariance
        change = _product(step, self.design.T)
        size, share = np.abs(change).max(axis=1), np.ones((len(step), 1))
        # With the true curvature, a step that moves no logit by over 1 always helps.
        if covariance is not None or (size > 1).any():
            allowed = self.loss(coefficients, logits) * (1 + 1e-10)
            for _ in range(_MOST_HALVINGS):
                worse = self.loss(coefficients + share * step, logits + share * change) > allowed
                if not worse.any():
                    break
                share[worse] /= 2
        return coefficients + share * step, size, (step * score).sum(axis=1)

    def maximize(self, start: np.ndarray) -> np.ndarray:
        """Each fit's coefficients, from one `start`; NaN where no finite fit exists."""
        tolerance, steps = (1e-6, 200) if len(self.rows) == 1 else (1e-2, 25)
        fits = np.tile(start.astype(float), (len(self.rows), 1))
        active, left = np.arange(len(fits)), self
        for _ in range(steps):
            fits[active], size, _ = left.step(fits[active])
            if not (moving := size > tolerance).any():
                return fits
            if not moving.all():
                active = active[moving]
                counts = self.rows[active], self.events[active]
                left = Likelihood(self.design, *counts, self.penalty, self.offset)
        fits[active] = np.nan
        return fits

    @cached_property
    def _products(self) -> np.ndarray:
        return (self.design[:, :, None] * self.design[:, None, :]).reshape(len(self.design), -1)


def fit_logistic(
    design: np.ndarray,
    offset: np.ndarray | float,
    rows: np.ndarray,
    events: np.ndarray,
    start: np.ndarray,
    ridge: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Coefficients (fits, terms) from counts (fits, points); NaN where no finite fit exists."""
    return Likelihood(design, rows, events, np.eye(len(start)) * ridge, offset).maximize(start)


def _solved(information: np.ndarray, score: np.ndarray) -> np.ndarray:
    identity = np.eye(score.shape[1])
    information += 1e-14 * identity
    singular = ~(np.linalg.det(information) > 0)
    information[singular] = identity
    step = np.linalg.solve(information, score[:, :, None])[:, :, 0]
    step[singular] = np.nan
    return step


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    # A threaded BLAS would make a calibration's last digits depend on the number of threads.
    if len(left) == 1 and min(right.shape) <= _FEW_TERMS:
        return np.einsum("ij,jk->ik", left, right)
    return left @ right
