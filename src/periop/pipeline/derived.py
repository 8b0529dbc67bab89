"""A saved model derives its own columns, unless the caller has sent them ready-made.

A new column, such as `bmi`, is ready-made if it is there. A column that the study changed in place,
such as `weight: weight / 2.2`, is always there, so its values must show which of the two it is.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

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
from periop.pipeline.raw_or_ready import Form, Reading, by_agreement, by_values

TAKEN_RAW = "taken as raw"
TAKEN_READY = "taken as derived already, judging by its values"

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

    def unit_after(self, name: str, stated: str | None) -> str:
        """The unit of a weight or height once it is derived, or "" if that is not known.

        Args:
            name: The column.
            stated: Its unit by the study's `units`.
        """
        quantity, column = loose(name), self.columns.get(name)
        if quantity not in _BODY or stated == AS_GIVEN:
            return ""
        unit = self.bare_units.get(quantity, body.QUANTITIES[quantity].unit)
        if column is None:
            return str(unit)
        before, after = column.after and self.raw[name].median, column.after and column.after.median
        if not (before and after):
            return ""
        size, own = (body.factor(quantity, unit) or 1) * before / after, body.QUANTITIES[quantity]
        sizes = {str(own.unit): 1.0, **own.convert}
        return next((each for each in sizes if abs(size / sizes[each] - 1) < 0.02), "")


def guesses(quality: Quality) -> list[str]:
    """In words, each column that only its values showed to be raw or ready-made."""
    taken = TAKEN_RAW, TAKEN_READY
    return [
        f"cases, {name}: {issue}" for _, name, issue, _ in quality.issues if issue.startswith(taken)
    ]


@dataclass
class Deriver:
    """Completes the typed cases of one request or extract.

    Attributes:
        raw: Columns that the caller states are as the study's file had them.
        ready_made: Columns that the caller states are derived already.
        from_messages: Whether the cases come from FHIR, whose units, times and sexes are its own.
        uploaded: Columns that the risk page shows from a file. Each is as its label says, or stops.
        used: Afterward, the columns that something was derived from.
    """

    saved: Derivations
    raw: Collection[str] = ()
    ready_made: Collection[str] = ()
    from_messages: bool = False
    uploaded: Collection[str] = ()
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
        if find_column(name, typer.options.derive):
            return self._taken_ready(cases, own, column, typer)
        if self._is_stated_ready(name, column):
            if name in self.saved.converted and column.after:
                raise InputError(
                    f"The model's study gives '{name}' a unit, so it cannot come ready-made. Send "
                    "each value with its unit instead."
                )
            return self._ready_unless_measured(cases, name, column, typer, measured.get(own))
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
        form: Form = "raw" if can_derive or surely_raw else "ready_made"
        if doubtful.any():
            raw, ready = self._readings(cases[own].filter(doubtful), name, column, typer)
            sent = self._sent_from(name, cases)
            rows = cases.filter(doubtful)
            shown = None if derived is None else self._by_columns_sent(rows, name, sent, typer)
            form = shown or by_values(raw, ready, is_suspect=bool(sent))
            # Whoever leaves out the sources has derived it, unless it is one of its own sources.
            if absent and form == "either" and (column.repeatable or name not in column.reads):
                form = "ready_made"
            is_mislabeled = form == "ready_made" and can_derive and find_column(name, self.uploaded)
            if form == "either" or is_mislabeled:
                raise InputError(
                    self._retype(name, column)
                    or f"The model's study changed the column '{name}' under `derive`, and these "
                    f"values do not show whether that was done already. {_how(name, column)}"
                )
            if form == "ready_made" and not absent:
                typer.count(name, TAKEN_READY, "kept", doubtful.sum())
            elif form == "raw" and ready.possible().any():
                unit = self.saved.bare_units.get(loose(name))
                issue = f"{TAKEN_RAW}{f' (in {unit})' if unit else ''}, which was not stated"
                typer.count(name, issue, "kept", doubtful.sum())
        if form == "ready_made":
            return self._ready_unless_measured(cases, name, column, typer, has_unit)
        if not can_derive:
            lack = f"cases has no column '{absent[0]}'" if absent else "the model keeps no SQL"
            raise NotGiven(
                self._retype(name, column)
                or f"'{name}' is not derived yet, and {lack} to derive it with. "
                + _how(name, column)
            )
        if derived is None:
            as_raw = _retyped(cases[own], column.raw_type or column.type, typer, typer.quality)
            derived = self._derived(cases.with_columns(as_raw), name, column, typer)
        return derived

    def _retype(self, name: str, column: DerivedColumn) -> str | None:
        """For the risk page, whose user can state a value only by typing it."""
        if not find_column(name, self.uploaded):
            return None
        unit = column.sql and self.saved.bare_units.get(loose(name))
        asked = f"in {unit}" if unit else "in the unit or coding that its field asks for"
        return f"The uploaded {name} may not be {asked}. Check it, and type it in again {asked}."

    def _sent_from(self, name: str, cases: pl.DataFrame) -> list[str]:
        """The new columns that are derived from this one, and that came ready-made."""
        names, made = list(self.saved.columns), {name}
        for later in names[names.index(name) + 1 :]:
            if made.intersection(self.saved.columns[later].reads):
                made.add(later)
        new = (each for each in names if each in made and not self.saved.columns[each].after)
        return [n for n in new if (own := find_column(n, cases.columns)) and cases[own].count()]

    def _by_columns_sent(
        self, cases: pl.DataFrame, name: str, sent: list[str], typer: Typer
    ) -> Form | None:
        """Derive the rest both ways, and see which way gives what was sent."""
        if not sent:
            return None
        names, trial = list(self.saved.columns), replace(self, used=set())
        owns = [resolve_column(each, cases.columns) for each in sent]
        ways = []
        for is_raw in (True, False):
            way = cases.with_columns(cases[own].clear(len(cases)) for own in owns)
            for later in names[names.index(name) :]:
                column = self.saved.columns[later]
                is_due = bool(is_raw or not column.after or find_column(later, self.raw))
                is_due = later in sent or (is_due and not find_column(later, self.ready_made))
                if is_due and column.sql:
                    with suppress(InputError):  # as when a source was not sent
                        way = trial._derived(way, later, column, replace(typer, quality=Quality()))
            ways.append(way)
        forms = {by_agreement(cases[own], ways[0][own], ways[1][own]) for own in owns} - {None}
        return "either" if len(forms) > 1 else next(iter(forms), None)

    def _ready_unless_measured(
        self,
        cases: pl.DataFrame,
        name: str,
        column: DerivedColumn,
        typer: Typer,
        has_unit: pl.Series | None,
    ) -> pl.DataFrame:
        """A value that came with its unit is in the file's unit by now, and so is raw."""
        own = resolve_column(name, cases.columns)
        ready = self._taken_ready(cases, own, column, typer)
        if has_unit is None or not (column.after and has_unit.any()):
            return ready
        if column.sql and all(find_column(each, cases.columns) for each in column.reads):
            made = self._derived(cases, name, column, typer)[own]
        elif unit := self.saved.unit_after(name, None):
            then = body.factor(loose(name), self.saved.bare_units.get(loose(name))) or 1
            made = cases[own] * then / (body.factor(loose(name), unit) or 1)
        else:
            raise NotGiven(f"The model cannot derive '{name}'. Give it ready-made, with no unit.")
        return ready.with_columns(made.zip_with(has_unit, ready[own]))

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

    def _readings(
        self, values: pl.Series, name: str, column: DerivedColumn, typer: Typer
    ) -> tuple[Reading, Reading]:
        """The values as raw, and as ready-made."""
        assert column.after and column.raw_type
        raw, ready = (
            _retyped(values, kind, typer, Quality())[values.name]
            for kind in (column.raw_type, column.type)
        )
        if column.type == "number" and is_textual(values.dtype):  # SQL gives 2, and never II
            ready = ready.set(to_numbers(values)["unreadable"].fill_null(False), None)
        return Reading(raw, self.saved.raw[name]), Reading(ready, column.after)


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
