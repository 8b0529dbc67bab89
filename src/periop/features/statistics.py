"""The general statistics of any test or signal, each over the whole record or a window of it."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import AfterValidator

from periop.core.errors import InputError, suggestion
from periop.core.options import parse_duration
from periop.features.base import Feature
from periop.features.wording import sentence_case

if TYPE_CHECKING:
    from periop.extract.reading import Extract

# Label and unit of each, in the order in which the kernel computes them.
STATISTICS = {
    "count": ("Number of {} values", ""),
    "first": ("First {}", "{}"),
    "last": ("Latest {}", "{}"),
    "change": ("Latest change in {}", "{}"),
    "hours_since_last": ("Time since the latest {}", "h"),
    "min": ("Lowest {}", "{}"),
    "max": ("Highest {}", "{}"),
    "mean": ("Mean {}", "{}"),
    "sd": ("Spread (SD) of {}", "{}"),
    "slope": ("Trend in {}", "{} per hour"),
    "median": ("Median {}", "{}"),
    "sum": ("Total {}", "{}"),
    "cv": ("Coefficient of variation of {}", ""),
    "arv": ("Average real variability of {}", "{}"),
    "abs_slope": ("Mean absolute slope of {}", "{} per minute"),
}
_WINDOWS = {
    "": "",
    "preop": " before surgery",
    "intraop": " during the case",
    "early": " in the first quarter of the case",
    "late": " in the last quarter of the case",
}


def split_statistic(spelling: str) -> tuple[str, str]:
    """`last_10min_mean` is the window `last_10min` and the statistic `mean`."""
    for statistic in sorted(STATISTICS, key=len, reverse=True):
        if spelling == statistic:
            return "", statistic
        if spelling.endswith(f"_{statistic}"):
            return spelling.removesuffix(f"_{statistic}"), statistic
    raise InputError(f"unknown statistic '{spelling}'. {suggestion(spelling, STATISTICS)}")


def _recent(window: str) -> timedelta:
    if not window.startswith("last_"):
        raise InputError(
            f"unknown window '{window}'. Write preop, intraop, early, late, or last_ and a "
            "duration, as in last_10min_mean."
        )
    return parse_duration(window.removeprefix("last_"))


def _window_words(window: str) -> str:
    if window in _WINDOWS:
        return _WINDOWS[window]
    minutes = _recent(window) / timedelta(minutes=1)
    if minutes < 120:
        return f" in the last {minutes:g} minutes"
    return f" in the last {minutes / 60:g} hours"


def _check(spellings: tuple[str, ...]) -> tuple[str, ...]:
    for spelling in spellings:
        _window_words(split_statistic(spelling)[0])
    return tuple(dict.fromkeys(spellings))


Statistics = Annotated[tuple[str, ...], AfterValidator(_check)]


def without_windows(spellings: Sequence[str], *windows: str) -> tuple[str, ...]:
    return tuple(s for s in spellings if split_statistic(s)[0] not in windows)


class Summaries:
    """Which statistics each name gets, as features and as the slots that the kernel fills."""

    def __init__(self, wanted: Mapping[str, Sequence[str]]) -> None:
        self.names = list(wanted)
        self._parts = {s: split_statistic(s) for spellings in wanted.values() for s in spellings}
        self.windows = list(dict.fromkeys(window for window, _ in self._parts.values()))
        # Odd names can spell one column twice (`a` + `late_min`, `a_late` + `min`): one is kept.
        self._columns = {f"{name}_{s}": (name, s) for name in wanted for s in wanted[name]}
        self.width = len(self._columns)
        self.slots = np.full((len(wanted), len(self.windows), len(STATISTICS)), -1, np.int32)
        order = {name: i for i, name in enumerate(wanted)}
        for column, (name, spelling) in enumerate(self._columns.values()):
            window, statistic = self._parts[spelling]
            place = order[name], self.windows.index(window), list(STATISTICS).index(statistic)
            self.slots[place] = column

    def features(
        self,
        source: str,
        words: Callable[[str], tuple[str, str]],
        window_words: Callable[[str], str] = _window_words,
    ) -> list[Feature]:
        features = []
        for column, (name, spelling) in self._columns.items():
            window, statistic = self._parts[spelling]
            (label, unit), (subject, own_unit) = STATISTICS[statistic], words(name)
            label = sentence_case(label.format(subject) + window_words(window))
            features.append(Feature(column, label, unit.format(own_unit).strip(), source))
        return features

    def bounds(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """(rows, windows, 2): each window's ends, both included, in minutes from the moment."""
        bounds = np.zeros((len(start), len(self.windows), 2))
        end = np.nan_to_num(end)  # a case still under way runs to the moment
        for i, window in enumerate(self.windows):
            low: float | np.ndarray = -np.inf
            high: float | np.ndarray = 0.0
            if window == "preop":
                high = start
            elif window == "intraop":
                low, high = np.nextafter(start, np.inf), end
            elif window == "early":
                low, high = start, end + (start - end) * 0.75
            elif window == "late":
                low, high = end + (start - end) * 0.25, end
            elif window:
                low = -_recent(window) / timedelta(minutes=1)
            bounds[:, i, 0], bounds[:, i, 1] = low, high
        return bounds


def most_common(counts: Mapping[str, int], most: int, share: float = 0.0) -> tuple[str, ...]:
    """At most `most` names, each at least `share` as common as the commonest, by alphabet."""
    floor = share * max(counts.values(), default=0)
    ranked = sorted((n for n in counts if counts[n] >= floor), key=lambda n: (-counts[n], n))
    return tuple(sorted(ranked[:most]))


def checked_names(
    names: Sequence[str], present: Mapping[str, int], table: str, skip_absent: bool
) -> tuple[str, ...]:
    """The names that a study lists, checked against those that the extract has."""
    for name in names:
        if name not in present and not skip_absent:
            raise InputError(
                f"features: {table} has no '{name}'. {suggestion(name, present)} "
                "Set `skip_absent: true` to go on without it."
            )
    return tuple(name for name in dict.fromkeys(names) if name in present)


def has_column(extract: "Extract", *names: str) -> bool:
    return extract.cases is not None and set(names) <= set(extract.cases.columns)
