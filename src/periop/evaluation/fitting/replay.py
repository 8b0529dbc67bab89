"""Moments replayed in time order, to count the calls that a live feed would have asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from periop.evaluation.fitting.design import Design
from periop.pipeline.alerts import alerts
from periop.study.validation import ThresholdRule

_CANDIDATES = 400  # thresholds, closest together among the highest risks
_LIST_MARK = "latest"  # the column that the critical value list gives on a schedule by day


@dataclass(frozen=True)
class Tally:
    """A patient is caught by a call at a moment whose label is 1."""

    calls: int
    true_calls: int
    others_called: int  # patients who never have the outcome
    lead_hours: np.ndarray  # for each patient caught, from the first such call; NaN if untimed

    @property
    def caught(self) -> int:
        return len(self.lead_hours)


@dataclass(frozen=True)
class Replay:
    """Labeled moments that have a risk, by patient and then in time."""

    frame: pl.DataFrame
    cases_a_day: float  # cases for each calendar day, in the whole cohort
    noun: str  # what the schedule calls a case
    dated: bool = True  # without real dates, calls a day serve only to compare two callers

    @classmethod
    def of(cls, moments: Design, outcome: str, scored: pl.DataFrame) -> Self:
        """`scored` has row, label and risk; its other columns are kept."""
        analysis, row = moments.analysis, scored["row"]
        at, event_at = analysis.rows["predicted_at"], analysis.labels[outcome]["event_at"]
        frame = scored.with_columns(
            patient=moments.patients[row],
            at=at.gather(row),
            case=analysis.rows["case_id"].gather(row),
            lead_hours=((event_at - at).gather(row).dt.total_seconds() / 3600).clip(0),
        ).sort("patient", "at")
        if lists := [each for each in analysis.comparators.values() if _LIST_MARK in each]:
            own = lists[0][frame["row"]]
            further = own[_LIST_MARK].ne_missing(own[_LIST_MARK].shift())
            is_new = (own["score"] == 1) & (further | frame["patient"].is_first_distinct())
            frame = frame.with_columns(critical=pl.when(own["score"].is_not_null()).then(is_new))
        days = analysis.plan.schedule.days(analysis.rows).drop_nulls().to_physical().to_numpy()
        cases = analysis.rows["case_id"].n_unique()
        known = frame.filter(pl.col("label").is_not_null(), pl.col("risk").is_not_nan())
        return cls(
            known, cases / float(np.ptp(days) + 1), analysis.plan.schedule.noun, analysis.dated
        )

    def beside_the_list(self) -> Self | None:
        """The moments that a critical value list covers, if there are any."""
        if "critical" not in self.frame or not self.frame["critical"].count():
            return None
        return replace(self, frame=self.frame.drop_nulls("critical"))

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        has_outcome = pl.col("label").max().over("patient") == 1
        columns = self.frame.select(
            "patient", "at", "risk", "lead_hours", event=pl.col("label") == 1, has=has_outcome
        )
        return {column.name: column.to_numpy() for column in columns}

    @cached_property
    def cases(self) -> int:
        return self.frame["case"].n_unique()

    @cached_property
    def everyone(self) -> Tally:
        """Of a call at every moment, which reaches all with the outcome and all without."""
        return self.tally(np.ones(self.frame.height, bool))

    @cached_property
    def trials(self) -> list[tuple[float, Tally]]:
        """Thresholds from the highest down, each with its calls."""
        risk = self._arrays["risk"]
        tails = np.geomspace(1 / len(risk), 1, _CANDIDATES)
        thresholds = np.unique(np.quantile(risk, 1 - tails, method="higher"))[::-1]
        return [(float(each), self.tally(self.paused(risk >= each))) for each in thresholds]

    def flags(self, column: str) -> np.ndarray:
        return self.frame[column].fill_null(False).to_numpy()

    def paused(self, flagged: np.ndarray) -> np.ndarray:
        return alerts(self._arrays["patient"], self._arrays["at"], flagged)

    def tally(self, called: np.ndarray) -> Tally:
        arrays, calls = self._arrays, np.flatnonzero(called)
        true = calls[arrays["event"][calls]]
        firsts = true[np.unique(arrays["patient"][true], return_index=True)[1]]
        others = np.unique(arrays["patient"][calls[~arrays["has"][calls]]])
        return Tally(len(calls), len(true), len(others), arrays["lead_hours"][firsts])

    def calls_a_day(self, tally: Tally) -> float:
        """Scaled from these patients to the whole cohort."""
        return tally.calls / self.cases * self.cases_a_day

    def threshold(self, rule: ThresholdRule) -> float | None:
        """The highest threshold that does best by the rule, or None where none meets it."""
        replay = self.beside_the_list() if rule.rule == "workload" else self
        if replay is None or not (replay.everyone.caught and replay.everyone.others_called):
            return None
        met = [(t, merit) for t, merit in replay._merits(rule) if merit is not None]
        return max(met, key=lambda trial: trial[1])[0] if met else None

    def _merits(self, rule: ThresholdRule) -> list[tuple[float, float | None]]:
        events, others, target = self.everyone.caught, self.everyone.others_called, rule.target or 0
        if rule.rule == "replay":
            return [(t, c.caught / events - c.others_called / others) for t, c in self.trials]
        if rule.rule == "caught":
            return [(t, t if c.caught / events >= target else None) for t, c in self.trials]
        if rule.rule == "workload":
            target = self.calls_a_day(self.tally(self.paused(self.flags("critical"))))
        return [(t, c.caught if self.calls_a_day(c) <= target else None) for t, c in self.trials]


def replayed_thresholds(
    moments: Design, outcome: str, rows: np.ndarray, label: pl.Series, risk: np.ndarray
) -> dict[str, float | None]:
    """`risk` is of training rows, from fits that did not see their patients."""
    if not (rules := [rule for rule in moments.thresholds if rule.replayed]):
        return {}
    replay = Replay.of(moments, outcome, pl.DataFrame({"row": rows, "label": label, "risk": risk}))
    return {rule.name: replay.threshold(rule) for rule in rules}
