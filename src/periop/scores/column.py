"""A column of cases as a comparator: numbers, yes and no, or ordered text."""

import re
from typing import TYPE_CHECKING, Self

import polars as pl

from periop.core.errors import InputError
from periop.scores.base import Comparator
from periop.task.outcomes.base import column_of

if TYPE_CHECKING:
    from periop.extract.reading import Extract
    from periop.task.cut import Known
    from periop.task.schedules.base import Schedule

_ROMAN = {
    numeral: value
    for value, numeral in enumerate(
        ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X"), 1
    )
}
_GRADE = re.compile(rf"([0-9]+(?:\.[0-9]+)?)|\b({'|'.join(_ROMAN)})[ABE]?\b")
_WORDS = {
    "none": 0, "low": 1, "mild": 1, "minor": 1, "moderate": 2, "medium": 2, "intermediate": 2,
    "high": 3, "severe": 3, "major": 3, "very high": 4,
}  # fmt: skip


class ColumnComparator(Comparator):
    kind = "column"

    column: str
    order: tuple[str, ...] = ()  # text levels, best first
    lower_is_worse: bool = False
    is_risk: bool = False  # it holds probabilities, which are then also judged as they stand

    @property
    def name(self) -> str:
        return self.label or self.column

    def definition(self) -> str:
        direction = "lower" if self.lower_is_worse else "higher"
        levels = f" ({' < '.join(self.order)})" if self.order else ""
        return f"The column '{self.column}'{levels}; {direction} is worse."

    def prepare(self, extract: "Extract", schedule: "Schedule") -> Self:
        self._scores(extract.cases)
        return self

    def score(self, known: "Known", rows: pl.DataFrame) -> pl.DataFrame:
        return self._scores(rows)

    def _scores(self, rows: pl.DataFrame | None) -> pl.DataFrame:
        values = column_of(rows, self.column, "A comparator that is not a published score")
        if values.dtype.is_temporal():
            raise InputError(f"The comparator '{self.column}' holds times. Name a score.")
        if values.dtype == pl.String:
            ranks = {level: self._rank(level) for level in values.drop_nulls().unique().sort()}
            values = values.replace_strict(ranks, default=None, return_dtype=pl.Float64)
        values = values.cast(pl.Float64)
        scores = pl.DataFrame({"score": -values if self.lower_is_worse else values})
        if not self.is_risk:
            return scores
        if not values.is_between(0, 1).all():
            raise InputError(
                f"The comparator '{self.column}' is marked `is_risk`, but has values outside 0 to "
                "1. If they are percentages, divide them by 100 under `derive`."
            )
        return scores.with_columns(published_risk=values)

    def _rank(self, level: str) -> float:
        """A level's rank depends on its own text alone, so that every shard agrees."""
        folded = level.strip().casefold()
        if self.order:
            order = [each.strip().casefold() for each in self.order]
            if folded in order:
                return order.index(folded)
        elif folded in _WORDS:
            return _WORDS[folded]
        elif grade := _GRADE.search(level.upper()):
            return float(grade[1]) if grade[1] else _ROMAN[grade[2]]
        raise InputError(
            f"The comparator '{self.column}' has the value '{level}', whose rank is not known. "
            f"List all its levels, best first: {{{self.column}: {{order: [first, second, ...]}}}}"
        )
