"""Rows sorted once by score, and all that follows from their order."""

from functools import cached_property

import numpy as np

from periop.core.disclosure import SMALLEST_SHOWN_COUNT

CURVE_POINTS = 120


class Ranking:
    """Rows from the highest score down, in groups of tied scores.

    `ends`, `true` and `false` give the rows, events and non-events down to the end of each group.
    """

    def __init__(self, label: np.ndarray, score: np.ndarray) -> None:
        self.order = np.argsort(score)[::-1]
        self.label = label[self.order].astype(bool)
        ordered = score[self.order]
        self.ends = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True)[: len(score)]) + 1
        self.true = np.cumsum(self.label)[self.ends - 1]
        self.false = self.ends - self.true
        self.events = int(self.label.sum())
        self.others = len(label) - self.events
        self.defined = self.events > 0 and self.others > 0 and not np.isnan(ordered[0])

    @cached_property
    def group_events(self) -> np.ndarray:
        return np.diff(self.true, prepend=0)

    @cached_property
    def _share_below(self) -> np.ndarray:
        """For each group, the share of non-events that it outranks."""
        return 1 - (self.false - np.diff(self.false, prepend=0) / 2) / self.others

    @property
    def auroc(self) -> float:
        if not self.defined:
            return np.nan
        return float(self.group_events @ self._share_below / self.events)

    @property
    def auprc(self) -> float:
        if not self.defined:
            return np.nan
        return float(self.group_events @ (self.true / self.ends) / self.events)

    @cached_property
    def placements(self) -> np.ndarray:
        """DeLong's placement values, in the rows' original order."""
        sizes = np.diff(self.ends, prepend=0)
        share_above = (self.true - self.group_events / 2) / self.events
        values = np.empty(len(self.label))
        values[self.order] = np.where(
            self.label, np.repeat(self._share_below, sizes), np.repeat(share_above, sizes)
        )
        return values

    def false_alarms_at(self, caught: int) -> int:
        """Non-events at or above the highest threshold that catches this many events."""
        return int(self.false[np.searchsorted(self.true, caught)])

    def curve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """False positive rate, sensitivity and precision, at points that each pool several rows."""
        false_rate, sensitivity = self.false / self.others, self.true / self.events
        even = np.searchsorted(false_rate + sensitivity, np.linspace(0, 2, CURVE_POINTS)[:-1])
        kept, reached = [], 0
        for group in np.unique(even):
            end = self.ends[group]
            if min(end - reached, self.ends[-1] - end) >= SMALLEST_SHOWN_COUNT:
                kept.append(group)
                reached = end
        kept.append(len(self.ends) - 1)
        return false_rate[kept], sensitivity[kept], self.true[kept] / self.ends[kept]
