"""Features that wait on disk until they are written, so that memory need not hold the table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import numpy as np
import polars as pl

from periop.dataset.result import Analysis

PART_CELLS = 20_000_000
_PLACE = "\0place"


class Spill:
    """The file holds one row after another, so that rows can be fetched in any order."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._rows = 0
        self._columns: list[str] = []

    def emptied(self, part: Analysis) -> Analysis:
        """The part with its features left blank, and with each row's place in the file."""
        inputs, first = part.inputs, self._rows
        features = inputs.get_columns()[len(part.plan.predictors) :]
        numbers = pl.DataFrame([column for column in features if column.dtype == pl.Float64])
        if inputs.height and numbers.width:
            self._columns = numbers.columns
            self._file.write(numbers.to_numpy(order="c").data)
        self._rows += inputs.height
        blank = pl.Series(dtype=pl.Null).clear(inputs.height)
        place = pl.Series(_PLACE, np.arange(first, self._rows))
        return replace(part, inputs=inputs.with_columns(*map(blank.alias, numbers.columns), place))

    def refilled(self, table: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """A table of emptied rows, made whole a stretch at a time."""
        self._file.flush()
        for part in table.iter_slices(PART_CELLS // table.width):
            yield part.drop(_PLACE).with_columns(self._fetch(part[_PLACE].to_numpy()))

    def _fetch(self, places: np.ndarray) -> list[pl.Series]:
        if not self._columns:
            return []
        # Mapped anew each time, so that the pages already read are let go.
        stored = np.memmap(self._file, np.float64, "r", shape=(self._rows, len(self._columns)))
        return pl.DataFrame(
            stored[places], self._columns, orient="row", nan_to_null=True
        ).get_columns()
