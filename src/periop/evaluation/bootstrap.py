"""The bootstrap of patients, as integer weights: rows are never copied or sorted again.

A block of weights is (patients, LANES): how often each patient was drawn in each of LANES
resamples. Every kernel has the resamples in its inner loop, which compiles to SIMD.
"""

from collections.abc import Callable

import numpy as np
import polars as pl
from numba import njit

from periop.evaluation.ranking import Ranking

RESAMPLES = 1000
LANES = 128
_GROUP = 256  # patients whom one random byte chooses among
_KEPT_BYTES = 1 << 28


def with_patient_numbers(frame: pl.DataFrame) -> pl.DataFrame:
    """Add `patient`: 0, 1, ... by first appearance, so an identifier's spelling changes nothing."""
    counted = frame.with_columns(patient=pl.col("patient_id").is_first_distinct().cum_sum() - 1)
    return counted.with_columns(pl.first("patient").over("patient_id"))


class Resamples:
    """The same 1,000 resamples for every statistic of one set of patients, so all are paired.

    A method's `patient` numbers each row's patient from 0; its result has the resamples last.
    """

    def __init__(self, patients: int, seed: int) -> None:
        self.patients, self._seed = patients, seed
        self._kept: dict[int, np.ndarray] = {}

    def block(self, index: int) -> np.ndarray:
        if index in self._kept:
            return self._kept[index]
        # A multinomial over groups, then uniform draws within each: exact, and stays in cache.
        random = np.random.default_rng([self._seed, index])
        sizes = np.diff(np.arange(0, self.patients, _GROUP), append=self.patients)
        draws = random.multinomial(self.patients, sizes / self.patients, LANES)
        weights = np.zeros((self.patients, LANES), np.uint8)
        _scatter(weights, draws, random.integers(1 << 63, dtype=np.uint64))
        if (len(self._kept) + 1) * weights.nbytes <= _KEPT_BYTES:
            self._kept[index] = weights
        return weights

    def _each(self, statistic: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        blocks = [statistic(self.block(index)) for index in range(-(-RESAMPLES // LANES))]
        return np.concatenate(blocks, axis=-1)[..., :RESAMPLES]

    def counts(self, patient: np.ndarray, cell: np.ndarray, cells: int) -> np.ndarray:
        """Rows in each cell."""
        patient, cell = patient.astype(np.uint32), cell.astype(np.uint32)
        return self._each(lambda weights: _counts(weights, patient, cell, cells))

    def sums(self, patient: np.ndarray, *columns: np.ndarray) -> np.ndarray:
        """The total of each column."""
        totals = np.column_stack([np.bincount(patient, c, self.patients) for c in columns])
        return self._each(lambda weights: _sums(weights, totals))

    def areas(self, patient: np.ndarray, ranking: Ranking) -> np.ndarray:
        """AUROC and average precision; NaN in a resample with one class."""
        walk = _walk(patient, ranking)
        return self._each(lambda weights: _areas(weights, *walk))

    def false_alarms(self, patient: np.ndarray, ranking: Ranking, flag: np.ndarray) -> np.ndarray:
        """Non-events alerted at the highest threshold that catches as many events as `flag`."""
        walk = _walk(patient, ranking)
        caught = walk[0][ranking.label & flag[ranking.order]]
        return self._each(
            lambda weights: _false_alarms(weights, *walk, weights[caught].sum(0, dtype=np.int32))
        )


def _walk(patient: np.ndarray, ranking: Ranking) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Patients and labels by falling score, and where each tied group with an event lies."""
    starts = np.append(0, ranking.ends[:-1])
    spans = np.column_stack([starts, ranking.ends])[ranking.group_events > 0]
    return patient[ranking.order].astype(np.uint32), ranking.label, spans


@njit(cache=True, nogil=True, inline="always")
def _splitmix(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, bits ^ (bits >> np.uint64(31))


@njit(cache=True, nogil=True)
def _scatter(weights: np.ndarray, draws: np.ndarray, state: np.uint64) -> None:
    for group in range(draws.shape[1]):
        members = weights[group * _GROUP : (group + 1) * _GROUP]
        size = np.uint64(len(members))
        for lane in range(LANES):
            left = draws[lane, group]
            while left >= 8 and size == _GROUP:
                state, bits = _splitmix(state)
                for byte in range(8):
                    members[(bits >> np.uint64(8 * byte)) & np.uint64(255), lane] += 1
                left -= 8
            for _ in range(left):
                state, bits = _splitmix(state)
                members[((bits >> np.uint64(32)) * size) >> np.uint64(32), lane] += 1


@njit(cache=True, nogil=True)
def _counts(weights: np.ndarray, patient: np.ndarray, cell: np.ndarray, cells: int) -> np.ndarray:
    counts = np.zeros((cells, LANES), np.int32)
    for row in range(len(patient)):
        target, source = cell[row], patient[row]
        for lane in range(LANES):
            counts[target, lane] += weights[source, lane]
    return counts


@njit(cache=True, nogil=True, fastmath={"contract"})
def _sums(weights: np.ndarray, totals: np.ndarray) -> np.ndarray:
    sums = np.zeros((totals.shape[1], LANES))
    for patient in range(len(totals)):
        for column in range(totals.shape[1]):
            value = totals[patient, column]
            if value != 0:
                for lane in range(LANES):
                    sums[column, lane] += value * weights[patient, lane]
    return sums


@njit(cache=True, nogil=True, inline="always")
def _add(
    seen: np.ndarray,
    weights: np.ndarray,
    patient: np.ndarray,
    label: np.ndarray,
    start: int,
    end: int,
) -> None:
    for row in range(start, end):
        side, source = np.uint32(label[row]), patient[row]
        for lane in range(LANES):
            seen[side, lane] += weights[source, lane]


@njit(cache=True, nogil=True, error_model="numpy")
def _areas(
    weights: np.ndarray, patient: np.ndarray, label: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    seen, before = np.zeros((2, LANES), np.int32), np.zeros((2, LANES), np.int32)
    areas = np.zeros((2, LANES))
    done = 0
    for group in range(len(spans)):
        _add(seen, weights, patient, label, done, spans[group, 0])
        for lane in range(LANES):
            before[0, lane], before[1, lane] = seen[0, lane], seen[1, lane]
        done = spans[group, 1]
        _add(seen, weights, patient, label, spans[group, 0], done)
        for lane in range(LANES):
            false, true = float(seen[0, lane]), float(seen[1, lane])
            events = true - before[1, lane]
            areas[0, lane] += events * (false + before[0, lane])
            areas[1, lane] += events * true / max(true + false, 1.0)
    _add(seen, weights, patient, label, done, len(patient))
    for lane in range(LANES):
        areas[0, lane] = 1 - areas[0, lane] / (2.0 * seen[0, lane] * seen[1, lane])
        areas[1, lane] = areas[1, lane] / seen[1, lane] if seen[0, lane] else np.nan
    return areas


@njit(cache=True, nogil=True)
def _false_alarms(
    weights: np.ndarray,
    patient: np.ndarray,
    label: np.ndarray,
    spans: np.ndarray,
    wanted: np.ndarray,
) -> np.ndarray:
    seen, alarms = np.zeros((2, LANES), np.int32), np.zeros(LANES, np.int32)
    short = wanted > 0
    done = 0
    for group in range(len(spans)):
        _add(seen, weights, patient, label, done, spans[group, 1])
        done = spans[group, 1]
        for lane in range(LANES):
            if short[lane]:
                alarms[lane] = seen[0, lane]
                short[lane] = seen[1, lane] < wanted[lane]
    return alarms
