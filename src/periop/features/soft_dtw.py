"""Soft dynamic time warping (Cuturi and Blondel 2017) between series of unequal length."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from periop.core.errors import InputError
from periop.core.parallel import threads

_TILE_ROWS = 8
_PAIRS_PER_JOB = 20_000
_LARGEST_COST = 1e30  # sums of costs must stay well inside single precision
_AVERAGING_ROUNDS = 10


def soft_dtw_matrix(
    series: Iterable[ArrayLike],
    others: Iterable[ArrayLike] | None = None,
    gamma: float = 1.0,
    *,
    divergence: bool = False,
) -> np.ndarray:
    """Soft-DTW, with squared differences as costs, of each series with each of `others`.

    Args:
        series: Each is one-dimensional, of any length. NaN is a gap, and is left out.
        others: Those to compare with. Without them the series are compared with each other.
        gamma: How soft the warping is. Toward 0 it becomes plain dynamic time warping.
        divergence: Plain soft-DTW can be negative. This takes off the mean of the two series'
            values with themselves, so that equal series give exactly 0.

    Returns:
        A matrix with a row for each of `series` and a column for each of `others`.

    Example:
        >>> traces = [[80, 60, 80], [80, 80, 60, 80], [90, 90, 90]]
        >>> periop.soft_dtw_matrix(traces, traces[:1], divergence=True).round().ravel().tolist()
        [0.0, 1.0, 1101.0]
    """
    from periop.features.soft_dtw_kernels import pair_costs

    if not isinstance(gamma, Real) or not 0 < gamma < math.inf:
        raise InputError(f"gamma must be a number above 0, not {gamma!r}.")
    rows = _checked(series, "series")
    columns = rows if others is None else _checked(others, "others")
    if not rows or not columns:
        return np.empty((len(rows), len(columns)))
    every = rows if others is None else rows + columns
    offset, unit = len(every) - len(columns), float(gamma) * math.log(2)
    edges = np.cumsum([0, *map(len, every)])
    values = _scaled(np.concatenate(every), edges[offset], unit)
    # Pairs that are worked on together take as long as their longest, so like goes with like.
    lengths = np.diff(edges)
    down = np.argsort(lengths[: len(rows)], kind="stable")
    across = np.argsort(lengths[offset:], kind="stable")
    matrix = np.empty((len(rows), len(columns)))
    band = _TILE_ROWS * max(1, _PAIRS_PER_JOB // (_TILE_ROWS * len(columns)))

    def fill(first: int) -> None:
        tiles = np.arange(first, first + band).reshape(-1, 1, _TILE_ROWS)
        tiles = tiles[tiles[:, 0, 0] < len(rows)]
        i, j = np.broadcast_arrays(tiles, np.arange(len(columns))[:, None])
        wanted = i <= j if others is None else i < len(rows)
        i, j = down[i[wanted]], across[j[wanted]]
        matrix[i, j] = pair_costs(values, edges, i, j + offset)
        if others is None:
            matrix[j, i] = matrix[i, j]

    with ThreadPoolExecutor(threads()) as pool:
        list(pool.map(fill, range(0, len(rows), band)))
    if divergence:
        order, own = np.argsort(lengths), np.empty(len(every))
        own[order] = pair_costs(values, edges, order, order)
        matrix -= (own[: len(rows), None] + own[offset:]) / 2
    matrix *= unit
    return matrix


def barycenter(series: Sequence[np.ndarray], gamma: float) -> np.ndarray:
    """A series of median length: the mean of all, after each is warped to match it.

    Every series has the same weight at every point. Minimizing the sum of soft-DTW instead would
    let one odd series take over a point, and so show through.
    """
    from periop.features.soft_dtw_kernels import warped

    center = stretched(series, int(np.median([len(each) for each in series]))).mean(axis=0)
    for _ in range(_AVERAGING_ROUNDS):
        center = np.mean([warped(np.array(x, float), center, float(gamma)) for x in series], axis=0)
    return center


def stretched(series: Sequence[np.ndarray], points: int) -> np.ndarray:
    """(series, points): each at equal steps from its first value to its last."""
    steps = np.linspace(0, 1, points)
    return np.array([np.interp(steps * (len(x) - 1), np.arange(len(x)), x) for x in series])


def _checked(given: Iterable[ArrayLike], name: str) -> list[np.ndarray]:
    try:
        series = [np.asarray(each, float) for each in given]
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be a list of 1-D arrays of numbers: {error}.") from None
    for index, each in enumerate(series):
        if each.ndim != 1:
            raise InputError(
                f"{name}[{index}] has shape {each.shape}. Give a list of 1-D arrays, even for one."
            )
        if not (finite := np.isfinite(each)).all():
            if np.isinf(each).any():
                raise InputError(f"{name}[{index}] holds an infinite value. Write NaN for a gap.")
            series[index] = each[finite]
        if not len(series[index]):
            raise InputError(f"{name}[{index}] has no values. Leave it out.")
    return series


def _scaled(values: np.ndarray, columns_from: int, unit: float) -> np.ndarray:
    """Centered on the columns alone, so that a row's result is the same in any company."""
    with np.errstate(over="ignore"):
        scaled = (values - np.median(values[columns_from:])) / math.sqrt(unit)
        if not np.abs(scaled).max() ** 2 * len(values) < _LARGEST_COST:
            raise InputError("The values are too far apart for this gamma. Raise it, or rescale.")
    return scaled.astype(np.float32)
