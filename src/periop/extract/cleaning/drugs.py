"""Boluses, infusions, fluids and losses."""

from datetime import timedelta

import polars as pl

from periop.extract import quality as issues
from periop.extract.cleaning.dose_entries import read_entries
from periop.extract.cleaning.dose_ranges import implausible
from periop.extract.cleaning.rows import Rows
from periop.extract.columns import snake_case
from periop.extract.parsing.times import end_of_day
from periop.extract.parsing.values import map_text
from periop.extract.terms import actions as says
from periop.extract.terms.dose_units import LOSSES

# Each stands for several fluids, which can be given side by side: those keep their own names too.
_POOLED = ("crystalloid", "colloid")
_LINE = ("case_id", "drug", "given_as")
_COLUMNS = ["case_id", "time", "drug", "dose", "unit", "stop", "given_as", "lasting"]

_dose, _action, _lasting, _fate = map(pl.col, ("dose", "action", "lasting", "fate"))
_timed = (pl.col("stop") > pl.col("time")).fill_null(False)

# What becomes of a row that is not simply a dose, with the column and the words that count it.
_NOTHING, _ENDS, _CARRIES_ON, _UNKNOWN = 0, 1, 2, 3
_FATES: dict[str, tuple[int, str, str]] = {
    "not given": (_NOTHING, "action", "not given, so counted as none"),
    "stopped": (_ENDS, "action", ""),
    "stopped amount": (_ENDS, "action", "an amount beside a stop is not counted again"),
    "blank rate": (_ENDS, "dose", "blank, so the infusion stops there"),
    "no new rate": (_CARRIES_ON, "dose", "blank, so the rate before it goes on"),
    "unrecognized": (_UNKNOWN, "action", "not an action that periop knows"),
    "doubtful": (_UNKNOWN, "action", "does not say whether it was given"),
    "unreadable": (_UNKNOWN, "dose", issues.NOT_A_NUMBER),
    "blank": (_UNKNOWN, "dose", "given, but blank"),
    "negative": (_UNKNOWN, "dose", "negative"),
    "dated rate": (_UNKNOWN, "time", "a rate with no time of day"),
}
_ADVICE = {
    "unrecognized": {"fix": "Write given, stopped or not given.", "setting": says.SETTING},
    "unreadable": {"fix": "Write each dose as a number."},
}


def clean_drugs(rows: Rows) -> pl.DataFrame:
    """Each case's doses by time, and at one time in the order of the file.

    A `lasting` row sets a rate or a level, and with a dose of 0 it ends one. A null dose is
    unknown: something may have been given. Only a dose above 0 needs a unit.
    """
    entries = _entries(rows)
    is_plain = ((entries["dose"] > 0) & entries["action"].is_null()).fill_null(False)
    if (is_plain & ~entries["dated"]).all():  # as in most live requests
        rows.count("dose", issues.NOT_A_NUMBER, "missing", 0, among=len(entries))
    else:
        entries = _with_earlier_rates(entries.with_columns(fate=_fate_by_itself()), rows)
        _count(rows, entries)
        entries = entries.with_columns(
            dose=pl.when(_fated(_NOTHING, _ENDS)).then(0.0).when(~_fated(_UNKNOWN)).then(_dose),
            lasting=(_lasting & ~_fated(_NOTHING)) | _fated(_ENDS),
        )
    if len(strays := implausible(rows, entries)):
        entries = entries.with_columns(entries["dose"].clone().scatter(strays, None))
    kept = entries[:, _COLUMNS].filter(rows.keep)
    unique = kept.unique(keep="last", maintain_order=True)
    rows.count("", issues.DUPLICATE, "dropped", len(kept) - len(unique))
    return unique.sort("case_id", "time", "drug", maintain_order=True)


def _fated(*kinds: int) -> pl.Expr:
    names = [name for name, (kind, *_) in _FATES.items() if kind in kinds]
    return _fate.is_in(names).fill_null(False)


def _entries(rows: Rows) -> pl.DataFrame:
    """Every row with its times and its drug. Those that cannot be placed are dropped."""
    zone = rows.options.timezone
    begun, ended = rows.times("time", required=True), rows.times("stop", required=False)
    rows.count("time", issues.DATE_ONLY, "kept", begun.is_date.sum())
    time = end_of_day(begun.values, begun.is_date, zone)
    stop = end_of_day(ended.values, ended.is_date, zone)
    drug = rows.canonical_names()
    rows.drop(stop < begun.values, "stop", "before time")
    entries = read_entries(rows.frame, rows.options, "dose" in rows.conventions.decimal_comma)
    if begun.is_date.any():  # it is known at the end of its day, even if it stopped sooner
        known = (time + timedelta(microseconds=1)).zip_with(entries["lasting"], time)
        stop = known.zip_with(begun.is_date & (stop <= time), stop)
    unmeasured = entries["dose"].is_null() & ~entries["unreadable"] & drug.is_in(LOSSES)
    rows.drop(unmeasured, "dose", "a loss with no volume")
    given_as = map_text(rows.column("drug"), snake_case).set(~drug.is_in(_POOLED), None)
    minutes = (stop - time).dt.total_seconds() / 60
    named = {"time": time, "stop": stop, "given_as": given_as, "dated": begun.is_date}
    more = [column.alias(name) for name, column in (named | {"minutes": minutes}).items()]
    return entries.hstack([rows.key(), drug, *more])


def _fate_by_itself() -> pl.Expr:
    """A key of `_FATES`, or null for a plain dose."""
    is_amount = ~_lasting & pl.col("unit").is_not_null()
    # A row with its own `stop` ran until then, and its status only says how it ended.
    ends = _action.is_in([says.STOPPED, says.HELD]) & ~(_timed & _dose.is_not_null())
    blank = _dose.is_null()
    rules = {
        "not given": (_action == says.NOT_GIVEN)
        | (is_amount & ((_action == says.CHECKED) | (ends & (_action == says.HELD)))),
        "stopped amount": ends & is_amount & (_dose > 0),
        "stopped": ends,
        "unrecognized": _action == says.UNRECOGNIZED,
        "doubtful": _action == says.UNKNOWN,
        "unreadable": pl.col("unreadable") & _action.ne_missing(says.CHECKED),
        "blank": blank & (is_amount | _timed),
        "no new rate": blank & _action.is_not_null(),
        "blank rate": blank,
        "negative": _dose < 0,
        "dated rate": pl.col("dated") & _lasting & (_dose > 0),
    }
    return pl.coalesce(pl.when(rule).then(pl.lit(name)) for name, rule in rules.items())


def _with_earlier_rates(entries: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """Settle the rows that mean something only after a rate: blanks, and a bare 0."""
    bare_zero = _fate.is_null() & (_dose == 0) & pl.col("unit").is_null()
    entries = entries.with_columns(fate=pl.when(bare_zero).then(pl.lit("stopped")).otherwise(_fate))
    if not entries["fate"].is_in(["blank rate", "no new rate"]).any():
        return entries
    carries = _fate.eq_missing("no new rate")
    sets = pl.Series(rows.keep) & ~carries & _fate.ne_missing("not given")
    sets &= _lasting | _fate.is_in(["stopped", "stopped amount", "blank rate"]).fill_null(False)
    setter = pl.when(sets).then(pl.int_range(pl.len()))
    earlier = entries.with_columns(setter=setter, place=pl.int_range(pl.len())).select(
        pl.col("setter").shift().forward_fill().over(_LINE, order_by=["time", "place"])
    )["setter"]
    before = entries.select("dose", "unit", "fate", "lasting")[earlier]
    runs = (before["fate"].is_null() & (before["dose"] > 0)).fill_null(False)
    unknown = (carries & ~runs) | (_fate.eq_missing("blank rate") & earlier.is_null())
    return entries.with_columns(
        dose=pl.when(carries).then(before["dose"]).otherwise(_dose),
        unit=pl.when(carries & runs).then(before["unit"]).otherwise("unit"),
        lasting=_lasting | (carries & earlier.is_not_null()),
        fate=pl.when(unknown).then(pl.lit("blank")).otherwise(_fate),
    )


def _count(rows: Rows, entries: pl.DataFrame) -> None:
    fates = entries["fate"].set(pl.Series(~rows.keep), None)
    found = dict(fates.drop_nulls().value_counts().iter_rows())
    among = {"unrecognized": entries["action"].count(), "unreadable": len(entries)}
    for name, (kind, column, issue) in _FATES.items():
        if column == "action" and column not in rows.frame.columns:
            column = "status" if "status" in rows.frame.columns else "dose"
        if issue and (name in found or among.get(name)):
            rows.count(
                column,
                issue,
                "missing" if kind == _UNKNOWN else "kept",
                found.get(name, 0),
                values=rows.column(column).filter(fates == name) if name in found else None,
                among=among.get(name, 0),
                **_ADVICE.get(name, {}),
            )
