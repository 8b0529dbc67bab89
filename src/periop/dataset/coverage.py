"""How much of the caseload each table covers, by month and site: where a feed broke or began."""

from datetime import timedelta
from typing import Any

import polars as pl

from periop.extract.records import TABLES, TIME, Records
from periop.task.outcomes.timeline import local_month, with_schema

NEARBY = timedelta(days=30)
_FEWEST_FOR_A_GAP = 10  # cases that would have it, at the usual share
_KEYS = ["table", "month", "site"]
_CASE_COLUMNS = {
    "case_id": pl.String,
    "patient_id": pl.String,
    "encounter_id": pl.String,
    "site": pl.String,
    "start": TIME,
    "end": TIME,
    "admitted": TIME,
}
_SCHEMA = pl.Schema(
    {
        "table": pl.String,
        "month": pl.Date,
        "site": pl.String,
        "cases": pl.Int64,
        "covered": pl.Int64,
    }
)


def caseload(records: Records) -> pl.DataFrame:
    """Cases with their time and month, in time order; or, without cases, patients by month."""
    month = local_month("time", records.timezone)
    if records.cases is not None:
        cases = with_schema(records.cases, _CASE_COLUMNS)
        cases = cases.with_columns(time=pl.coalesce("start", "end", "admitted"))
    else:
        results = with_schema(records.labs, {**_CASE_COLUMNS, "time": TIME})
        cases = results.filter(pl.struct("patient_id", month).is_first_distinct())
    return cases.with_columns(month=month).sort("time")


def coverage(records: Records) -> pl.DataFrame:
    """table, month, site, cases, covered. Without cases, it counts patients with labs by month."""
    cases = caseload(records)
    counts = [
        cases.with_columns(table=pl.lit(name), covered=_covered(cases, name, table))
        .group_by(_KEYS)
        .agg(pl.len().alias("cases"), pl.col("covered").sum())
        .cast(_SCHEMA)
        for name in TABLES[1:]
        if (table := getattr(records, name)) is not None
    ]
    return pl.concat([_SCHEMA.to_frame(), *counts])


def merge_coverage(shards: list[pl.DataFrame], dated: bool) -> pl.DataFrame:
    """Where the dates are made up, `month` is null."""
    counts = pl.concat([_SCHEMA.to_frame(), *shards])
    if not dated:
        counts = counts.with_columns(month=pl.lit(None, pl.Date))
    return counts.group_by(_KEYS).sum().sort(_KEYS)


def gaps(counts: pl.DataFrame) -> pl.DataFrame:
    """The months in which a table covers under half its usual share of a site's cases."""
    share = pl.col("covered") / pl.col("cases")
    usual = (pl.col("covered").sum() / pl.col("cases").sum()).over("table")
    return counts.filter(is_gap(share, usual, pl.col("cases")))


def is_gap(share: Any, usual: Any, cases: Any) -> Any:
    """Of numbers or of expressions."""
    return (share < usual / 2) & (cases * usual >= _FEWEST_FOR_A_GAP)


def _covered(cases: pl.DataFrame, name: str, table: pl.DataFrame) -> pl.Series:
    """A case is covered by rows of its own, of its encounter, or of its patient near its date."""

    def listed(key: str) -> pl.Series:
        return cases[key].is_in(table[key].unique().cast(pl.String).implode())

    if "case_id" in table:
        return listed("case_id")
    if name == "diagnoses" and cases["encounter_id"].count() and table["encounter_id"].count():
        return listed("encounter_id").fill_null(False)
    if name not in ("labs", "events"):
        return listed("patient_id")
    nearest = cases.join_asof(
        table.select(pl.col("patient_id").cast(pl.String), "time", near=True).sort("time"),
        on="time",
        by="patient_id",
        strategy="nearest",
        tolerance=NEARBY,
        check_sortedness=False,
    )
    return nearest["near"].is_not_null() | (cases["time"].is_null() & listed("patient_id"))
