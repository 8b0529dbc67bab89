"""A table or figure that a method adds to the report, as data that the report draws."""

from dataclasses import dataclass
from typing import Literal

import polars as pl


@dataclass(frozen=True)
class Exhibit:
    """Shareable: it holds no identifier, row or trace, and no count from 1 to 4.

    A chart reads the columns named by `x`, `y` and `series`; a heatmap's color is `series`.
    """

    name: str
    title: str
    caption: str
    table: pl.DataFrame
    chart: Literal["line", "bar", "heatmap"] | None = None
    x: str | None = None
    y: str | None = None
    series: str | None = None
