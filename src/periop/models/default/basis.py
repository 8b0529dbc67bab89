"""The additive member's terms: a few smooth ones for each number, one for each level of text."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from scipy import sparse
from scipy.special import ndtri

from periop.models.default.bins import MISSING

# A curve is a staircase with steps a quarter of a normal score wide.
_MOST_STEPS = 28
_STEPS_A_SCORE = 4
_KNOTS = np.linspace(-2, 2, 6)
_RAMP = 0.4
# Prior standard deviations, beside 1 for a straight line in the value's normal score.
_VALUE_SD, _RAMP_SD, _MISSING_SD, _LEVEL_SD = 0.7, 0.5, 1.4, 3.9


@dataclass(frozen=True)
class Basis:
    """The design matrix, never built: each row's steps index `terms` (all steps, terms).

    Predictor `j`'s code `c` stands on step `starts[j] + steps[j, c]`. `spread` is each term's mean
    square and `owners` its predictor. The first term is the intercept, added to predictor 0.
    """

    steps: np.ndarray
    starts: np.ndarray
    row_steps: np.ndarray
    terms: sparse.csr_array
    spread: np.ndarray
    owners: np.ndarray

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        return _looked_up(self.row_steps, self.starts, self.terms @ coefficients)

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        return _tallied(self.row_steps, self.starts, values, self.terms.shape[0]) @ self.terms

    @classmethod
    def of(cls, codes: np.ndarray, matrix: np.ndarray, is_text: np.ndarray) -> Self:
        shares = np.array([np.bincount(column, minlength=256) for column in codes]) / len(matrix)
        means = np.array([_code_means(*pair) for pair in zip(codes, matrix.T, strict=True)])
        steps = np.maximum(np.cumsum(shares > 0, axis=1) - 1, 0)
        numbers = np.flatnonzero(~is_text)
        steps[numbers], curves, spreads = _curves(shares[numbers], means[numbers])
        sizes = np.where(is_text, steps[:, MISSING] + 1, _MOST_STEPS)
        starts = np.r_[0, sizes.cumsum()[:-1]]

        number, term = np.nonzero(spreads > 1e-9)
        text, code = np.nonzero((shares > 0) & is_text[:, None])
        places = [
            np.arange(sizes[0]),
            (starts[numbers[number], None] + np.arange(_MOST_STEPS)).ravel(),
            starts[text] + steps[text, code],
        ]
        entries = [
            np.ones(sizes[0]),
            curves[number, :, term].ravel(),
            np.full(len(text), _LEVEL_SD),
        ]
        lengths = np.r_[0, sizes[0], np.full(len(number), _MOST_STEPS), np.ones(len(text), int)]
        terms = sparse.csc_array(
            (np.concatenate(entries), np.concatenate(places), lengths.cumsum()),
            (sizes.sum(), len(lengths) - 1),
        )
        steps = steps.astype(np.uint8)
        row_steps = np.array([table[column] for table, column in zip(steps, codes, strict=True)])
        return cls(
            steps,
            starts.astype(np.uint32),
            np.ascontiguousarray(row_steps.T),
            terms.tocsr(),
            np.r_[1, spreads[number, term], _LEVEL_SD**2 * shares[text, code]],
            np.r_[0, numbers[number], text],
        )


def _code_means(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    return np.bincount(codes[known], values[known], 256) / np.bincount(codes, known, 256).clip(1)


def _curves(shares: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lines in the value and in its normal score, ramps that bend them, and a missing term.

    Takes each code's share of the rows and its mean value. Returns each code's step
    (numbers, 256), the terms (numbers, steps, terms) and their mean squares (numbers, terms).
    """
    present = shares[:, :MISSING]
    known = np.maximum(present.sum(axis=1, keepdims=True), 1e-12)
    scores = ndtri(np.clip((present.cumsum(axis=1) - present / 2) / known, 1e-3, 1 - 1e-3))
    few = np.count_nonzero(present, axis=1, keepdims=True) < _MOST_STEPS
    rises = few | (np.diff(np.round(scores * _STEPS_A_SCORE)) > 0)
    steps = np.zeros(shares.shape, np.int64)
    steps[:, 1:MISSING] = np.cumsum(rises & (present[:, 1:] > 0), axis=1)
    steps = np.minimum(steps, _MOST_STEPS - 2)
    steps[:, MISSING] = _MOST_STEPS - 1

    def by_step(values: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(shares), _MOST_STEPS))
        np.add.at(totals, (np.arange(len(shares))[:, None], steps[:, :MISSING]), values)
        return totals

    mass = by_step(present)
    score, value = (
        by_step(present * each) / np.maximum(mass, 1e-12) for each in (scores, means[:, :MISSING])
    )
    # The line in the value must not follow outliers: it goes flat over the outer 1% or so.
    inner = (mass > 0) & (np.abs(score) < 2.4)
    inner |= (mass > 0) & (inner.sum(axis=1, keepdims=True) < 3)
    lowest = value.min(axis=1, keepdims=True, where=inner, initial=1e39)
    value = np.clip(value, lowest, value.max(axis=1, keepdims=True, where=inner, initial=-1e39))
    ramps = np.clip(score[..., None] - _KNOTS, -_RAMP, _RAMP) * (_RAMP_SD / _RAMP)
    terms = np.dstack([score, value - lowest, ramps])
    terms -= np.einsum("ns,nst->nt", mass / known, terms)[:, None]
    terms *= (mass > 0)[..., None]
    deviation = np.sqrt((mass / known * terms[..., 1] ** 2).sum(axis=1))
    scale = np.maximum(deviation, np.abs(terms[..., 1]).max(axis=1) / 5) + 1e-30
    terms[..., 1] *= _VALUE_SD / scale[:, None]
    mass[:, -1] = shares[:, MISSING]
    flag = (np.arange(_MOST_STEPS) == _MOST_STEPS - 1) - mass[:, -1:]
    terms = np.dstack([terms, _MISSING_SD * flag])
    # A rotation leaves the prior as it is, and makes the terms uncorrelated for the optimizer.
    spreads, rotations = np.linalg.eigh(np.einsum("ns,nsa,nsb->nab", mass, terms, terms))
    return steps, terms @ rotations, spreads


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
