"""What typed cases still need: one row each, facts from patients, possible times and `derive`."""

from collections.abc import Mapping

import polars as pl

from periop.core.problems import Problem, collected
from periop.extract.cleaning import body
from periop.extract.cleaning.column_typing import Typer
from periop.extract.cleaning.number_columns import MASKED_AGES, OLDEST_SHOWN
from periop.extract.cleaning.raw_table import RawTable
from periop.extract.columns import CANONICAL, CODED, find_column, visible
from periop.extract.options import ColumnType, ReadingOptions
from periop.extract.parsing.inference import column_type
from periop.extract.parsing.times import end_of_day
from periop.extract.quality import CENSORED, DUPLICATE, Quality

_MICROSECONDS_A_YEAR = 365.25 * 86400e6
_OLDEST_AGE = max(body.QUANTITIES["age"].range or ())


def column_types(frame: pl.DataFrame) -> dict[str, ColumnType]:
    """The `types` setting under which new cases get the types of these typed ones."""
    own = CANONICAL["cases"].values()
    return {
        name: column_type(frame[name].dtype) for name in visible(frame.columns) if name not in own
    }


def from_patients(
    cases: pl.DataFrame,
    patients: pl.DataFrame | None,
    zone: str | None,
    quality: Quality,
    dated: bool,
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
            issue, fix = "No patient_id of cases is in patients.", "Export them the same way."
            quality.stops.append(Problem("patients", "patient_id", issue, len(cases), fix=fix))
        if own["sex"].count():
            sex = cases.get_column("sex", default=own["sex"]).fill_null(own["sex"])
            cases = cases.with_columns(sex)
        if own["birth_date"].count():
            born = own["birth_date"] if born is None else born.fill_null(own["birth_date"])
        if "start" in cases.columns:
            died = end_of_day(own["died"], own["died_is_date"].fill_null(False), zone)
            late = cases["start"] > died
            quality.count("cases", "start", "after the patient died", "kept", late.sum())
    if born is not None and moment and dated:
        age = (
            cases.select(pl.coalesce(moment)).to_series() - born
        ).to_physical() / _MICROSECONDS_A_YEAR
        masked = age.is_between(*MASKED_AGES).fill_null(False)
        quality.count("cases", "age", CENSORED, "kept", masked.sum())
        age = age.set(masked, OLDEST_SHOWN)
        wrong = ~age.is_between(0, _OLDEST_AGE).fill_null(True)
        quality.count("cases", "age", "impossible by birth_date", "missing", wrong.sum())
        age = age.set(wrong, None).alias("age")
        cases = cases.with_columns(cases.get_column("age", default=age).fill_null(age))
    return cases


def one_row_each(table: RawTable, typed: pl.DataFrame, key: str) -> pl.DataFrame:
    """In the file's order, without exact duplicates. Rows that stop the job are left out."""
    with collected(table.quality.stops):
        refuse_blanks(table, typed, key)
    if len(typed) < 2 or typed[key].n_unique() == len(typed):
        return typed.drop_nulls(key) if typed[key].has_nulls() else typed
    unique = typed.unique(visible(typed.columns), maintain_order=True)
    table.count(key, DUPLICATE, "dropped", len(typed) - len(unique))
    clashes = unique.drop_nulls(key).filter(pl.col(key).is_duplicated())
    if len(clashes):
        clash = clashes.filter(pl.col(key) == pl.col(key).min())
        column = next(name for name in clash.columns if clash[name].n_unique() > 1)
        issue = f"is in {len(clash)} rows that differ in '{column}'."
        fix = f"Keep one, or give each its own {key}."
        table.quality.stops += table.refuse(key, typed[key] == clash[key][0], issue, fix).problems
    return unique.drop_nulls(key).unique(key, keep="first", maintain_order=True)


def refuse_blanks(table: RawTable, typed: pl.DataFrame, key: str) -> None:
    unread = any((each.table, each.column) == (table.table, key) for each in table.quality.stops)
    if typed[key].has_nulls() and not unread:
        raise table.refuse(key, typed[key].is_null(), "is blank.", "Fill it in, or delete the row.")


def possible_times(cases: pl.DataFrame, quality: Quality) -> pl.DataFrame:
    for earlier, later in (("start", "end"), ("admitted", "discharged"), ("start", "discharged")):
        if {earlier, later} <= set(cases.columns) and (
            wrong := cases[later] < cases[earlier]
        ).any():
            quality.count("cases", later, f"before {earlier}", "missing", wrong.sum())
            cases = cases.with_columns(cases[later].set(wrong.fill_null(False), None))
    return cases


def with_derived(
    cases: pl.DataFrame, typer: Typer, declared: Mapping[str, ColumnType]
) -> pl.DataFrame:
    from periop.extract.sql import columns_in, evaluate

    derive = {
        find_column(name, [*cases.columns, *CANONICAL["cases"].values()]) or name: sql
        for name, sql in typer.options.derive.items()
    }
    derived, factors = pl.DataFrame(), dict(typer.factors)
    failed: list[str] = []
    for name, sql in derive.items():
        # An expression that converts pounds itself gets the pounds.
        as_given = [
            (pl.col(column) / size).round(8)
            for column, size in factors.items()
            if find_column(column, columns_in(sql)) and body.converts_itself(sql, size)
        ]
        result = None
        with collected(typer.quality.stops, "cases", name):
            if not any(find_column(column, failed) for column in columns_in(sql)):
                result = evaluate(cases.with_columns(as_given), {name: sql})
        if result is None:
            failed.append(name)
            continue
        cases = cases.drop(CODED + name, strict=False).with_columns(result)
        derived = derived.with_columns(result) if derived.width else result
        factors.pop(name, None)
    # What SQL returns is typed already, and on the extract's clock.
    types = column_types(derived) | dict(declared)
    quality = Quality()
    as_they_are = ReadingOptions(missing={name: [] for name in derive})
    typed = Typer("cases", derived, "derive", as_they_are, quality, exact_times=True).run(types)
    quality.clocks.clear()
    typer.quality.include(quality)
    return cases.with_columns(typed)
