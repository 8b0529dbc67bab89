"""Compiled soft-DTW.

The recursion R = cost + softmin(three neighbors) is a sum of products in Z = 2 ** -R. Each Z is
held as a mantissa and a whole exponent of its own, so it never underflows and a cell needs no
logarithm. The innermost loop runs over independent pairs of series, which the compiler vectorizes.
"""

import math

import numpy as np
from numba import njit

LANES = 64
_FAR = np.float32(1e36)  # the exponent of a cell that no path reaches
_ONE = 127 << 23  # the bits of the float 1
# 2 ** -x on [0, 1] by least squares, highest power first: exact at 0, within 1e-7 elsewhere.
_HALVING = tuple(
    np.array([-0.000943497751, 0.00920214641, -0.055294018, 0.240178896, -0.693143567, 1], "f4")
)

kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nnan", "nsz"})


@kernel
def _power_of_two(exponent: np.float32) -> np.float32:
    """For a whole exponent of at most 0. Below -60 a term is too small to count."""
    whole = np.int32(max(exponent, np.float32(-60)))
    return np.int32((whole << 23) + _ONE).view(np.float32)


@kernel
def _advance(x: np.ndarray, y: np.ndarray, above: np.ndarray, row: np.ndarray) -> None:
    """One row of cells. `x`: (lanes,); `y`: (columns, lanes); rows: (columns + 1, 2, lanes).

    Flat views and unsigned offsets let the compiler see that no lane waits for another.
    """
    ys, up, here = y.ravel(), above.ravel(), row.ravel()
    one, two, three = np.uint64(LANES), np.uint64(2 * LANES), np.uint64(3 * LANES)
    for j in range(np.uint64(len(y))):
        lane = np.uint64(0)
        while lane < one:  # a `range` has its first turn peeled off, which leaves a scalar tail
            k = j * two + lane
            a, b, c = up[k + one], up[k + three], here[k + one]
            least = min(a, min(b, c))
            total = (
                up[k] * _power_of_two(least - a)
                + up[k + two] * _power_of_two(least - b)
                + here[k] * _power_of_two(least - c)
            )
            gap = x[lane] - ys[j * one + lane]
            cost = gap * gap
            whole = np.floor(cost)
            part, factor = cost - whole, _HALVING[0]
            for power in range(1, len(_HALVING)):
                factor = factor * part + _HALVING[power]
            bits = np.float32(total * factor).view(np.int32)
            here[k + two] = np.int32(bits & 0x7FFFFF | _ONE).view(np.float32)
            here[k + three] = least + (whole - np.float32(np.int32((bits >> 23) - 127)))
            lane += np.uint64(1)


@kernel
def _side_by_side(values: np.ndarray, edges: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """(longest, lanes), padded with zeros."""
    longest = 0
    for series in chosen:
        longest = max(longest, edges[series + 1] - edges[series])
    packed = np.zeros((longest, LANES), np.float32)
    for lane, series in enumerate(chosen):
        for i in range(edges[series + 1] - edges[series]):
            packed[i, lane] = values[edges[series] + i]
    return packed


@kernel
def pair_costs(
    values: np.ndarray, edges: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """-log2 Z for each pair of series; series `s` is `values[edges[s]:edges[s + 1]]`."""
    out = np.empty(len(left))
    for first in range(0, len(left), LANES):
        xs, ys = left[first : first + LANES], right[first : first + LANES]
        x, y = _side_by_side(values, edges, xs), _side_by_side(values, edges, ys)
        above = np.ones((len(y) + 1, 2, LANES), np.float32)
        row = np.ones((len(y) + 1, 2, LANES), np.float32)
        above[0, 1], above[1:, 1] = 0, _FAR
        for i in range(len(x)):
            row[0, 1] = _FAR
            _advance(x[i], y, above, row)
            for lane in range(len(xs)):
                if edges[xs[lane] + 1] - edges[xs[lane]] == i + 1:
                    end = edges[ys[lane] + 1] - edges[ys[lane]]
                    mantissa, exponent = row[end, 0, lane], row[end, 1, lane]
                    out[first + lane] = np.float64(exponent) - math.log2(np.float64(mantissa))
            above, row = row, above
    return out


@kernel
def warped(trace: np.ndarray, center: np.ndarray, gamma: float) -> np.ndarray:
    """For each point of `center`, the trace's values averaged by their chance of aligning to it."""
    n, m = len(center), len(trace)
    costs, steps = np.full((n + 1, m + 1), np.float64(_FAR)), np.empty((n, m, 3))
    costs[0, 0] = 0
    for i in range(n):
        for j in range(m):
            before = costs[i, j], costs[i, j + 1], costs[i + 1, j]
            least, total = min(before), 0.0
            for way in range(3):
                steps[i, j, way] = math.exp(max(least - before[way], -50.0))
                total += steps[i, j, way]
            for way in range(3):
                steps[i, j, way] /= total
            costs[i + 1, j + 1] = (center[i] - trace[j]) ** 2 / gamma + least - math.log(total)
    chances, sums, weights = np.zeros((n + 1, m + 1)), np.zeros(n), np.zeros(n)
    chances[n, m] = 1
    for i in range(n - 1, -1, -1):
        for j in range(m - 1, -1, -1):
            chance = chances[i + 1, j + 1]
            if chance > 1e-12:
                sums[i] += chance * trace[j]
                weights[i] += chance
                chances[i, j] += chance * steps[i, j, 0]
                chances[i, j + 1] += chance * steps[i, j, 1]
                chances[i + 1, j] += chance * steps[i, j, 2]
    return sums / weights
