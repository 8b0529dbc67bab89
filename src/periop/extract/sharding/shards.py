"""Shards: disjoint sets of patients, each small enough to clean and hold at once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl

from periop.extract import quality as issues
from periop.extract.cleaning.encounters import match_encounters
from periop.extract.cleaning.rows import Rows, positions_in
from periop.extract.columns import KEY
from periop.extract.options import ReadingOptions
from periop.extract.parsing.conventions import Conventions
from periop.extract.parsing.values import levels_of, look_up
from periop.extract.quality import Quality
from periop.extract.records import Records
from periop.extract.sharding.pieces import Piece, read_pieces
from periop.extract.sharding.storage import Scratch, Stored

SHARD_ROWS = 1_500_000
_ROWS_A_CASE = 25  # what a case weighs by itself: its features fill a wide row

TableRows = tuple[list[Piece], list[str], Conventions]  # where its rows are, and their columns


@dataclass(frozen=True)
class Shard:
    cases: pl.DataFrame | None
    patients: pl.DataFrame | None
    patient_ids: pl.Series  # sorted: whose rows to take from `parts`
    parts: dict[str, TableRows]  # by table
    options: ReadingOptions  # without its data
    scratch: Scratch | None = None  # keeps the files that `parts` point to
    history: timedelta | None = None  # see `Records`

    def load(self, tables: Iterable[str] | None = None) -> tuple[Records, Quality]:
        """Every row of its patients, and what cleaning found. `tables` limits the long ones."""
        quality = Quality()
        chosen = set(self.parts if tables is None else tables)
        long = {table: self._clean(table, quality) for table in self.parts if table in chosen}
        if "diagnoses" in long:
            long["diagnoses"] = match_encounters(long["diagnoses"], self.cases, quality)
        records = Records(self.cases, self.patients, timezone=self.options.timezone)
        return replace(records, history=self.history, **long), quality  # type: ignore[arg-type]

    def _clean(self, table: str, quality: Quality) -> pl.DataFrame:
        from periop.extract.cleaning.long_tables import clean

        pieces, columns, conventions = self.parts[table]
        keys = self.patient_ids if KEY[table] == "patient_id" else case_keys(self.cases)["case_id"]
        frame = read_pieces(pieces, columns)
        owners = positions_in(frame[KEY[table]], keys)
        frame = frame[:, [name for name in columns if name != KEY[table]]]
        if not (own := owners >= 0).all():
            first, count = int(own.argmax()), int(own.sum())
            if own[first : first + count].all():
                frame, owners = frame.slice(first, count), owners[first : first + count]
            else:
                frame, owners = frame.filter(own), owners[own]
        rows = Rows(table, frame, owners.view(np.uint32), keys, conventions, self.options, quality)
        return clean(rows)


def case_keys(cases: pl.DataFrame | None) -> pl.DataFrame:
    schema = {"case_id": pl.String, "patient_id": pl.String}
    return pl.DataFrame(schema=schema) if cases is None else cases[:, list(schema)]


def patients_in(*frames: pl.DataFrame | None) -> pl.Series:
    given = [frame["patient_id"] for frame in frames if frame is not None]
    return pl.concat([pl.Series("patient_id", dtype=pl.String), *given])


def known_keys(table: str, cases: pl.DataFrame | None, patients: pl.DataFrame | None) -> pl.Series:
    """The distinct identifiers that a long table's rows can belong to."""
    by_case = KEY[table] == "case_id"
    return levels_of(case_keys(cases)["case_id"] if by_case else patients_in(cases, patients))


def count_keys(table: str, rows_by_key: pl.DataFrame, known: pl.Series, quality: Quality) -> None:
    """Count a table's rows, and those whose key is blank or is not among the `known` ones."""
    key, rows = rows_by_key["key"], rows_by_key["rows"].to_numpy()
    quality.rows_read[table] += int(rows.sum())
    blank = rows[key.is_null().to_numpy()].sum() if key.has_nulls() else 0
    quality.count(table, KEY[table], issues.BLANK, "dropped", blank)
    orphans = rows[look_up(key, known) < 0].sum() - blank
    if KEY[table] == "case_id":
        quality.count(table, "case_id", issues.UNKNOWN_CASE, "dropped", orphans)
    elif len(known):
        quality.count(table, "patient_id", issues.UNKNOWN_PATIENT, "kept", orphans)


def _shard_count(rows: int) -> int:
    """One, or an even number, so that no core waits for a last one."""
    return 1 if rows <= SHARD_ROWS else 2 * -(-rows // (2 * SHARD_ROWS))


def _flat_shards(cases: pl.DataFrame, options: ReadingOptions) -> list[Shard]:
    """With no other table to follow, any split that keeps a patient whole will do."""
    parts = [cases]
    if (shards := _shard_count(len(cases) * _ROWS_A_CASE)) > 1:
        dealt = cases.with_columns(__shard=pl.col("patient_id").hash() % shards)
        parts = dealt.partition_by("__shard", include_key=False)
    return [Shard(part, None, patients_in(), {}, options) for part in parts]


def _assign(cases: pl.DataFrame, patients: pl.Series, stored: Mapping[str, Stored]) -> pl.DataFrame:
    """patient_id and shard. Patients follow the largest table's key, as its rows most likely do."""
    nobody = pl.DataFrame({"patient_id": patients}).with_columns(rows=pl.lit(1, pl.Int64))
    weights = [nobody, cases.select("patient_id", rows=pl.lit(_ROWS_A_CASE, pl.Int64))]
    for table, store in stored.items():
        counts = store.survey.rows_by_key.drop_nulls().rename({"key": KEY[table]})
        if KEY[table] == "case_id":
            counts = counts.join(cases, "case_id")
        weights.append(counts.select("patient_id", "rows"))
    totals = pl.concat(weights).group_by("patient_id").sum()
    shards = _shard_count(int(totals["rows"].sum()))
    if shards == 1:
        return totals.select("patient_id", shard=pl.lit(0, pl.Int64))

    order = ["patient_id"]
    sizes = {table: sum(map(len, store.pieces)) for table, store in stored.items()}
    if sizes and KEY[max(sizes, key=sizes.__getitem__)] == "case_id":
        first = cases.sort(pl.col("case_id").str.len_bytes(), "case_id").unique(
            "patient_id", keep="first"
        )
        totals, order = totals.join(first, "patient_id", "left"), ["case_id", "patient_id"]
    # By length first, so that 10 follows 9.
    totals = totals.sort([by for key in order for by in (pl.col(key).str.len_bytes(), pl.col(key))])
    before = pl.col("rows").cum_sum() - pl.col("rows")
    shard = before * shards // pl.col("rows").sum()
    return totals.select("patient_id", shard=shard.rle_id().cast(pl.Int64))


def _by_shard(
    frame: pl.DataFrame | None, shard_of: pl.DataFrame, shards: int
) -> list[pl.DataFrame | None]:
    if frame is None or shards == 1:
        return [frame] * shards
    numbers = shard_of.rename({"shard": "__shard"})
    parts = frame.join(numbers, "patient_id", maintain_order="left").partition_by(
        "__shard", as_dict=True, include_key=False
    )
    return [parts.get((number,), frame.clear()) for number in range(shards)]


def make_shards(
    cases: pl.DataFrame | None,
    patients: pl.DataFrame | None,
    stored: Mapping[str, Stored],
    options: ReadingOptions,
    scratch: Scratch,
) -> list[Shard]:
    if cases is not None and patients is None and not stored:
        return _flat_shards(cases, options)
    keys = case_keys(cases)
    shard_of = _assign(keys, patients_in(patients), stored)
    shards = max(1, shard_of["shard"].n_unique())
    by_key = {
        "patient_id": shard_of.rename({"patient_id": "key"}),
        "case_id": keys.join(shard_of, "patient_id").select("shard", key="case_id"),
    }
    pieces = {
        table: store.split(by_key[KEY[table]], shards, scratch) for table, store in stored.items()
    }
    whole = (_by_shard(frame, shard_of, shards) for frame in (cases, patients, shard_of))
    return [
        Shard(
            own_cases, own_patients, patients_in(ids).sort(),
            {
                table: (pieces[table][number] or [store.empty], store.columns, store.conventions)
                for table, store in stored.items()
            },
            options, scratch,
        )
        for number, (own_cases, own_patients, ids) in enumerate(zip(*whole, strict=True))
    ]  # fmt: skip
