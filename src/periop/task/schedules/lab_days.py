"""Lab days: one prediction for each patient and calendar day, at that day's last result."""

from datetime import timedelta
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from pydantic import PositiveInt

from periop.core.errors import InputError
from periop.core.options import Duration, Options
from periop.extract.parsing.times import to_local
from periop.extract.records import TIME, Records
from periop.task.arrays import microseconds, positions

if TYPE_CHECKING:
    from periop.extract.reading import Extract

COVERING_CASE = "covering_case_id"


class LabDays(Options):
    """Which results count, and whether a run also learns from and replays days in progress.

    Of the part-days within one `part_day_step` of the clock, a run takes the last.
    """

    part_days: bool = True
    part_day_step: Duration = timedelta(minutes=5)
    exclude_tests: tuple[str, ...] = ()
    exclude_departments: tuple[str, ...] = ()
    exclude_locations: tuple[str, ...] = ()
    min_patients_per_test: PositiveInt = 1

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


def are_lab_days(rows: pl.DataFrame) -> bool:
    return rows.columns[3:7] == ["day", "results", "location", "department"]


def lab_day_rows(records: Records, options: LabDays, part_days: bool) -> pl.DataFrame:
    """Rows with `day`, `results` (so far that day), `location`, `department`, `age` and `sex`.

    A day whose results are all excluded has 0 `results`, so that the cohort can count it out.
    With `part_days` there is a row for every moment that brings results, the day's last included.
    """
    if records.labs is None:
        raise InputError("`predict_at: lab_day` needs a `labs` table, and the extract has none.")
    rows = _moments(records.labs, options, records.timezone, part_days)
    label = pl.col("day").cast(pl.String)
    if part_days:
        label = pl.col("predicted_at").dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    rows = rows.select((pl.col("patient_id") + "@" + label).alias("case_id"), pl.all())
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
        pl.col("case_id").alias(COVERING_CASE),
        opens=first_given("admitted", "start"),
        begins=first_given("start", "admitted"),
        closes=closes,
    )
    at = pl.col("predicted_at")
    covering = (
        rows.select("case_id", "patient_id", "predicted_at")
        .join(stays, on="patient_id")
        .filter(pl.col("opens") <= at, (at.dt.truncate("1d") <= pl.col("closes")).fill_null(True))
        .sort(pl.col("begins") > at, (pl.col("begins") - at).abs(), COVERING_CASE)
        .unique("case_id", keep="first")
        .select("case_id", COVERING_CASE)
    )
    columns = cases.drop("patient_id", "predicted_at", "day", "results", strict=False)
    shared = [name for name in ("age", "sex", "location", "department") if name in columns.columns]
    return (
        rows.join(covering, on="case_id", how="left", maintain_order="left")
        .join(
            columns.rename({"case_id": COVERING_CASE}),
            on=COVERING_CASE,
            how="left",
            maintain_order="left",
            suffix=" of case",
        )
        .with_columns(pl.coalesce(name, f"{name} of case") for name in shared)
        .drop(f"{name} of case" for name in shared)
    )
