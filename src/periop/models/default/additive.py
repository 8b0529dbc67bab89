"""A smooth curve for each predictor, added up: ridge logistic regression on binned values."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse
from scipy.special import expit, ndtri

from periop.models.default.bins import MISSING
from periop.models.default.training import BAGS, Training

_STEPS = 24
_KNOTS = np.linspace(-2, 2, 6)
_MOST_ITERATIONS = 40
# Prior variances, beside 1 for a straight line in the normal score.
PRIOR = {"raw": 1.0, "bend": 0.5, "missing": 1.0, "level": 2.0}


class Additive(NamedTuple):
    """curves (bags, predictors, 256) gives each code's part of the logit, beside `intercepts`."""

    curves: np.ndarray
    intercepts: np.ndarray
    logits: np.ndarray


def fit_additive(training: Training, matrix: np.ndarray, is_text: np.ndarray) -> Additive:
    """Loosen the ridge step by step for as long as the bags' held-out loss falls."""
    codes = training.codes[: len(is_text)]
    slots, basis, spread = _design(codes, matrix, is_text)
    starts = slots.min(axis=1)
    steps = np.take_along_axis((slots - starts[:, None]).astype(np.uint8), codes, axis=1)
    design = _Design(np.ascontiguousarray(steps.T), starts.astype(np.uint32), basis, spread)
    coefficients = np.zeros((BAGS, basis.shape[1]))
    logits = np.full((BAGS, codes.shape[1]), training.base_logit)

    def refit(bag: int) -> None:
        weights = training.bag_weights(bag)
        _descend(design, training.labels, weights, ridge, coefficients[bag], logits[bag])

    best = training.loss(logits[0]), coefficients.copy(), logits.copy()
    for logit_variance in 0.25 * 3.0 ** np.arange(8):
        ridge = max(spread[1:].sum(), 1.0) / logit_variance
        training.each_bag(refit)
        loss = training.loss(training.held_out(logits))
        if loss > best[0] * (1 - 3e-4):
            break
        best = loss, coefficients.copy(), logits.copy()
    _, coefficients, logits = best
    return Additive(
        (basis @ coefficients.T).T[:, slots], np.full(BAGS, training.base_logit), logits
    )


class _Design:
    """The design matrix, as a look-up of each row's steps in a small basis."""

    def __init__(
        self, steps: np.ndarray, starts: np.ndarray, basis: sparse.csr_array, spread: np.ndarray
    ) -> None:
        self.steps, self.starts, self.basis, self.spread = steps, starts, basis, spread
        self.transposed = basis.T.tocsr()

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        return _looked_up(self.steps, self.starts, self.basis @ coefficients)

    def transposed_times(self, residuals: np.ndarray) -> np.ndarray:
        return self.transposed @ _tallied(self.steps, self.starts, residuals, self.basis.shape[0])


def _design(
    codes: np.ndarray, matrix: np.ndarray, is_text: np.ndarray
) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
    """Each code's row of the basis (predictors, 256), the basis, and its terms' mean squares.

    The first term is the intercept.
    """
    slots = np.empty((len(codes), 256), np.int64)
    blocks, spreads, start = [], [np.ones(1)], 0
    for index, column in enumerate(codes):
        shares = np.bincount(column, minlength=256) / len(column)
        if is_text[index]:
            steps = np.maximum(np.cumsum(shares > 0) - 1, 0)
            block = sparse.eye_array(steps[-1] + 1) * np.sqrt(PRIOR["level"])
            spread = PRIOR["level"] * shares[shares > 0]
        else:
            sums = np.bincount(column, matrix[:, index].astype(np.float64), 256)
            steps, block, spread = _curve_basis(
                shares, sums / len(column), column, matrix[:, index]
            )
        slots[index] = start + steps
        start += block.shape[0]
        blocks.append(block)
        spreads.append(spread)
    intercept = (np.arange(start) < blocks[0].shape[0])[:, None].astype(float)
    basis = sparse.hstack([sparse.coo_array(intercept), sparse.block_diag(blocks)], format="csr")
    return slots, basis, np.concatenate(spreads)


def _curve_basis(
    shares: np.ndarray, sums: np.ndarray, column: np.ndarray, raw: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lines in the value and in its normal score, ramps that bend them, and a missing term."""
    present = shares[:MISSING]
    known = max(present.sum(), 1e-12)
    scores = ndtri(np.clip((present.cumsum() - present / 2) / known, 1e-3, 1 - 1e-3))
    wanted = np.arange(MISSING) if np.count_nonzero(present) <= _STEPS else np.round(scores * 4)
    steps = np.r_[0, np.cumsum((np.diff(wanted) > 0) & (present[1:] > 0))]
    steps = np.r_[steps, steps[-1] + 1]
    mass = np.bincount(steps, shares)
    filled = np.maximum(mass[:-1], 1e-12)
    score = np.bincount(steps[:-1], present * scores) / filled
    given = ~np.isnan(raw)
    value = np.bincount(steps[column[given]], raw[given], len(mass))[:-1] / len(raw) / filled
    inner = np.abs(score) < 2.4
    if inner.sum() > 2:
        value = np.clip(value, value[inner].min(), value[inner].max())
    terms = np.column_stack([score, value, np.clip(score[:, None] - _KNOTS, -0.4, 0.4)])
    terms -= (mass[:-1, None] * terms).sum(axis=0) / known
    deviation = np.sqrt((mass[:-1] * terms[:, 1] ** 2).sum() / known)
    terms[:, 1] *= np.sqrt(PRIOR["raw"]) / max(deviation, 1e-30, 0.2 * np.abs(terms[:, 1]).max())
    terms[:, 2:] *= np.sqrt(PRIOR["bend"]) / 0.4
    block = np.zeros((len(mass), terms.shape[1] + 1))
    block[:-1, :-1] = terms
    block[:, -1] = np.sqrt(PRIOR["missing"]) * (np.r_[np.zeros(len(terms)), 1] - mass[-1])
    # A rotation leaves the prior as it is, and makes the terms uncorrelated for the optimizer.
    spread, rotation = np.linalg.eigh(block.T @ (mass[:, None] * block))
    useful = spread > 1e-9
    return steps, block @ rotation[:, useful], spread[useful]


def _descend(
    design: _Design,
    labels: np.ndarray,
    weights: np.ndarray,
    ridge: float,
    coefficients: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Preconditioned conjugate gradients, in place. No BLAS, whose sums vary with its threads."""
    penalty = np.r_[1.0, np.full(len(coefficients) - 1, ridge)]
    direction = previous = np.zeros_like(coefficients)
    previous_size = np.inf
    risks = expit(logits)
    scale = (weights * risks * (1 - risks)).sum() * design.spread * 0.1 + penalty
    scale[0] *= 10
    for _ in range(_MOST_ITERATIONS):
        downhill = design.transposed_times(weights * (labels - risks)) - penalty * coefficients
        scaled = downhill / scale
        size = (downhill * scaled).sum()
        if size < 0.02:
            return
        direction = scaled + max(0, (size - (scaled * previous).sum()) / previous_size) * direction
        previous, previous_size = downhill, size
        change = design.times(direction)
        curvature = (weights * risks * (1 - risks) * change**2).sum()
        step = (downhill * direction).sum() / (curvature + (penalty * direction**2).sum())
        # Newton's step overshoots where risks are small, so no logit may move far at once.
        step /= max(1.0, np.abs(step * change).max() / 3)
        coefficients += step * direction
        logits += step * change
        risks = expit(logits)


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _looked_up(steps: np.ndarray, starts: np.ndarray, table: np.ndarray) -> np.ndarray:
    sums = np.empty(len(steps))
    for row in range(len(steps)):
        total = 0.0
        for index in range(len(starts)):
            total += table[starts[index] + steps[row, index]]
        sums[row] = total
    return sums


@njit(cache=True, nogil=True)
def _tallied(steps: np.ndarray, starts: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    table = np.zeros(size)
    for row in range(len(steps)):
        value = values[row]
        if value != 0:
            for index in range(len(starts)):
                table[starts[index] + steps[row, index]] += value
    return table
