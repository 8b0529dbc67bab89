"""Which column of a file plays which part, judged by its name and its contents."""

import re
from collections.abc import Iterable
from datetime import timedelta
from functools import cached_property
from itertools import permutations

import polars as pl

from periop.core.errors import InputError
from periop.dataset.leaks import is_identifier, name_words
from periop.drafting.clocks import dates_of_clocks, with_dates
from periop.drafting.vocabulary import COLUMNS, FILES
from periop.extract.cleaning.clutter import without_clutter
from periop.extract.columns import NAME, ROW, loose, visible
from periop.extract.layouts.clocks import join_dates_and_times
from periop.extract.layouts.numbered import stack_numbered_codes
from periop.extract.layouts.offsets import offset_columns
from periop.extract.layouts.table import Table
from periop.extract.options import Headers, ReadingOptions
from periop.extract.parsing.inference import infer_type
from periop.extract.parsing.times import to_times
from periop.extract.parsing.values import (
    is_unknown,
    map_text,
    parse_asa,
    to_boolean,
    to_identifier,
    to_text,
)
from periop.extract.quality import Quality
from periop.extract.records import TABLES
from periop.extract.terms.meanings import meanings
from periop.extract.terms.terminology import terminology
from periop.extract.terms.units import is_unit

TIME_PARTS = {
    name for table in TABLES for name, own in meanings(table).items() if own.kind == "time"
}
_NUMBER_PARTS = ("age", "dose")
_NO_VALUE = re.compile(r"\b(id|no|nr|code|ref|reference|range|low|high|lower|upper|min|max)\b")
_ELAPSED = re.compile(r"offset$|time$|\b(time|since|elapsed)\b|^(t|dt|min|minutes?|hours?|days?)$")
_LANDMARK = re.compile("start|begin|end$|stop|finish|adm|^dis")
_ICD = r"^(?i)\s*([a-z]\d\d|\d{3})\.?[0-9a-z]{0,4}\s*$"


class Sample:
    """The first rows of one table, untyped."""

    def __init__(self, files: list[str], frame: pl.DataFrame, options: ReadingOptions) -> None:
        self.files, self.name, self._options = files, files[0], options
        self._as_written, self.dates = frame, dates_of_clocks(frame)
        self.frame = with_dates(frame, self.dates)  # a time of day stands for itself and its date

    def one_row_a_case(self) -> "Sample":
        """As reading leaves a table of cases: no totals or notes, and REDCap's repeats folded."""
        rows = without_clutter("cases", self._as_written.with_row_index(ROW), Quality())
        return Sample(self.files, rows[:, visible(rows.columns)], self._options)

    def renames(self, parts: dict[str, str]) -> dict[str, Headers]:
        """What the study must say under `columns` for these parts."""
        return {
            new: (self.dates[old], old) if old in self.dates and new in TIME_PARTS else old
            for new, old in parts.items()
            if loose(new) != loose(old) or old in self.dates
        }

    def arranged(self, table: str) -> tuple[set[str], set[str]]:
        """The parts that reading makes by itself, as `code` from dx1 and dx2; and their columns."""
        made: dict[str, str] = {}
        try:
            rows = Table(table, self._as_written.head(1000), self.name, self._options, False)
            given = set(rows.headers)
            stack_numbered_codes(rows)
            join_dates_and_times(rows)
            made = {part: own for part, own in rows.headers.items() if own in rows.used}
            made |= {part: own for part, own in rows.headers.items() if part not in given}
            made |= {part: own for part, (own, *_) in offset_columns(rows).items()}
        except InputError:  # it is in doubt, so the draft has to say
            return set(), set()
        return set(made), {*made.values(), *rows.used, *self.types.keys() - set(rows.columns)}

    @cached_property
    def offsets(self) -> list[str]:
        """Numbers whose names say that they are times."""
        return [name for name in self.of_type("number") if _ELAPSED.search(name_words(name))]

    def times(self, taken: Iterable[str] = ()) -> list[str]:
        return self.of_type("time", taken) + [name for name in self.offsets if name not in taken]

    @cached_property
    def types(self) -> dict[str, str]:
        """Names with a control character are never matched; bare dates come last."""
        columns = sorted(self.frame, key=lambda column: column.name in self.dates.values())
        return {c.name: infer_type(c) for c in columns if c.name.isprintable()}

    def of_type(self, kind: str, taken: Iterable[str] = ()) -> list[str]:
        return [name for name in self.types if self.types[name] == kind and name not in taken]

    def fits(self, part: str, name: str) -> bool:
        """Whether the contents could play the part."""
        column = self.frame[name]
        if not (values := to_text(column).drop_nulls()).len():
            return True
        if part in TIME_PARTS:
            # `result` and `died` are names of times too, but not where they hold numbers.
            named = name in self.offsets or bool(_LANDMARK.search(loose(name)))
            counted = named and part != "birth_date" and self._options.offsets is not None
            return self.types[name] == "time" or (counted and self.types[name] == "number")
        if part in _NUMBER_PARTS:
            return self.types[name] == "number"
        if part == "died_in_hospital":
            return to_boolean(column).count() == len(values)
        if part == "asa":
            given = values.filter(~map_text(values, is_unknown, pl.Boolean).fill_null(True))
            classes = map_text(given, lambda text: parse_asa(text)[0], pl.Int8)
            return classes.count() > 0.99 * len(given)
        return self.types[name] != "time"

    def own(self, name: str) -> str | None:
        """The column that has this very name, but for case and punctuation."""
        return next((column for column in self.types if loose(column) == loose(name)), None)

    def all_by_name(self, part: str, taken: Iterable[str] = ()) -> list[str]:
        """The columns whose names and contents suit the part, the best name first."""
        free = [name for name in self.types if name not in taken and loose(name)]
        patterns = (loose(part), *COLUMNS.get(part, ()))
        named = (name for each in patterns for name in free if re.fullmatch(each, loose(name)))
        return [name for name in dict.fromkeys(named) if self.fits(part, name)]

    def by_name(self, part: str, taken: Iterable[str] = ()) -> str | None:
        return next(iter(self.all_by_name(part, taken)), None)

    def is_key(self, name: str) -> bool:
        """Filled in every row, and different in each but for exact duplicates."""
        keys = to_identifier(self.frame[name])
        return not keys.has_nulls() and keys.n_unique() >= self.frame.n_unique()

    def identifiers(self) -> list[str]:
        def typed(name: str) -> pl.Series:
            column = self.frame[name]
            return column.cast(pl.Float64, strict=False) if self.types[name] == "number" else column

        return [
            name for name in self.types if self.types[name] != "time" and is_identifier(typed(name))
        ]

    def overlap(self, name: str, keys: pl.Series) -> float:
        """The share of a column's different values that are among `keys`."""
        values = to_identifier(self.frame[name]).drop_nulls().unique()
        return int(values.is_in(to_identifier(keys).implode()).sum()) / max(len(values), 1)

    def term_column(self, table: str) -> tuple[int, str | None]:
        """The text column that holds most of the table's known names, and how many."""
        names = terminology(table)

        def known(name: str) -> int:
            values = to_text(self.frame[name]).drop_nulls().unique().sort().head(2000)
            return len({names.find(value) for value in values} & set(names.terms))

        count, name = max(((known(name), name) for name in self.of_type("text")), default=(0, None))
        return count, name if count else None

    def term_headers(self, table: str) -> list[str]:
        names = terminology(table)
        numbers = self.of_type("number")
        return [name for name in numbers if names.knows(names.split(name)[0])]

    def has_pressures(self) -> bool:
        texts = (to_text(self.frame[name].head(1000)) for name in self.of_type("text"))
        return any(text.str.contains(r"^\d\d\d? ?/ ?\d\d").any() for text in texts)

    def code_column(self, taken: Iterable[str] = ()) -> str | None:
        def is_code(name: str) -> bool:
            codes = to_text(self.frame[name]).str.contains(_ICD)
            return int(codes.sum()) > 0.9 * codes.count()

        return next(filter(is_code, self.of_type("text", taken)), None)

    def value_column(self, taken: Iterable[str]) -> str | None:
        """The numbers that vary most, unless their name says that they are a code or a limit."""
        free = self.of_type("number", [*taken, *self.identifiers()])
        free = [name for name in free if not _NO_VALUE.search(name_words(name))]
        return max(free, key=lambda name: self.frame[name].n_unique(), default=None)

    def unit_column(self, taken: Iterable[str]) -> str | None:
        def holds_units(name: str) -> bool:
            # A letter alone is more likely a flag.
            units = map_text(self.frame[name], lambda x: len(x) > 1 and is_unit(x), pl.Boolean)
            return 2 * int(units.sum()) > units.count()

        return next(filter(holds_units, self.of_type("text", taken)), None)

    def spans(self, taken: Iterable[str]) -> list[tuple[str, str]]:
        """Pairs of times that lie as far apart as the start and the end of an operation."""
        times = {
            name: to_times(self.frame[name].head(1000), None, None, self.name, Quality()).values
            for name in self.of_type("time", taken)
        }

        def is_span(pair: tuple[str, str]) -> bool:
            length = (times[pair[1]] - times[pair[0]]).drop_nulls()
            fits = length.is_between(timedelta(minutes=5), timedelta(hours=16))
            return int(fits.sum()) > 0.9 * len(length)

        return list(filter(is_span, permutations(times, 2)))

    def table_by_name(self) -> str | None:
        words = name_words(self.name)
        return next((table for table, pattern in FILES.items() if re.search(pattern, words)), None)

    def table_by_contents(self) -> str | None:
        if self.times():
            count, table = max((self.term_column(table)[0], table) for table in NAME)
            if count >= 2:
                return table
            count, table = max(
                (len(self.term_headers(table)), table) for table in ("labs", "vitals")
            )
            if 2 * count >= len(self.types) - 1:
                return table
            # A list of operations may have birth dates too, but it has other times as well.
            lifetime = [*filter(None, map(self.by_name, ("birth_date", "died", "followed_until")))]
            if not self.times(lifetime):
                return "patients"
        return (
            "diagnoses" if len(self.types) <= 8 and self.code_column(self.identifiers()) else None
        )
