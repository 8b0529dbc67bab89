"""Types every column of a table that has one row for each case or patient."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from periop.core.problems import Problem, collected
from periop.extract import quality as issues
from periop.extract.cleaning import body
from periop.extract.cleaning.missing_codes import is_among, stated_codes
from periop.extract.cleaning.number_columns import read_number
from periop.extract.cleaning.other_columns import (
    read_asa,
    read_boolean,
    read_identifier,
    read_sex,
    read_text,
    read_time,
)
from periop.extract.cleaning.raw_table import RawTable
from periop.extract.columns import CANONICAL, CODED, loose, visible
from periop.extract.options import ColumnType
from periop.extract.parsing.conventions import settle
from periop.extract.parsing.inference import infer_type
from periop.extract.parsing.numerals import to_numbers
from periop.extract.parsing.values import (
    is_textual,
    map_text,
    parse_asa,
)
from periop.extract.records import TIME
from periop.extract.terms.meanings import meanings

# Each takes the table, one of its columns, and whether that is one of periop's own.
_READERS = {
    "identifier": read_identifier, "text": read_text, "sex": read_sex, "asa": read_asa,
    "boolean": read_boolean, "number": read_number, "time": read_time,
}  # fmt: skip
_DTYPES: dict[str, Any] = {"number": pl.Float64, "boolean": pl.Boolean, "time": TIME}


class Typer(RawTable):
    """Types the columns of one table, and counts what it cannot read.

    A column that cannot be read at all is left empty, with its problem in `quality.stops`.
    """

    def run(self, declared: Mapping[str, ColumnType]) -> pl.DataFrame:
        own = set(CANONICAL[self.table].values())
        self.coded = {c.name.removeprefix(CODED): c for c in self.frame if c.name.startswith(CODED)}
        columns = [self._without_stated_codes(self.frame[n]) for n in visible(self.frame.columns)]
        kinds: dict[str, str] = {
            column.name: meanings(self.table)[column.name].kind if column.name in own
            else declared.get(column.name) or self._infer(column)
            for column in columns
        }  # fmt: skip
        for name in own & declared.keys():
            self._check_declared(name, declared[name])
        numbers, times = ([n for n in kinds if kinds[n] == kind] for kind in ("number", "time"))
        known = len(self.quality.stops)
        with collected(self.quality.stops):
            self.conventions = settle(
                self.frame.with_columns(columns) if self.options.missing else self.frame,
                numbers, times, self.options, self.origin, exact_times=self.exact_times,
            )  # fmt: skip
        self.quality.stops[known:] = [
            replace(each, table=self.table) for each in self.quality.stops[known:]
        ]
        unsettled = {each.column for each in self.quality.stops[known:]}
        typed = {}
        for column in columns:
            name, kind = column.name, kinds[column.name]
            if name not in unsettled:
                with collected(self.quality.stops, self.table, name):
                    typed[name] = _READERS[kind](self, column, name in own)
            if name not in typed:
                dtype = pl.Float64 if kind == "asa" else _DTYPES.get(kind, pl.String)
                typed[name] = pl.Series(name, dtype=dtype).clear(len(column))
        if "asa" in typed:
            marked = map_text(self.frame["asa"], lambda value: parse_asa(value)[1], pl.Boolean)
            stated = typed.get("asa_emergency")
            typed["asa_emergency"] = marked if stated is None else stated.fill_null(marked)
        return pl.DataFrame(typed | {CODED + name: c for name, c in self.coded.items()})

    def _without_stated_codes(self, column: pl.Series) -> pl.Series:
        meaning = meanings(self.table).get(column.name)
        if not self.options.missing or (meaning and meaning.kind == "identifier"):
            return column
        stated = stated_codes(self.options, self.names_of(column.name))
        if not stated:
            return column
        where = is_among(column, stated)
        if column.name in self.coded:
            where |= is_among(self.coded[column.name], stated)
        if where.any():
            self.coded.setdefault(column.name, column)
        return self.blank(column, where, issues.MISSING_CODE)

    def _infer(self, column: pl.Series) -> ColumnType:
        if (name := loose(column.name)) in body.QUANTITIES and is_textual(column.dtype):
            typed = body.with_typed_units(name, column).count()
            if typed and 2 * (typed + to_numbers(column)["value"].count()) > column.count():
                return "number"
        return infer_type(column)

    def _check_declared(self, name: str, declared: ColumnType) -> None:
        kind = meanings(self.table)[name].kind
        read_as = kind if kind in _DTYPES else "text"
        if declared != read_as and kind != "asa":
            issue = f"types: periop reads '{name}' as {read_as}."
            setting = f"columns: {{my_{name}: {name}}}  # if yours is something else"
            self.quality.stops.append(Problem(self.table, name, issue, setting=setting))
