"""Finding a decision table's next question from histograms of the drawn rows.

A row's gradient and curvature are packed, as multiples of a unit, into the high and low halves of
one integer. A histogram then takes one exact addition a row.
"""

import numpy as np
from numba import njit

from periop.models.default.bins import MISSING

# Columns tallied in one pass over the rows; their additions do not wait for one another.
LANES = 4


@njit(cache=True, nogil=True)
def random_below(state: np.ndarray, limit: int) -> int:
    """Knuth's linear congruential generator, of which only the high bits are used."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(state[0] >> np.uint64(33)) * limit) >> 31


@njit(cache=True, nogil=True)
def group_bins(size: int, thresholds: int, level: int, state: np.ndarray, slots: np.ndarray) -> int:
    """Merge bins into groups between evenly spaced thresholds that start at random.

    `slots` gets each code's place in the histogram, which has `2 ** level` cells a group. Returns
    the last group; missing values form the one after it.
    """
    stride, offset = 1 << 16, 0
    if thresholds < size - 1:
        stride, offset = (thresholds << 16) // (size - 1), random_below(state, 1 << 16)
    for code in range(size):
        slots[code] = ((code * stride + offset) >> 16) << level
    slots[MISSING] = slots[size - 1] + (1 << level)
    return int(np.int64(slots[size - 1])) >> level


@njit(cache=True, nogil=True)
def tally(
    codes: np.ndarray,
    sources: np.ndarray,
    slots: np.ndarray,
    drawn: np.ndarray,
    cells: np.ndarray,
    packed: np.ndarray,
    histograms: np.ndarray,
) -> None:
    first, second = codes[sources[0]], codes[sources[1]]
    third, fourth = codes[sources[2]], codes[sources[3]]
    for place in range(len(drawn)):
        row, cell, value = drawn[place], cells[place], packed[place]
        histograms[0, slots[0, first[row]] + cell] += value
        histograms[1, slots[1, second[row]] + cell] += value
        histograms[2, slots[2, third[row]] + cell] += value
        histograms[3, slots[3, fourth[row]] + cell] += value


# Inlined, or a first run and a cached one would call copies that add up in different orders.
@njit(cache=True, nogil=True, error_model="numpy", fastmath=True, forceinline=True)
def best_cut(
    histogram: np.ndarray, last: int, level: int, gaps: bool, ridge: float, sums: np.ndarray
) -> tuple[float, int, bool]:
    """The best score, the last group on the low side, and whether missing values go high."""
    width = np.uint64(1 << level)
    missing = np.uint64(last + 1) * width
    for cell in range(width):
        sums[0, cell], sums[1, cell] = 0, histogram[missing + np.uint64(cell)]
    for slot in range(missing):
        sums[1, np.uint64(slot) & (width - np.uint64(1))] += histogram[slot]
    best, chosen, missing_high = -1.0, 0, True
    penalty = np.float32(ridge)
    for cut in range(last + gaps):
        for cell in range(width):
            sums[0, cell] += histogram[np.uint64(cut) * width + np.uint64(cell)]
        for lowered in range(1 + (gaps and cut < last)):
            score = np.float32(0)
            for cell in range(width):
                low = sums[0, cell] + (histogram[missing + np.uint64(cell)] & -lowered)
                high = sums[1, cell] - low
                low_sum, high_sum = (
                    np.float32(np.int32(low >> 32)),
                    np.float32(np.int32(high >> 32)),
                )
                score += low_sum * low_sum / (np.float32(np.int32(low)) + penalty)
                score += high_sum * high_sum / (np.float32(np.int32(high)) + penalty)
            if score > best:
                best, chosen, missing_high = float(score), cut, lowered == 0
    return best, chosen, missing_high
