"""Some rows of a long table on their way to being typed: whose they are, and which are kept."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, SupportsInt

import numpy as np
import polars as pl

from periop.extract import quality as issues
from periop.extract.cleaning.blank_units import blank_units
from periop.extract.cleaning.missing_codes import is_among, stated_codes
from periop.extract.columns import KEY, NAME, is_wide
from periop.extract.layouts.arranging import Arranged
from periop.extract.layouts.clocks import past_midnight
from periop.extract.layouts.wide import measured_columns
from periop.extract.options import ReadingOptions
from periop.extract.parsing.code_columns import settle_codes
from periop.extract.parsing.conventions import Conventions, settle
from periop.extract.parsing.times import Times, end_of_day, to_times
from periop.extract.parsing.values import (
    as_string,
    distinct,
    distinct_rows,
    is_textual,
    look_up,
    to_identifier,
)
from periop.extract.quality import Action, Quality
from periop.extract.terms.meanings import meanings
from periop.extract.terms.terminology import Terminology, terminology

TIME_COLUMNS = ("time", "reported", "stop")
NAMING = ("code", "specimen")  # what says which test a row is of, besides its name


def settle_table(
    table: str,
    frame: pl.LazyFrame | pl.DataFrame,
    options: ReadingOptions,
    arranged: Arranged,
    exact_times: bool,
) -> Conventions:
    """`frame` is the arranged table under periop's names."""
    columns = frame.collect_schema().names()
    numbers = measured_columns(table, columns) if is_wide(table, columns) else ["value", "dose"]
    exact = exact_times or arranged.has_offsets
    conventions = settle(
        frame,
        numbers,
        TIME_COLUMNS,
        options,
        arranged.origin,
        exact_times=exact,
        named_by=NAME.get(table),
    )
    if table in ("diagnoses", "procedures"):
        conventions = replace(conventions, codes=settle_codes(table, frame, arranged.origin))
    return replace(
        conventions, overnight=arranged.overnight, blank_units=blank_units(table, frame, options)
    )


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


def spellings(table: str, frame: pl.DataFrame) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Each row's position in a list of (name, code, specimen), in which a blank is ''."""
    columns = [name for name in (NAME[table], *NAMING) if name in frame.columns]
    positions, found = distinct_rows(*(frame[name] for name in columns))
    cells = (dict(zip(columns, texts, strict=True)) for texts in found)
    # Not the usual missing markers: NA is sodium.
    return positions, [
        tuple(own.get(name) or "" for name in (NAME[table], *NAMING)) for own in cells
    ]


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

    @cached_property
    def spellings(self) -> tuple[np.ndarray, list[tuple[str, ...]]]:
        return spellings(self.table, self.frame)

    def blank_stated_codes(self) -> None:
        """Leave out what the study lists under `missing`, by column or by test, signal or drug."""
        options, headers = self.options, self.options.renames(self.table)
        terms = terminology(self.table, options) if self.table in NAME else None
        for column in self.frame:
            meaning = meanings(self.table).get(name := column.name)
            if meaning and meaning.kind not in ("number", "time"):
                continue
            names = [name, headers.get(name, name)]
            if terms and not meaning:  # a test's own column
                names.append(terms.canonical(terms.split(name)[0]))
            lists, positions = [stated_codes(options, names)], np.zeros(len(column), np.uint32)
            if terms and name in ("value", "dose"):
                positions, given = self.spellings
                named_so = {each: [*names, each[0], terms.canonical(*each)] for each in set(given)}
                by_name = {each: stated_codes(options, own) for each, own in named_so.items()}
                lists = [by_name[each] for each in given]
            found = np.zeros(len(column), np.bool_)
            for codes in set(map(tuple, lists)) - {()}:
                theirs = np.array([tuple(each) == codes for each in lists])[positions]
                found |= is_among(column, codes).to_numpy() & theirs
            if found.any():
                where = pl.Series(found)
                values = column.filter(where)
                self.count(name, issues.MISSING_CODE, "missing", len(values), values=values)
                # A blank dose would stop an infusion.
                blank = pl.lit("unknown") if name == "dose" else pl.lit(None)
                self.frame = self.frame.with_columns(
                    pl.when(where)
                    .then(blank)
                    .otherwise(as_string(column) if name == "dose" else column)
                    .alias(name)
                )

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
        zone = self.options.timezone
        dated: bool | pl.Series = name in self.conventions.dated_midnights
        if names := self.conventions.dated_names.get(name):
            dated = as_string(self.frame[NAME[self.table]]).is_in(names).fill_null(False)
        times = to_times(
            self.column(name), order, zone, self.table, self.quality, dated_midnights=dated
        )
        if (earlier := self.conventions.overnight.get(name)) is not None:
            order = self.conventions.date_order.get(earlier)
            since = to_times(self.column(earlier), order, zone, self.table, Quality()).values
            times = replace(times, values=past_midnight(times.values, since, zone))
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
        """Each row's position in a list of term names, dropping rows with no name."""
        positions, names = self.spellings[0], [terms.find(*each) for each in self.spellings[1]]
        if "" in names:
            self.drop(
                np.array([not name for name in names])[positions], NAME[self.table], issues.BLANK
            )
        if any(name not in terms.terms for name in names):
            for name, rows in zip(names, np.bincount(positions, minlength=len(names)), strict=True):
                if name and rows and name not in terms.terms:
                    self.quality.unmapped_rows[self.table, name] += int(rows)
        return positions, names
