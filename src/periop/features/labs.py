"""Laboratory results: general statistics of any test, and eGFR."""

from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import polars as pl
from pydantic import NonNegativeInt

from periop.features.base import Block, Feature
from periop.features.kidney import egfr
from periop.features.statistics import (
    Statistics,
    Summaries,
    checked_names,
    has_column,
    most_common,
    without_windows,
)
from periop.features.wording import analyte_words
from periop.task.arrays import floats, microseconds, positions
from periop.task.cut import Known
from periop.task.schedules.base import Schedule

if TYPE_CHECKING:
    from periop.extract.reading import Extract

_CASE_STATISTICS = (
    "first", "last", "min", "max", "mean", "sd", "slope", "change", "count", "hours_since_last",
    "preop_last", "intraop_min", "intraop_max",
)  # fmt: skip
_DAY_STATISTICS = ("last", "change", "min", "max", "mean", "hours_since_last")
_COMMON_SHARE = 0.05
_EGFR = {
    "last": ("egfr", "eGFR from the latest creatinine"),
    "preop_last": ("egfr_preop", "eGFR before surgery"),
}


class Labs(Block):
    """The commonest tests get `statistics`, the next get `other_statistics`; no label is used.

    A schedule by day has many rows, so by default it gets fewer columns.
    """

    name: ClassVar[str] = "labs"
    tables: ClassVar[tuple[str, ...]] = ("labs",)

    tests: tuple[str, ...] | None = None
    statistics: Statistics | None = None
    other_tests: tuple[str, ...] = ()
    other_statistics: Statistics = ("last", "change")
    most_tests: NonNegativeInt | None = None
    most_other_tests: NonNegativeInt | None = None
    skip_absent: bool = False
    egfr: bool | None = None
    height: str = "height"  # the column of cases, in cm, for children's eGFR

    def resolve(self, extract: "Extract", schedule: Schedule) -> Self:
        present, days = extract.names("labs"), schedule.by_day
        statistics = self.statistics
        if statistics is None:
            statistics = _DAY_STATISTICS if days else _CASE_STATISTICS
            if not has_column(extract, "start"):
                statistics = without_windows(statistics, "preop", "intraop")
            elif schedule.before_start and "start" in schedule.time_columns:
                statistics = without_windows(statistics, "intraop")
        other_tests = checked_names(self.other_tests, present, "labs", self.skip_absent)
        if self.tests is None:
            most, most_other = (20, 60) if days else (30, 100)
            most = most if self.most_tests is None else self.most_tests
            most_other = most_other if self.most_other_tests is None else self.most_other_tests
            tests = most_common(present, most, _COMMON_SHARE)
            rest = {test: n for test, n in present.items() if test not in tests}
            other_tests = other_tests or most_common(rest, most_other)
        else:
            tests = checked_names(self.tests, present, "labs", self.skip_absent)
        estimate = self.egfr
        if estimate is None:
            estimate = not days and "creatinine" in tests and has_column(extract, "age", "sex")
        return self.changed(
            tests=tests, other_tests=other_tests, statistics=statistics, egfr=estimate
        )

    def optional_columns(self) -> set[str]:
        return {self.height} if self.egfr else set()

    def case_columns(self) -> set[str]:
        timed = {"start"} if {"preop", "intraop"} & set(self._summaries.windows) else set()
        return timed | ({"age", "sex"} if self.egfr else set())

    def features(self) -> list[Feature]:
        estimates = [Feature(*_EGFR[s], "mL/min/1.73 m²", self.name) for s in self._creatinines]
        return self._summaries.features(self.name, analyte_words) + estimates

    def compute(self, known: Known) -> pl.DataFrame:
        matrix = np.full((len(self.columns), known.rows.height), np.nan)
        _summarize(known, self._summaries, matrix)
        if self.egfr:
            creatinine = _statistics_of(known, "creatinine", self._creatinines)
            sex = known.rows.get_column("sex", default=None)
            sexes = np.array("") if sex is None else sex.to_numpy()
            matrix[self._summaries.width :] = egfr(
                creatinine, known.numbers("age"), sexes, known.numbers(self.height)
            )
        return self.frame(matrix)

    @cached_property
    def _summaries(self) -> Summaries:
        tests = dict.fromkeys(self.tests or (), self.statistics or ())
        others = {test: self.other_statistics for test in self.other_tests if test not in tests}
        return Summaries(tests | others)

    @property
    def _creatinines(self) -> list[str]:
        """The statistics of creatinine from which eGFR is estimated."""
        if not self.egfr:
            return []
        return [s for s in _EGFR if s in (self.statistics or ())] or ["last"]


def latest(known: Known, test: str, *, preoperative: bool = False) -> pl.Series:
    """The latest known value of a test, or the latest collected by `start`."""
    values = _statistics_of(known, test, ["preop_last" if preoperative else "last"])
    return pl.Series(test, values[0], nan_to_null=True)


def _statistics_of(known: Known, test: str, statistics: list[str]) -> np.ndarray:
    matrix = np.full((len(statistics), known.rows.height), np.nan)
    _summarize(known, Summaries({test: statistics}), matrix)
    return matrix


def _summarize(known: Known, summaries: Summaries, out: np.ndarray) -> None:
    from periop.features.summary_kernels import efforts, summarize_results, workspace

    results = known.results
    labs = results.labs
    summarize_results(
        positions(labs["test"], summaries.names),
        microseconds(labs["time"]),
        microseconds(labs["known_at"]),
        floats(labs["value"]),
        results.first,
        results.stop,
        known.moments,
        summaries.bounds(known.minutes("start"), known.minutes("end")),
        summaries.slots,
        efforts(summaries.slots),
        workspace((results.stop - results.first).max(initial=0)),
        out,
    )
