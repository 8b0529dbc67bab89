"""Cardiopulmonary bypass and aortic clamping, from the events of the case."""

from dataclasses import dataclass

import numpy as np

from periop.task.arrays import MINUTE, microseconds, positions
from periop.task.cut import Known

BYPASS = ("bypass_start", "bypass_end")
CLAMP = ("clamp_on", "clamp_off")


@dataclass(frozen=True)
class Periods:
    """Stretches of time in minutes from the moment, ordered by `row`."""

    row: np.ndarray
    begins: np.ndarray
    ends: np.ndarray
    charted: np.ndarray  # (rows,): whether the case has any known event

    def minutes(self) -> np.ndarray:
        total = np.bincount(self.row, self.ends - self.begins, len(self.charted))
        return np.where(self.charted, total, np.nan)


def periods(known: Known, on_and_off: tuple[str, str], since: np.ndarray) -> Periods:
    """From each `on` after `since` to the next `off`, or else to the case's end or the moment."""
    events = known.long("events")
    row, kind = events["row"].to_numpy().astype(int), positions(events["event"], on_and_off)
    minutes = (microseconds(events["time"]) - known.moments[row]) / MINUTE
    charted = np.bincount(row, minlength=known.rows.height) > 0
    end = np.nan_to_num(known.minutes("end"))[row]
    own = np.flatnonzero((kind >= 0) & (minutes >= since[row]) & (minutes <= end))
    own = own[np.lexsort((-kind[own], minutes[own], row[own]))]
    row, kind, minutes, end = row[own], kind[own], minutes[own], end[own]
    end[:-1] = np.where(row[1:] == row[:-1], minutes[1:], end[:-1])
    return Periods(row[kind == 0], minutes[kind == 0], end[kind == 0], charted)
