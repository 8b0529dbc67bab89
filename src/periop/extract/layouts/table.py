"""A table on its way from the file's layout to periop's."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from periop.extract.cleaning.keys import by_key
from periop.extract.columns import REQUIRED, find_column, matched_names, visible
from periop.extract.options import ReadingOptions

_SAMPLE = 200


@dataclass
class Table:
    """Untyped rows under the file's own headers. Changes to a lazy frame cost nothing yet."""

    name: str
    frame: pl.LazyFrame | pl.DataFrame
    origin: str
    options: ReadingOptions
    new_data: bool
    changed: bool = False
    used: set[str] = field(default_factory=set)  # headers that went into other columns

    def __post_init__(self) -> None:
        if not self.frame.collect_schema():  # `[]` in JSON has no columns either
            self.frame = pl.DataFrame(schema=dict.fromkeys(REQUIRED[self.name], pl.String))
        self.renames = self.options.renames(self.name)
        self._look()

    def _look(self) -> None:
        self.schema = self.frame.collect_schema()
        self.columns = visible(self.schema)
        names = matched_names(
            self.name, self.columns, self.renames, self.origin, new_data=self.new_data
        )
        self.headers = {new: old for old, new in names.items()}  # by periop's name

    def replace(self, frame: pl.LazyFrame | pl.DataFrame, used: Iterable[str] = ()) -> None:
        self.frame, self.changed = frame, True
        self.used.update(used)
        self._look()

    def put(self, name: str, values: pl.Expr, used: Iterable[str] = ()) -> None:
        """Make one of periop's columns, in place of the file's if it has one."""
        self.replace(self.frame.with_columns(values.alias(self.headers.get(name, name))), used)

    def from_cases(self, cases: pl.DataFrame, column: str) -> pl.Expr | None:
        """A column of cases for each row, by the first of its keys that leads to one value."""
        for key in ("case_id", "encounter_id", "patient_id"):
            header = self.headers.get(key) or find_column(key, self.columns)
            if header and key != column and key in cases.columns:
                pairs = cases.select(key, column).drop_nulls().unique()
                if pairs[key].n_unique() == len(pairs):
                    self.used.add(header)
                    return by_key(header, pairs[key], pairs[column])
        return None

    def sample(self, header: str) -> pl.Series:
        """The first filled cells of a column."""
        if isinstance(self.frame, pl.DataFrame):
            return self.frame[header].drop_nulls().head(_SAMPLE)
        return self.frame.select(header).drop_nulls().head(_SAMPLE).collect().to_series()
