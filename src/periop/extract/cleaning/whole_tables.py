"""The two tables that are held whole: cases and patients."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, time

import polars as pl

from periop.core.problems import Problem, collected
from periop.extract.cleaning import body
from periop.extract.cleaning.cases import (
    from_patients,
    one_row_each,
    possible_times,
    refuse_blanks,
    with_derived,
)
from periop.extract.cleaning.clutter import without_clutter
from periop.extract.cleaning.column_typing import Typer
from periop.extract.cleaning.keys import RESPELLED, respellings
from periop.extract.cleaning.learned import Learned
from periop.extract.columns import CANONICAL, FILE, ROW, find_column, loose, resolve_column, visible
from periop.extract.layouts.arranging import arrange
from periop.extract.layouts.clocks import is_date_or_time, past_midnight
from periop.extract.layouts.offsets import (
    CASE_TIMES,
    Timeline,
    elapsed,
    is_offset,
    offset_columns,
    placed_cases,
)
from periop.extract.layouts.table import Table
from periop.extract.options import AS_GIVEN, ColumnType, Offsets, ReadingOptions
from periop.extract.parsing.inference import infer_type
from periop.extract.parsing.times import end_of_day, is_midnight, to_utc
from periop.extract.quality import UNREAD_COLUMN, Quality
from periop.extract.records import TIME

# A saved model's own step on typed cases, which comes after the study's `derive`.
Completion = Callable[[pl.DataFrame, Typer], pl.DataFrame]


def _typer(
    table: Table, quality: Quality, learned: Learned, exact_times: bool
) -> tuple[Typer, dict[str, str]]:
    """One for the table in periop's layout, and the times that may run past midnight."""
    arranged = arrange(table)
    frame = without_clutter(table.name, arranged.collect(), quality, table.options.derive)
    for header in arranged.unread:
        quality.count(table.name, header, UNREAD_COLUMN, "unread", len(frame))
    headers = arranged.headers
    if table.name == "patients":
        absent = [name for name in CANONICAL["patients"].values() if name not in frame.columns]
        frame = frame.with_columns(**dict.fromkeys(absent))
    else:  # `Weight (lbs)` stays as it is, and gives `weight` in kg
        for header in visible(frame.columns):
            name = (body.quantity_in(header) or [None])[0]
            is_new = name and not find_column(name, [*frame.columns, *table.options.derive])
            is_new = is_new and table.options.units.get(str(name)) != AS_GIVEN
            if name and is_new and infer_type(frame[header]) == "number":
                frame, headers[name] = frame.with_columns(frame[header].alias(name)), header
        if AS_GIVEN not in table.options.units.values():
            frame = body.with_units_beside(frame, headers)
    typer = Typer(
        table.name, frame, table.origin, table.options, quality, headers, table.new_data,
        exact_times, learned,
    )  # fmt: skip
    return typer, arranged.overnight


def is_layout(header: str) -> bool:
    """Whether a column of cases, though not one of periop's, may be part of one."""
    is_unit = loose(header).removesuffix("s").removesuffix("unit") in body.QUANTITIES
    return is_unit or bool(body.quantity_in(header)) or is_date_or_time(header) or is_offset(header)


def _declared_types(typer: Typer) -> dict[str, ColumnType]:
    options, frame = typer.options, typer.frame
    names, declared = [*frame.columns, *options.derive], {}
    for name, kind in options.types.items():
        if not typer.new_data or find_column(name, names):
            with collected(typer.quality.stops, "cases", name):
                declared[resolve_column(name, names)] = kind
    if typer.new_data and not options.may_use_any_column:
        # A few rows seldom settle the order of day and month, and these dates change no risk.
        spare = frame.drop(ROW, FILE, *CANONICAL["cases"].values(), *declared, strict=False)
        declared |= {column.name: "text" for column in spare if infer_type(column) == "time"}
    return declared


@dataclass
class WholeTables:
    """Reads cases and patients, which depend on each other."""

    options: ReadingOptions
    quality: Quality
    exact_times: bool
    timeline: Timeline
    complete: Completion | None = None

    def __post_init__(self) -> None:
        self.cases: pl.DataFrame | None = None  # sorted by case_id
        self.patients: pl.DataFrame | None = None
        self.case_order: pl.Series | None = None  # the file's
        self.numbered = False  # whether row numbers stand in for case_id
        self.learned = Learned()
        self._is_made_up = False  # whether the cases' days come from offsets alone
        self.headers: dict[str, dict[str, str]] = {}

    def read(self, tables: Mapping[str, Table], offsets: Offsets | None) -> None:
        """`offsets` are those of any table, which cases then need a moment for."""
        cases = None
        if "cases" in tables:
            cases, typer, declared = self._typed_cases(tables["cases"], offsets)
        elif offsets and self.timeline.calendar == "real":
            self.timeline = replace(self.timeline, calendar="relative")
        if "patients" in tables:
            self.patients = self._typed_patients(tables["patients"], cases)
        if cases is None:
            return
        zone = self.options.timezone
        cases = from_patients(cases, self.patients, zone, self.quality, not self._is_made_up)
        self.learned.converted = dict(typer.factors)
        if self.options.derive:
            replaced = filter(None, (find_column(n, cases.columns) for n in self.options.derive))
            self.learned.before_derive = cases[:, list({"patient_id", *replaced})]
            cases = with_derived(cases, typer, declared)
            given = {*typer.frame.columns, *self.options.derive}
            if "case_id" not in typer.frame.columns and "patient_id" not in given:
                cases = cases.with_columns(patient_id="case_id")
            keys = Typer("cases", cases, "derive", self.options, self.quality)
            cases = possible_times(one_row_each(keys, cases, "case_id"), self.quality)
        if self.complete:
            cases = possible_times(self.complete(cases, typer), self.quality)
        if not typer.new_data and body.seems_in_pounds(cases, typer.headers, self.options):
            self.quality.count(
                "cases", "weight", body.IN_POUNDS, "kept", len(cases), fix=body.POUNDS_FIX,
                setting=body.POUNDS_SETTING,
            )  # fmt: skip
        self.case_order = cases["case_id"]
        self.cases = cases.sort("case_id") if len(cases) > 1 else cases
        self.timeline = replace(self.timeline, cases=self.cases)

    def _typed_cases(
        self, table: Table, offsets: Offsets | None
    ) -> tuple[pl.DataFrame, Typer, dict[str, ColumnType]]:
        counted = offset_columns(table) if offsets else {}
        for name, (header, unit, _) in counted.items():
            table.put(name, elapsed(table, header, unit))
        typer, overnight = _typer(table, self.quality, self.learned, self.exact_times)
        self.headers["cases"], declared = dict(typer.headers), _declared_types(typer)
        durations = typer.frame[:, list(counted)]
        typer.frame = typer.frame.drop(counted)
        cases = typer.run(declared)
        cases = pl.DataFrame([*cases, *durations]) if counted else cases
        for later, earlier in overnight.items():
            cases = cases.with_columns(
                past_midnight(cases[later], cases[earlier], self.options.timezone)
            )
        if "case_id" not in cases.columns:
            self.numbered = "case_id" not in self.options.derive
            numbers = pl.int_range(1, len(cases) + 1, eager=True)
            cases.insert_column(0, numbers.cast(pl.String).alias("case_id"))
        if "patient_id" not in cases.columns:
            cases.insert_column(1, cases["case_id"].alias("patient_id"))
        else:
            with collected(self.quality.stops):
                refuse_blanks(typer, cases, "patient_id")
            cases = cases.with_columns(cases["patient_id"].fill_null(cases["case_id"]))
        cases = one_row_each(typer, cases, "case_id")
        on_utc = any(has_offset for _, has_offset in self.quality.clocks)
        if offsets and (counted or not set(CASE_TIMES) & set(cases.columns)):
            in_days = {name for name, (_, unit, _) in counted.items() if unit == "d"}
            cases, calendar, one_clock = placed_cases(cases, offsets, in_days, table.origin)
            self._is_made_up = calendar != "real"
            if self._is_made_up:
                self.timeline = Timeline(cases, calendar, one_clock)
        self.timeline = replace(self.timeline, cases=cases, on_utc=on_utc)
        return possible_times(cases, self.quality), typer, declared

    def _typed_patients(self, table: Table, cases: pl.DataFrame | None) -> pl.DataFrame:
        is_counted = self.timeline.place(table)
        typer, _ = _typer(table, self.quality, self.learned, self.exact_times)
        self.headers["patients"], patients = dict(typer.headers), typer.run({})
        if cases is not None and "patient_id" not in self.options.derive:
            keys, known = patients["patient_id"], cases["patient_id"].unique()
            spellings = respellings(keys.unique(), known, "patients", "patient_id")
            self.quality.count("patients", "patient_id", RESPELLED, "kept", len(spellings))
            patients = patients.with_columns(keys.replace(spellings)) if spellings else patients
        patients = one_row_each(typer, patients, "patient_id").sort("patient_id")
        zone, until = self.options.timezone, patients["followed_until"]
        if self.options.followed_until:
            day = pl.Series([datetime.combine(self.options.followed_until, time())], dtype=TIME)
            until = until.fill_null(to_utc(day, zone)[0])
        if self._is_made_up and not is_counted and patients["died"].count():
            issue = f"{table.origin}: `died` holds dates, and the cases' times are offsets."
            fix = "Give the cases' `admitted` as a date and time, or `died` as an offset."
            self.quality.stops.append(Problem("patients", "died", issue, fix=fix))
        if (unborn := patients["died"] < patients["birth_date"]).any() and not is_counted:
            typer.count("birth_date", "after died", "missing", unborn.sum())
            patients = patients.with_columns(
                patients["birth_date"].set(unborn.fill_null(False), None)
            )
        return patients.select(
            "patient_id", "birth_date", "sex", "died",
            died_is_date=is_midnight(patients["died"], zone),
            followed_until=end_of_day(until, is_midnight(until, zone), zone),
        )  # fmt: skip
