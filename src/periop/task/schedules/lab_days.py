"""Lab days: one prediction for each patient and calendar day, at that day's last result."""

from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from pydantic import PositiveInt

from periop.core.errors import InputError
from periop.core.options import Duration
from periop.extract.parsing.times import to_local
from periop.extract.records import TIME, Records
from periop.task.arrays import microseconds, positions
from periop.task.schedules.base import Schedule

if TYPE_CHECKING:
    from periop.extract.reading import Extract
    from periop.task.cohort import CohortOptions

_COVERING_CASE = "covering_case_id"


class LabDays(Schedule):
    """Each lab day is a case of its own, `patient@day`. Its settings are `cohort.lab_days`.

    Its interim rows are part-days: the earlier moments of the day that brought results. Of those
    within one `part_day_step` of the clock, a run takes the last.
    """

    noun = "lab day"
    tables = frozenset({"labs", "patients"})
    own_columns = frozenset({"day", "results", "location", "department", "age", "sex"})
    own_dates = ("day",)
    case_column = _COVERING_CASE
    follows_results = True
    by_day = True
    default_features = ("labs", {"lab_context": {"dialysis": False}})
    default_comparators = ("critical_values",)
    interim_in_words = "part-days, the moments before a lab day's last result"
    counted_in_words = "a lab day once, at its last result"

    part_days: bool = True
    part_day_step: Duration = timedelta(minutes=5)
    exclude_tests: tuple[str, ...] = ()
    exclude_departments: tuple[str, ...] = ()
    exclude_locations: tuple[str, ...] = ()
    min_patients_per_test: PositiveInt = 1

    @classmethod
    def from_entry(cls, given: Any) -> Self:
        return cls.model_validate(given["lab_day"] if isinstance(given, dict) else {})

    def entry(self) -> Any:
        return str(self) if self == LabDays() else {str(self): super().entry()}

    def __str__(self) -> str:
        return "lab_day"

    def in_words(self) -> str:
        return "the last laboratory result of each day"

    def with_cohort(self, cohort: "CohortOptions") -> Schedule:
        return cohort.lab_days

    @property
    def several_moments(self) -> bool:
        return self.part_days

    def rows(self, records: Records) -> pl.DataFrame:
        """`results` counts those so far that day, and is 0 where all are excluded."""
        return _rows(records, self, part_days=False)

    def every_moment(self, records: Records) -> pl.DataFrame:
        return _rows(records, self, part_days=True)

    def interim_rows(self, records: Records, rows: pl.DataFrame) -> pl.DataFrame:
        moments = self.every_moment(records)
        if self.part_day_step:
            # Where each result has a time of its own, rows would be as many as results.
            interval = pl.col("predicted_at").dt.truncate(self.part_day_step)
            moments = moments.filter(pl.struct("case_id", interval).is_last_distinct())
        ends = moments[:, ["case_id"]].join(
            rows[:, ["case_id", "predicted_at"]], "case_id", "left", maintain_order="left"
        )
        return moments.filter(moments["predicted_at"] < ends["predicted_at"])

    def days(self, rows: pl.DataFrame) -> pl.Series:
        return rows["day"]

    def requirements(self, timed: bool) -> dict[str, pl.Expr]:
        return {"Only excluded results that day": pl.col("results") > 0}

    def usable(self, records: Records) -> Records:
        if records.labs is None or (kept := self.kept(records.labs)) is None:
            return records
        return replace(records, labs=records.labs.filter(kept))

    def resolve(self, extract: "Extract") -> Self:
        """Name the one-off tests, so that every shard and later prediction leaves out the same."""
        if self.min_patients_per_test == 1:
            return self
        rare = {t for t, n in extract.names("labs").items() if n < self.min_patients_per_test}
        return self.model_copy(
            update={"exclude_tests": tuple(sorted({*self.exclude_tests, *rare}))}
        )

    def kept(self, labs: pl.DataFrame) -> pl.Series | None:
        """Whether each result counts; None when all do."""
        excluded = {
            "test": self.exclude_tests,
            "department": self.exclude_departments,
            "location": self.exclude_locations,
        }
        rules = [
            pl.col(column).cast(pl.String).str.to_lowercase().is_in([n.lower() for n in names])
            for column, names in excluded.items()
            if names
        ]
        return (
            labs.select(~pl.any_horizontal(rules).fill_null(False)).to_series() if rules else None
        )


def _rows(records: Records, options: LabDays, part_days: bool) -> pl.DataFrame:
    if records.labs is None:
        raise InputError("`predict_at: lab_day` needs a `labs` table, and the extract has none.")
    rows = _moments(records.labs, options, records.timezone, part_days)
    patient = pl.col("patient_id") + "@"
    rows = rows.select((patient + pl.col("day").cast(pl.String)).alias("case_id"), pl.all())
    moment = patient + pl.col("predicted_at").dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    rows = rows.select(
        (moment if part_days else pl.col("case_id")).alias("prediction_id"), pl.all()
    )
    rows = _with_age_and_sex(rows, records.patients)
    return rows if records.cases is None else _with_covering_case(rows, records.cases)


def _moments(
    labs: pl.DataFrame, options: LabDays, timezone: str | None, part_days: bool
) -> pl.DataFrame:
    # Results that become known together form a batch; days are found among the far fewer batches.
    stamps = microseconds(labs["known_at"])
    patient_stops = np.cumsum(labs["patient_id"].rle().struct.field("len").to_numpy(), dtype=int)
    closes = np.ones(labs.height, bool)
    closes[:-1] = stamps[1:] != stamps[:-1]
    closes[patient_stops - 1] = True
    last = np.flatnonzero(closes)
    patient = np.searchsorted(patient_stops, last, "right")
    days = to_local(labs["known_at"].gather(last), timezone).dt.date()
    day = days.to_physical().to_numpy()
    opens_day = np.ones(len(last), bool)
    opens_day[1:] = (patient[1:] != patient[:-1]) | (day[1:] != day[:-1])

    kept = options.kept(labs)
    so_far = last + 1 if kept is None else np.cumsum(kept.to_numpy())[last]
    in_batch = np.diff(so_far, prepend=0)
    day_index = np.cumsum(opens_day) - 1
    that_day = so_far - (so_far - in_batch)[opens_day][day_index]
    closes_day = np.roll(opens_day, -1)
    whole_day = that_day[closes_day][day_index]
    counts = (in_batch > 0) & (part_days | (that_day == whole_day))
    chosen = np.flatnonzero(counts | (closes_day & (whole_day == 0)))

    rows = pl.DataFrame(
        {
            "patient_id": labs["patient_id"].gather(last[chosen]).cast(pl.String),
            "predicted_at": labs["known_at"].gather(last[chosen]),
            "day": days.gather(chosen),
            "results": that_day[chosen].astype(float),
        }
    )
    first = np.append(0, last[:-1] + 1)[chosen]
    return rows.with_columns(
        _named_in_batch(labs[column], kept, first, last[chosen] + 1)
        for column in ("location", "department")
    )


def _named_in_batch(
    names: pl.Series, kept: pl.Series | None, first: np.ndarray, stop: np.ndarray
) -> pl.Series:
    """What each batch's results say. If they differ, the last by alphabet, whatever their order."""
    if names.null_count() == len(names) or not len(first):
        return pl.Series(names.name, dtype=pl.String).clear(len(first))
    levels = names.unique().drop_nulls().cast(pl.String).sort()
    ranks = np.append(positions(names, levels), -1)
    if kept is not None:
        ranks[:-1][~kept.to_numpy()] = -1
    highest = np.maximum.reduceat(ranks, np.column_stack([first, stop]).ravel())[::2]
    return levels.extend_constant(None, 1).gather(highest)


def _with_age_and_sex(rows: pl.DataFrame, patients: pl.DataFrame | None) -> pl.DataFrame:
    if patients is None:
        return rows.with_columns(age=pl.lit(None, pl.Float64), sex=pl.lit(None, pl.String))
    lived = pl.col("predicted_at") - pl.col("birth_date").cast(TIME)
    return (
        rows.join(
            patients.select("patient_id", "birth_date", "sex"),
            on="patient_id",
            how="left",
            maintain_order="left",
        )
        .with_columns(birth_date=lived.dt.total_days() / 365.25)
        .rename({"birth_date": "age"})
    )


def _with_covering_case(rows: pl.DataFrame, cases: pl.DataFrame) -> pl.DataFrame:
    """Add the columns of the case whose stay covers the day: of several, the latest begun."""

    def first_given(*names: str) -> pl.Expr:
        return pl.coalesce(*(n for n in names if n in cases.columns), pl.lit(None, TIME))

    # A stay whose `discharged` is blank is still going on.
    closes = first_given("discharged" if "discharged" in cases.columns else "end")
    stays = cases.select(
        "patient_id",
        pl.col("case_id").alias(_COVERING_CASE),
        opens=first_given("admitted", "start"),
        begins=first_given("start", "admitted"),
        closes=closes,
    )
    at = pl.col("predicted_at")
    covering = (
        rows.select("prediction_id", "patient_id", "predicted_at")
        .join(stays, on="patient_id")
        .filter(pl.col("opens") <= at, (at.dt.truncate("1d") <= pl.col("closes")).fill_null(True))
        .sort(pl.col("begins") > at, (pl.col("begins") - at).abs(), _COVERING_CASE)
        .unique("prediction_id", keep="first")
        .select("prediction_id", _COVERING_CASE)
    )
    columns = cases.drop(
        "prediction_id", "patient_id", "predicted_at", "day", "results", strict=False
    )
    shared = [name for name in ("age", "sex", "location", "department") if name in columns.columns]
    return (
        rows.join(covering, on="prediction_id", how="left", maintain_order="left")
        .join(
            columns.rename({"case_id": _COVERING_CASE}),
            on=_COVERING_CASE,
            how="left",
            maintain_order="left",
            suffix=" of case",
        )
        .with_columns(pl.coalesce(name, f"{name} of case") for name in shared)
        .drop(f"{name} of case" for name in shared)
    )
