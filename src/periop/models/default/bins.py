"""Predictors as one byte a value, which is all that the members ever see."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from periop.core.disclosure import SMALLEST_SHOWN_COUNT

MISSING = 255
_MOST_EDGES = MISSING - 1
# A level's event rate is shrunk toward the overall rate as if by this many events.
_PRIOR_EVENTS = 2.0
_PATIENT_SLICES = 40


@dataclass(frozen=True)
class Bins:
    """Each predictor is one binned column; text with several levels gets a second, by event rate.

    edges (columns, 256) is padded with infinity. `owners` gives each binned column's predictor.
    `if_missing` is MISSING, or a typical bin where training had too few gaps to learn from.
    The last columns are the rates: their levels' bins are `rate_bins[rate_starts[k] + level]`.
    """

    edges: np.ndarray
    owners: np.ndarray
    if_missing: np.ndarray
    unlearned_level: np.ndarray
    rate_bins: np.ndarray
    rate_starts: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """Each column's number of bins, the missing one aside."""
        return np.isfinite(self.edges).sum(axis=1) + 1

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        """Codes (binned columns, rows)."""
        return _binned(
            np.ascontiguousarray(matrix.T), self.edges, self.owners, self.if_missing,
            self.unlearned_level, self.rate_bins, self.rate_starts,
        )  # fmt: skip

    @classmethod
    def fit(
        cls, matrix: np.ndarray, level_counts: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> Self:
        predictors = matrix.shape[1]
        rated = np.flatnonzero(level_counts > 3)
        edges = np.full((predictors + len(rated), 256), np.inf, np.float32)
        if_missing = np.full(predictors, MISSING, np.uint8)
        unlearned_level = np.full(predictors, np.nan, np.float32)
        for index, column in enumerate(matrix.T):
            known = column[~np.isnan(column)]
            pooled = level_counts[index] - 1
            if pooled >= 0 and (known == pooled).sum() < SMALLEST_SHOWN_COUNT:
                unlearned_level[index] = pooled
                known = known[known != pooled]
            values, counts = np.unique(known, return_counts=True)
            cuts = _cuts(values, counts) if pooled < 0 else values[:-1][:_MOST_EDGES] + 0.5
            edges[index, : len(cuts)] = cuts
            if len(known) < SMALLEST_SHOWN_COUNT:
                if_missing[index] = 0
            elif len(column) - len(known) < SMALLEST_SHOWN_COUNT:
                median = values[np.searchsorted(counts.cumsum(), len(known) / 2)]
                if_missing[index] = np.searchsorted(cuts, median) if pooled < 0 else 0

        rate_bins = [np.empty(0, np.uint8)]
        for place, index in enumerate(rated.tolist(), predictors):
            levels, size = _levels(matrix[:, index], level_counts[index])
            events = np.bincount(levels, weights * labels, size)
            rows = np.bincount(levels, weights, size)
            rates = _shrunk(events, rows, np.average(labels, weights=weights))
            cuts = _cuts(*np.unique(rates[levels], return_counts=True))
            edges[place, : len(cuts)] = cuts
            rate_bins.append(np.searchsorted(cuts, rates).astype(np.uint8))
        starts = np.cumsum([len(table) for table in rate_bins])
        owners = np.r_[np.arange(predictors), rated]
        return cls(edges, owners, if_missing, unlearned_level, np.concatenate(rate_bins), starts)

    def honest_rates(
        self,
        matrix: np.ndarray,
        labels: np.ndarray,
        patients: np.ndarray,
        weights: np.ndarray,
        held_out: np.ndarray,
        seed: int,
    ) -> np.ndarray:
        """The rate columns' codes for one bag, in which no row's rate draws on its own patient.

        Patients are put in a random order of slices, the held-out ones last, and each slice gets
        the rates of the slices before it.
        """
        predictors = matrix.shape[1]
        order = np.random.default_rng(seed).integers(_PATIENT_SLICES, size=patients.max() + 1)
        slices = np.where(held_out, _PATIENT_SLICES, order[patients])
        overall = np.average(labels, weights=weights)
        codes = np.empty((len(self.owners) - predictors, len(labels)), np.uint8)
        for place, width in enumerate(np.diff(self.rate_starts)):
            levels, size = _levels(matrix[:, self.owners[predictors + place]], width - 1)
            cell = slices * size + levels
            events, rows = (
                np.bincount(cell + size, summed, (_PATIENT_SLICES + 2) * size)
                .reshape(-1, size)
                .cumsum(axis=0)
                for summed in (weights * labels, weights)
            )
            rates = _shrunk(events, rows, overall).ravel()
            codes[place] = np.searchsorted(self.edges[predictors + place], rates)[cell]
        return codes


def _levels(column: np.ndarray, level_count: int) -> tuple[np.ndarray, int]:
    """Level numbers with missing as one more level, and how many there are."""
    return np.nan_to_num(column, nan=level_count).astype(np.int64), level_count + 1


def _shrunk(events: np.ndarray, rows: np.ndarray, overall: float) -> np.ndarray:
    prior_rows = _PRIOR_EVENTS / min(overall, 1 - overall)
    return ((events + prior_rows * overall) / (rows + prior_rows)).astype(np.float32)


def _cuts(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Edges between sorted distinct values, for bins of about equal size and at least five rows."""
    step = float(SMALLEST_SHOWN_COUNT)
    if len(values) > MISSING:
        # One common value, such as a dose of zero, must not use up the bins of the rest.
        step = max(step, np.minimum(counts, counts.sum() / _MOST_EDGES).sum() / _MOST_EDGES)
    after = _bin_ends(counts, step)
    lower, upper = values[after], values[after + 1]
    middle = lower / 2 + upper / 2
    return np.where(middle < upper, middle, lower)


@njit(cache=True, nogil=True)
def _bin_ends(counts: np.ndarray, step: float) -> np.ndarray:
    ends = np.empty(_MOST_EDGES, np.int64)
    found, filled, left = 0, 0, 0
    for count in counts:
        left += count
    for index in range(len(counts)):
        filled += counts[index]
        left -= counts[index]
        if filled >= step and left >= SMALLEST_SHOWN_COUNT and found < _MOST_EDGES:
            ends[found] = index
            found += 1
            filled = 0
    return ends[:found]


@njit(cache=True, nogil=True)
def _binned(
    columns: np.ndarray,
    edges: np.ndarray,
    owners: np.ndarray,
    if_missing: np.ndarray,
    unlearned_level: np.ndarray,
    rate_bins: np.ndarray,
    rate_starts: np.ndarray,
) -> np.ndarray:
    predictors, rows = columns.shape
    codes = np.empty((len(owners), rows), np.uint8)
    for index in range(predictors):
        cuts, unlearned, gap = edges[index], unlearned_level[index], if_missing[index]
        for row in range(rows):
            value = columns[index, row]
            # A binary search with no branch to mispredict.
            code = np.uint64(0)
            for power in range(7, -1, -1):
                step = np.uint64(1 << power)
                code += step * np.uint64(cuts[code + step - np.uint64(1)] < value)
            codes[index, row] = gap if (value != value) | (value == unlearned) else code
    for place in range(len(owners) - predictors):
        table = rate_bins[rate_starts[place] : rate_starts[place + 1]]
        levels = columns[owners[predictors + place]]
        for row in range(rows):
            level = levels[row]
            codes[predictors + place, row] = table[int(level) if level < len(table) else -1]
    return codes
