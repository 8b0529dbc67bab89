"""REDCap's exports, which give a record a row for each event and each repeat of a form."""

from collections.abc import Collection

import polars as pl

from periop.extract.columns import CODED, KEY, loose, snake_case, visible
from periop.extract.parsing.values import as_string
from periop.extract.quality import Quality

# As raw exports and label exports name them.
_INSTRUMENT = ("redcaprepeatinstrument", "repeatinstrument")
_INSTANCE = ("redcaprepeatinstance", "repeatinstance")
_EVENT = ("redcapeventname", "eventname")


def one_row_a_case(
    table: str, frame: pl.DataFrame, quality: Quality, derived: Collection[str]
) -> pl.DataFrame:
    """Fold each record's rows into one, unless the study makes cases of its events or repeats."""
    names = visible(frame.columns)
    instrument, instance, event = (
        next((name for name in names if loose(name) in spellings), None)
        for spellings in (_INSTRUMENT, _INSTANCE, _EVENT)
    )
    markers = [name for name in (event, instrument, instance) if name]
    if not markers or len(markers) == len(names) or not _is_redcap(names, markers):
        return frame
    record = next(name for name in names if name not in markers)  # REDCap puts it first
    key = KEY.get(table, "case_id")
    if key in derived or (key not in names and "patient_id" in [*names, *derived]):
        return frame
    key = key if key in names else record
    rows = frame.with_columns(_without_blanks(column) for column in frame)
    if rows[record].has_nulls() or rows[record].n_unique() == len(rows):
        return frame
    values = [name for name in names if name not in (*markers, record, key)]
    if rows[key].has_nulls():
        return _with_their_records(table, rows, record, key, values, quality)
    clashing = _clashing(rows, [key], values)
    if key not in ("case_id", "patient_id") and not _has_one_off_values(rows, key, values):
        return frame
    repeats = [name for name in (instrument, instance) if name]
    if rows[key].n_unique() == len(rows):
        return frame
    folded = rows.group_by(key, maintain_order=True).agg(pl.exclude(key).drop_nulls().first())
    folded = folded.select(rows.columns)
    quality.count(table, key, "folded into the record's first row", "kept", len(rows) - len(folded))
    repeating = clashing if event is None else _clashing(rows, [key, event], clashing)
    for name in clashing:
        count = rows[name].count()
        if event is None or name in repeating:
            fix = "Export it as a long table, such as labs or vitals, or summarize it in REDCap."
            quality.count(table, name, "repeats within a record", "unread", count, fix=fix)
        else:
            by_event = _by_event(rows, key, event, name)
            folded = folded.join(by_event, key, "left", maintain_order="left")
            folded = folded.drop(name, CODED + name, strict=False)
            issue = "differs between events, so each event has a column of its own"
            fix = f"Name one of these: {', '.join(by_event.columns[1:])}."
            quality.count(table, name, issue, "unread", count, fix=fix)
    # These stay, blank, so that conditions on them still work.
    blank = {prefix + name for name in (*repeating, *repeats) for prefix in ("", CODED)}
    return folded.with_columns(c.clear(len(folded)) for c in folded if c.name in blank)


def _is_redcap(names: list[str], markers: list[str]) -> bool:
    """Other programs have an `Event Name` too."""
    return (
        [loose(name) for name in markers] != ["eventname"]
        or any(
            loose(name) == "recordid" or name.startswith("Complete?") or "(choice=" in name
            for name in names
        )
        or names[1] == "Event Name"
    )


def _without_blanks(column: pl.Series) -> pl.Series:
    """SPSS, SAS and Stata write blank text as text."""
    return column.replace("", None) if column.dtype == pl.String else column


def _clashing(rows: pl.DataFrame, keys: list[str], columns: list[str]) -> list[str]:
    """The columns in which any one group of rows has two different values."""
    if not columns:
        return []
    different = rows.group_by(keys).agg(pl.col(columns).drop_nulls().n_unique())
    return [name for name in columns if (different[name] > 1).any()]


def _has_one_off_values(rows: pl.DataFrame, key: str, columns: list[str]) -> bool:
    """Whether anything is asked once for each record. If not, each row is a whole case."""
    if not columns:
        return False
    filled = rows.group_by(key).agg(pl.col(columns).count())
    return any(filled[name].max() == 1 for name in columns)


def _by_event(rows: pl.DataFrame, key: str, event: str, name: str) -> pl.DataFrame:
    given = rows.select(key, as_string(rows[event]), name).drop_nulls()
    wide = given.pivot(event, index=key, values=name, aggregate_function="first")
    return wide.rename({each: f"{name}_{snake_case(each)}" for each in wide.columns[1:]})


def _with_their_records(
    table: str, rows: pl.DataFrame, record: str, key: str, values: list[str], quality: Quality
) -> pl.DataFrame:
    """Only some rows have a case_id. Each of them gains what its record's other rows agree on."""
    cases, others = rows.filter(pl.col(key).is_not_null()), rows.filter(pl.col(key).is_null())
    clashing = _clashing(others, [record], values)
    for name in clashing:
        quality.count(table, name, "repeats within a record", "unread", others[name].count())
    agreed = [
        prefix + name
        for name in values
        for prefix in ("", CODED)
        if name not in clashing and prefix + name in rows.columns
    ]
    shared = others.group_by(record).agg(pl.col(agreed).drop_nulls().first())
    own = cases.select(record).join(shared, record, "left", maintain_order="left")
    folded = others[record].is_in(cases[record].implode()).sum()
    quality.count(table, key, "folded into the record's cases", "kept", folded)
    quality.count(table, key, "blank in the whole record", "dropped", len(others) - folded)
    return cases.with_columns(cases[name].fill_null(own[name]) for name in agreed)
