"""The two tables that are held whole: cases and patients."""

from collections.abc import Mapping
from datetime import datetime, time

import polars as pl

from periop.errors import InputError
from periop.extract.cleaning.clutter import without_clutter
from periop.extract.cleaning.column_typing import OLDEST_AGE, Typer
from periop.extract.columns import CANONICAL, FILE, ROW, find_column, resolve_column
from periop.extract.options import ColumnType, ReadingOptions
from periop.extract.parsing.inference import column_type, infer_type
from periop.extract.parsing.times import end_of_day, is_midnight, to_utc
from periop.extract.quality import Quality
from periop.extract.records import TIME

_MICROSECONDS_A_YEAR = 365.25 * 86400e6


def column_types(frame: pl.DataFrame) -> dict[str, ColumnType]:
    """The `types` setting under which new cases get the types of these typed ones."""
    own = CANONICAL["cases"].values()
    return {name: column_type(dtype) for name, dtype in frame.schema.items() if name not in own}


def clean_patients(
    frame: pl.DataFrame, origin: str, options: ReadingOptions, quality: Quality
) -> pl.DataFrame:
    frame = without_clutter("patients", frame, quality)
    absent = [name for name in CANONICAL["patients"].values() if name not in frame.columns]
    typer = Typer("patients", frame.with_columns(**dict.fromkeys(absent)), origin, options, quality)
    patients = typer.one_row_each(typer.run({}), "patient_id")
    zone, until = options.timezone, patients["followed_until"]
    if options.followed_until:
        day = pl.Series([datetime.combine(options.followed_until, time())], dtype=TIME)
        until = until.fill_null(to_utc(day, zone)[0])
    if (unborn := patients["died"] < patients["birth_date"]).any():
        typer.count("birth_date", "after died", "missing", unborn.sum())
        patients = patients.with_columns(patients["birth_date"].set(unborn.fill_null(False), None))
    return patients.select(
        "patient_id", "birth_date", "sex", "died",
        died_is_date=is_midnight(patients["died"], zone),
        followed_until=end_of_day(until, is_midnight(until, zone), zone),
    )  # fmt: skip


def _from_patients(
    cases: pl.DataFrame, patients: pl.DataFrame | None, zone: str | None, quality: Quality
) -> pl.DataFrame:
    """Fill in age and sex, and count cases that their patient's row contradicts."""
    born = cases.get_column("birth_date", default=None)
    moment = [name for name in ("start", "admitted", "end") if name in cases.columns]
    if patients is not None:
        own = cases.select("patient_id").join(patients, "patient_id", "left", maintain_order="left")
        quality.count(
            "cases", "patient_id", "not in patients", "kept", own["died_is_date"].null_count()
        )
        if len(patients) and len(cases) > 1 and not own["died_is_date"].count():
            raise InputError(
                "No patient_id of cases is in patients. Identifiers are text, so 007 is not 7: "
                "export them the same way in each table."
            )
        if own["sex"].count():
            sex = cases.get_column("sex", default=own["sex"]).fill_null(own["sex"])
            cases = cases.with_columns(sex)
        if own["birth_date"].count():
            born = own["birth_date"] if born is None else born.fill_null(own["birth_date"])
        if "start" in cases.columns:
            died = end_of_day(own["died"], own["died_is_date"].fill_null(False), zone)
            late = cases["start"] > died
            quality.count("cases", "start", "after the patient died", "kept", late.sum())
    if born is not None and moment:
        age = (
            cases.select(pl.coalesce(moment)).to_series() - born
        ).to_physical() / _MICROSECONDS_A_YEAR
        wrong = ~age.is_between(0, OLDEST_AGE).fill_null(True)
        quality.count("cases", "age", "impossible by birth_date", "missing", wrong.sum())
        age = age.set(wrong, None).alias("age")
        cases = cases.with_columns(cases.get_column("age", default=age).fill_null(age))
    return cases


def _possible_times(cases: pl.DataFrame, quality: Quality) -> pl.DataFrame:
    for earlier, later in (("start", "end"), ("admitted", "discharged"), ("start", "discharged")):
        if {earlier, later} <= set(cases.columns) and (
            wrong := cases[later] < cases[earlier]
        ).any():
            quality.count("cases", later, f"before {earlier}", "missing", wrong.sum())
            cases = cases.with_columns(cases[later].set(wrong.fill_null(False), None))
    return cases


def _derive(cases: pl.DataFrame, typer: Typer, declared: Mapping[str, ColumnType]) -> pl.DataFrame:
    from periop.extract.sql import evaluate

    derive = {
        find_column(name, [*cases.columns, *CANONICAL["cases"].values()]) or name: sql
        for name, sql in typer.options.derive.items()
    }
    derived = evaluate(cases, derive)
    # What SQL returns is typed already, and on the extract's clock.
    types = column_types(derived) | dict(declared)
    quality = Quality()
    typed = Typer("cases", derived, "derive", ReadingOptions(), quality).run(types)
    typer.quality.issues.update(quality.issues)
    return cases.with_columns(typed)


def clean_cases(
    frame: pl.DataFrame,
    origin: str,
    patients: pl.DataFrame | None,
    options: ReadingOptions,
    quality: Quality,
    *,
    new_data: bool,
) -> pl.DataFrame:
    frame = without_clutter("cases", frame, quality)
    names = [*frame.columns, *options.derive]
    declared = {
        resolve_column(name, names): kind
        for name, kind in options.types.items()
        if not new_data or find_column(name, names)
    }
    if new_data and not options.may_use_any_column:
        # A few rows seldom settle the order of day and month, and these dates change no risk.
        spare = frame.drop(ROW, FILE, *CANONICAL["cases"].values(), *declared, strict=False)
        declared |= {column.name: "text" for column in spare if infer_type(column) == "time"}
    typer = Typer("cases", frame, origin, options, quality)
    cases = typer.run(declared)
    if "case_id" not in cases.columns:
        cases.insert_column(
            0, pl.int_range(1, len(frame) + 1, eager=True).cast(pl.String).alias("case_id")
        )
    if "patient_id" not in cases.columns:
        cases.insert_column(1, cases["case_id"].alias("patient_id"))
    elif cases["patient_id"].has_nulls():
        raise typer.refuse(
            "patient_id", cases["patient_id"].is_null(), "is blank. Fill it in, or delete the row."
        )
    cases = _possible_times(typer.one_row_each(cases, "case_id"), quality)
    cases = _from_patients(cases, patients, options.timezone, quality)
    if options.derive:
        cases = _derive(cases, typer, declared)
        keys = Typer("cases", cases, "derive", options, quality)
        if "case_id" not in frame.columns and "patient_id" not in names:
            cases = cases.with_columns(patient_id="case_id")
        cases = _possible_times(keys.one_row_each(cases, "case_id"), quality)
    return cases
