"""The one cut in time. Blocks, fitted steps and scores see records only through `Known`."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import model_validator

from periop.core.errors import InputError
from periop.core.options import Duration, Options
from periop.extract.parsing.values import levels_of
from periop.extract.records import TIME, Records
from periop.task.arrays import MINUTE, NEVER, floats, frozen, microseconds, positions, ranges
from periop.task.schedules.base import Schedule
from periop.task.schedules.moments import Moment
from periop.task.stays import MICROSECOND, pairs, place


class Lookback(Options):
    """How far before the moment each table is read; null is without limit. `90d` alone is labs."""

    labs: Duration | None = timedelta(days=30)
    vitals: Duration | None = None
    diagnoses: Duration | None = None
    own_diagnoses: Literal["none", "present_on_admission", "dated", "all"] = "none"
    undated_diagnoses: bool = False
    # With no `admitted`, how long before its operation a stay may have begun. periop's own limit.
    stay_before_start: Duration = timedelta(days=30)

    @model_validator(mode="before")
    @classmethod
    def _read_bare_duration(cls, given: Any) -> Any:
        return {"labs": given} if isinstance(given, str) else given

    def within(self, history: timedelta | None) -> "Lookback":
        """Reaching back no further than `history`."""
        if history is None:
            return self
        tables = ("labs", "vitals", "diagnoses")
        reach = {table: min(getattr(self, table) or history, history) for table in tables}
        return self.model_copy(update=reach)


@dataclass(frozen=True)
class Results:
    """Row `i` knows `labs[first[i]:stop[i]]`, in the order in which they became known."""

    labs: pl.DataFrame
    first: np.ndarray
    stop: np.ndarray


@dataclass(frozen=True)
class Readings:
    """Row `i` knows `times[first[i, s]:stop[i, s]]` of signal `s`, in time order."""

    signals: list[str]
    first: np.ndarray
    stop: np.ndarray
    times: np.ndarray
    values: np.ndarray


class Known:
    """What each row may see: all that was known by its moment, the moment included.

    A table is cut when it is first asked for, by `long` or, without a copy, by `results` and
    `readings`.

    Args:
        records: The tables of some whole patients.
        rows: Some of the schedule's rows for those records.
        lookback: How far back each table is read; by default, as in a study that does not say.
        schedule: What made the rows; by default, one moment for each case.

    Attributes:
        rows: The keys and the columns of cases, with any time after the moment blanked.
        counts: What blocks set aside, as {(table, column, issue, action): rows}.
    """

    def __init__(
        self,
        records: Records,
        rows: pl.DataFrame,
        lookback: Lookback | None = None,
        schedule: Schedule | None = None,
    ) -> None:
        self.schedule = schedule or Moment()
        self._records = self.schedule.usable(records)
        self._lookback = (lookback or Lookback()).within(records.history)
        self._long: dict[str, pl.DataFrame] = {}
        self.rows = _without_the_future(rows)
        self.timezone = records.timezone
        self.counts: dict[tuple[str, str, str, str], int] = {}
        self.shared: dict[str, Any] = {}  # work that several blocks need, done once

    def has(self, table: str) -> bool:
        """Whether the records have this table."""
        return getattr(self._records, table) is not None

    def count(self, table: str, column: str, issue: str, action: str, rows: int) -> None:
        """Two blocks that clean the same rows count them once."""
        if rows:
            self.counts.setdefault((table, column, issue, action), int(rows))

    @cached_property
    def moments(self) -> np.ndarray:
        """Each row's `predicted_at`, in microseconds."""
        return microseconds(self.rows["predicted_at"])

    def minutes(self, column: str) -> np.ndarray:
        """A time of cases in minutes from the moment; NaN where it is not known by then."""
        if column not in self.rows.columns:
            return np.full(self.rows.height, np.nan)
        stamps = microseconds(self.rows[column])
        return np.where(stamps == NEVER, np.nan, (stamps - self.moments) / MINUTE)

    def numbers(self, column: str | None) -> np.ndarray:
        """A numeric column of cases; NaN where it is missing or absent."""
        if column is None or column not in self.rows.columns:
            return np.full(self.rows.height, np.nan)
        return floats(self.rows[column].cast(pl.Float64, strict=False))

    def long(self, table: str) -> pl.DataFrame:
        """The known entries of a table, ordered by their column `row`, an index into `rows`.

        Args:
            table: One of labs, vitals, drugs, diagnoses, procedures and events.
        """
        if table not in self._long:
            cut_table = {
                "labs": self._labs,
                "vitals": self._vitals,
                "drugs": self._drugs,
                "diagnoses": self._diagnoses,
                "procedures": self._procedures,
                "events": self._events,
            }[table]
            self._long[table] = cut_table()
        return self._long[table]

    @cached_property
    def results(self) -> Results:
        """The known labs, without a copy."""
        labs = self._table("labs")
        runs = labs["patient_id"].rle().struct.unnest()
        edges = np.append(0, np.cumsum(runs["len"].to_numpy(), dtype=np.int64))
        patient = positions(self.rows["patient_id"], runs["value"].cast(pl.String))
        first, stop = np.append(edges[:-1], 0)[patient], np.append(edges[1:], 0)[patient]
        times = microseconds(labs["known_at"])
        return Results(labs, *_up_to(times, first, stop, self.moments, self._lookback.labs))

    def latest_results(self, column: str) -> pl.DataFrame:
        """Of `long("labs")`, each test's latest result that has a number in `column`."""
        results = self.long("labs").drop_nulls(column).sort("time", maintain_order=True)
        return results.unique(["row", "test"], keep="last", maintain_order=True)

    def results_of_the_day(self) -> Results:
        """Those of `results` that became known on the calendar day of the moment."""
        from periop.task.kernels import first_after

        at = self.rows["predicted_at"]
        if self.timezone:
            at = at.dt.replace_time_zone("UTC").dt.convert_time_zone(self.timezone)
        before_midnight = frozen(microseconds(at.dt.truncate("1d")) - 1)
        labs, first, stop = self.results.labs, self.results.first, self.results.stop
        return Results(
            labs, first_after(microseconds(labs["known_at"]), first, stop, before_midnight), stop
        )

    @cached_property
    def readings(self) -> Readings:
        """The known vitals, artifacts included; without a copy when traces already lie in order."""
        from periop.task.kernels import gather_traces, locate_traces

        vitals = self._table("vitals")
        signals = sorted(levels_of(vitals["signal"]))
        cases = levels_of(self._case_ids)
        keys = positions(vitals["case_id"], cases), positions(vitals["signal"], signals)
        times, values = microseconds(vitals["time"]), floats(vitals["value"])
        # The spare last case stays empty, for rows that no case covers.
        first, counts = np.zeros((2, len(cases) + 1, len(signals)), np.int64)
        if locate_traces(*keys, times, values, first, counts):
            stop = first + counts
        else:
            first = np.cumsum(counts).reshape(counts.shape) - counts
            stop = first.copy()
            copies = np.empty(counts.sum(), np.int64), np.empty(counts.sum())
            gather_traces(*keys, times, values, first, stop, *copies)
            times, values = map(frozen, copies)
        case = positions(self._case_ids, cases)
        moments = frozen(np.repeat(self.moments, len(signals)))
        spans = _up_to(
            times, first[case].ravel(), stop[case].ravel(), moments, self._lookback.vitals
        )
        first, stop = (span.reshape(len(case), len(signals)) for span in spans)
        return Readings(signals, first, stop, times, values)

    def _table(self, name: str) -> pl.DataFrame:
        if not self.has(name):
            raise InputError(f"The table `{name}` is needed and is missing. It may be empty.")
        return getattr(self._records, name)

    @property
    def _case_ids(self) -> pl.Series:
        return self.rows.get_column(self.schedule.case_column, default=self.rows["case_id"])

    def _paired(self, table: str, key: str) -> tuple[pl.DataFrame, np.ndarray]:
        """Each row with all of its case's or patient's entries, and the moment beside each."""
        entries = self._table(table)
        keys = self._case_ids if key == "case_id" else self.rows[key]
        index, row = pairs(entries[key], keys)
        return _rows_of(entries, index, row), self.moments[row]

    def _labs(self) -> pl.DataFrame:
        return _rows_of(self.results.labs, *ranges(self.results.first, self.results.stop))

    def _vitals(self) -> pl.DataFrame:
        readings = self.readings
        index, trace = ranges(readings.first.ravel(), readings.stop.ravel())
        row, signal = np.divmod(trace, max(len(readings.signals), 1))
        return pl.DataFrame(
            {
                "row": row.astype(np.uint32),
                "time": pl.Series(readings.times[index]).cast(TIME),
                "signal": pl.Series(readings.signals, dtype=pl.String).gather(signal),
                "value": readings.values[index],
            }
        )

    def _events(self) -> pl.DataFrame:
        events, moments = self._paired("events", "patient_id")
        return events.filter(microseconds(events["time"]) <= moments)

    def _procedures(self) -> pl.DataFrame:
        return self._paired("procedures", "case_id")[0]

    def _drugs(self) -> pl.DataFrame:
        """A rate that runs on has no `stop` yet. An amount still going in is the part given."""
        drugs, moments = self._paired("drugs", "case_id")
        begins, stops = microseconds(drugs["time"]), microseconds(drugs["stop"])
        if (runs_on := (stops > moments) & (begins <= moments)).any():
            partial = runs_on & ~drugs["lasting"].to_numpy()
            share = np.divide(moments - begins, stops - begins, np.ones(len(stops)), where=partial)
            stops = np.where(partial, moments, np.where(runs_on, NEVER, stops))
            drugs = drugs.with_columns(
                dose=drugs["dose"] * pl.Series(share),
                stop=pl.Series(stops).replace(NEVER, None).cast(TIME),
            )
        return drugs.filter(begins <= moments)

    def _diagnoses(self) -> pl.DataFrame:
        """Other encounters' codes, known at their `time`, else at that encounter's discharge."""
        codes, moments = self._paired("diagnoses", "patient_id")
        lookback = self._lookback
        placed = place(codes, self.rows, self._records, lookback.stay_before_start, self.schedule)
        own, dated = placed.own, placed.known_at != NEVER
        in_time = dated & (placed.known_at <= moments)
        if lookback.diagnoses is not None:
            in_time &= placed.known_at >= moments - lookback.diagnoses // MICROSECOND
        visible = ~own & in_time
        if lookback.own_diagnoses == "present_on_admission":
            visible |= own & ~placed.later & codes["poa"].eq_missing("Y").to_numpy()
        elif lookback.own_diagnoses != "none":
            visible |= own & (in_time | (~placed.later & (lookback.own_diagnoses == "all")))
        undated = ~own & ~dated
        if lookback.undated_diagnoses:
            visible |= undated
        else:
            issue = "no time and no discharged encounter, so not a feature"
            self.count("diagnoses", "time", issue, "kept", undated.sum())
        for whose, chosen in (("the stay's own", own), ("history", ~own)):
            issue = f"shortly before a case with no `admitted`, and taken for {whose}"
            self.count("diagnoses", "time", issue, "kept", (placed.guessed & chosen).sum())
        return codes.with_columns(_until(codes["time"], moments)).filter(visible)


def _until(times: pl.Series, moments: np.ndarray) -> pl.Series:
    """With each time after its moment blanked."""
    later = microseconds(times) > moments
    return times.set(pl.Series(later), None) if later.any() else times


def _without_the_future(rows: pl.DataFrame) -> pl.DataFrame:
    at = microseconds(rows["predicted_at"])
    columns = [
        _until(column, at) if column.dtype == TIME else column
        for column in rows
        if column.name != "died_in_hospital"
    ]
    return pl.DataFrame(columns)


def _up_to(
    times: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    moments: np.ndarray,
    lookback: timedelta | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Narrow sorted ranges to [moment - lookback, moment], both ends included."""
    from periop.task.kernels import first_after

    stop = first_after(times, first, stop, moments)
    if lookback is not None:
        first = first_after(times, first, stop, frozen(moments - (lookback // MICROSECOND + 1)))
    return first, stop


def _rows_of(table: pl.DataFrame, index: np.ndarray, row: np.ndarray) -> pl.DataFrame:
    return table[index].insert_column(0, pl.Series("row", row.astype(np.uint32)))
