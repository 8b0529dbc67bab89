"""Vital signs without artifacts, with the arterial line before the cuff.

No standard for these limits exists. They are periop's own defaults, and a study can change each.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, NonNegativeFloat, PositiveFloat

from periop.core.options import Options
from periop.features.bypass import BYPASS, periods
from periop.task.arrays import MINUTE
from periop.task.cut import Known

PRESSURES = ("map", "sbp", "dbp")
CUFFS = ("map_cuff", "sbp_cuff", "dbp_cuff")
_LINKED = (*PRESSURES, *CUFFS, "temperature")  # cleaned together; the kernel knows this order
ADULT_AGE = 18

# Adults, then children; both ends are kept.
_RANGES: dict[str, tuple[tuple[float, float], tuple[float, float]]] = {
    "heart_rate": ((20, 250), (30, 300)),
    "sbp": ((20, 300), (15, 250)),
    "dbp": ((5, 225), (5, 180)),
    "map": ((15, 250), (10, 200)),
    "spo2": ((50, 100), (20, 100)),
    "temperature": ((30, 43), (30, 43)),
    "etco2": ((5, 120), (5, 120)),
}
_FLOORS_ON_BYPASS = {"temperature": 10, "heart_rate": 0, "etco2": 0}
# With no bypass events, a case is taken to be on bypass while colder than this: adult, child.
_COLD = (32.0, 35.0)
_REASONS = (
    "outside the plausible range",
    "taken with an implausible pressure",
    "no pulse pressure off bypass",
    "sudden jump in systolic pressure",
)


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError(f"write [lowest, highest], not {list(ends)}")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_ordered)]


class ArtifactRules(Options):
    """Ranges add to the defaults or replace them. A rule set to null is off."""

    ranges: dict[str, Range] = {}  # noqa: RUF012
    child_ranges: dict[str, Range] = {}  # noqa: RUF012
    pulse_pressure: NonNegativeFloat | None = 5  # adults need more than this, children more than 0
    jump: PositiveFloat | None = 80  # in systolic pressure within a minute
    spike: PositiveFloat | None = 40  # away from both neighbors, each within two minutes

    def limits(self, signal: str) -> list[tuple[float, float, float]]:
        """For adults and for children: lowest, highest, and lowest on bypass."""
        base = signal.removesuffix("_cuff") if signal in CUFFS else signal
        for_adults, for_children = _RANGES.get(base, ((-np.inf, np.inf), None))
        adult = self.ranges.get(signal) or self.ranges.get(base) or for_adults
        own = self.child_ranges.get(signal) or self.child_ranges.get(base)
        child = own or for_children or adult
        return [(lo, hi, min(lo, _FLOORS_ON_BYPASS.get(base, lo))) for lo, hi in (adult, child)]


@dataclass(frozen=True)
class Traces:
    """Row `i` has `values[first[i, s]:stop[i, s]]` of signal `s`, at `minutes` from its moment.

    `map`, `sbp` and `dbp` are the arterial line where it is valid and the cuff elsewhere.
    """

    signals: list[str]
    first: np.ndarray
    stop: np.ndarray
    minutes: np.ndarray
    values: np.ndarray
    since: np.ndarray  # (rows,): `start`, or else the first reading
    recorded: np.ndarray  # (rows,): whether there is any known reading
    arterial: np.ndarray  # (rows,): whether any valid pressure came from a line

    def spans(self, signals: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """`first` and `stop` of these signals; a signal that is not here has no readings."""
        return _columns(self.signals, signals, self.first, self.stop)


def clean_traces(known: Known, rules: ArtifactRules, *, bypass_events: bool) -> Traces:
    """The known vitals, cleaned. What is removed is counted in `known.counts`."""
    key = f"traces {rules!r} {bypass_events}"
    if key not in known.shared:
        known.shared[key] = _clean(known, rules, bypass_events)
    return known.shared[key]


def _clean(known: Known, rules: ArtifactRules, bypass_events: bool) -> Traces:
    from periop.features.artifact_kernels import clean_readings

    readings, height = known.readings, known.rows.height
    signals = list(dict.fromkeys([*_LINKED, *readings.signals]))
    raw_first, raw_stop = _columns(readings.signals, signals, readings.first, readings.stop)
    room = raw_stop - raw_first
    recorded, since = room.any(axis=1), known.minutes("start")
    if (unstarted := recorded & np.isnan(since)).any():
        opening = readings.times[np.minimum(raw_first, len(readings.times) - 1)]
        opening = np.where(room > 0, opening - known.moments[:, None], 0).min(axis=1) / MINUTE
        since = np.where(unstarted, opening, since)
    for source in (0, 3):  # a MAP that was never measured is worked out from SBP and DBP
        room[:, source] = np.where(room[:, source], room[:, source], room[:, source + 1])
    room[:, :3] += room[:, 3:6]
    first = np.cumsum(room).reshape(room.shape) - room
    stop, minutes, values = first.copy(), np.empty(room.sum()), np.empty(room.sum())

    pump_edges, pump = np.zeros(height + 1, np.int64), np.empty((0, 2))
    if bypass_events:
        runs = periods(known, BYPASS, since)
        pump_edges = np.searchsorted(runs.row, np.arange(height + 1))
        pump = np.column_stack([runs.begins, runs.ends])
    pulse = (-np.inf, -np.inf) if rules.pulse_pressure is None else (rules.pulse_pressure, 0)
    jumps = rules.jump or np.inf, rules.spike or np.inf
    removed = np.zeros((len(signals), len(_REASONS)), np.int64)
    arterial = np.zeros(height, bool)
    clean_readings(
        readings.times, readings.values, raw_first, raw_stop, known.moments,
        (known.numbers("age") < ADULT_AGE).astype(np.int64),
        np.array([rules.limits(signal) for signal in signals], float).swapaxes(0, 1).copy(),
        np.array([(pulse[child], *jumps, _COLD[child]) for child in (0, 1)], float),
        pump_edges, pump, room, stop, minutes, values, removed, arterial,
    )  # fmt: skip
    for signal, reason in zip(*removed.nonzero(), strict=True):
        issue = f"artifact: {_REASONS[reason]}"
        known.count("vitals", signals[signal], issue, "dropped", removed[signal, reason])
    return Traces(signals, first, stop, minutes, values, since, recorded, arterial)


def _columns(
    have: list[str], wanted: list[str], first: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    place = {signal: i for i, signal in enumerate(have)}
    chosen = [place.get(signal, len(have)) for signal in wanted]
    padded = np.zeros((2, len(first), len(have) + 1), np.int64)
    padded[0, :, :-1], padded[1, :, :-1] = first, stop
    return padded[0].take(chosen, axis=1), padded[1].take(chosen, axis=1)
