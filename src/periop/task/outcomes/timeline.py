"""Each row's moment, stay, death and end of follow-up: what all timed outcomes share."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import polars as pl

from periop.extract.records import TIME, Records

_INSTANT = timedelta(microseconds=1)
_CASE_COLUMNS = {
    "case_id": pl.String,
    "patient_id": pl.String,
    "encounter_id": pl.String,
    "predicted_at": TIME,
    "start": TIME,
    "end": TIME,
    "admitted": TIME,
    "discharged": TIME,
    "died_in_hospital": pl.Boolean,
}
_PATIENT_COLUMNS = {
    "patient_id": pl.String,
    "died": TIME,
    "died_is_date": pl.Boolean,
    "followed_until": TIME,
}
_EVENT_COLUMNS = {"patient_id": pl.String, "time": TIME, "event": pl.String}

MOMENT = pl.col("predicted_at")


def timeline(rows: pl.DataFrame, records: Records) -> pl.DataFrame:
    """The canonical times of each row, null where the extract has none, and these columns.

    row: the position in `rows`.  is_case: whether it is a row of the table of cases.
    stay_ends: the discharge, or the end of its day if that is all that is known.
    died, followed_until: from patients.  noted: the time of the first death note.
    dead_from, dead_by: the earliest and latest that the patient can have died.
    """
    zone, cases = records.timezone, with_schema(records.cases, _CASE_COLUMNS)
    stay_ends = latest_meaning(pl.col("discharged"), zone)
    fatal_stays = (
        cases.filter("died_in_hospital")
        .group_by("patient_id")
        .agg(fatal_by=stay_ends.max())
        .with_columns(fatal_from=_earliest_meaning(pl.col("fatal_by"), zone))
    )
    notes = events(records, "death_note").group_by("patient_id").agg(pl.col("time").min())
    notes = notes.select("patient_id", noted=_earliest_meaning(pl.col("time"), zone))
    frame = with_schema(rows, _CASE_COLUMNS).with_row_index("row")
    for facts in (with_schema(records.patients, _PATIENT_COLUMNS), fatal_stays, notes):
        frame = frame.join(facts, on="patient_id", how="left", maintain_order="left")
    died_by = pl.when("died_is_date").then(_end_of_day(pl.col("died"), zone)).otherwise("died")
    # Leaving this stay alive overrules the flag of an earlier one.
    survived = pl.col("died_in_hospital").eq_missing(False) & (pl.col("fatal_by") < stay_ends)
    frame = frame.with_columns(
        pl.when(~survived.fill_null(False)).then(pl.col("fatal_from", "fatal_by"))
    )
    return frame.with_columns(
        is_case=pl.col("case_id").is_in(cases["case_id"].implode()),
        stay_ends=stay_ends,
        dead_from=pl.coalesce("died", "fatal_from", "noted"),
        dead_by=pl.coalesce(died_by, "fatal_by", latest_meaning(pl.col("noted"), zone)),
    ).drop("fatal_from", "fatal_by")


def with_schema(table: pl.DataFrame | None, schema: Mapping[str, Any]) -> pl.DataFrame:
    """Just these columns, with null for any that the table lacks."""
    if table is None:
        return pl.DataFrame(schema=schema)
    absent = [pl.lit(None, kind).alias(name) for name, kind in schema.items() if name not in table]
    return table.with_columns(absent).select(list(schema)).cast(pl.Schema(schema))


def events(records: Records, *names: str) -> pl.DataFrame:
    return with_schema(records.events, _EVENT_COLUMNS).filter(pl.col("event").is_in(names))


def _zoned(time: pl.Expr, zone: str | None) -> pl.Expr:
    return time.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else time


def local_date(time: pl.Expr, zone: str | None) -> pl.Expr:
    return _zoned(time, zone).dt.date()


def local_month(column: str, zone: str | None) -> pl.Expr:
    return local_date(pl.col(column), zone).dt.month_start()


def start_of_day(time: pl.Expr, zone: str | None) -> pl.Expr:
    clock = _zoned(time, zone).dt.replace_time_zone(None)
    return time - (clock - clock.dt.truncate("1d"))


def _end_of_day(time: pl.Expr, zone: str | None) -> pl.Expr:
    """The last instant of the local day that begins at `time`."""
    # A day on which the clocks go forward has 23 hours, and one on which they go back has 25.
    day = local_date(time, zone)
    ends = [time + timedelta(hours=hours) for hours in ((23, 24, 25) if zone else (24,))]
    return pl.coalesce(pl.when(local_date(end, zone) > day).then(end - _INSTANT) for end in ends)


def latest_meaning(time: pl.Expr, zone: str | None) -> pl.Expr:
    """A time of exactly midnight is taken for a bare date, which can mean any time that day."""
    is_midnight = local_date(time - _INSTANT, zone) < local_date(time, zone)
    return pl.when(is_midnight).then(_end_of_day(time, zone)).otherwise(time)


def _earliest_meaning(time: pl.Expr, zone: str | None) -> pl.Expr:
    """The last instant of a day stands for a bare date."""
    ends_a_day = local_date(time + _INSTANT, zone) > local_date(time, zone)
    return pl.when(ends_a_day).then(start_of_day(time, zone)).otherwise(time)
