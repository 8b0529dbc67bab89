"""Vital signs: time-weighted statistics of any signal, and exposure to low MAP."""

from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import NonNegativeInt, PositiveInt

from periop.core.options import Duration
from periop.features.artifacts import CUFFS, PRESSURES, ArtifactRules, Traces, clean_traces
from periop.features.base import YES_NO, Block, Feature, FeatureKind
from periop.features.bypass import BYPASS, CLAMP, periods
from periop.features.charting import HOLD, reading_gap
from periop.features.statistics import Statistics, Summaries, checked_names, most_common
from periop.features.wording import signal_words
from periop.task.cut import Known
from periop.task.schedules.base import Schedule

if TYPE_CHECKING:
    from periop.extract.reading import Extract

_STATISTICS = (
    "first", "last", "min", "max", "mean", "median", "sd", "slope", "count", "hours_since_last",
    "early_mean", "late_mean", "late_min", "late_max",
    "last_10min_mean", "last_10min_min", "last_10min_max",
)  # fmt: skip
_CUFF_STATISTICS = ("last", "min", "max", "mean", "count")
_PRESSURE_STATISTICS = ("cv", "arv")


class ReadsTraces(FeatureKind):
    """Features of the vital signs without their artifacts."""

    tables: ClassVar[tuple[str, ...]] = ("vitals",)

    artifacts: ArtifactRules = ArtifactRules()
    bypass: bool | None = None  # read bypass and clamp events; by default, where there are any

    def resolve(self, extract: "Extract", schedule: Schedule) -> Self:
        if self.bypass is not None:
            return self
        events = extract.names("events") if "events" in extract.tables else {}
        return self.changed(bypass=not {*BYPASS, *CLAMP}.isdisjoint(events))

    def reads(self) -> set[str]:
        return {"vitals", "events"} if self.bypass else {"vitals"}

    def traces(self, known: Known) -> Traces:
        return clean_traces(known, self.artifacts, bypass_events=bool(self.bypass))


class Vitals(ReadsTraces, Block):
    """A reading holds until the next one or the moment, for at most `longest_gap`."""

    name: ClassVar[str] = "vitals"

    signals: tuple[str, ...] | None = None
    statistics: Statistics | None = None
    most_signals: NonNegativeInt = 50
    skip_absent: bool = False
    map_below: tuple[PositiveInt, ...] = (40, 45, 50, 55, 60, 65)
    between_readings: Literal["hold", "linear"] = "hold"
    longest_gap: Duration | None = None  # by default it follows how often readings are charted

    def resolve(self, extract: "Extract", schedule: Schedule) -> Self:
        present = signals_present(extract)
        if self.signals is None:
            signals = most_common(present, self.most_signals)
        else:
            signals = checked_names(self.signals, present, "vitals", self.skip_absent)
        gap = reading_gap(extract) if self.longest_gap is None else self.longest_gap
        return super().resolve(extract, schedule).changed(signals=signals, longest_gap=gap)

    def case_columns(self) -> set[str]:
        return {"start", "age"}  # children have their own artifact rules

    def features(self) -> list[Feature]:
        features = self._summaries.features(self.name, signal_words)
        if "map" in self._summaries.names:
            features += self._map_features()
        if self.bypass:
            features += [
                Feature("bypass_minutes", "Minutes on bypass", "min", self.name, True),
                Feature("clamp_minutes", "Minutes with the aorta clamped", "min", self.name, True),
            ]
        return features

    def compute(self, known: Known) -> pl.DataFrame:
        from periop.features.summary_kernels import measure_exposure

        traces = self.traces(known)
        gap, held = held_minutes(self.longest_gap), self.between_readings == "hold"
        matrix = np.full((len(self.columns), known.rows.height), np.nan)
        until = np.nan_to_num(known.minutes("end"))
        bounds = self._summaries.bounds(traces.since, until)
        summarize(traces, self._summaries, bounds, matrix, gap, held)
        if "map" in self._summaries.names:
            first, stop = (span.ravel() for span in traces.spans(["map"]))
            thresholds = np.unique(np.array(self.map_below, float))
            rest = matrix[self._summaries.width :]
            measure_exposure(
                traces.minutes, traces.values, first, stop, traces.since, until, gap, held,
                thresholds, rest,
            )  # fmt: skip
            rest[3 * len(thresholds) + 2] = np.where(traces.recorded, traces.arterial, np.nan)
        if self.bypass:
            matrix[-2:] = [periods(known, pair, traces.since).minutes() for pair in (BYPASS, CLAMP)]
        return self.frame(matrix)

    @cached_property
    def _summaries(self) -> Summaries:
        return Summaries({signal: self._statistics_of(signal) for signal in self.signals or ()})

    def _statistics_of(self, signal: str) -> tuple[str, ...]:
        if self.statistics is not None:
            return self.statistics
        if signal in CUFFS:
            return _CUFF_STATISTICS
        if signal in PRESSURES:
            return _STATISTICS + _PRESSURE_STATISTICS
        # A signal that periop does not know may be an amount, such as urine, that adds up.
        return _STATISTICS if signal_words(signal)[1] else (*_STATISTICS, "sum", "late_sum")

    def _map_features(self) -> list[Feature]:
        exposures = [
            ("minutes", "Minutes with MAP under {} mmHg", "min"),
            ("area", "Area with MAP under {} mmHg", "mmHg·min"),
            ("average", "Time-weighted average of MAP under {} mmHg", "mmHg"),
        ]
        return [
            *(
                Feature(f"map_{kind}_below_{n}", label.format(n), unit, self.name, unit == "min")
                for kind, label, unit in exposures
                for n in sorted(set(self.map_below))
            ),
            Feature("map_coverage", "Share of the case with a MAP", "", self.name),
            Feature("map_arv_per_minute", "Variability of MAP", "mmHg per minute", self.name),
            Feature("arterial_line", "Arterial line", YES_NO, self.name),
        ]


def held_minutes(longest_gap: timedelta | None) -> float:
    return (HOLD if longest_gap is None else longest_gap) / timedelta(minutes=1)


def signals_present(extract: "Extract") -> dict[str, int]:
    """Cases by signal, with the pressures that follow from the cuff or from SBP and DBP."""
    present = dict(extract.names("vitals"))
    for line, cuff in zip(PRESSURES, CUFFS, strict=True):
        if cuff in present:
            present[line] = max(present.get(line, 0), present[cuff])
    if "sbp" in present and "dbp" in present:
        present["map"] = max(present.get("map", 0), min(present["sbp"], present["dbp"]))
    return present


def summarize(
    traces: Traces,
    summaries: Summaries,
    bounds: np.ndarray,
    out: np.ndarray,
    longest_gap: float,
    held: bool = True,
) -> None:
    from periop.features.summary_kernels import efforts, summarize_traces, workspace

    first, stop = traces.spans(summaries.names)
    work = workspace((stop - first).sum(axis=1).max(initial=0))
    summarize_traces(
        traces.minutes, traces.values, first, stop, traces.recorded, float(longest_gap), held,
        bounds, summaries.slots, efforts(summaries.slots), work, out,
    )  # fmt: skip


def lowest(known: Known, signal: str) -> pl.Series:
    """The lowest artifact-free value from `start` to `end`, under the default rules."""
    traces = clean_traces(known, ArtifactRules(), bypass_events=known.has("events"))
    bounds = np.column_stack([traces.since, np.nan_to_num(known.minutes("end"))])[:, None].copy()
    out = np.full((1, known.rows.height), np.nan)
    summarize(traces, Summaries({signal: ["min"]}), bounds, out, held_minutes(None), held=False)
    return pl.Series(signal, out[0], nan_to_null=True)
