"""Open an extract, wherever it lies, as typed canonical tables."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from periop.core.problems import raise_all
from periop.errors import InputError, suggestion
from periop.extract.cleaning.cases import clean_cases, clean_patients
from periop.extract.cleaning.rows import key_codes, settle_table
from periop.extract.columns import KEY, REQUIRED, canonical_names
from periop.extract.formats.cache import hash_file, hash_frame
from periop.extract.formats.files import Raw, find_tables, reading_errors
from periop.extract.options import Database, ReadingOptions
from periop.extract.quality import Quality
from periop.extract.records import TABLES, Calendar, Records
from periop.extract.sharding.shards import Part, Shard, count_keys, make_shards, patients_in
from periop.extract.sharding.storage import Scratch, Stored

_LONG_TABLES = TABLES[2:]


def _renamed(
    table: str, frame: pl.DataFrame, origin: str, options: ReadingOptions, new_data: bool
) -> pl.DataFrame:
    if not frame.width:  # `[]` in JSON has no columns either
        frame = pl.DataFrame(schema=dict.fromkeys(REQUIRED[table], pl.String))
    names = canonical_names(table, frame.columns, options.renames(table), origin, new_data=new_data)
    return pl.DataFrame({new: frame[old] for old, new in names.items()})


def _whole_tables(
    frames: Mapping[str, tuple[pl.DataFrame, str]],
    options: ReadingOptions,
    quality: Quality,
    new_data: bool,
) -> Records:
    """Typed cases and patients, from renamed frames and their origins."""
    cases = patients = None
    if "patients" in frames:
        patients = clean_patients(*frames["patients"], options, quality)
    if "cases" in frames:
        cases = clean_cases(*frames["cases"], patients, options, quality, new_data=new_data)
    return Records(cases, patients, timezone=options.timezone)


def _check_table_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in TABLES:
            raise InputError(f"'{name}' is not one of periop's tables. {suggestion(name, TABLES)}")


def read_records(
    frames: Mapping[str, pl.DataFrame], options: ReadingOptions, *, exact_times: bool = False
) -> tuple[Records, Quality]:
    """Clean a few patients' raw tables in memory, as new data for a saved model."""
    _check_table_names(frames)
    quality = Quality()
    renamed = {
        table: (_renamed(table, frame, table, options, True), table)
        for table, frame in frames.items()
    }
    whole = _whole_tables(renamed, options, quality, True)
    if not (long := [table for table in _LONG_TABLES if table in frames]):
        return whole, quality
    patient_ids = patients_in(whole.cases, whole.patients)
    parts: dict[str, Part] = {}
    for table in long:
        frame, origin = renamed[table]
        codes, heads = key_codes(frame[KEY[table]])
        lengths = np.bincount(codes, minlength=len(heads))
        count_keys(table, pl.DataFrame({"key": heads, "rows": lengths}), whole, quality)
        if KEY[table] == "patient_id":
            patient_ids.append(heads.filter(lengths > 0).drop_nulls())
        parts[table] = ([frame], frame.columns, settle_table(table, frame, options, origin))
    shard = Shard(whole.cases, whole.patients, patient_ids.unique().sort(), parts, options)
    records, found = shard.load()
    return records, quality + found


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
    ) -> None:
        self.options = ReadingOptions.model_construct(
            **{key: getattr(options, key) for key in ReadingOptions.model_fields if key != "data"}
        )
        self._new_data, self._scratch = new_data, Scratch(cache)
        self._stored: dict[str, Stored] = {}
        self._headers: dict[str, dict[str, str]] = {}
        self._hashed: dict[str, Path | pl.DataFrame] = {}
        self.quality = Quality()
        self.calendar: Calendar = "real"
        wanted = TABLES if tables is None else ("cases", "patients", *tables)
        found = self._find(options, wanted, cache)
        self._raw = {table: read for table, read in found.items() if table in wanted}
        self.tables = frozenset(self._raw)
        self.synthetic = _is_synthetic(options.data)

        renamed = {table: self._collect(table) for table in sorted(self.tables - {*_LONG_TABLES})}
        self.numbered = "cases" in renamed and self._lacks_case_id(*renamed["cases"])
        self._whole = _whole_tables(renamed, options, self.quality, new_data)
        self.cases, self.patients = self._whole.cases, self._whole.patients
        self.case_order = None if self.cases is None else self.cases["case_id"]

    @property
    def dated(self) -> bool:
        """Whether its dates are real. If not, no output may show one or divide cases by one."""
        return self.calendar == "real"

    def headers(self, table: str) -> dict[str, str]:
        """For each column that is read, by periop's name, its name in the file."""
        if table in _LONG_TABLES and table in self.tables:
            self._store(table)
        return self._headers.get(table, {})

    def _collect(self, table: str) -> tuple[pl.DataFrame, str]:
        raw = self._raw[table]()
        with reading_errors(raw.origin):
            frame = raw.frame.collect()
        return _renamed(table, frame, raw.origin, self.options, self._new_data), raw.origin

    def _lacks_case_id(self, cases: pl.DataFrame, origin: str) -> bool:
        """Row numbers will do for it, but not as the key of another table."""
        given = [*cases.columns, *self.options.derive]
        if "case_id" in given:
            return False
        for table in sorted(self.tables - {"cases"}):
            if (key := KEY[table]) not in given:
                raise InputError(
                    f"{origin} has no {key} to match {table} by. Say which column it is in the "
                    f"study: columns: {{{key}: ITS_NAME}}"
                )
        return True

    def _find(
        self, options: ReadingOptions, wanted: Iterable[str], cache: Path | None
    ) -> dict[str, Callable[[], Raw]]:
        data = options.data
        if data is None:
            raise InputError("The study needs `data`: a folder, a file or a database.")
        if options.source or options.source_tables:
            from periop.extract.sources import apply_source, source_files
            from periop.extract.sources.script import load_script

            self.calendar = load_script(options).calendar
            frames = apply_source(options, cache, set(wanted), self.quality)
            if isinstance(data, Path):
                self._hashed = {_label(path, data): path for path in source_files(options)}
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
            self._hashed = {_label(path, data): path for path in paths}
            return {table: read for table, (_, read) in found.items()}
        if isinstance(data, Database):
            from periop.extract.formats.database import fetch_tables

            data = fetch_tables(options, wanted)
        _check_table_names(data)
        self._hashed = {table: frame for table, frame in data.items() if table in wanted}
        return {table: partial(Raw, table, frame.lazy()) for table, frame in data.items()}

    def _store(self, table: str) -> Stored:
        if table not in self._stored:
            raw = self._raw[table]()
            with reading_errors(raw.origin):
                if not (columns := raw.frame.collect_schema().names()):
                    columns = list(REQUIRED[table])
                    raw = Raw(raw.origin, pl.LazyFrame(schema=dict.fromkeys(columns, pl.String)))
                renames = self.options.renames(table)
                names = canonical_names(
                    table, columns, renames, raw.origin, new_data=self._new_data
                )
                store = Stored.of(table, raw, names, self.options, self._scratch)
            count_keys(table, store.survey.rows_by_key, self._whole, self.quality)
            self._stored[table] = store
        return self._stored[table]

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

    def shards(self, tables: Iterable[str] = _LONG_TABLES) -> list[Shard]:
        """At least one shard. With all the long tables, `quality` is whole afterward."""
        stored = {table: self._store(table) for table in tables if table in self.tables}
        return make_shards(self.cases, self.patients, stored, self.options, self._scratch)


def _is_synthetic(data: object) -> bool:
    if not isinstance(data, Path):
        return False
    return ((data if data.is_dir() else data.parent) / "SYNTHETIC.txt").exists()


def _label(path: Path, data: Path) -> str:
    return (
        path.relative_to(data).as_posix()
        if path.is_relative_to(data) and path != data
        else path.name
    )


def open_extract(
    options: ReadingOptions,
    *,
    tables: Iterable[str] | None = None,
    cache: Path | None = None,
    new_data: bool = False,
    strict: bool = True,
) -> Extract:
    """Open the study's data: `tables` (by default all), and always cases and patients.

    `new_data` is for a saved model's settings, which may name columns that this data lacks.
    Without `strict`, a column or table that cannot be read is left out, and its problem is left
    in the extract's `quality`: that is for finding every problem in one pass, never for results.
    """
    extract = Extract(options, tables, cache, new_data)
    if strict:
        raise_all(extract.quality.stops)
    return extract
