"""Some rows of a long table on their way to being typed: whose they are, and which are kept."""

import re
from dataclasses import dataclass, replace
from typing import Any, SupportsInt

import numpy as np
import polars as pl

from periop.extract import quality as issues
from periop.extract.columns import FILE, KEY, NAME, ROW, is_wide
from periop.extract.options import ReadingOptions
from periop.extract.parsing.code_columns import settle_codes
from periop.extract.parsing.conventions import Conventions, settle
from periop.extract.parsing.times import Times, end_of_day, to_times
from periop.extract.parsing.values import as_string, distinct, is_textual, look_up, to_identifier
from periop.extract.quality import Action, Quality
from periop.extract.terms.terminology import Terminology, is_unit, terminology

TIME_COLUMNS = ("time", "reported", "stop")
NAMING = ("code", "specimen")  # what says which test a row is of, besides its name


def wide_signals(columns: list[str]) -> list[str]:
    return [column for column in columns if column not in ("case_id", "time", "unit", ROW, FILE)]


def signal_and_unit(header: str) -> tuple[str, str | None]:
    """`Temp (°F)` is Temp, in °F."""
    match = re.fullmatch(r"(.+?) ?[\[(](.+)[\])]", header)
    return (match[1], match[2]) if match and is_unit(match[2]) else (header, None)


def settle_table(
    table: str, frame: pl.LazyFrame | pl.DataFrame, options: ReadingOptions, origin: str
) -> Conventions:
    columns = frame.collect_schema().names()
    numbers = wide_signals(columns) if is_wide(table, columns) else ["value", "dose"]
    conventions = settle(frame, numbers, TIME_COLUMNS, options, origin)
    if table in ("diagnoses", "procedures"):
        return replace(conventions, codes=settle_codes(table, frame, origin))
    return conventions


def key_codes(keys: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Each row's position in a list of identifiers, in which two spellings of one both stand."""
    if is_textual(keys.dtype):
        positions, values = distinct(keys)
        return positions, to_identifier(values)
    # Looking numbers up is slow, and they mostly come in runs.
    starts = keys.ne_missing(keys.shift(1)).to_numpy(writable=True)
    starts[:1] = True
    starts = np.flatnonzero(starts)
    positions, values = distinct(keys.gather(starts))
    return np.repeat(positions, np.diff(starts, append=len(keys))), to_identifier(values)


def positions_in(keys: pl.Series, known: pl.Series) -> np.ndarray:
    """The position of each key among the `known` ones, or -1."""
    from periop.extract.cleaning.kernels import take

    positions, identifiers = key_codes(keys)
    return take(look_up(identifiers, known), positions)


def named(table: str, frame: pl.DataFrame, terms: Terminology) -> tuple[np.ndarray, list[str]]:
    """Each row's position in a list of term names, in which a blank name is ''."""

    def texts(column: str) -> tuple[np.ndarray, list[str]]:
        positions, values = distinct(frame[column])
        # Not the usual missing markers: NA is sodium.
        return positions, [value or "" for value in as_string(values).to_list()]

    positions, names = texts(NAME[table])
    spellings: list[tuple[str, ...]] = [(name,) for name in names]
    for column in NAMING:
        if column not in frame.columns:
            spellings = [(*each, "") for each in spellings]
            continue
        more_positions, more = texts(column)
        positions, pairs = distinct(
            pl.Series(positions.astype(np.int64) * len(more) + more_positions)
        )
        spellings = [(*spellings[pair // len(more)], more[pair % len(more)]) for pair in pairs]
    return positions, [terms.find(*each) for each in spellings]


@dataclass
class Rows:
    table: str
    frame: pl.DataFrame  # raw, under canonical names
    owners: np.ndarray  # each row's position in `keys`
    keys: pl.Series  # sorted identifiers
    conventions: Conventions
    options: ReadingOptions
    quality: Quality

    def __post_init__(self) -> None:
        self.keep = np.ones(len(self.frame), np.bool_)

    def count(
        self, column: str, issue: str, action: Action, rows: SupportsInt, **details: Any
    ) -> None:
        """As `Quality.count`, for this table."""
        self.quality.count(self.table, column, issue, action, rows, **details)

    def drop(self, where: np.ndarray | pl.Series, column: str, issue: str, **details: Any) -> None:
        """A row is counted under the first reason that drops it."""
        if not where.any():
            self.count(column, issue, "dropped", 0, **details)
            return
        dropped = self.keep & (
            where.fill_null(False).to_numpy() if isinstance(where, pl.Series) else where
        )
        if column in self.frame.columns:
            details.setdefault("values", self.frame[column].filter(dropped))
        self.count(column, issue, "dropped", dropped.sum(), **details)
        self.keep &= ~dropped

    def column(self, name: str) -> pl.Series:
        if name in self.frame.columns:
            return self.frame[name]
        return pl.Series(name, dtype=pl.Null).clear(len(self.frame))

    def key(self) -> pl.Series:
        return self.keys[pl.Series(self.owners)].alias(KEY[self.table])

    def times(self, name: str, *, required: bool) -> Times:
        """Rows with an unreadable time are dropped: when they were known cannot be told."""
        order = self.conventions.date_order.get(name)
        times = to_times(self.column(name), order, self.options.timezone, self.table, self.quality)
        self.drop(times.unreadable, name, issues.NOT_A_TIME)
        if required and times.values.has_nulls():
            self.drop(times.values.is_null(), name, issues.BLANK)
        return times

    def known_at(self, name: str, *, required: bool) -> pl.Series:
        """As `times`, with a date alone moved to the end of its day."""
        times = self.times(name, required=required)
        self.count(name, issues.DATE_ONLY, "kept", times.is_date.sum())
        return end_of_day(times.values, times.is_date, self.options.timezone).alias(name)

    def finish(self, *columns: pl.Series) -> pl.DataFrame:
        """The kept rows with their key, sorted, and each only once."""
        kept = pl.DataFrame([self.key(), *columns]).filter(self.keep)
        unique = kept.unique()
        self.count("", issues.DUPLICATE, "dropped", len(kept) - len(unique))
        return unique.sort(unique.columns)

    def canonical_names(self) -> pl.Series:
        """Each row's drug or event, by the name under which it ends up."""
        terms = terminology(self.table, self.options)
        positions, names = self.names(terms)
        canonical = [terms.canonical(name) for name in names]
        return pl.Series(NAME[self.table], canonical, pl.String).gather(positions)

    def names(self, terms: Terminology) -> tuple[np.ndarray, list[str]]:
        """As `named`, dropping rows with no name."""
        positions, names = named(self.table, self.frame, terms)
        if "" in names:
            self.drop(
                np.array([not name for name in names])[positions], NAME[self.table], issues.BLANK
            )
        if any(name not in terms.terms for name in names):
            for name, rows in zip(names, np.bincount(positions, minlength=len(names)), strict=True):
                if name and rows and name not in terms.terms:
                    self.quality.unmapped_rows[self.table, name] += int(rows)
        return positions, names
