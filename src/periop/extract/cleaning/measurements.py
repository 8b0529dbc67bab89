"""Labs and vitals: canonical names and units, plausible values, time order."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from periop.extract import quality as issues
from periop.extract.cleaning import kernels
from periop.extract.cleaning.rows import Rows, signal_and_unit, wide_signals
from periop.extract.columns import is_wide
from periop.extract.parsing.conventions import Conventions
from periop.extract.parsing.numerals import to_numbers
from periop.extract.parsing.times import end_of_day
from periop.extract.parsing.values import as_string, distinct, map_text
from periop.extract.terms.terminology import Rule, normalize_unit, terminology

# The artifact rules judge these together, so they must see the impossible ones too.
_PRESSURES = {"map", "sbp", "dbp", "map_cuff", "sbp_cuff", "dbp_cuff"}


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


def _measure(rows: Rows) -> _Measured:
    table, terms = rows.table, terminology(rows.table, rows.options)
    no_value: issues.Action = "missing" if table == "labs" else "dropped"
    name_of, names = rows.names(terms)
    given, unit, censored = rows.column("value"), rows.column("unit"), None
    if given.dtype == pl.Float64 or (table == "vitals" and given.dtype.is_numeric()):
        numbers = given.cast(pl.Float64)
    else:
        parsed = to_numbers(
            given, "value" in rows.conventions.decimal_comma, flagged=table == "labs"
        )
        numbers, censored = parsed["value"], parsed["censored"]
        rows.count("value", "censored; the bound is used", "kept", (censored != 0).sum())
        if parsed["unit"].count():
            unit = parsed["unit"].cast(pl.String).fill_null(as_string(unit))
    values = numbers.to_numpy()
    if not (finite := np.isfinite(values)).all():
        values = np.where(finite, values, np.nan)
        rows.count("value", "blank or not a number", no_value, (rows.keep & ~finite).sum())

    unit_of, spellings = distinct(unit)
    units = [normalize_unit(spelling) for spelling in as_string(spellings).to_list()]
    sizes = kernels.pair_counts(name_of, unit_of, (len(names), len(units)))
    pairs = [
        (names[n], units[u] or terms.assumed_unit(names[n])) for n, u in np.argwhere(sizes).tolist()
    ]
    rule_of = np.zeros(sizes.shape, np.uint32)
    rule_of[sizes > 0] = np.arange(len(pairs))
    rules = np.array([terms.rule(*pair) for pair in pairs]).reshape(-1, len(Rule._fields))
    value, plausible, counts = kernels.convert(name_of, unit_of, rule_of, rules, values)
    value = value if len(value) else values

    for (name, spelling), rule, (total, wrong) in zip(pairs, rules, counts.tolist(), strict=True):
        issue = issues.UNKNOWN_UNIT if np.isnan(rule[0]) else issues.OUT_OF_RANGE
        for key, count in (("", total - wrong), (issue, wrong)):
            if count:
                rows.quality.measured[table, name, spelling or "", key] += count
        if issue == issues.UNKNOWN_UNIT:
            rows.count(name, f"{issue}: {spelling or 'none given'}", no_value, wrong)
        elif table == "labs" or name not in _PRESSURES:
            rows.count(name, issue, no_value, wrong)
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
    rows.count("time", "no time of day; known at the end of that day", "kept", undated.sum())

    labs = _measure(rows)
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


def _lengthen(rows: Rows) -> Rows:
    """One row for each filled cell of a table that has a column for each signal."""
    time = rows.times("time", required=True).values
    kept = pl.Series(rows.keep)
    named = dict.fromkeys(("signal", "unit"), pl.Categorical())
    cells = pl.DataFrame({"owner": rows.owners, "time": time}).with_columns(value=pl.lit(0.0))
    parts = [cells.clear().hstack(pl.DataFrame(schema=named))]
    for header in wide_signals(rows.frame.columns):
        numbers = to_numbers(rows.frame[header], header in rows.conventions.decimal_comma)
        rows.count(header, issues.NOT_A_NUMBER, "missing", numbers["unreadable"].sum())
        signal, unit = (pl.lit(text, pl.Categorical) for text in signal_and_unit(header))
        part = cells.with_columns(
            numbers["value"], signal=signal, unit=pl.coalesce(numbers["unit"], unit)
        )
        parts.append(part.filter(kept & numbers["value"].is_not_null()))
    frame = pl.concat(parts, rechunk=True)
    return replace(rows, frame=frame, owners=frame["owner"].to_numpy(), conventions=Conventions())


def clean_vitals(rows: Rows) -> pl.DataFrame:
    if is_wide(rows.table, rows.frame.columns):
        rows = _lengthen(rows)
        time = rows.frame["time"]
    else:
        time = rows.times("time", required=True).values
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
