"""From an estimate and its resamples to a 95% interval.

Plain percentile intervals are too narrow with few events. These use the bootstrap's standard
error on a scale where the estimate is nearly normal, and Student's t for the events at hand.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri, stdtr, stdtrit

Scale = Literal["plain", "log", "logit"]
Z = float(ndtri(0.975))


class Estimate(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan
    note: str | None = None


def undefined(reason: str) -> Estimate:
    return Estimate(np.nan, note=f"undefined: {reason}")


def standard_error(draws: np.ndarray) -> float:
    finite = draws[np.isfinite(draws)]
    return float(finite.std(ddof=1)) if len(finite) > len(draws) / 2 else np.nan


def critical_value(events: int) -> float:
    """`events` counts the patients in the rarer class, who set the precision."""
    return float(stdtrit(events - 1, 0.975))


def p_value(difference: float, error: float, events: int) -> float:
    if error == 0:
        return float(difference == 0)
    return float(2 * stdtr(events - 1, -abs(difference) / error))


def interval(value: float, error: float, events: int, scale: Scale = "plain") -> Estimate:
    reach = critical_value(events) * error * np.array([-1, 1])
    if not np.isfinite(reach[0]) or (scale == "log" and value <= 0):
        return Estimate(value, note="no interval: too few events")
    if scale == "plain":
        low, high = value + reach
    elif scale == "log":
        low, high = value * np.exp(np.minimum(reach / value, 700))
    elif 1e-12 < value < 1 - 1e-12:
        low, high = expit(logit(value) + reach / (value * (1 - value)))
    else:
        # Resamples of a perfect ranking are all perfect; this is the exact bound for n of n.
        bound = 0.025 ** (1 / events)
        low, high = (bound, 1) if value > 0.5 else (0, 1 - bound)
    return Estimate(value, min(float(low), value), max(float(high), value))


def proportion(hits: np.ndarray, trials: np.ndarray, inflation: float = 1) -> Estimate:
    """Wilson's interval, widened by what repeated patients add to the bootstrap's variance.

    The first element of each array is the count observed; any others are its resamples.
    """
    if trials[0] == 0:
        return undefined("no such cases")
    size = float(trials[0])
    share = float(hits[0]) / size
    drawn = trials[1:] > 0
    variance = np.var(hits[1:][drawn] / trials[1:][drawn], ddof=1) if drawn.sum() > 1 else 0
    # Resamples that choose their own threshold can vary around a share of none or all.
    if variance > 0 and 0 < share < 1:
        size = min(size, share * (1 - share) / variance)
    size /= inflation
    center = share + Z * Z / (2 * size)
    reach = Z * np.sqrt(share * (1 - share) / size + (Z / (2 * size)) ** 2)
    low, high = np.clip(np.array([center - reach, center + reach]) / (1 + Z * Z / size), 0, 1)
    return Estimate(share, min(float(low), share), max(float(high), share))
