"""Compiled loops of the cut in time."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def first_after(
    times: np.ndarray, first: np.ndarray, stop: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """For each sorted range first[i]:stop[i], where its times pass limits[i]."""
    found = np.empty(len(first), np.int64)
    for i in range(len(first)):
        low, high = first[i], stop[i]
        while low < high:
            middle = (low + high) >> 1
            if times[middle] <= limits[i]:
                low = middle + 1
            else:
                high = middle
        found[i] = low
    return found


@njit(cache=True, nogil=True)
def locate_traces(
    cases: np.ndarray,
    signals: np.ndarray,
    times: np.ndarray,
    values: np.ndarray,
    first: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """Fill `first` and `counts` (cases, signals); true when every trace lies whole and in order."""
    in_place = True
    i = 0
    while i < len(times):
        case, signal, run = cases[i], signals[i], i
        ordered = values[i] == values[i]
        i += 1
        while i < len(times) and cases[i] == case and signals[i] == signal:
            ordered &= (times[i] > times[i - 1]) & (values[i] == values[i])
            i += 1
        if case >= 0 and signal >= 0:
            in_place &= ordered and counts[case, signal] == 0
            first[case, signal] = run
            counts[case, signal] += i - run
    return in_place


@njit(cache=True, nogil=True)
def gather_traces(
    cases: np.ndarray,
    signals: np.ndarray,
    times: np.ndarray,
    values: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    trace_times: np.ndarray,
    trace_values: np.ndarray,
) -> None:
    """Copy readings into their traces, advancing `stop`. Ties in time are ordered by value."""
    for i in range(len(times)):
        case, signal, time, value = cases[i], signals[i], times[i], values[i]
        if case < 0 or signal < 0 or value != value:
            continue
        at = stop[case, signal]
        stop[case, signal] = at + 1
        while at > first[case, signal] and (
            trace_times[at - 1] > time
            or (trace_times[at - 1] == time and trace_values[at - 1] > value)
        ):
            trace_times[at], trace_values[at] = trace_times[at - 1], trace_values[at - 1]
            at -= 1
        trace_times[at], trace_values[at] = time, value
