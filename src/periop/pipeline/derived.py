"""A saved model derives its own columns, unless the caller has sent them ready-made.

A new column, such as `bmi`, is ready-made if it is there. A column that the study changed in place,
such as `weight: weight / 2.2`, is always there, so its values must show which of the two it is.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from pydantic import Field

from periop.core.errors import InputError
from periop.core.options import Options
from periop.core.problems import raise_all
from periop.extract.cleaning import body
from periop.extract.cleaning.cases import with_derived
from periop.extract.cleaning.column_typing import Typer
from periop.extract.columns import CANONICAL, CODED, find_column, loose, resolve_column
from periop.extract.options import AS_GIVEN, ColumnType
from periop.extract.parsing.inference import column_type
from periop.extract.parsing.numerals import to_numbers
from periop.extract.parsing.values import is_textual
from periop.extract.quality import Quality
from periop.pipeline.profile import Summary

TAKEN_RAW = "taken as raw, but say so if it is derived already"
TAKEN_READY = "taken as derived already, judging by its values"

# Log odds. Raw is the way to send a column, so ready-made needs more evidence.
_LIKELY_RAW, _SURELY_RAW, _SURELY_READY = math.log(2), math.log(10), math.log(100)
_MOST_FROM_A_ROW = 7.0  # an outlier is unlike either, and must not decide for the others
_MOST_WITNESSES = 10  # rows of one cohort share its shift, so more of them prove no more
_MIXED_SHARE = 0.1
_OWN = set(CANONICAL["cases"].values())
_BODY = {"weight", "height"}


class NotGiven(InputError):
    """The data lacks a table or a column that this model needs."""


class DerivedColumn(Options):
    """One entry of the study's `derive`.

    Attributes:
        sql: None where it names a patient or a rare value, or depends on other cases.
        reads: The columns that it is made from.
        type: That of its result.
        after: Its result in development, if it replaced a column of the file.
        raw_type: That of the column which it replaced.
        repeatable: Whether deriving it a second time changes nothing, as with a cap.
    """

    sql: str | None
    reads: tuple[str, ...]
    type: ColumnType
    after: Summary | None = None
    raw_type: ColumnType | None = None
    repeatable: bool = False


class Derivations(Options):
    """What it takes to turn raw cases into those that the model learned from.

    Attributes:
        columns: In the order in which they are derived.
        raw: The columns of the file that they read or replace, as they were in development.
        bare_units: The unit of a weight or height that development never stated or converted.
        converted: The factor by which a weight or height in a stated unit was converted.
    """

    columns: dict[str, DerivedColumn] = Field(default_factory=dict)
    raw: dict[str, Summary] = Field(default_factory=dict)
    bare_units: dict[str, str] = Field(default_factory=dict)
    converted: dict[str, float] = Field(default_factory=dict)

    def sources(self, name: str) -> list[str]:
        """The raw columns to ask for in place of `name`: itself, unless the model can derive it."""
        needed = [name]
        for made, column in reversed(self.columns.items()):
            if made in needed and column.sql:
                place = needed.index(made)
                needed = list(dict.fromkeys([*needed[:place], *column.reads, *needed[place + 1 :]]))
        return needed


def guesses(quality: Quality) -> list[str]:
    """In words, each column that only its values showed to be raw or ready-made."""
    taken = TAKEN_RAW, TAKEN_READY
    return [f"cases, {name}: {issue}" for _, name, issue, _ in quality.issues if issue in taken]


@dataclass
class Deriver:
    """Completes the typed cases of one request or extract.

    Attributes:
        raw: Columns that the caller states are as the study's file had them.
        ready_made: Columns that the caller states are derived already.
        from_messages: Whether the cases come from FHIR, whose units, times and sexes are its own.
        used: Afterward, the columns that something was derived from.
    """

    saved: Derivations
    raw: Collection[str] = ()
    ready_made: Collection[str] = ()
    from_messages: bool = False
    used: set[str] = field(default_factory=set)

    def __call__(self, cases: pl.DataFrame, typer: Typer) -> pl.DataFrame:
        measured: dict[str, pl.Series] = {}
        for quantity in {*self.saved.bare_units, *map(loose, self.saved.columns)} & _BODY:
            own = find_column(quantity, cases.columns)
            if own and cases[own].dtype.is_numeric() and not find_column(own, typer.options.derive):
                measured[own] = self._has_unit(quantity, own, typer, cases)
                as_then = cases[own] / body.factor(quantity, self.saved.bare_units.get(quantity))
                cases = cases.with_columns(as_then.zip_with(measured[own], cases[own]))
        for name, column in self.saved.columns.items():
            cases = self._completed(cases, name, column, typer, measured)
        return cases

    def _has_unit(self, quantity: str, own: str, typer: Typer, cases: pl.DataFrame) -> pl.Series:
        """Which rows are surely in kg or cm by now, because the data or the study gave a unit."""
        stated = body.stated_unit(quantity, typer.headers.get(own, own), typer.options)
        cells = typer.frame.get_column(own, default=cases[own])
        if self.from_messages or stated or not is_textual(cells.dtype):
            everywhere = self.from_messages or stated not in (None, AS_GIVEN)
            return pl.repeat(everywhere, len(cases), eager=True)
        if len(cells) != len(cases):  # exact duplicates have gone since
            cells = cells.filter(typer.frame["case_id"].is_first_distinct())
        return body.with_typed_units(quantity, cells).is_not_null()

    def _completed(
        self,
        cases: pl.DataFrame,
        name: str,
        column: DerivedColumn,
        typer: Typer,
        measured: Mapping[str, pl.Series],
    ) -> pl.DataFrame:
        own = find_column(name, cases.columns)
        found = [find_column(each, cases.columns) for each in column.reads]
        sources = [each for each in found if each]
        can_derive = column.sql is not None and all(found)
        # `Weight (lbs)` gives a `weight` by itself, which the caller did not send.
        if own is None or (own not in sources and typer.headers.get(own, own) in sources):
            return self._derived(cases, name, column, typer) if can_derive else cases
        if find_column(name, typer.options.derive) or self._is_stated_ready(name, column):
            return self._taken_ready(cases, own, column, typer)
        if column.after is None:  # a new column: only its gaps are filled
            if not (can_derive and cases[own].has_nulls()):
                return cases
            derived = self._derived(cases, name, column, typer)[own]
            return cases.with_columns(cases[own].fill_null(derived))
        if can_derive and own not in sources and all(cases[each].count() for each in sources):
            return self._derived(cases, name, column, typer)
        return self._by_its_values(cases, name, column, typer, measured.get(own))

    def _by_its_values(
        self,
        cases: pl.DataFrame,
        name: str,
        column: DerivedColumn,
        typer: Typer,
        has_unit: pl.Series | None,
    ) -> pl.DataFrame:
        """Derive a column that the study changed in place, unless that seems to have been done."""
        own = resolve_column(name, cases.columns)
        absent = [each for each in column.reads if not find_column(each, cases.columns)]
        can_derive = column.sql is not None and not absent
        surely_raw = find_column(name, self.raw) or (can_derive and column.repeatable)
        doubtful = cases[own].is_not_null() & (not surely_raw)
        if has_unit is not None and can_derive:
            doubtful &= ~has_unit
        derived = None
        if can_derive and column.raw_type == column.type:
            derived = self._derived(cases, name, column, typer)
            doubtful &= derived[own].ne_missing(cases[own])
        evidence = self._evidence(cases[own].filter(doubtful), name, column, typer)
        if can_derive and evidence >= _LIKELY_RAW:
            if evidence < _SURELY_RAW:
                typer.count(name, TAKEN_RAW, "kept", doubtful.sum())
            if derived is None:
                as_raw = _retyped(cases[own], column.raw_type or column.type, typer, typer.quality)
                derived = self._derived(cases.with_columns(as_raw), name, column, typer)
            return derived
        if not can_derive and (surely_raw or (doubtful.any() and evidence >= _SURELY_RAW)):
            lack = f"cases has no column '{absent[0]}'" if absent else "the model keeps no SQL"
            raise NotGiven(
                f"'{name}' is not derived yet, and {lack} to derive it with. {_how(name, column)}"
            )
        # Whoever leaves out what a column is derived from has derived it.
        if doubtful.any() and not absent:
            if evidence > -_SURELY_READY:
                raise InputError(
                    f"The model's study changed the column '{name}' under `derive`, and these "
                    f"values do not show whether that was done already. {_how(name, column)}"
                )
            typer.count(name, TAKEN_READY, "kept", doubtful.sum())
        ready = self._taken_ready(cases, own, column, typer)
        if derived is None or has_unit is None:
            return ready
        return ready.with_columns(derived[own].zip_with(has_unit, ready[own]))

    def _is_stated_ready(self, name: str, column: DerivedColumn) -> bool:
        is_fhirs_own = name == "sex" or (name in _OWN and column.type == "time")
        from_fhir = self.from_messages and is_fhirs_own and column.after and not column.repeatable
        return bool(from_fhir or find_column(name, self.ready_made))

    def _derived(
        self, cases: pl.DataFrame, name: str, column: DerivedColumn, typer: Typer
    ) -> pl.DataFrame:
        """By the code that derived it in development."""
        own = find_column(name, cases.columns) or name
        spelled = {find_column(each, cases.columns) or each: each for each in column.reads}
        sizes = self.saved.converted
        alone = replace(
            typer,
            options=typer.options.model_copy(update={"derive": {own: column.sql}}),
            factors={new: sizes[old] for new, old in spelled.items() if old in sizes},
        )
        known, declared = len(typer.quality.stops), {} if own in _OWN else {own: column.type}
        cases = with_derived(cases, alone, declared)
        raise_all(typer.quality.stops[known:])
        self.used.update(spelled.keys() - {own})
        return cases

    def _taken_ready(
        self, cases: pl.DataFrame, own: str, column: DerivedColumn, typer: Typer
    ) -> pl.DataFrame:
        if column.after and not column.repeatable and own in self.used:
            raise InputError(
                f"'{own}' is derived already, but the model derives another column from its raw "
                "values. Give all the derived columns ready-made, or none."
            )
        if column_type(cases[own].dtype) == column.type or own in _OWN:
            return cases
        typed = _retyped(cases[own], column.type, typer, typer.quality)
        return cases.drop(CODED + own, strict=False).with_columns(typed)

    def _evidence(self, values: pl.Series, name: str, column: DerivedColumn, typer: Typer) -> float:
        """The log odds that these values are raw rather than ready-made."""
        if values.is_empty():
            return math.inf
        assert column.after and column.raw_type
        ways = (self.saved.raw[name], column.raw_type), (column.after, column.type)
        raw, ready = (
            summary.log_likelihood(_retyped(values, kind, typer, Quality())[values.name])
            for summary, kind in ways
        )
        if column.type == "number" and is_textual(values.dtype):  # SQL gives 2, and never II
            ready = np.where(to_numbers(values)["unreadable"], -np.inf, ready)
        each = np.clip(raw - ready, -_MOST_FROM_A_ROW, _MOST_FROM_A_ROW)
        if min((each > _SURELY_READY).mean(), (each < -_SURELY_READY).mean()) > _MIXED_SHARE:
            return 0.0
        return float(each.mean() * min(len(each), _MOST_WITNESSES))


def _retyped(values: pl.Series, kind: ColumnType, typer: Typer, quality: Quality) -> pl.DataFrame:
    """A column that `derive` gave another type is read as text, until it is known which it has."""
    if column_type(values.dtype) == kind:
        return values.to_frame()
    return replace(typer, frame=values.to_frame(), quality=quality).run({values.name: kind})


def _how(name: str, column: DerivedColumn) -> str:
    ready = (
        f"If they are derived already, say so: add ?ready_made={name} to a request, or give a "
        f"study with derive: {{{name}: {name}}}."
    )
    if column.sql is None:
        return f"Raw values need a study that derives them as the model's did. {ready}"
    return (
        f"If they are raw, add ?raw={name} to a request, give a study with derive: "
        f'{{{name}: "{column.sql}"}}, or type the value into the risk page. {ready}'
    )
