"""A request's JSON or an uploaded file as raw tables."""

import io
from functools import partial
from itertools import chain, repeat
from typing import Any

import polars as pl
from pydantic_core import from_json

from periop.core.errors import InputError, suggestion
from periop.extract.cleaning import body
from periop.extract.columns import ROW, find_column, loose
from periop.extract.formats.header import MOST_COLUMNS
from periop.extract.formats.text import read_text
from periop.extract.layouts.arranging import arrange
from periop.extract.layouts.table import Table
from periop.extract.layouts.wide import unit_column
from periop.extract.options import AS_GIVEN
from periop.extract.parsing.values import as_string
from periop.extract.records import TABLES
from periop.server.form import case_fields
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


def parse_json(content: bytes) -> Any:
    try:
        return from_json(content.removeprefix(b"\xef\xbb\xbf"))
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
            rows = _as_labeled(rows, arranged.headers, scorer)
            wanted = scorer.model.readable_columns
            spelled = {find_column(each, rows.columns): each for each in wanted}
            rows = rows.rename(lambda column: spelled.get(column, column))  # noqa: B023
        tables[table] = rows.to_dicts()
    return tables


def _as_labeled(cases: pl.DataFrame, headers: dict[str, str], scorer: Scorer) -> pl.DataFrame:
    """Each age, weight and height in the unit of its field, with no unit left in another column."""
    cases = body.with_units_beside(cases, headers)
    for field in case_fields(scorer):
        if (quantity := loose(field["name"])) not in body.QUANTITIES:
            continue
        with_unit = [n for n in cases.columns if (body.quantity_in(n) or [""])[0] == quantity]
        own = find_column(quantity, cases.columns) or next(iter(with_unit), None)
        header = headers.get(own, own) if own else quantity
        beside = (unit_column(each, cases.columns) for each in (quantity, header))
        unseen = {n for n in (*with_unit, *beside) if n and not scorer.model.reads(n)}
        if own:
            cells = _in_unit(cases[own], header, field, scorer)
            cases = cases.with_columns(cells.alias(field["name"] if own in with_unit else own))
        cases = cases.drop(unseen)
    return cases


def _in_unit(cells: pl.Series, header: str, field: dict[str, Any], scorer: Scorer) -> pl.Series:
    """Cells whose unit is known, in the field's. They still say it, so that none is in doubt."""
    quantity, text = loose(field["name"]), as_string(cells)
    stated = body.stated_unit(quantity, header, scorer.reading)
    if unit := (stated if stated != AS_GIVEN else None) or body.usual_unit(quantity, text):
        text = text.str.replace(r"^([\d.,]+)$", f"$1 {unit}")
    values = body.with_typed_units(quantity, text)
    if not (values.count() and field["unit"]):
        return text if values.count() else cells
    # Never three decimals, which could be taken for a thousand and more.
    shown = [
        None if each is None else f"{round(each, 2):g}" if each >= 10 else f"{each:.4f}"
        for each in values / (body.factor(quantity, field["unit"]) or 1)
    ]
    return (pl.Series(shown, dtype=pl.String) + f" {field['unit']}").fill_null(text)
