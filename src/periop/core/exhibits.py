"""A table or figure that a method adds to the report, as data that the report draws."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl


@dataclass(frozen=True)
class Exhibit:
    """A table for the report, which may also draw it.

    It is shared, so it must hold no identifier, row or trace, and no count from 1 to 4.

    Args:
        name: The name of its files, and the name for `run.table` and `run.figure`.
        title: Its heading.
        caption: What a reader needs in order to understand it.
        table: The data. Columns `low` and `high` are drawn as an interval.
        chart: How to draw it, if at all.
        x: The column along the bottom, or of the bars' names.
        y: The column of values; in a heatmap, of the rows' names.
        series: The column that tells lines or bars apart; in a heatmap, of the colors.
        facts: Numbers for the caption, where the report itself words it.

    Example:
        >>> import polars as pl
        >>> from periop.core.exhibits import Exhibit
        >>> losses = pl.DataFrame({"Round": [1, 2, 3], "Loss": [0.41, 0.33, 0.31]})
        >>> Exhibit("loss", "Loss by round", "", losses, "line", x="Round", y="Loss").chart
        'line'
    """

    name: str
    title: str
    caption: str
    table: pl.DataFrame
    chart: Literal["line", "bar", "heatmap"] | None = None
    x: str | None = None
    y: str | None = None
    series: str | None = None
    facts: dict[str, int] = field(default_factory=dict)
