"""What every score that a model is compared with has."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Self

import polars as pl

from periop.options import Options

if TYPE_CHECKING:
    from periop.cohort.cut import Known
    from periop.cohort.moments import Moment
    from periop.extract.reading import Extract


class Comparator(Options):
    """A study writes it as `kind` or as `{kind: settings}`; `entry` gives that form back."""

    kind: ClassVar[str]
    label: str | None = None  # its name in the results, so that one kind can appear twice

    @property
    def name(self) -> str:
        return self.label or self.kind

    @property
    def tables(self) -> set[str]:
        """The tables that it reads if the extract has them, besides cases."""
        return set()

    def columns(self) -> set[str]:
        """The columns of cases that it reads."""
        return set()

    def prepare(self, extract: "Extract", moment: "Moment") -> Self:
        """Check that it can be had from this extract at this moment, and settle how."""
        return self

    def entry(self) -> dict:
        return {self.kind: self.model_dump(mode="json", exclude_defaults=True)}

    @abstractmethod
    def definition(self) -> str:
        """The score in words, with its source, for the report."""

    @abstractmethod
    def score(self, known: "Known", rows: pl.DataFrame) -> pl.DataFrame:
        """For each row: score (higher is worse), and published_risk where one was published."""
