"""Compiled summaries of tests and signals. Times are minutes from the moment, so at most 0."""

import numpy as np
from numba import njit

from periop.task.arrays import MINUTE

# The order of `statistics.STATISTICS`.
COUNT, FIRST, LAST, CHANGE, SINCE, MIN, MAX, MEAN, SD, SLOPE, MEDIAN, SUM, CV, ARV, STEEP = range(
    15
)
# How much of the work a window needs.
NOTHING, ENDS, MOMENTS, MIDDLE, STEPS = 0, 1, 2, 4, 8
BINS = 512

kernel = njit(cache=True, nogil=True, error_model="numpy")


def efforts(slots: np.ndarray) -> np.ndarray:
    """(names, windows): which parts of the work each needs."""
    parts = [ENDS] * 5 + [MOMENTS] * 5 + [MOMENTS | MIDDLE] + [STEPS] * 4
    return np.bitwise_or.reduce(np.where(slots >= 0, parts, NOTHING), axis=2)


@kernel
def _median(
    work: np.ndarray, first: int, stop: int, low: float, high: float, total: float
) -> float:
    """The weighted median, by narrowing histograms: no sort, and no branch to mispredict."""
    half, slack, below = total / 2, total * 1e-9, 0.0
    source, begin, end, within = 1, first, stop, total
    for _ in range(64):
        if not high > low:
            break
        top = min(end - begin, BINS) - 1
        scale, origin = (top + 0.5) / (high - low), low
        for k in range(top + 1):
            work[5, k] = 0.0
        for i in range(np.uint64(begin), np.uint64(end)):
            k = max(0, min(top, int((work[source, i] - origin) * scale)))
            work[5, k] += work[source + 1, i]
        chosen = 0
        while chosen < top and below + work[5, chosen] < half - slack:
            below += work[5, chosen]
            chosen += 1
        within, kept, low, high = work[5, chosen], 0, np.inf, -np.inf
        for i in range(np.uint64(begin), np.uint64(end)):
            value = work[source, i]
            if max(0, min(top, int((value - origin) * scale))) == chosen:
                work[3, kept], work[4, kept] = value, work[source + 1, i]
                low, high = min(low, value), max(high, value)
                kept += 1
        source, begin, end = 3, 0, kept
    if below + within > half + slack:
        return low
    above = np.inf
    for i in range(first, stop):
        if work[1, i] > low and work[2, i] > 0:
            above = min(above, work[1, i])
    return (low + above) / 2


@kernel
def _weighted(work: np.ndarray, first: int, stop: int, median: bool, found: np.ndarray) -> None:
    low = high = origin = work[1, first]
    latest = work[0, stop - 1]
    w = ww = x = xx = t = tt = tx = 0.0
    for i in range(np.uint64(first), np.uint64(stop)):
        # Taken from the first value and the last time, so that no digits are lost.
        value, weight = work[1, i], work[2, i]
        dx, dt = value - origin, work[0, i] - latest
        low, high = min(low, value), max(high, value)
        w += weight
        ww += weight * weight
        x += weight * dx
        xx += weight * dx * dx
        t += weight * dt
        tt += weight * dt * dt
        tx += weight * dt * dx
    found[MIN], found[MAX], found[MEAN] = low, high, origin + x / w
    freedom, spread = w - ww / w, tt - t * t / w
    found[SD] = np.sqrt(max(xx - x * x / w, 0.0) / freedom) if freedom > w * 1e-12 else np.nan
    found[SLOPE] = 60 * (tx - t * x / w) / spread if spread > tt * 1e-12 else np.nan
    if median:
        found[MEDIAN] = _median(work, first, stop, low, high, w)


@kernel
def _stepwise(work: np.ndarray, first: int, stop: int, found: np.ndarray) -> None:
    n, origin = stop - first, work[1, first]
    time, value = work[0, first], origin
    x = xx = moved = steepness = pairs = 0.0
    for i in range(np.uint64(first + 1), np.uint64(stop)):
        step, gap = abs(work[1, i] - value), work[0, i] - time
        time, value = work[0, i], work[1, i]
        x += value - origin
        xx += (value - origin) * (value - origin)
        moved += step
        if gap > 0:
            steepness += step / gap
            pairs += 1
    found[SUM] = origin * n + x
    found[CV] = np.sqrt(max(xx - x * x / n, 0.0) / (n - 1.0)) / (origin + x / n)
    found[ARV], found[STEEP] = moved / (n - 1.0), steepness / pairs


@kernel
def _fill_windows(
    work: np.ndarray, begins: np.ndarray, ends: np.ndarray, held: bool | np.bool_, row: int,
    bounds: np.ndarray, slots: np.ndarray, effort: np.ndarray, found: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Write one row's statistics. The rows of `work` are times, values, weights and spare room.

    Name `k` lies in work[:, begins[k]:ends[k]]. `held`: a value lasts as long as its weight.
    """
    for name in range(len(slots)):
        begin, end = begins[name], ends[name]
        for window in range(slots.shape[1]):
            low, high, needs = bounds[row, window, 0], bounds[row, window, 1], effort[name, window]
            if needs == NOTHING or not low <= high:
                continue
            first, stop = begin, end
            while first < stop and work[0, first] < low:
                first += 1
            while first < stop and work[0, stop - 1] > high:
                stop -= 1
            # A reading from before the window is weighed for the time that it holds inside it.
            carried = (
                held and first > begin and work[0, first - 1] + work[2, first - 1] > low + 1e-9
            )
            if first == stop and not carried:
                if slots[name, window, COUNT] >= 0:
                    out[slots[name, window, COUNT], row] = 0.0
                continue
            for statistic in range(STEEP + 1):
                found[statistic] = np.nan
            found[COUNT] = stop - first
            if first < stop:
                found[FIRST], found[LAST] = work[1, first], work[1, stop - 1]
                found[SINCE] = abs(work[0, stop - 1]) / 60
                if first + 1 < stop:
                    found[CHANGE] = work[1, stop - 1] - work[1, stop - 2]
                if needs & STEPS:
                    _stepwise(work, first, stop, found)
            if needs & MOMENTS:
                first -= carried
                opening, closing = work[2, first], work[2, stop - 1]
                if held:
                    work[2, stop - 1] = min(closing, high - work[0, stop - 1])
                    work[2, first] -= max(low - work[0, first], 0.0)
                weighed = first
                while weighed < stop and work[2, weighed] <= 0:
                    weighed += 1
                timeless = stop if weighed == stop else first
                for i in range(first, timeless):  # such as a lone reading at the moment
                    work[2, i] = 1.0
                _weighted(work, first, stop, needs & MIDDLE > 0, found)
                for i in range(first, timeless):
                    work[2, i] = 0.0
                work[2, first], work[2, stop - 1] = opening, closing
            for statistic in range(STEEP + 1):
                column = slots[name, window, statistic]
                if column >= 0 and abs(found[statistic]) < np.inf:
                    out[column, row] = found[statistic]


def workspace(longest: int) -> np.ndarray:
    return np.ones((6, max(longest, BINS)))


@kernel
def summarize_results(
    tests: np.ndarray,
    times: np.ndarray,
    known_at: np.ndarray,
    values: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    moments: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray,
    effort: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each row's results by test, in order of collection, then of reporting, then of value."""
    found = np.empty(slots.shape[2])
    begins, ends = np.empty(len(slots), np.int64), np.empty(len(slots), np.int64)
    reported = np.empty(work.shape[1], np.int64)
    for row in range(len(first)):
        if first[row] == stop[row]:
            continue
        for test in range(len(slots)):
            ends[test] = 0
        for i in range(first[row], stop[row]):
            if tests[i] >= 0:
                ends[tests[i]] += 1
        total = 0
        for test in range(len(slots)):
            begins[test] = total
            total += ends[test]
            ends[test] = begins[test]
        for i in range(first[row], stop[row]):
            test, value = tests[i], values[i]
            if test < 0 or value != value:
                continue
            time, at = (times[i] - moments[row]) / MINUTE, ends[test]
            ends[test] = at + 1
            while (
                at > begins[test]
                and work[0, at - 1] >= time
                and (
                    work[0, at - 1] > time
                    or (reported[at - 1] == known_at[i] and work[1, at - 1] > value)
                )
            ):
                work[0, at], work[1, at] = work[0, at - 1], work[1, at - 1]
                reported[at] = reported[at - 1]
                at -= 1
            work[0, at], work[1, at], reported[at] = time, value, known_at[i]
        _fill_windows(work, begins, ends, np.bool_(0), row, bounds, slots, effort, found, out)


@kernel
def summarize_traces(
    minutes: np.ndarray,
    values: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    recorded: np.ndarray,
    longest_gap: float,
    held: bool,
    bounds: np.ndarray,
    slots: np.ndarray,
    effort: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each row's signals, every reading weighted by the time that it stands for."""
    found = np.empty(slots.shape[2])
    begins, ends = np.empty(len(slots), np.int64), np.empty(len(slots), np.int64)
    for row in range(len(first)):
        if not recorded[row]:
            continue
        at, one = np.uint64(0), np.uint64(1)
        for signal in range(len(slots)):
            begins[signal], before, last = at, 0.0, np.uint64(stop[row, signal])
            for i in range(np.uint64(first[row, signal]), last):
                gap = (minutes[i + one] if i + one < last else 0.0) - minutes[i]
                work[0, at], work[1, at] = minutes[i], values[i]
                if held:
                    work[2, at] = min(gap, longest_gap)
                else:
                    after = gap if i + one < last and gap <= longest_gap + 1e-9 else 0.0
                    work[2, at], before = (before + after) / 2, after
                at += one
            ends[signal] = at
        _fill_windows(work, begins, ends, held, row, bounds, slots, effort, found, out)


@kernel
def measure_exposure(
    minutes: np.ndarray,
    values: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    since: np.ndarray,
    until: np.ndarray,
    longest_gap: float,
    held: bool,
    thresholds: np.ndarray,
    out: np.ndarray,
) -> None:
    """Rows of `out`: minutes, area and average under each threshold; coverage; variability."""
    n, highest = len(thresholds), -np.inf
    for k in range(n):
        highest = max(highest, thresholds[k])
    for row in range(len(first)):
        if first[row] == stop[row]:
            continue
        for k in range(2 * n):
            out[k, row] = 0.0
        observed = covered = moved = bridged = 0.0
        for i in range(first[row], stop[row]):
            followed = i + 1 < stop[row]
            gap = (minutes[i + 1] if followed else 0.0) - minutes[i]
            joined = followed and gap <= longest_gap + 1e-9
            low = high = values[i]
            if joined:
                moved += abs(values[i + 1] - values[i])
                bridged += gap
            if held:
                gap = min(gap, longest_gap)
            elif joined:
                low, high = min(low, values[i + 1]), max(high, values[i + 1])
            else:
                continue
            observed += gap
            covered += max(0.0, min(minutes[i] + gap, until[row]) - max(minutes[i], since[row]))
            if low < highest:
                for k in range(n):
                    if low < thresholds[k]:
                        top = min(high, thresholds[k])
                        under = gap if top == high else gap * (top - low) / (high - low)
                        out[k, row] += under
                        out[n + k, row] += under * (thresholds[k] - (low + top) / 2)
        for k in range(n):
            out[2 * n + k, row] = out[n + k, row] / observed
        out[3 * n, row] = covered / (until[row] - since[row])
        out[3 * n + 1, row] = moved / bridged if bridged > 0 else np.nan


@kernel
def find_hypothermia(
    minutes: np.ndarray, values: np.ndarray, first: np.ndarray, stop: np.ndarray,
    since: np.ndarray, below: float, cooled: np.ndarray, rewarmed: np.ndarray,
    last_cold: np.ndarray,
) -> None:  # fmt: skip
    for row in range(len(first)):
        if first[row] < stop[row]:
            cooled[row] = rewarmed[row] = last_cold[row] = np.inf
        for i in range(first[row], stop[row]):
            if values[i] < below and minutes[i] >= since[row]:
                cooled[row], last_cold[row] = min(cooled[row], minutes[i]), minutes[i]
                rewarmed[row] = minutes[i + 1] if i + 1 < stop[row] else np.inf
