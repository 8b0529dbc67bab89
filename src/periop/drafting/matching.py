"""Which column of a file plays which part, judged by its name and its contents."""

import re
from collections.abc import Iterable
from functools import cached_property

import polars as pl

from periop.analysis.leaks import is_identifier, name_words
from periop.drafting.vocabulary import COLUMNS, FILES
from periop.extract.columns import NAME, loose
from periop.extract.inference import infer_type
from periop.extract.terminology import terminology
from periop.extract.values import map_text, parse_asa, to_boolean, to_identifier, to_text

TIME_PARTS = (
    "start", "end", "admitted", "discharged", "birth_date", "died", "followed_until", "time",
    "reported", "stop",
)  # fmt: skip
_NUMBER_PARTS = ("age", "dose")
_ICD = r"^(?i)\s*([a-z]\d\d|\d{3})\.?[0-9a-z]{0,4}\s*$"


class Sample:
    """The first rows of one file, untyped."""

    def __init__(self, name: str, frame: pl.DataFrame) -> None:
        self.name, self.frame = name, frame

    @cached_property
    def types(self) -> dict[str, str]:
        """Columns with a control character in their name are never matched."""
        return {c.name: infer_type(c) for c in self.frame if c.name.isprintable()}

    def of_type(self, kind: str, taken: Iterable[str] = ()) -> list[str]:
        return [name for name in self.types if self.types[name] == kind and name not in taken]

    def fits(self, part: str, name: str) -> bool:
        """Whether the contents could play the part."""
        column = self.frame[name]
        if not (values := to_text(column).drop_nulls()).len():
            return True
        if part in TIME_PARTS:
            return self.types[name] == "time"
        if part in _NUMBER_PARTS:
            return self.types[name] == "number"
        if part == "died_in_hospital":
            return to_boolean(column).count() == len(values)
        if part == "asa":
            return map_text(values, lambda text: parse_asa(text)[0], pl.Int8).count() > 0.99 * len(
                values
            )
        return self.types[name] != "time"

    def by_name(self, part: str, taken: Iterable[str] = ()) -> str | None:
        free = [name for name in self.types if name not in taken and loose(name)]
        return next(
            (
                name
                for pattern in (loose(part), *COLUMNS.get(part, ()))
                for name in free
                if re.fullmatch(pattern, loose(name)) and self.fits(part, name)
            ),
            None,
        )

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
        return [name for name in self.of_type("number") if names.find(name) in names.terms]

    def code_column(self, taken: Iterable[str] = ()) -> str | None:
        def is_code(name: str) -> bool:
            codes = to_text(self.frame[name]).str.contains(_ICD)
            return int(codes.sum()) > 0.9 * codes.count()

        return next(filter(is_code, self.of_type("text", taken)), None)

    def table_by_name(self) -> str | None:
        words = name_words(self.name)
        return next((table for table, pattern in FILES.items() if re.search(pattern, words)), None)

    def table_by_contents(self) -> str | None:
        if self.of_type("time"):
            count, table = max((self.term_column(table)[0], table) for table in NAME)
            if count >= 2:
                return table
            count, table = max(
                (len(self.term_headers(table)), table) for table in ("labs", "vitals")
            )
            if 2 * count >= len(self.types) - 1:
                return table
        return (
            "diagnoses" if len(self.types) <= 8 and self.code_column(self.identifiers()) else None
        )
