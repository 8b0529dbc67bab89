"""What every score that a model is compared with has."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import polars as pl

from periop.core.errors import InputError
from periop.core.options import Options
from periop.extract.columns import find_column
from periop.task.outcomes.base import column_of

if TYPE_CHECKING:
    from periop.extract.reading import Extract
    from periop.task.cut import Known
    from periop.task.schedules.base import Schedule


class Comparator(Options):
    """A study writes it as `kind` or as `{kind: settings}`; `entry` gives that form back."""

    kind: ClassVar[str]
    tables: ClassVar[tuple[str, ...]] = ()
    label: str | None = None  # its name in the results, so that one kind can appear twice

    @property
    def name(self) -> str:
        return self.label or self.kind

    def prepare(self, extract: "Extract", schedule: "Schedule") -> Self:
        """Check that it can be had from this extract at this moment, and settle how.

        Args:
            extract: The whole data, of which `score` will see a shard at a time.
            schedule: When the study predicts.
        """
        return self

    def reads(self) -> set[str]:
        """The tables besides cases that its scores can come from."""
        return set(self.tables)

    def suits(self, extract: "Extract") -> bool:
        """Whether `extract` gives it anything to score, where it is only a schedule's default."""
        return True

    def entry(self) -> dict:
        return {self.kind: self.model_dump(mode="json", exclude_defaults=True)}

    @abstractmethod
    def definition(self) -> str:
        """The score in words, with its source, for the report."""

    @abstractmethod
    def score(self, known: "Known", rows: pl.DataFrame) -> pl.DataFrame:
        """For each row: score (higher is worse), and published_risk where one was published.

        Args:
            known: All that was known at each row's moment.
            rows: The rows with all the columns of cases, later times included.
        """


class PublishedScore(Comparator):
    """Computed from its inputs, or read ready-made from `column`.

    With no settings, a column of cases that has the score's own name is taken as ready-made.
    """

    title: ClassVar[str]
    source: ClassVar[str]
    lower_is_worse: ClassVar[bool] = False

    column: str | None = None

    def prepare(self, extract: "Extract", schedule: "Schedule") -> Self:
        present = [] if extract.cases is None else extract.cases.columns
        bare = not self.model_dump(exclude_defaults=True, exclude={"label"})
        if ready := self.column or (bare and find_column(self.kind, present)):
            self._read(column_of(extract.cases, ready, self.title))
            return self.model_copy(update={"column": ready})
        self._check_inputs(extract, schedule)
        return self

    def reads(self) -> set[str]:
        return set() if self.column else super().reads()

    def definition(self) -> str:
        origin = (
            f"Read from the column '{self.column}'." if self.column else self._inputs_in_words()
        )
        direction = "lower" if self.lower_is_worse else "higher"
        return f"{self.title} ({self.source}); {direction} is worse. {origin}"

    def score(self, known: "Known", rows: pl.DataFrame) -> pl.DataFrame:
        if self.column:
            values = self._read(column_of(rows, self.column, self.title))
        else:
            values = np.broadcast_to(self._compute(known, rows), rows.height)
        scores = {"score": -values if self.lower_is_worse else values}
        if (risk := self._published_risk(values)) is not None:
            scores["published_risk"] = risk
        return pl.DataFrame(scores).cast(pl.Float64).fill_nan(None)

    def _read(self, column: pl.Series) -> np.ndarray:
        if column.dtype not in (pl.Float64, pl.Boolean) and column.count():
            raise InputError(f"{self.title} needs numbers in the column '{column.name}' of cases.")
        return column.cast(pl.Float64).to_numpy()

    def _published_risk(self, values: np.ndarray) -> np.ndarray | None:
        return None

    @abstractmethod
    def _check_inputs(self, extract: "Extract", schedule: "Schedule") -> None: ...

    @abstractmethod
    def _inputs_in_words(self) -> str: ...

    @abstractmethod
    def _compute(self, known: "Known", rows: pl.DataFrame) -> np.ndarray: ...
