"""A request's JSON or an uploaded file as raw tables."""

import io
from functools import partial
from itertools import chain, repeat
from typing import Any

import polars as pl
from pydantic_core import from_json

from periop.core.errors import InputError, suggestion
from periop.extract.cleaning.body import QUANTITIES, factor, stated_unit
from periop.extract.columns import ROW, find_column, loose
from periop.extract.formats.header import MOST_COLUMNS
from periop.extract.formats.text import read_text
from periop.extract.layouts.arranging import arrange
from periop.extract.layouts.table import Table
from periop.extract.options import ReadingOptions
from periop.extract.records import TABLES
from periop.server.scoring import Scorer

MOST_CELLS = 2_000_000

_WHOLE = {int, type(None)}
_PLAIN: list[tuple[set[Any], Any]] = [
    ({type(None)}, pl.Null),
    ({str, type(None)}, pl.String),
    ({bool, type(None)}, pl.Boolean),
    (_WHOLE, pl.Int64),
    ({float, *_WHOLE}, pl.Float64),
]


def parse_json(body: bytes) -> Any:
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise InputError(f"The body is not JSON: {error}.") from None


def json_frames(document: Any) -> dict[str, pl.DataFrame]:
    if not isinstance(document, dict):
        raise InputError('The body must be an object of tables, such as {"cases": [{...}]}.')
    return {table: _frame(table, rows) for table, rows in document.items()}


def _frame(table: str, rows: Any) -> pl.DataFrame:
    if table not in TABLES:
        raise InputError(
            f"'{table[:60]}' is not one of the tables. {suggestion(table[:60], TABLES)}"
        )
    if not isinstance(rows, list) or set(map(type, rows)) - {dict}:
        raise InputError(f"{table} must be a list of rows, each an object: [{{...}}].")
    names = dict.fromkeys(chain.from_iterable(rows))
    if len(names) > MOST_COLUMNS or len(names) * len(rows) > MOST_CELLS:
        raise InputError(f"{table} is over {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells.")
    if rows and not names:
        raise InputError(f"{table}, row 1 is empty. Give its columns.")
    return pl.DataFrame([_column(table, n, [*map(dict.get, rows, repeat(n))]) for n in names])


def _column(table: str, name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values))
    if kinds & {list, dict}:
        row = next(row for row, value in enumerate(values, 1) if isinstance(value, list | dict))
        raise InputError(
            f"{table}, row {row}, column '{name}' holds a list or an object. Give a number, text, "
            "true, false or null."
        )
    dtype = next((dtype for allowed, dtype in _PLAIN if kinds <= allowed), None)
    too_long = int in kinds and any(type(v) is int and v.bit_length() > 63 for v in values)
    if dtype is None or too_long:
        return pl.Series(name, [_spelled(value) for value in values], pl.String)
    return pl.Series(name, values, dtype)


def _spelled(value: Any) -> str | None:
    text = None if value is None else str(value)
    # Among text, 1.234 could be taken for a thousand and more; 1.2340 cannot.
    return f"{text}0" if type(value) is float and str(text)[-4:-3] == "." else text


def uploaded_rows(scorer: Scorer, name: str, content: bytes) -> dict[str, list[dict[str, Any]]]:
    """A JSON file of tables, or a CSV file of one, under the names that the model uses."""
    stem, _, suffix = name.lower().rpartition(".")
    if suffix == "json":
        frames = json_frames(parse_json(content))
    elif suffix in ("csv", "tsv", "txt"):
        table = next((table for table in TABLES if table in stem), "cases")
        frames = {table: pl.concat(read_text(partial(io.BytesIO, content), name)).drop(ROW)}
    else:
        raise InputError(f"{name}: upload CSV or JSON. `periop predict` reads the other formats.")
    tables = {}
    for table, frame in frames.items():
        arranged = arrange(Table(table, frame, name, scorer.reading, True))
        rows = arranged.collect()
        if table == "cases":
            rows = _with_units(rows, arranged.headers, scorer.reading)
            wanted = scorer.model.readable_columns
            spelled = {find_column(each, rows.columns): each for each in wanted}
            rows = rows.rename(lambda column: spelled.get(column, column))  # noqa: B023
        tables[table] = rows.to_dicts()
    return tables


def _with_units(
    cases: pl.DataFrame, headers: dict[str, str], reading: ReadingOptions
) -> pl.DataFrame:
    """A renamed column loses its header, so the header's unit goes into each cell."""
    for name in cases.columns:
        if loose(name) in QUANTITIES and headers[name] != name:
            unit = stated_unit(loose(name), headers[name], reading)
            if unit and factor(loose(name), unit) != 1:
                cases = cases.with_columns(pl.col(name).str.replace(r"^([\d.,]+)$", f"$1 {unit}"))
    return cases
