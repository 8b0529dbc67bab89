"""Blood pressure variability before, during and after hypothermia (Zeng et al., Sci Rep 2021).

The paper gives no rule for repeated crossings. Here hypothermia runs from the first reading under
the threshold until the temperature is back for good; a case that never cools is all "before".
"""

from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import polars as pl

from periop.core.options import Duration
from periop.features.artifacts import PRESSURES, Traces
from periop.features.base import Block, Feature
from periop.features.charting import reading_gap
from periop.features.statistics import Summaries, checked_names
from periop.features.vitals import ReadsTraces, held_minutes, signals_present, summarize
from periop.features.wording import plain, signal_words
from periop.task.cut import Known
from periop.task.schedules.base import Schedule

if TYPE_CHECKING:
    from periop.extract.reading import Extract

_PHASES = ("before_hypothermia", "during_hypothermia", "after_hypothermia")


class Phases(ReadsTraces, Block):
    """In each phase: SD over mean, and the mean of |change| over minutes between readings."""

    name: ClassVar[str] = "phases"

    signals: tuple[str, ...] | None = None
    below: float = 35.0
    longest_gap: Duration | None = None

    def resolve(self, extract: "Extract", schedule: Schedule) -> Self:
        present = signals_present(extract)
        signals = checked_names(self.signals or PRESSURES, present, "vitals", self.signals is None)
        if "temperature" not in present:
            return super().resolve(extract, schedule).changed(signals=())
        gap = reading_gap(extract) if self.longest_gap is None else self.longest_gap
        return super().resolve(extract, schedule).changed(signals=signals, longest_gap=gap)

    def features(self) -> list[Feature]:
        if not self.signals:
            return []
        length = Feature("hypothermia_minutes", "Minutes of hypothermia", "min", self.name, True)
        return [
            *self._summaries.features(self.name, signal_words, lambda w: f" {plain(w)}"),
            length,
        ]

    def compute(self, known: Known) -> pl.DataFrame:
        traces = self.traces(known)
        cooled, rewarmed, last_cold = _hypothermia(traces, self.below)
        edges = np.column_stack([traces.since, cooled, rewarmed, np.full(len(cooled), np.inf)])
        bounds = np.stack([edges[:, :-1], np.nextafter(edges[:, 1:], -np.inf)], axis=2)
        matrix = np.full((len(self.columns), known.rows.height), np.nan)
        gap = held_minutes(self.longest_gap)
        summarize(traces, self._summaries, bounds, matrix, gap)
        ended = np.where(np.isinf(rewarmed), np.minimum(last_cold + gap, 0), rewarmed)
        matrix[-1] = np.where(np.isinf(cooled), 0, ended - cooled)
        return self.frame(matrix)

    @cached_property
    def _summaries(self) -> Summaries:
        statistics = [f"{phase}_{kind}" for phase in _PHASES for kind in ("cv", "abs_slope")]
        return Summaries(dict.fromkeys(self.signals or (), statistics))


def _hypothermia(traces: Traces, below: float) -> np.ndarray:
    """When each row cooled, rewarmed and last read cold: infinite if not yet; NaN if unmeasured."""
    from periop.features.summary_kernels import find_hypothermia

    first, stop = (span.ravel() for span in traces.spans(["temperature"]))
    times = np.full((3, len(first)), np.nan)
    since = np.nan_to_num(traces.since)
    find_hypothermia(traces.minutes, traces.values, first, stop, since, below, *times)
    return times
