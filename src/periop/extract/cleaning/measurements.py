"""Labs and vitals: canonical names and units, plausible values, time order."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from periop.extract import quality as issues
from periop.extract.cleaning import kernels
from periop.extract.cleaning.missing_codes import LARGE, NEGATIVE, has_no_codes
from periop.extract.cleaning.rows import Rows
from periop.extract.columns import NAME, is_wide
from periop.extract.layouts.wide import measured_columns, unit_column
from periop.extract.parsing.conventions import Conventions
from periop.extract.parsing.numerals import to_numbers
from periop.extract.parsing.times import end_of_day
from periop.extract.parsing.values import as_string, distinct, map_text
from periop.extract.terms.terminology import UNKNOWN_SPECIMEN, Rule, terminology
from periop.extract.terms.units import normalize_unit
from periop.extract.terms.words import means

# The artifact rules judge these together, so they must see the impossible ones too.
_PRESSURES = {"map", "sbp", "dbp", "map_cuff", "sbp_cuff", "dbp_cuff"}
_CODES = np.array([*NEGATIVE, 999, *LARGE], np.float64)


@dataclass(frozen=True)
class _Measured:
    names: pl.Series  # sorted canonical names
    name_of: np.ndarray  # for each row, a position in `names`
    units: pl.Series
    unit_of: np.ndarray
    value: np.ndarray  # converted; NaN where there is no number or no conversion
    plausible: np.ndarray
    censored: pl.Series | None


def _ranked(positions: np.ndarray, values: list[str | None]) -> tuple[np.ndarray, pl.Series]:
    """The same rows as positions among sorted, distinct values, whatever order they came in."""
    levels = sorted(set(values), key=lambda value: value or "")
    rank = {value: index for index, value in enumerate(levels)}
    lookup = np.array([rank[value] for value in values], np.uint32)
    return positions if values == levels else kernels.take(lookup, positions), pl.Series(
        levels, dtype=pl.String
    )


def _check_specimens(rows: Rows, name_of: np.ndarray, names: list[str]) -> None:
    """A test's results are kept apart where their specimen is one that periop does not know."""
    if "specimen" not in rows.frame.columns:
        return
    tests = [name.removesuffix(f"_in_{UNKNOWN_SPECIMEN}") for name in names]
    sizes = np.bincount(name_of, minlength=len(names))
    for test, name, size, given in zip(tests, names, sizes, rows.spellings[1], strict=True):
        rows.count(
            test, "from a specimen that periop does not know", "missing", size * (test != name),
            among=size, values=pl.Series([given[2]]), fix="Write the specimen as blood or urine.",
            setting="terminology: {specimens: {blood: [ITS_NAME]}}",
        )  # fmt: skip


def _codes_among(
    rows: Rows, values: np.ndarray, plausible: np.ndarray, name_of: np.ndarray, names: list[str]
) -> np.ndarray:
    """The rows that hold a usual code for missing, where their test cannot have that value.

    Where it can, the code is counted beside the values near it, to be judged over all shards.
    """
    far = np.flatnonzero((values > 499) | (values < -38))
    if not len(far):
        return far
    found = pl.DataFrame({"row": far, "name": name_of[far], "value": values[far]})
    is_code = np.isin(values[far], _CODES)
    for (position,), own in found.partition_by("name", as_dict=True).items():
        name, numbers = names[int(position)], own["value"].to_numpy()
        if has_no_codes(rows.options, [name, rows.spellings[1][position][0]]):
            continue
        possible = numbers[plausible[own["row"].to_numpy()]]
        for code in _CODES[np.abs(_CODES) <= 2 * np.abs(possible).max(initial=0)].tolist():
            near = possible[possible / code > 0.5]
            exact = int(np.count_nonzero(near == code))
            rows.quality.piles[rows.table, name, f"{code:.10g}", True] += exact
            rows.quality.piles[rows.table, name, f"{code:.10g}", False] += len(near) - exact
    coded = far[is_code & ~plausible[far]]
    for (position,), own in found.filter(is_code & ~plausible[far]).group_by("name"):
        action: issues.Action = "missing" if rows.table == "labs" else "dropped"
        rows.count(names[position], issues.MISSING_CODE, action, len(own), values=own["value"])
    return coded


def _without_withdrawn(rows: Rows) -> None:
    if "status" in rows.frame.columns:
        withdrawn = map_text(rows.frame["status"], partial(means, "withdrawn"), pl.Boolean)
        rows.drop(withdrawn, "status", "canceled or entered in error")


def _without_replaced(rows: Rows, time: pl.Series, test: np.ndarray) -> None:
    """A sample's final result replaces its preliminary one, and a correction replaces both."""
    if "status" not in rows.frame.columns:
        return

    def rank(status: str) -> int:
        return means("corrected", status) - means("preliminary", status)

    ranks = (
        map_text(rows.frame["status"], rank, pl.Int8).fill_null(0).set(pl.Series(~rows.keep), -2)
    )
    results = pl.DataFrame({"rank": ranks, "patient": rows.owners, "time": time, "test": test})
    latest = pl.col("rank").max().over("patient", "time", "test")
    rows.drop(
        results.select(pl.col("rank") < latest).to_series(), "status", "replaced by a later result"
    )


def _measure(rows: Rows) -> _Measured:
    table, terms = rows.table, terminology(rows.table, rows.options)
    no_value: issues.Action = "missing" if table == "labs" else "dropped"
    name_of, names = rows.names(terms)
    given, unit = rows.column("value"), rows.column("unit")
    censored = rows.frame.get_column("censored", default=None)  # a wide table's are read already
    _check_specimens(rows, name_of, names)
    if given.dtype == pl.Float64 or (table == "vitals" and given.dtype.is_numeric()):
        numbers = given.cast(pl.Float64)
    else:
        parsed = to_numbers(
            given, "value" in rows.conventions.decimal_comma, flagged=table == "labs"
        )
        numbers, censored = parsed["value"], parsed["censored"]
        rows.count("value", issues.CENSORED, "kept", (censored != 0).sum())
        if parsed["unit"].count():
            unit = parsed["unit"].cast(pl.String).fill_null(as_string(unit))
    values = numbers.to_numpy()
    if not (finite := np.isfinite(values)).all():
        values = np.where(finite, values, np.nan)
        unread = given.filter(rows.keep & ~finite)
        rows.count("value", "blank or not a number", no_value, len(unread), values=unread)

    unit_of, spellings = distinct(unit)
    units = [normalize_unit(spelling) for spelling in as_string(spellings).to_list()]
    sizes = kernels.pair_counts(name_of, unit_of, (len(names), len(units)))
    in_name = [normalize_unit(terms.unit_in(each[0])) for each in rows.spellings[1]]
    assumed = [terms.assumed_unit(name) or rows.conventions.blank_units.get(name) for name in names]
    pairs = [
        (names[n], units[u] or in_name[n] or assumed[n]) for n, u in np.argwhere(sizes).tolist()
    ]
    rule_of = np.zeros(sizes.shape, np.uint32)
    rule_of[sizes > 0] = np.arange(len(pairs))
    rules = np.array([terms.rule(*pair) for pair in pairs]).reshape(-1, len(Rule._fields))
    value, plausible, counts = kernels.convert(name_of, unit_of, rule_of, rules, values)
    value = value if len(value) else values

    if len(coded := _codes_among(rows, values, plausible, name_of, names)):
        # A code says nothing about the unit, and is no critical value.
        counts -= np.bincount(rule_of[name_of[coded], unit_of[coded]], minlength=len(pairs))[
            :, None
        ]
        value = value.copy()
        value[coded] = np.nan
    if counts[:, 1].any():
        wrong_rows = np.flatnonzero(~plausible & ~np.isnan(values))
        wrong_rows = np.setdiff1d(wrong_rows, coded, assume_unique=True)
        wrong_rules = rule_of[name_of[wrong_rows], unit_of[wrong_rows]]
    for number, ((name, spelling), (total, wrong)) in enumerate(
        zip(pairs, counts.tolist(), strict=True)
    ):
        issue = issues.UNKNOWN_UNIT if np.isnan(rules[number, 0]) else issues.OUT_OF_RANGE
        for key, count in (("", total - wrong), (issue, wrong)):
            if count:
                rows.quality.measured[table, name, spelling or "", key] += count
        if wrong and (issue == issues.UNKNOWN_UNIT or table == "labs" or name not in _PRESSURES):
            if issue == issues.UNKNOWN_UNIT:
                issue = f"{issue}: {spelling or 'none given'}"
            rejected = pl.Series(values[wrong_rows[wrong_rules == number]])
            rows.count(name, issue, no_value, wrong, values=rejected)
    if table == "labs":
        unit_of, unit_names = _ranked(rule_of[name_of, unit_of], [pair[1] for pair in pairs])
    else:
        unit_names = pl.Series(dtype=pl.String)
    name_of, canonical = _ranked(name_of, [terms.canonical(name) for name in names])
    return _Measured(canonical, name_of, unit_names, unit_of, value, plausible, censored)


def _categorical(levels: pl.Series, positions: np.ndarray) -> pl.Series:
    return levels.cast(pl.Categorical)[pl.Series(positions)]


def _ticks(times: pl.Series) -> np.ndarray:
    return times.to_numpy().view(np.int64)


def _frozen(*columns: np.ndarray) -> tuple[np.ndarray, ...]:
    """Int64 columns of one array type, as Numba needs for a tuple."""
    views = tuple(column.astype(np.int64, copy=False).view() for column in columns)
    for view in views:
        view.flags.writeable = False
    return views


def _levels(column: pl.Series) -> tuple[np.ndarray, pl.Series]:
    positions, values = distinct(column)
    return _ranked(positions, map_text(values, str.casefold).to_list())


def clean_labs(rows: Rows) -> pl.DataFrame:
    zone = rows.options.timezone
    _without_withdrawn(rows)
    taken = rows.times("time", required=True)
    time, known_at = taken.values, end_of_day(taken.values, taken.is_date, zone)
    undated = taken.is_date
    if "reported" in rows.frame.columns:
        given = rows.times("reported", required=False)
        reported = end_of_day(given.values, given.is_date, zone)
        rows.count(
            "reported", "before time; known at time instead", "kept", (reported < time).sum()
        )
        known_at = reported.zip_with((reported >= time).fill_null(False), known_at)
        undated = given.is_date | (undated & reported.is_null())
    rows.count("time", issues.DATE_ONLY, "kept", undated.sum())
    if is_wide(rows.table, rows.frame.columns):
        rows, source = _lengthen(rows)
        time, known_at = time[source], known_at[source]

    labs = _measure(rows)
    _without_replaced(rows, time, labs.name_of)
    censored = np.zeros(len(time), np.int8) if labs.censored is None else labs.censored.to_numpy()
    details = labs.unit_of.astype(np.int64) * 3 + censored
    places = {
        name: _levels(rows.frame[name])
        for name in ("location", "department")
        if name in rows.frame.columns
    }
    for positions, levels in places.values():
        details = details * len(levels) + positions
    keys = _frozen(_ticks(known_at), _ticks(time), labs.name_of, labs.value.view(np.int64), details)
    order = kernels.sorted_distinct(rows.owners, len(rows.keys), keys, rows.keep)
    rows.count("", issues.DUPLICATE, "dropped", np.count_nonzero(rows.keep) - len(order))

    raw_value = pl.Series(kernels.take(labs.value, order), nan_to_null=True)
    nowhere = pl.lit(None, pl.String)
    sorted_time = time[order]
    return pl.DataFrame({
        "patient_id": rows.keys[kernels.take(rows.owners, order)],
        "time": sorted_time,
        "known_at": sorted_time if known_at is time else known_at[order],
        "test": _categorical(labs.names, kernels.take(labs.name_of, order)),
        "value": raw_value.set(pl.Series(~labs.plausible[order]), None),
        "raw_value": raw_value,
        "given_unit": labs.units[kernels.take(labs.unit_of, order)],
        "censored": censored[order],
    }).with_columns(**{
        name: places[name][1].gather(places[name][0][order]) if name in places else nowhere
        for name in ("location", "department")
    })  # fmt: skip


def _lengthen(rows: Rows) -> tuple[Rows, pl.Series]:
    """One row for each filled cell of a wide table, and the wide row that each came from."""
    table, wide, kept = rows.table, rows.frame, pl.Series(rows.keep)
    terms, name = terminology(table, rows.options), NAME[table]
    schema = {"row": pl.UInt32, "value": pl.Float64, "censored": pl.Int8}
    parts = [pl.DataFrame(schema=schema | dict.fromkeys((name, "unit"), pl.Categorical()))]
    for header in measured_columns(table, wide.columns):
        comma = header in rows.conventions.decimal_comma
        numbers = to_numbers(wide[header], comma, flagged=table == "labs")
        unread = wide[header].filter(numbers["unreadable"])
        rows.count(header, issues.NOT_A_NUMBER, "missing", len(unread), values=unread)
        rows.count(header, issues.CENSORED, "kept", (numbers["censored"] != 0).sum())
        measured, unit = terms.split(header)
        units = [numbers["unit"], pl.lit(unit, pl.Categorical)]
        if beside := unit_column(header, wide.columns):
            units.insert(1, as_string(wide[beside]).cast(pl.Categorical))
        part = numbers.with_row_index("row").select(
            *schema, pl.lit(measured, pl.Categorical).alias(name), pl.coalesce(units).alias("unit")
        )
        parts.append(part.filter(kept & numbers["value"].is_not_null()))
    frame = pl.concat(parts, rechunk=True)
    source = frame.drop_in_place("row")
    shared = (c for c in ("location", "department", "specimen") if c in wide.columns)
    frame = frame.with_columns(wide[column][source] for column in shared)
    owners = rows.owners[source.to_numpy()]
    return replace(rows, frame=frame, owners=owners, conventions=Conventions()), source


def clean_vitals(rows: Rows) -> pl.DataFrame:
    _without_withdrawn(rows)
    time = rows.known_at("time", required=True)
    if is_wide(rows.table, rows.frame.columns):
        rows, source = _lengthen(rows)
        time = time[source]
    vitals = _measure(rows)
    if not vitals.plausible.all():
        is_pressure = vitals.names.is_in(_PRESSURES).to_numpy()
        doubtful = np.flatnonzero(~vitals.plausible)
        rows.keep[doubtful] &= is_pressure[vitals.name_of[doubtful]] & ~np.isnan(
            vitals.value[doubtful]
        )

    ticks, kept = _ticks(time), np.count_nonzero(rows.keep)
    frame = pl.DataFrame({
        "case_id": _categorical(rows.keys, rows.owners),
        "time": time,
        "signal": _categorical(vitals.names, vitals.name_of),
        "value": vitals.value,
    })  # fmt: skip
    shape = (len(rows.keys), len(vitals.names))
    if not kernels.in_order(rows.owners, vitals.name_of, shape, ticks, vitals.value, rows.keep):
        series = rows.owners.astype(np.int64) * shape[1] + vitals.name_of
        # Negative floats sort backward as integers until their other bits are flipped.
        bits = (vitals.value + 0.0).view(np.int64)
        keys = _frozen(ticks, bits ^ ((bits >> 63) & np.iinfo(np.int64).max))
        frame = frame.rechunk()[
            kernels.sorted_distinct(series, shape[0] * shape[1], keys, rows.keep)
        ]
    elif not rows.keep.all():
        frame = frame.filter(rows.keep)
    rows.count("", issues.DUPLICATE, "dropped", kept - len(frame))
    return frame
