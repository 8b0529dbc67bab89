"""From any layout that periop knows to its own columns."""

from dataclasses import dataclass

import polars as pl

from periop.extract.columns import (
    FILE,
    KEY,
    UNNAMED,
    canonical_names,
    is_wide,
    loose,
    visible,
)
from periop.extract.layouts.clocks import join_dates_and_times
from periop.extract.layouts.numbered import stack_numbered_codes
from periop.extract.layouts.offsets import Timeline
from periop.extract.layouts.pressures import split_pressures
from periop.extract.layouts.table import Table
from periop.extract.layouts.wide import not_results, take_units_from_first_row
from periop.extract.terms.meanings import meanings


@dataclass(frozen=True)
class Arranged:
    """A table in periop's layout, still untyped."""

    frame: pl.LazyFrame | pl.DataFrame
    names: dict[str, str]  # of the columns that are read. In `frame`: in periop
    origin: str
    changed: bool  # whether its rows differ from the file's
    unread: list[str]
    overnight: dict[str, str]  # see `join_dates_and_times`
    has_offsets: bool

    @property
    def headers(self) -> dict[str, str]:
        return {self.names[old]: old for old in visible(self.names)}

    def collect(self) -> pl.DataFrame:
        frame = self.frame if isinstance(self.frame, pl.DataFrame) else self.frame.collect()
        return pl.DataFrame({new: frame[old] for old, new in self.names.items()})


def _add_key(table: Table, cases: pl.DataFrame | None) -> None:
    """A table may name its patient by the case or the stay, or a patient's only case by them."""
    if cases is None or (key := KEY.get(table.name)) is None or key in table.headers:
        return
    if (keys := table.from_cases(cases, key)) is not None:
        table.put(key, keys)


def _merge_parts_headers(table: Table) -> None:
    """One file of a table may say `unit` where another says `units`."""
    for name, header in table.headers.items() if FILE in table.schema else ():
        if name not in meanings(table.name):
            continue
        spellings = {loose(other) for other in meanings(table.name)[name].synonyms}
        if others := [c for c in table.columns if loose(c) in spellings and c != header]:
            values = pl.col(header, *others).cast(pl.String)
            table.put(name, pl.coalesce(values), others)


def _read_tick_boxes(table: Table) -> None:
    """Under `given`, Checked is a ticked box. As an action it would be a check of the rate."""
    header = table.headers.get("action", "")
    if table.name == "drugs" and loose(header) in ("given", "administered"):
        text = pl.col(header).cast(pl.String).str.replace(r"(?i)^\s*checked\s*$", "yes")
        table.put("action", text.str.replace(r"(?i)^\s*unchecked\s*$", "no"))


def arrange(table: Table, timeline: Timeline | None = None) -> Arranged:
    """`timeline` holds the cases, and is given for every table but cases and patients."""
    _merge_parts_headers(table)
    _read_tick_boxes(table)
    take_units_from_first_row(table)
    stack_numbered_codes(table)
    overnight, has_offsets = join_dates_and_times(table), False
    if timeline:
        has_offsets = timeline.place(table)
        _add_key(table, timeline.cases)
    split_pressures(table)
    names = canonical_names(
        table.name, table.schema.names(), table.renames, table.origin, new_data=table.new_data
    )
    if is_wide(table.name, names.values()):
        others = not_results(table, names)
        names = {old: new for old, new in names.items() if old not in others}
    unread = [
        header
        for header in table.columns
        if header not in (*names, *table.used) and not header.startswith(UNNAMED)
    ]
    return Arranged(table.frame, names, table.origin, table.changed, unread, overnight, has_offsets)
