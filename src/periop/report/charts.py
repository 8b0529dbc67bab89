"""General charts. Each function draws on an empty canvas; bind the rest with functools.partial."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import NullLocator

from periop.report.canvas import (
    COLORS,
    GRAY,
    INK,
    WIDTH,
    label_width,
    line_style,
    panel,
    single_panel,
    wrapped,
)

GUIDE: dict[str, Any] = {"color": GRAY, "linewidth": 0.7, "linestyle": (0, (2, 2))}
ROW_HEIGHT = 0.24
_MOST_TICKS = 6
_NO_LIMITS = (-np.inf, np.inf)


@dataclass(frozen=True)
class Scale:
    label: str
    limits: tuple[float, float] | None = None
    percent: bool = False
    log: bool = False  # needs limits
    ticks: Sequence[str] = ()  # names for the positions 0, 1, ...

    def apply(self, axes: Axes, side: str) -> None:
        axis: Axis = getattr(axes, f"{side}axis")
        if self.log and self.limits:
            axes.set(**{f"{side}scale": "log"})
            axis.set_minor_locator(NullLocator())
            axis.set_ticks(_log_ticks(*self.limits))
        if self.ticks:
            crowded = side == "x" and len(self.ticks) > _MOST_TICKS and len(self.ticks[-1]) > 5
            shown = range(0, len(self.ticks), -(-len(self.ticks) // (_MOST_TICKS - 2 * crowded)))
            width = 48 // len(shown) if side == "x" else 7
            axis.set_ticks(shown, [wrapped(self.ticks[index], width, 1) for index in shown])
        elif self.percent:
            axis.set_major_formatter(percent_tick)
        if self.limits:
            axes.set(**{f"{side}lim": self.limits})


def percent_tick(value: float, _: object) -> str:
    return f"{100 * value:z.4g}%"


def _log_ticks(low: float, high: float) -> list[float]:
    powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    for steps in ((1, 2, 5), (1, 3), (1,)):
        ticks = [tick for tick in np.outer(powers, steps).ravel() if low <= tick <= high * 1.001]
        if len(ticks) <= _MOST_TICKS:
            break
    return ticks[:: -(-len(ticks) // _MOST_TICKS) or 1]


@dataclass(frozen=True)
class Line:
    """`points` has x and y, and for a band low and high. An empty label stays out of the legend."""

    label: str
    points: pl.DataFrame
    style: dict[str, Any] = field(default_factory=dict)
    band: bool = False


def lines(canvas: Canvas, series: Sequence[Line], x: Scale, y: Scale) -> Axes:
    """Several lines. One with no `linestyle` to draw shows its band as error bars."""
    styles = [line.style or line_style(index) for index, line in enumerate(series)]
    legend = [(line.label, style) for line, style in zip(series, styles, strict=True) if line.label]
    axes = single_panel(canvas, x.label, y.label, legend=legend)
    for index, (line, style) in enumerate(zip(series, styles, strict=True)):
        points = _in_view(line.points, x, y, joined=style.get("linestyle") != "none")
        if line.band and style["linestyle"] == "none":
            axes.vlines(points["x"], points["low"], points["high"], style["color"], linewidth=0.6)
        elif line.band:
            bounds = points["x"], points["low"], points["high"]
            axes.fill_between(*bounds, color=style["color"], alpha=0.16, linewidth=0)
        axes.plot(points["x"], points["y"], label=line.label, zorder=3 - index / 100, **style)
    x.apply(axes, "x")
    y.apply(axes, "y")
    return axes


def _in_view(frame: pl.DataFrame, x: Scale, y: Scale, joined: bool) -> dict[str, np.ndarray]:
    """Without the values that the axes cut off, which the figure's files would still hold."""
    points = {column.name: column.cast(pl.Float64).to_numpy() for column in frame}
    off_the_side = _cut_off(points["x"], x, joined)
    points = {name: values[~off_the_side] for name, values in points.items()}
    for name in points.keys() & {"y", "low", "high"}:
        instead = np.nan if name == "y" else np.clip(points[name], *(y.limits or _NO_LIMITS))
        points[name] = np.where(_cut_off(points[name], y, joined), instead, points[name])
    return points


def _cut_off(values: np.ndarray, scale: Scale, joined: bool) -> np.ndarray:
    """The values beyond the limits, but for those that a line runs to from within them."""
    low, high = scale.limits or _NO_LIMITS
    side = (values > high).astype(int) - (values < low)
    crosses = (np.diff(side, prepend=side[:1]) != 0) | (np.diff(side, append=side[-1:]) != 0)
    return (side != 0) & ~(crosses & joined)


def labeled_rows(
    canvas: Canvas,
    labels: Sequence[str],
    x: Scale,
    legend: Sequence[tuple[str, dict[str, Any]]] = (),
) -> Axes:
    """A panel with a named row at each of 0, 1, ... from the top."""
    names = [wrapped(label, 26) for label in labels]
    left = min(label_width(names) + 0.14, WIDTH / 2)
    axes = single_panel(
        canvas, x.label, "", ROW_HEIGHT * (len(names) + 0.4), max(left, 0.4), legend=legend
    )
    axes.set(ylim=(len(names) - 0.3, -0.7), yticks=[])
    axes.spines["left"].set_visible(False)
    beside = axes.get_yaxis_transform()
    for row, name in enumerate(names):
        # Plain text is several times cheaper than a tick.
        axes.text(-0.025, row, name, transform=beside, ha="right", va="center", linespacing=1)
    return axes


def forest(canvas: Canvas, rows: pl.DataFrame, x: Scale, guide: float | None = None) -> None:
    """Estimates with error bars, from label, value, low and high; a row without one stays blank."""
    _error_bars(labeled_rows(canvas, rows["label"].to_list(), x), rows, x, guide)


def forests(canvas: Canvas, panels: dict[str, pl.DataFrame]) -> None:
    """Two forests of the same rows, side by side, each under the name of its measure."""
    (left_label, left_rows), (right_label, right_rows) = panels.items()
    whole = labeled_rows(canvas, left_rows["label"].to_list(), Scale(left_label))
    left, bottom, width, height = whole.get_position().bounds
    whole.set_position((left, bottom, 0.44 * width, height))
    inches = np.tile(canvas.get_size_inches(), 2) * (
        left + 0.56 * width,
        bottom,
        0.44 * width,
        height,
    )
    beside = panel(canvas, tuple(inches), right_label)
    beside.set(ylim=whole.get_ylim(), yticks=[])
    beside.spines["left"].set_visible(False)
    for axes, rows in ((whole, left_rows), (beside, right_rows)):
        axes.locator_params("x", nbins=3)
        _error_bars(axes, rows, Scale(""), None)


def _error_bars(axes: Axes, rows: pl.DataFrame, x: Scale, guide: float | None) -> None:
    value, low, high = rows.select(pl.col("value", "low", "high").cast(pl.Float64)).to_numpy().T
    if guide is not None:
        axes.axvline(guide, **GUIDE)
    axes.hlines(np.arange(len(rows)), low, high, COLORS[0], linewidth=1.2)
    axes.plot(value, np.arange(len(rows)), "o", color=COLORS[0], markersize=3.6)
    x.apply(axes, "x")


def bars(canvas: Canvas, labels: Sequence[str], series: dict[str, pl.DataFrame], x: Scale) -> None:
    """Horizontal bars, side by side in each row, from value and optionally low and high."""
    colors = [COLORS[index % len(COLORS)] for index in range(len(series))]
    legend = [
        (name, {"color": color, "linewidth": 4}) for name, color in zip(series, colors, strict=True)
    ]
    axes = labeled_rows(canvas, labels, x, legend if len(series) > 1 else ())
    thickness = (0.64 if len(series) == 1 else 0.84) / len(series)
    for index, frame in enumerate(series.values()):
        middles = np.arange(len(labels)) + thickness * (index - (len(series) - 1) / 2)
        boxes = [
            [
                (0, y - thickness / 2),
                (end, y - thickness / 2),
                (end, y + thickness / 2),
                (0, y + thickness / 2),
            ]
            for y, end in zip(middles, frame["value"].fill_null(0), strict=True)
        ]
        axes.add_collection(PolyCollection(boxes, facecolors=colors[index], linewidths=0))
        if "low" in frame.columns:
            axes.hlines(
                middles, frame["low"].to_numpy(), frame["high"].to_numpy(), INK, linewidth=0.7
            )
    axes.axvline(0, color=INK, linewidth=0.6)
    axes.autoscale_view(scaley=False)
    x.apply(axes, "x")


def heatmap(canvas: Canvas, grid: np.ndarray, x: Scale, y: Scale, color_label: str) -> None:
    axes = single_panel(canvas, x.label, y.label, height=2.2, right=0.75)
    color_grid(axes, grid, wrapped(color_label, 40, 1))
    x.apply(axes, "x")
    y.apply(axes, "y")


def color_grid(axes: Axes, grid: np.ndarray, label: str) -> None:
    image = axes.imshow(grid, cmap="cividis", aspect="auto", interpolation="nearest")
    key = axes.figure.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.04, 1)), label=label)
    key.ax.tick_params(labelsize=7)  # or the user's settings would decide how many ticks fit


def cloud(
    axes: Axes, x: np.ndarray, y: np.ndarray, color: Any = COLORS[0], alpha: float = 0.35
) -> None:
    """Cases as pixels: the SVG holds no coordinate of any of them, and their data stays private."""
    axes.plot(
        x, y, "o", color=color, markersize=1.6, markeredgewidth=0, alpha=alpha, rasterized=True
    )


def risk_against_risk(canvas: Canvas, risks: np.ndarray, x_label: str, y_label: str) -> None:
    """A cloud of (cases, 2) on logarithmic axes, with the line of equality."""
    risks = risks[:: -(-len(risks) // 20_000)]
    low, high = np.quantile(risks, [0.001, 0.999]).clip(1e-5, 1)
    limits = (low / 1.3, min(high * 1.3, 1))
    axes = single_panel(canvas, x_label, y_label)
    cloud(axes, risks[:, 0], risks[:, 1], alpha=0.3 if len(risks) < 4000 else 0.12)
    axes.plot(limits, limits, **GUIDE)
    for side in "xy":
        Scale("", limits, percent=True, log=True).apply(axes, side)
