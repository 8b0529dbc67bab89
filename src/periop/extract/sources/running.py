"""Run a source's SELECTs, each over its own inputs and nothing else."""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from periop.core.errors import InputError, suggestion
from periop.core.problems import raise_all
from periop.extract.formats.cache import Note, cached_parquet, delete_stale_copies
from periop.extract.formats.raw import PIECE_ROWS, count_notes
from periop.extract.options import ReadingOptions
from periop.extract.quality import Quality
from periop.extract.records import TABLES
from periop.extract.sources.inputs import AbsentInput, Inputs
from periop.extract.sources.lookups import functions
from periop.extract.sources.script import Select, load_script
from periop.extract.sql import LONGEST_SQL, connect, single_select

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

OWN_SCHEMA = "periop"
MOST_SELECTS = 200


def apply_source(
    options: ReadingOptions,
    cache: Path | None,
    tables: Iterable[str] = TABLES,
    quality: Quality | None = None,
) -> dict[str, pl.LazyFrame]:
    """Those of `tables` that the source makes from this data, not yet typed or cleaned."""
    delete_stale_copies(cache)
    source, frames, found = _Source(options, cache), {}, Quality()
    counted: set[Note] = set()  # one input may lie behind several tables
    with tempfile.TemporaryDirectory(prefix="periop-", dir=cache) as stage:
        for table in TABLES:
            if table in tables and source.selects(table):
                frame, notes = source.make(table, Path(stage))
                count_notes(table, [note for note in notes if note not in counted], found)
                counted.update(notes)
                optional = all(select.optional for select in source.selects(table))
                if not optional or frame.head(1).collect().height:
                    frames[table] = frame
    if not frames:
        raise InputError(f"{source.script.name} finds nothing to read in the study's `data`.")
    source.inputs.account_for_the_rest(source.input_names(), found)
    if quality is None:
        raise_all(found.stops)
    else:
        quality.include(found)
    return frames


def source_files(options: ReadingOptions) -> list[Path]:
    """The files that the source reads, and its own file unless it is built in."""
    source = _Source(options, None)
    names = {name for table in TABLES for name in source.needs(table)[0]}
    own = Path(options.source or "")
    return source.inputs.files(names) + ([own] if own.suffix.lower() == ".sql" else [])


def _tables_in(connection: "DuckDBPyConnection", sql: str) -> list[tuple[bool, str]]:
    """Each table that the SQL reads: whether it is one of the source's own, and its name."""
    [(tree,)] = connection.execute("SELECT json_serialize_sql(?)", [sql[:LONGEST_SQL]]).fetchall()
    with suppress(RecursionError):  # refused, with its reason, before it would run
        return sorted(_unbound(json.loads(tree)))
    return []


def _unbound(node: Any) -> set[tuple[bool, str]]:
    """The tables below a node of the syntax tree that no WITH clause there defines."""
    if isinstance(node, list):
        return set().union(*map(_unbound, node))
    if not isinstance(node, dict):
        return set()
    if node.get("type") == "BASE_TABLE":
        return {(node["schema_name"].lower() == OWN_SCHEMA, node["table_name"].lower())}
    tables = _unbound([child for key, child in node.items() if key != "cte_map"])
    for entry in reversed(node.get("cte_map", {}).get("map", ())):
        tables = tables - {(False, entry["key"].lower())} | _unbound(entry["value"])
    return tables - {(False, node.get("cte_name", "").lower())}  # a recursive one's own name


def _enclosed(select: Select) -> str:
    """In parentheses, without its closing semicolon; checked both as written and as it will run."""
    single_select(select.sql)
    enclosed = "(" + re.sub(r";(?:[\s;]|--[^\n]*+)*+\Z", "", select.sql) + "\n)"
    single_select(enclosed)
    return enclosed


class _Source:
    def __init__(self, options: ReadingOptions, cache: Path | None) -> None:
        self.script, self._cache, self._data = load_script(options), cache, options.data
        self.inputs, self._encoding = Inputs(self.script, options, cache), options.encoding
        self._selects: dict[str, list[Select]] = {}
        self._open: list[str] = []

    @cached_property
    def _reads(self) -> dict[Select, list[tuple[bool, str]]]:
        selects = [select for each in self.script.tables.values() for select in each]
        if len(selects) > MOST_SELECTS:
            raise InputError(f"{self.script.name} may hold at most {MOST_SELECTS} SELECTs.")
        with connect() as connection:
            return {select: _tables_in(connection, select.sql) for select in selects}

    def selects(self, table: str) -> list[Select]:
        """The table's SELECTs whose inputs are there. A required one without them is an error."""
        if table in self._open:
            raise InputError(f"{self.script.name}: {OWN_SCHEMA}.{table} depends on itself.")
        if table not in self._selects:
            self._open.append(table)
            try:
                self._selects[table] = list(
                    filter(self._can_run, self.script.tables.get(table, ()))
                )
            finally:
                self._open.pop()
        return self._selects[table]

    def _can_run(self, select: Select) -> bool:
        for own, name in self._reads[select]:
            if own and name not in self.script.tables:
                hint = suggestion(name, self.script.tables)
                raise InputError(f"{self.script.name} has no table {OWN_SCHEMA}.{name}. {hint}")
        try:
            for own, name in self._reads[select]:
                if not (self.selects(name) if own else self.inputs.has(name)):
                    raise self.inputs.absent(name)
        except AbsentInput:
            if not select.optional:
                raise
            return False
        return True

    def needs(self, table: str) -> tuple[set[str], list[str]]:
        """The inputs behind a table, and the source's tables in the order to define them."""
        inputs: set[str] = set()
        order: list[str] = []

        def visit(name: str) -> None:
            for select in self.selects(name):
                for own, other in self._reads[select]:
                    if not own:
                        inputs.add(other)
                    elif other not in order:
                        visit(other)
            order.append(name)

        visit(table)
        return inputs, order

    def input_names(self) -> set[str]:
        """The inputs of every SELECT that can run, whichever tables this job wants."""
        names: set[str] = set()
        for table in TABLES:
            with suppress(AbsentInput):  # new data need not have what only the outcomes read
                names |= self.needs(table)[0]
        return names

    def _notes(self, table: str) -> list[Note]:
        return [note for name in sorted(self.needs(table)[0]) for note in self.inputs.notes[name]]

    def make(self, table: str, stage: Path) -> tuple[pl.LazyFrame, list[Note]]:
        if self._cache is None or not (files := self.inputs.files(self.needs(table)[0])):
            with self._relation(table, stage) as relation:
                return relation.pl().lazy(), self._notes(table)
        key = repr((
            table,
            self.script,
            self._encoding,
            # A folder's name may be a column, as in site=north/.
            [(path.relative_to(self._data).parts, path.name) for path in files],
        ))  # fmt: skip
        path, notes = cached_parquet(files, key, self._cache, partial(self._write, table, stage))
        return pl.scan_parquet(path, glob=False, hive_partitioning=False), notes

    def _write(self, table: str, stage: Path, path: Path) -> list[Note]:
        import pyarrow.parquet as pq

        with self._relation(table, stage) as relation:
            batches = relation.to_arrow_reader(PIECE_ROWS)
            with pq.ParquetWriter(path, batches.schema, compression="lz4") as writer:
                for batch in batches:
                    writer.write_batch(batch)
        return self._notes(table)

    @contextmanager
    def _relation(self, table: str, stage: Path) -> Iterator["DuckDBPyRelation"]:
        inputs, order = self.needs(table)
        staged = {name: self.inputs.stage(name, stage) for name in sorted(inputs)}
        current = table
        try:
            files = [path for paths in staged.values() for path in paths]
            with connect(
                files, input_bytes=sum(path.stat().st_size for path in files)
            ) as connection:
                connection.execute(f"CREATE SCHEMA {OWN_SCHEMA}; {functions()}")
                for name, paths in staged.items():
                    connection.read_parquet(list(map(str, paths))).create_view(name)
                for current in order:
                    stacked = " UNION ALL BY NAME ".join(map(_enclosed, self.selects(current)))
                    # Defined beside the inputs, so that a bare name in it means an input.
                    connection.execute(f'CREATE VIEW "own {current}" AS {stacked}')
                    connection.execute(
                        f'CREATE VIEW {OWN_SCHEMA}."{current}" AS FROM main."own {current}"'
                    )
                yield connection.sql(f"FROM {OWN_SCHEMA}.{table}")
        except (InputError, OSError) as error:  # Arrow reports a failure in mid-stream as OSError
            problem = str(error).split("\n\nLINE")[0]
            if "VARCHAR" in problem and "explicit" in problem:
                problem += "\nColumns of text files are text: write, for instance, age::DOUBLE."
            raise InputError(f"{self.script.name}, table {current}: {problem}") from None
