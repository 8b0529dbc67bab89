"""The recent months that are judged, and the months that are large enough to show."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import polars as pl

RECENT_MONTHS = 3
ENOUGH_PATIENTS = 300
FEWEST_SHOWN_PATIENTS = 20


@dataclass(frozen=True)
class Period:
    """Whole calendar months, or all rows where the data has no times."""

    first: date | None = None
    last: date | None = None

    @classmethod
    def recent(cls, rows: pl.DataFrame, enough: int = ENOUGH_PATIENTS) -> Self:
        """The last three months of `rows`, and as many more as it takes to hold enough patients."""
        months = rows["month"].drop_nulls().unique().sort()
        if months.is_empty():
            return cls()
        first = months[max(len(months) - RECENT_MONTHS, 0)]
        latest = rows.group_by("patient_id").agg(pl.col("month").max())["month"].drop_nulls()
        return cls(min(first, latest.sort()[max(len(latest) - enough, 0)]), months[-1])

    def holds(self, months: pl.Series) -> pl.Series:
        if self.first is None:
            return pl.repeat(True, len(months), eager=True)
        return months.is_between(self.first, self.last).fill_null(False)

    def of(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.filter(self.holds(frame["month"]))

    def __str__(self) -> str:
        if self.first is None or self.last is None:
            return "all rows"
        if self.first == self.last:
            return f"{self.last:%B %Y}"
        return f"{self.first:%B %Y} to {self.last:%B %Y}"


def shown_months(rows: pl.DataFrame) -> Iterator[tuple[str, np.ndarray, int]]:
    """Each month that has enough patients to show: its name, its rows' places and its patients."""
    months = (
        rows.with_row_index("place")
        .drop_nulls("month")
        .group_by("month")
        .agg("place", pl.col("patient_id").n_unique())
        .filter(pl.col("patient_id") >= FEWEST_SHOWN_PATIENTS)
        .sort("month")
    )
    for month, places, patients in months.iter_rows():
        yield f"{month:%Y-%m}", np.array(places), patients
