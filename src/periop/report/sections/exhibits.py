"""The tables and figures that steps, models and comparators add."""

from functools import partial

import polars as pl
from matplotlib.figure import Figure as Canvas

from periop.core.exhibits import Exhibit
from periop.report import charts
from periop.report.blocks import Block, Figure
from periop.report.charts import Line, Scale
from periop.report.tabulate import frame_table

_MOST_BARS = 40


def blocks(exhibits: list[Exhibit]) -> list[Block]:
    """The figures side by side, then every exhibit's table."""
    drawn = [each for each in exhibits if each.chart and len(each.table)]
    return [
        *(
            Figure(each.name, each.title, each.caption, partial(draw, exhibit=each))
            for each in drawn
        ),
        *(
            frame_table(
                each.name,
                each.title,
                each.caption,
                each.table,
                folded=bool(each.chart) or len(exhibits) > 3,
            )
            for each in exhibits
            if len(each.table)
        ),
    ]


def draw(canvas: Canvas, exhibit: Exhibit) -> None:
    x, y, table = exhibit.x or "", exhibit.y or "", exhibit.table
    if exhibit.chart == "heatmap":
        (across, x_scale), (down, y_scale) = _positions(table[x]), _positions(table[y])
        cells = pl.DataFrame({"x": across, "y": down, "z": table[exhibit.series or ""]})
        grid = cells.pivot("x", index="y", values="z").drop("y").cast(pl.Float64).to_numpy()
        charts.heatmap(canvas, grid, x_scale, y_scale, exhibit.series or "")
        return
    if exhibit.chart == "bar" and not table[y].dtype.is_numeric():
        x, y = y, x
    band = ["low", "high"] if {"low", "high"} <= set(table.columns) else []
    series = pl.col(exhibit.series).cast(pl.String).fill_null("") if exhibit.series else pl.lit("")
    table = table.select(*band, x=pl.col(x), y=pl.col(y).cast(pl.Float64), series=series)
    if exhibit.chart == "bar":
        labels = table.select("x").unique(maintain_order=True).head(_MOST_BARS)
        parts = {
            name: labels.join(
                part.unique("x", keep="first"), "x", "left", maintain_order="left"
            ).rename({"y": "value"})
            for (name,), part in table.partition_by("series", as_dict=True).items()
        }
        names = labels["x"].cast(pl.String).fill_null("")
        # A bare number says nothing without the name of its column.
        charts.bars(
            canvas, [f"{x} {name}" if name.isdigit() else name for name in names], parts, Scale(y)
        )
        return
    x_scale = Scale(x)
    if not table["x"].dtype.is_numeric():
        positions, x_scale = _positions(table["x"].alias(x))
        table = table.with_columns(x=positions)
    lines = [
        Line(name, part.drop("series").sort("x"), band=bool(band))
        for (name,), part in table.partition_by("series", as_dict=True).items()
    ]
    axes = charts.lines(canvas, lines, x_scale, Scale(y))
    if table["x"].dtype.is_integer() and not x_scale.ticks:
        axes.locator_params("x", integer=True)


def _positions(values: pl.Series) -> tuple[pl.Series, Scale]:
    """Levels as 0, 1, ... in order of appearance, and the scale that names them."""
    names = values.cast(pl.String).fill_null("")
    levels = names.unique(maintain_order=True).to_list()
    return names.cast(pl.Enum(levels)).to_physical().cast(pl.Int64), Scale(
        values.name, ticks=levels
    )
