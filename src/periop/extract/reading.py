"""Open an extract, wherever it lies, as typed canonical tables."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import cache as once
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from periop.core.errors import InputError, suggestion
from periop.core.problems import Problem, ProblemError, collected, raise_all
from periop.extract.cleaning.body import IN_POUNDS, POUNDS_FIX, POUNDS_SETTING
from periop.extract.cleaning.keys import RESPELLED, respelled, respellings
from periop.extract.cleaning.rows import key_codes, settle_table
from periop.extract.cleaning.whole_tables import Completion, WholeTables
from periop.extract.columns import KEY, NAME, loose, visible
from periop.extract.formats.cache import hash_file, hash_frame
from periop.extract.formats.files import find_tables
from periop.extract.formats.parts import InputFile, reading_errors
from periop.extract.formats.raw import Raw
from periop.extract.formats.unread import label
from periop.extract.layouts.arranging import Arranged, arrange
from periop.extract.layouts.offsets import CASE_TIMES, Timeline, offset_columns
from periop.extract.layouts.table import Table
from periop.extract.options import EVERY_COLUMN, Database, Offsets, ReadingOptions
from periop.extract.parsing.values import levels_of
from periop.extract.quality import UNREAD_COLUMN, Quality
from periop.extract.records import STAYS_APART, TABLES, Calendar, Records
from periop.extract.sharding.shards import (
    Shard,
    TableRows,
    count_keys,
    known_keys,
    make_shards,
    patients_in,
)
from periop.extract.sharding.storage import Scratch, Stored
from periop.extract.terms.terminology import terminology

_LONG_TABLES = TABLES[2:]


def _check_table_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in TABLES:
            raise InputError(f"'{name}' is not one of periop's tables. {suggestion(name, TABLES)}")


def _whole_tables(
    open_table: Callable[[str], Table],
    tables: Collection[str],
    whole: WholeTables,
) -> WholeTables:
    """Cases and patients, with the moments that any table's offsets count from."""
    own = {table: open_table(table) for table in TABLES[:2] if table in tables}
    offsets, looked_at = whole.options.offsets, list(own.values())
    if "cases" in own and not own["cases"].headers.keys() & set(CASE_TIMES):
        looked_at += [open_table(table) for table in _LONG_TABLES if table in tables]
    if offsets is None:
        found = (each for table in looked_at for each in offset_columns(table).values())
        if first := next(found, None):
            offsets = Offsets.model_validate({"unit": first[1], "from": first[2] or "admitted"})
    whole.read(own, offsets)
    return whole


def _respelled(
    table: str, arranged: Arranged, keys: pl.Series, known: pl.Series, quality: Quality
) -> Arranged | None:
    """The table with its keys spelled as cases and patients spell them; None if they are."""
    if not (spellings := respellings(keys, known, table, KEY[table])):
        return None
    quality.count(table, KEY[table], RESPELLED, "kept", len(spellings))
    respell = partial(respelled, spellings=spellings)
    column = pl.col(arranged.headers[KEY[table]]).map_batches(
        respell, pl.String, is_elementwise=True
    )
    return replace(arranged, frame=arranged.frame.with_columns(column), changed=True)


def _rows_by_key(keys: pl.Series) -> pl.DataFrame:
    codes, heads = key_codes(keys)
    return pl.DataFrame({"key": heads, "rows": np.bincount(codes, minlength=len(heads))})


def read_records(
    frames: Mapping[str, pl.DataFrame],
    options: ReadingOptions,
    *,
    exact_times: bool = False,
    complete: Completion | None = None,
) -> tuple[Records, Quality]:
    """Clean a few patients' raw tables in memory, as new data for a saved model.

    `exact_times` is for times that are known to have a time of day, even if it is midnight.
    """
    _check_table_names(frames)
    quality = Quality()

    def open_table(table: str) -> Table:
        return Table(table, frames[table], table, options, True)

    whole = _whole_tables(
        open_table, frames, WholeTables(options, quality, exact_times, Timeline(), complete)
    )
    raise_all(quality.stops)
    patient_ids = patients_in(whole.cases, whole.patients)
    parts: dict[str, TableRows] = {}
    for table in (table for table in _LONG_TABLES if table in frames):
        arranged = arrange(open_table(table), whole.timeline)
        frame, known = arranged.collect(), known_keys(table, whole.cases, whole.patients)
        counts = _rows_by_key(frame[KEY[table]])
        if again := _respelled(table, arranged, levels_of(counts["key"]), known, quality):
            frame = again.collect()
            counts = _rows_by_key(frame[KEY[table]])
        count_keys(table, counts, known, quality)
        for header in arranged.unread:
            quality.count(table, header, UNREAD_COLUMN, "unread", len(frame))
        if KEY[table] == "patient_id":
            patient_ids.append(counts["key"].filter(counts["rows"] > 0).drop_nulls())
        conventions = settle_table(table, frame, options, arranged, exact_times)
        parts[table] = ([frame], visible(frame.columns), conventions)
    ids = patient_ids.unique().sort() if parts else patient_ids
    shard = Shard(whole.cases, whole.patients, ids, parts, options, history=_history(whole))
    records, found = shard.load()
    raise_all(found.stops)
    quality.include(found)
    return records, quality


def _history(whole: WholeTables) -> timedelta | None:
    return STAYS_APART / 2 if whole.timeline.calendar == "unordered" else None


class Extract:
    """Cases and patients, typed and whole; and the long tables, which are read shard by shard.

    A table is read when it is first needed.
    """

    def __init__(
        self,
        options: ReadingOptions,
        tables: Iterable[str] | None,
        cache: Path | None,
        new_data: bool,
        strict: bool = True,
        complete: Completion | None = None,
    ) -> None:
        self.options = ReadingOptions.model_construct(
            **{key: getattr(options, key) for key in ReadingOptions.model_fields if key != "data"}
        )
        self._new_data, self._scratch = new_data, Scratch(cache)
        self._stored: dict[str, Stored] = {}
        self._hashed: dict[str, Path | pl.DataFrame] = {}
        self.quality = Quality()
        self.calendar: Calendar = "real"
        wanted = TABLES if tables is None else ("cases", "patients", *tables)
        found = self._find(options, wanted, cache)
        self._raw = {table: once(read) for table, read in found.items() if table in wanted}
        self.tables = frozenset(self._raw)
        self.synthetic = _is_synthetic(options.data)

        # A source's made-up times are as exact as its SQL makes them.
        timeline = Timeline(calendar=self.calendar)
        whole = WholeTables(options, self.quality, not self.dated, timeline, complete)
        with collected(self.quality.stops):
            _whole_tables(partial(self._open, options=options), self.tables, whole)
        is_whole = all(getattr(whole, table) is not None for table in self.tables - {*_LONG_TABLES})
        self._whole, self.calendar = whole, whole.timeline.calendar
        self.cases, self.patients, self.case_order = whole.cases, whole.patients, whole.case_order
        self.numbered, self.learned, self._headers = whole.numbered, whole.learned, whole.headers
        self._check_keys()
        if "drugs" in self.tables and ("cases", "weight", IN_POUNDS, "kept") in self.quality.issues:
            issue = f"cases: weight {IN_POUNDS}."
            stop = Problem("cases", "weight", issue, fix=POUNDS_FIX, setting=POUNDS_SETTING)
            self.quality.stops.append(stop)
        if is_whole and (self.quality.stops or not strict):
            self._store_all(self.tables)
            self.tables = self.tables - {*_LONG_TABLES} | self._stored.keys()
        if strict or not is_whole:
            raise_all(self.quality.stops)

    @property
    def dated(self) -> bool:
        """Whether its dates are real. If not, no output may show one or divide cases by one."""
        return self.calendar == "real"

    def headers(self, table: str) -> dict[str, str]:
        """For each column that is read, by periop's name, its name in the file."""
        if table in _LONG_TABLES and table in self.tables:
            self._store(table)
        return self._headers.get(table, {})

    def _open(self, table: str, options: ReadingOptions) -> Table:
        raw = self._raw[table]()
        with reading_errors(raw.origin):
            frame = raw.frame if table in _LONG_TABLES else raw.frame.collect()
            return Table(table, frame, raw.origin, options, self._new_data)

    def _check_keys(self) -> None:
        """Row numbers will do for case_id, but not as the key of another table."""
        given = [*self._headers.get("cases", ()), *self.options.derive]
        for table in sorted(self.tables - {"cases"}) if self.numbered else ():
            if (key := KEY[table]) not in given:
                issue = f"{self._raw['cases']().origin} has no {key} to match {table} by."
                setting = f"columns: {{{key}: ITS_NAME}}"
                raise ProblemError(
                    *self.quality.stops, Problem("cases", key, issue, setting=setting)
                )

    def _find(
        self, options: ReadingOptions, wanted: Iterable[str], cache: Path | None
    ) -> dict[str, Callable[[], Raw]]:
        data = options.data
        if data is None:
            raise InputError("The study needs `data`: a folder, a file or a database.")
        if options.source or options.source_tables:
            from periop.extract.sources.running import apply_source, source_files
            from periop.extract.sources.script import load_script

            self.calendar = load_script(options).calendar
            frames = apply_source(options, cache, set(wanted), self.quality)
            if isinstance(data, Path):
                self._hashed = {
                    label(InputFile(path), data): path for path in source_files(options)
                }
            else:
                fetched = {table: frame.lazy().collect() for table, frame in frames.items()}
                self._hashed = dict(fetched)
                frames = {table: frame.lazy() for table, frame in fetched.items()}
            return {
                table: partial(Raw, f"the source's {table}", frame.lazy())
                for table, frame in frames.items()
            }
        if isinstance(data, Path):
            found = find_tables(data, cache, options.encoding, self.quality)
            paths = [path for table in found if table in wanted for path in found[table][0]]
            self._hashed = {label(InputFile(path), data): path for path in paths}
            return {table: read for table, (_, read) in found.items()}
        if isinstance(data, Database):
            from periop.extract.formats.database import fetch_tables

            data = fetch_tables(options, wanted)
        _check_table_names(data)
        self._hashed = {table: frame for table, frame in data.items() if table in wanted}
        return {table: partial(Raw, table, frame.lazy()) for table, frame in data.items()}

    def _store(self, table: str) -> Stored:
        if table not in self._stored:
            raw, whole = self._raw[table](), self._whole
            known = known_keys(table, self.cases, self.patients)
            stored = partial(
                Stored.of, table, parquet=raw.parquet, options=self.options, scratch=self._scratch,
                exact_times=whole.exact_times,
            )  # fmt: skip
            with reading_errors(raw.origin):
                arranged = arrange(self._open(table, self.options), whole.timeline)
                store = stored(arranged)
                keys = store.survey.rows_by_key["key"]
                if again := _respelled(table, arranged, keys, known, self.quality):
                    store = stored(again)
            count_keys(table, store.survey.rows_by_key, known, self.quality)
            for header in () if self.options.source else arranged.unread:
                rows = self.quality.rows_read[table]
                self.quality.count(table, header, UNREAD_COLUMN, "unread", rows)
            self._stored[table], self._headers[table] = store, arranged.headers
        return self._stored[table]

    def _store_all(self, tables: Collection[str]) -> None:
        """Open each long table, and keep the problems of those that cannot be opened."""
        for table in _LONG_TABLES:
            if table in tables and table in self.tables:
                found: list[Problem] = []
                with collected(found):
                    self._store(table)
                self.quality.stops += [replace(each, table=table) for each in found]

    def _check_missing_names(self) -> None:
        """A mistyped name under `missing` would leave its codes in the data."""
        known = [
            name for headers in self._headers.values() for pair in headers.items() for name in pair
        ]
        for name in self.options.missing.keys() - {EVERY_COLUMN}:
            is_term = any(
                terminology(table, self.options).canonical(name) in self.names(table)
                for table in self.tables & NAME.keys()
            )
            if not is_term and loose(name) not in map(loose, known):
                issue = f"missing: '{name}' is no column, test or drug. {suggestion(name, known)}"
                self.quality.stops.append(Problem("", name, issue))

    def names(self, table: str) -> dict[str, int]:
        """Canonical tests, signals, drugs or events, with how many patients or cases have each."""
        return self._store(table).survey.names if table in self.tables else {}

    def units(self, table: str) -> dict[str, dict[str | None, int]]:
        """Rows by canonical name and unit, for a table that has a `unit` column."""
        return self._store(table).units if table in self.tables else {}

    def fingerprint(self) -> dict[str, str]:
        """The SHA-256 of each file, or of each table that came from no file."""
        return dict(self._fingerprint)

    @cached_property
    def _fingerprint(self) -> dict[str, str]:
        return {
            name: hash_file(data) if isinstance(data, Path) else hash_frame(data)
            for name, data in sorted(self._hashed.items())
        }

    def sample(self, table: str, case_ids: pl.Series) -> pl.DataFrame:
        """The clean rows of a few cases, from a table that is keyed by case."""
        assert self.cases is not None
        store, is_chosen = self._store(table), pl.col("case_id").is_in(case_ids.implode())
        if pieces := store.pieces_with(case_ids):
            parts = {table: (pieces, store.columns, store.conventions)}
            shards = [Shard(self.cases, None, patients_in(), parts, self.options)]
        else:
            shards = self.shards([table])
        cases = (each.cases.filter(is_chosen) for each in shards if each.cases is not None)
        return pl.concat(
            getattr(replace(shard, cases=own).load([table])[0], table)
            for shard, own in zip(shards, cases, strict=True)
            if len(own)
        )

    def shards(self, tables: Iterable[str] = _LONG_TABLES) -> list[Shard]:
        """At least one shard. With all the long tables, `quality` is whole afterward."""
        tables, known = [table for table in tables if table in self.tables], len(self.quality.stops)
        self._store_all(tables)
        raise_all(self.quality.stops[known:])
        if not self._new_data and self.tables == self._raw.keys() <= {*tables, *TABLES[:2]}:
            self._check_missing_names()
        stored = {table: self._stored[table] for table in tables}
        shards = make_shards(self.cases, self.patients, stored, self.options, self._scratch)
        return [replace(shard, history=_history(self._whole)) for shard in shards]


def _is_synthetic(data: object) -> bool:
    if not isinstance(data, Path):
        return False
    return ((data if data.is_dir() else data.parent) / "SYNTHETIC.txt").exists()


def open_extract(
    options: ReadingOptions,
    *,
    tables: Iterable[str] | None = None,
    cache: Path | None = None,
    new_data: bool = False,
    strict: bool = True,
    complete: Completion | None = None,
) -> Extract:
    """Open the study's data: `tables` (by default all), and always cases and patients.

    `new_data` is for a saved model's settings, which may name columns that this data lacks.
    Without `strict`, a column or table that cannot be read is left out, and its problem is left
    in the extract's `quality`: that is for finding every problem in one pass, never for results.
    """
    return Extract(options, tables, cache, new_data, strict, complete)
