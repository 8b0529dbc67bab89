"""Compiled artifact rules. Signals 0 to 2 are the line's MAP, SBP and DBP; 3 to 5 the cuff's."""

import numpy as np
from numba import njit

from periop.task.arrays import MINUTE

TEMPERATURE = 6
OUT_OF_RANGE, COMPANION, PULSELESS, JUMP, VALID = range(5)
LOW, HIGH, LOW_ON_BYPASS = range(3)
PULSE_PRESSURE, LARGEST_JUMP, LARGEST_SPIKE, COLD = range(4)
# A patient cools gradually, a probe that slips out at once: °C a minute, and between readings.
FASTEST_COOLING, LARGEST_COOLING_STEP = 1.0, 8.0
ENDED = 2**62

kernel = njit(cache=True, nogil=True, error_model="numpy")


@kernel
def _within(time: float, periods: np.ndarray) -> bool:
    for i in range(len(periods)):  # noqa: SIM110
        if periods[i, 0] <= time <= periods[i, 1]:
            return True
    return False


@kernel
def _clean_temperature(
    times: np.ndarray, values: np.ndarray, first: int, stop: int, moment: int,
    limits: np.ndarray, pump: np.ndarray, at: int, minutes: np.ndarray, kept: np.ndarray,
) -> int:  # fmt: skip
    """Below the usual floor a value is real on bypass, or when it was reached gradually."""
    earlier, unbroken = at, False
    for i in range(first, stop):
        time, value = (times[i] - moment) / MINUTE, values[i]
        valid = limits[LOW_ON_BYPASS] <= value <= limits[HIGH]
        if valid and value < limits[LOW] and not _within(time, pump):
            while earlier + 1 < at and minutes[earlier + 1] <= time - 1:
                earlier += 1
            valid = unbroken = unbroken and abs(value - kept[earlier]) <= min(
                LARGEST_COOLING_STEP, FASTEST_COOLING * max(time - minutes[earlier], 1.0)
            )
        if valid:
            minutes[at], kept[at], unbroken = time, value, True
            at += 1
    return at


@kernel
def _clean_pressures(
    times: np.ndarray, values: np.ndarray, first: np.ndarray, stop: np.ndarray, moment: int,
    limits: np.ndarray, rules: np.ndarray, pump: np.ndarray, at: np.ndarray,
    minutes: np.ndarray, kept: np.ndarray, removed: np.ndarray,
) -> None:  # fmt: skip
    """One source's MAP, SBP and DBP. Off bypass, a failed reading loses all three."""
    m, s, d = first[0], first[1], first[2]
    m_stop, s_stop, d_stop = stop[0], stop[1], stop[2]
    m_at, s_at, d_at = at[0], at[1], at[2]
    derive, last_time, last_sbp = m == m_stop, -ENDED, np.nan
    while m < m_stop or s < s_stop or d < d_stop:
        m_time = times[m] if m < m_stop else ENDED
        s_time = times[s] if s < s_stop else ENDED
        d_time = times[d] if d < d_stop else ENDED
        now = min(m_time, min(s_time, d_time))
        mean = sbp = dbp = np.nan
        if m_time == now:
            mean, m = values[m], m + 1
        if s_time == now:
            sbp, s = values[s], s + 1
        if d_time == now:
            dbp, d = values[d], d + 1
        time = (now - moment) / MINUTE
        bad_mean = mean < limits[0, LOW] or mean > limits[0, HIGH]
        bad_sbp = sbp < limits[1, LOW] or sbp > limits[1, HIGH]
        bad_dbp = dbp < limits[2, LOW] or dbp > limits[2, HIGH]
        reason, rise, waited = VALID, sbp - last_sbp, now - last_time
        if bad_mean or bad_sbp or bad_dbp:
            reason = COMPANION
        elif sbp - dbp <= rules[PULSE_PRESSURE]:
            reason = PULSELESS
        elif abs(rise) >= rules[LARGEST_JUMP] and waited <= MINUTE:
            reason = JUMP
        elif abs(rise) >= rules[LARGEST_SPIKE] and s < s_stop:
            returns = (sbp - values[s]) * np.sign(rise) >= rules[LARGEST_SPIKE]
            if returns and max(waited, times[s] - now) <= 2 * MINUTE:
                reason = JUMP
        if reason != VALID:
            failed = not _within(time, pump)
            if bad_mean or (failed and mean == mean):
                removed[0, OUT_OF_RANGE if bad_mean else reason] += 1
                mean = np.nan
            if bad_sbp or (failed and sbp == sbp):
                removed[1, OUT_OF_RANGE if bad_sbp else reason] += 1
                sbp = np.nan
            if bad_dbp or (failed and dbp == dbp):
                removed[2, OUT_OF_RANGE if bad_dbp else reason] += 1
                dbp = np.nan
        if derive:
            mean = (sbp + 2 * dbp) / 3
        if mean == mean:
            minutes[m_at], kept[m_at] = time, mean
            m_at += 1
        if sbp == sbp:
            minutes[s_at], kept[s_at] = time, sbp
            s_at, last_time, last_sbp = s_at + 1, now, sbp
        if dbp == dbp:
            minutes[d_at], kept[d_at] = time, dbp
            d_at += 1
    at[0], at[1], at[2] = m_at, s_at, d_at


@kernel
def _fill_in_cuff(
    at: int, line: int, line_stop: int, cuff: int, cuff_stop: int,
    minutes: np.ndarray, kept: np.ndarray,
) -> int:  # fmt: skip
    """Merge forward into `at`. The cuff counts once the line has missed its next reading."""
    last, gap, interval = -np.inf, np.inf, np.inf
    while line < line_stop or cuff < cuff_stop:
        if cuff == cuff_stop or (line < line_stop and minutes[line] <= minutes[cuff]):
            if minutes[line] > last:
                # The shorter of two, as one long gap says nothing of how often the line is read.
                interval, gap = min(gap, minutes[line] - last), minutes[line] - last
            last, take, line = minutes[line], line, line + 1
        else:
            take, cuff = cuff, cuff + 1
            upcoming = minutes[line] if line < line_stop else np.inf
            due = min(10.0, max(1.0, interval if interval < np.inf else upcoming - last))
            if minutes[take] - last < due - 1e-9 or upcoming - minutes[take] < 1 - 1e-9:
                continue
        minutes[at], kept[at] = minutes[take], kept[take]
        at += 1
    return at


@kernel
def clean_readings(
    times: np.ndarray, values: np.ndarray, first: np.ndarray, stop: np.ndarray,
    moments: np.ndarray, child: np.ndarray, limits: np.ndarray, rules: np.ndarray,
    pump_edges: np.ndarray, pumps: np.ndarray, room: np.ndarray, at: np.ndarray,
    minutes: np.ndarray, kept: np.ndarray, removed: np.ndarray, arterial: np.ndarray,
) -> None:  # fmt: skip
    """Copy valid readings to `minutes` and `kept`, advancing `at` (rows, signals)."""
    cold, opens = np.empty((1, 2)), np.empty(6, np.int64)
    for row in range(len(first)):
        moment, own_limits, own_rules = moments[row], limits[child[row]], rules[child[row]]
        pump = pumps[pump_edges[row] : pump_edges[row + 1]]
        begin, raw, raw_stop = at[row, TEMPERATURE], first[row, TEMPERATURE], stop[row, TEMPERATURE]
        at[row, TEMPERATURE] = end = _clean_temperature(
            times,
            values,
            raw,
            raw_stop,
            moment,
            own_limits[TEMPERATURE],
            pump,
            begin,
            minutes,
            kept,
        )
        removed[TEMPERATURE, OUT_OF_RANGE] += raw_stop - raw - (end - begin)
        if len(pump) == 0:
            pump = cold
            cold[0, 0], cold[0, 1] = np.inf, -np.inf
            for i in range(begin, end):
                if kept[i] < own_rules[COLD]:
                    cold[0, 0] = min(cold[0, 0], minutes[i])
                    cold[0, 1] = minutes[i + 1] if i + 1 < end else 0.0

        for k in range(3):  # the line's readings leave room before them for the cuff's
            opens[k], opens[k + 3] = at[row, k], at[row, k + 3]
            at[row, k] += room[row, k + 3]
        for source in range(0, 6, 3):
            three = slice(source, source + 3)
            _clean_pressures(
                times, values, first[row, three], stop[row, three], moment, own_limits[three],
                own_rules, pump, at[row, three], minutes, kept, removed[three],
            )  # fmt: skip
        for k in range(3):
            line = opens[k] + room[row, k + 3]
            arterial[row] |= at[row, k] > line
            if line > opens[k]:
                at[row, k] = _fill_in_cuff(
                    opens[k], line, at[row, k], opens[k + 3], at[row, k + 3], minutes, kept
                )

        for signal in range(TEMPERATURE + 1, first.shape[1]):
            low, high = own_limits[signal, LOW], own_limits[signal, HIGH]
            floor, end = own_limits[signal, LOW_ON_BYPASS], at[row, signal]
            for i in range(first[row, signal], stop[row, signal]):
                time, value = (times[i] - moment) / MINUTE, values[i]
                if value <= high and (value >= low or (value >= floor and _within(time, pump))):
                    minutes[end], kept[end] = time, value
                    end += 1
                else:
                    removed[signal, OUT_OF_RANGE] += 1
            at[row, signal] = end
