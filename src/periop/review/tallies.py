"""What the review page draws, as counts that add up over shards and do not grow with the rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import time
from typing import Any

import polars as pl

from periop.core.parallel import finished_jobs
from periop.dataset.coverage import NEARBY, caseload
from periop.dataset.failures import Failures, readable_tables
from periop.extract.cleaning.rows import NAMING, positions_in, spellings
from periop.extract.columns import KEY, NAME, visible
from periop.extract.parsing.times import to_local
from periop.extract.reading import Extract
from periop.extract.records import TABLES, Records
from periop.extract.sharding.pieces import read_pieces
from periop.extract.sharding.shards import Shard, case_keys
from periop.extract.terms.meanings import meanings
from periop.extract.terms.terminology import terminology

MOST_NAMES = 1000  # of a table; free text in place of names would otherwise have no bound
DATE_ALONE = 24  # in place of an hour
_DIGITS = 3
_MOST_LEVELS = 5000
_END_OF_DAY = time(23, 59, 59)
_ROWS = pl.len().alias("rows")
_AMOUNT = {"labs": "value", "vitals": "value", "drugs": "dose"}

# A subject is a column, or a test, signal, drug or event. `kind` says which.
SUBJECT = ["table", "kind", "name"]
_SUBJECT = dict.fromkeys(SUBJECT, pl.String)
_SCHEMAS: dict[str, dict[str, Any]] = {
    "numbers": {**_SUBJECT, "unit": pl.String, "value": pl.Float64},
    "ends": {**_SUBJECT, "unit": pl.String, "value": pl.Float64},
    "levels": {**_SUBJECT, "level": pl.String},
    "hours": {**_SUBJECT, "hour": pl.Int64},
    "given": {**_SUBJECT, "level": pl.String},
    "covered": {**_SUBJECT, "by": pl.String, "group": pl.String},
    "cases": {"by": pl.String, "group": pl.String},
}


@dataclass(frozen=True)
class Tallies:
    """Each frame has its keys and `rows`."""

    numbers: pl.DataFrame  # by unit and value; the long tables' to three digits
    ends: pl.DataFrame  # each shard's exact lowest and highest of those
    levels: pl.DataFrame
    hours: pl.DataFrame
    given: pl.DataFrame  # by a name as the file has it
    covered: pl.DataFrame  # cases that have the subject: by "all", "month" or "site", and group
    cases: pl.DataFrame  # all cases, likewise

    @classmethod
    def of(cls, found: list[tuple[str, pl.DataFrame]]) -> "Tallies":
        """The sum of frames, each under the name of its field."""
        summed = {}
        for name, keys in _SCHEMAS.items():
            schema = pl.Schema({**keys, "rows": pl.Int64})
            own = [f.select(schema.names()).cast(schema) for field, f in found if field == name]
            summed[name] = pl.concat([schema.to_frame(), *own]).group_by(list(keys)).sum()
        return cls(**summed)

    def frames(self) -> list[tuple[str, pl.DataFrame]]:
        return [(field.name, getattr(self, field.name)) for field in fields(self)]


def tally(extract: Extract, shards: list[Shard]) -> Tallies:
    """Count one shard at a time. Cases and patients are whole already."""
    rare = {}
    for table in NAME.keys() & shards[0].parts.keys():
        names = extract.names(table)
        rare[table] = sorted(names, key=lambda name: (-names[name], name))[MOST_NAMES:]
    zone, found = extract.options.timezone, []
    for table, frame in (("cases", extract.cases), ("patients", extract.patients)):
        for column in [] if frame is None else frame[:, shown_columns(extract, table)]:
            if column.dtype == pl.Datetime and not extract.dated:
                column = _hours_from_start(column, frame)
            found += _column(table, column, zone)
    total = Tallies.of(found)
    columns = {table: shown_columns(extract, table) for table in TABLES[:2]}
    for _, more in finished_jobs(_Job(rare, columns, extract.dated), shards, "Drawing the page"):
        total = Tallies.of(total.frames() + more.frames())
    return total


def shown_columns(extract: Extract, table: str) -> list[str]:
    """Of cases or patients: without those that the readers add, or add empty."""
    if (frame := getattr(extract, table)) is None:
        return []
    if table == "cases":
        return visible(frame.columns)
    known = (name for name in meanings(table) if name in frame)
    return [name for name in known if name in extract.headers(table) or frame[name].count()]


def _hours_from_start(column: pl.Series, frame: pl.DataFrame | None) -> pl.Series:
    """Made-up times mean something only beside each other."""
    if frame is None or "start" not in frame or column.name == "start":
        return column.clear()
    return ((column - frame["start"]).dt.total_seconds() / 3600).alias(column.name)


def _counts(frame: pl.DataFrame, table: str, kind: str, **keys: pl.Expr) -> pl.DataFrame:
    counts = frame.group_by(key.alias(name) for name, key in keys.items()).agg(rows=pl.len())
    return counts.with_columns(table=pl.lit(table), kind=pl.lit(kind))


def _hour(times: pl.Series, zone: str | None) -> pl.Series:
    clock = to_local(times, zone).dt.time()
    return clock.dt.hour().set((clock > _END_OF_DAY).fill_null(False), DATE_ALONE)


def _column(table: str, column: pl.Series, zone: str | None) -> list[tuple[str, pl.DataFrame]]:
    values = column.drop_nulls()
    if values.dtype == pl.Datetime:
        field, counts = "hours", _hour(values, zone).alias("hour").value_counts(name="rows")
    elif values.dtype.is_numeric():
        field, counts = "numbers", values.alias("value").value_counts(name="rows")
    else:
        if values.dtype == pl.Boolean:
            values = values.replace_strict({True: "yes", False: "no"}, return_dtype=pl.String)
        counts = values.cast(pl.String).alias("level").value_counts(name="rows")
        field, counts = "levels", counts.sort("rows", "level", descending=[True, False])
        if table not in TABLES[:2]:
            counts = counts.head(_MOST_LEVELS)
    subject = {"table": table, "kind": "column", "name": column.name, "unit": ""}
    return [(field, counts.with_columns(**{key: pl.lit(text) for key, text in subject.items()}))]


@dataclass(frozen=True)
class _Job:
    rare: Mapping[str, list[str]]
    columns: Mapping[str, list[str]]
    dated: bool

    def __call__(self, shard: Shard) -> Tallies:
        records, _ = readable_tables(shard, Failures())
        cases = caseload(records).with_row_index("place")
        found = [("cases", by_group(cases, [], self.dated))]
        for table, having in self._having(records, cases):
            own = having.join(cases.select("place", "month", "site"), "place")
            counts = by_group(own, ["kind", "name"], self.dated).with_columns(table=pl.lit(table))
            found.append(("covered", counts))
        for table in shard.parts:
            if (frame := getattr(records, table)) is not None:
                found += self._long(table, frame, records.timezone)
                found += self._given(table, shard)
        return Tallies.of(found)

    def _common(self, table: str, frame: pl.DataFrame, name: str) -> pl.DataFrame:
        rare = self.rare.get(table)
        return frame.filter(~pl.col(name).cast(pl.String).is_in(rare)) if rare else frame

    def _having(self, records: Records, cases: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
        """For each table: kind, name and the place of each case that has it."""
        for table, names in self.columns.items():
            if (frame := getattr(records, table)) is None:
                continue
            key = KEY.get(table, "case_id")
            rows = frame[:, [key]].with_row_index("row").join(cases.select(key, "place"), key)
            for name in names:
                own = rows.filter(frame[name].is_not_null().gather(rows["row"]))
                yield table, own.select("place", kind=pl.lit("column"), name=pl.lit(name))
        for table, name in NAME.items():
            if (frame := getattr(records, table)) is None:
                continue
            key, frame = KEY[table], self._common(table, frame, name)
            if table == "labs":
                frame = frame.filter(pl.col("value").is_not_null())
            day = [pl.col("time").dt.truncate("1d").alias("day")] * (key == "patient_id")
            pairs = frame.select(key, pl.col(name).alias("name"), *day).unique()
            pairs = pairs.cast({key: pl.String}).join(cases.select(key, "place", "time"), key)
            if day:
                apart = (pl.col("day") - pl.col("time").dt.truncate("1d")).abs()
                pairs = pairs.filter((apart <= NEARBY).fill_null(True))
            yield table, pairs.select("place", "name", kind=pl.lit("name")).unique()

    def _long(
        self, table: str, frame: pl.DataFrame, zone: str | None
    ) -> Iterator[tuple[str, pl.DataFrame]]:
        for column, meaning in meanings(table).items():
            drawn = meaning.kind in ("text", "code") or (meaning.kind == "time" and self.dated)
            if drawn and column in frame and column != "unit":
                yield from _column(table, frame[column], zone)
        if table not in NAME:
            return
        frame, name = self._common(table, frame, NAME[table]), pl.col(NAME[table])
        if table not in _AMOUNT:
            hours = _hour(frame["time"], zone) if self.dated else pl.lit(None, pl.Int64)
            frame = frame.with_columns(hour=hours)
            yield "hours", _counts(frame, table, "name", name=name, hour=pl.col("hour"))
            return
        unit = pl.col("unit").fill_null("") if table == "drugs" else pl.lit("")
        frame = frame.select(name=name, unit=unit, value=_AMOUNT[table]).drop_nulls().drop_nans()
        rounded = pl.col("value").round_sig_figs(_DIGITS)
        keys = {"name": pl.col("name"), "unit": pl.col("unit")}
        yield "numbers", _counts(frame, table, "name", **keys, value=rounded)
        ends = frame.group_by("name", "unit").agg(
            low=pl.col("value").min(), high=pl.col("value").max()
        )
        ends = ends.unpivot(index=["name", "unit"])
        yield "ends", ends.with_columns(table=pl.lit(table), kind=pl.lit("name"), rows=0)

    def _given(self, table: str, shard: Shard) -> Iterator[tuple[str, pl.DataFrame]]:
        """Each name as the file has it, with its code and specimen, under what it was read as."""
        pieces, columns, _ = shard.parts[table]
        if NAME.get(table) not in columns:
            return
        key, terms = KEY[table], terminology(table, shard.options)
        naming = [name for name in (NAME[table], *NAMING) if name in columns]
        frame = read_pieces(pieces, [key, *naming])
        keys = shard.patient_ids if key == "patient_id" else case_keys(shard.cases)["case_id"]
        counts = frame.filter(positions_in(frame[key], keys) >= 0).group_by(naming).len("rows")
        positions, given = spellings(table, counts)
        read_as = pl.Series([terms.canonical(terms.find(*each)) for each in given], dtype=pl.String)
        spelled = pl.concat_str(pl.col(naming).cast(pl.String), separator=" · ", ignore_nulls=True)
        counts = counts.select(
            "rows", table=pl.lit(table), kind=pl.lit("name"), level=spelled
        ).with_columns(name=read_as.gather(positions))
        yield "given", self._common(table, counts, "name").top_k(_MOST_LEVELS, by=["rows", "level"])


def by_group(
    frame: pl.DataFrame, keys: list[str], dated: bool, counts: pl.Expr = _ROWS
) -> pl.DataFrame:
    """The counts in all, in each month and at each site, as `by` and `group` say."""
    months = {"month": pl.col("month").dt.to_string("%Y-%m")} if dated else {}
    groups = {"all": pl.lit(""), **months, "site": pl.col("site")}
    return pl.concat(
        frame.group_by(*keys, group=group).agg(counts).with_columns(by=pl.lit(by))
        for by, group in groups.items()
    )
