"""A drawn figure as plain data, from which it is built again for editing.

Only what was drawn is kept, so the data says no more than the SVG file. The exception is a cloud
of patients, which is pixels in the SVG: `shows_patients` tells when the data must stay private.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.artist import Artist, getp
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure as Canvas
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator
from matplotlib.transforms import Transform

from periop.report.canvas import TICK_STEPS, add_legend
from periop.report.charts import color_grid, percent_tick

Stored = dict[str, Any]

# A file sets these properties and no others, so it cannot ask for a font file or for LaTeX.
_PROPERTIES = {
    "line": (
        "label", "color", "linewidth", "marker", "markersize", "markeredgewidth", "markevery",
        "drawstyle", "alpha", "zorder", "rasterized",
    ),
    "bars": ("color", "linewidth", "zorder"),
    "areas": ("facecolor", "edgecolor", "linewidth", "zorder"),
    "shape": ("facecolor", "edgecolor", "linewidth", "zorder"),
    "text": (
        "text", "color", "fontsize", "rotation", "horizontalalignment", "verticalalignment",
        "linespacing",
    ),
}  # fmt: skip


def stored(canvas: Canvas) -> Stored:
    """Everything on `canvas`, as lists, numbers, text and NumPy arrays."""
    return {
        "inches": canvas.get_size_inches(),
        "panels": [_stored_panel(axes) for axes in canvas.axes],
        "texts": [_stored_mark(text) for text in canvas.texts],
        "legend": [
            _stored_mark(line) | {"label": text.get_text()}
            for legend in canvas.legends
            for line, text in zip(legend.get_lines(), legend.get_texts(), strict=True)
        ],
    }


def shows_patients(figure: Stored) -> bool:
    return any(mark.get("rasterized") for panel in figure["panels"] for mark in panel["marks"])


def restore(canvas: Canvas, figure: Stored) -> None:
    """Draw on an empty `canvas` what `stored` gave."""
    canvas.set_size_inches(figure["inches"])
    for panel in figure["panels"]:
        axes = canvas.add_axes(panel["box"])
        for mark in panel["marks"]:
            _restore_mark(axes, mark)
        for side in "xy":
            _restore_axis(axes, side, panel[side])
        axes.axison = panel["framed"]
        axes.spines["left"].set_visible(panel["left_spine"])
    for text in figure["texts"]:
        canvas.text(text["points"][0], text["points"][1], "").set(**_properties(text))
    add_legend(canvas, [Line2D([], [], **_properties(line)) for line in figure["legend"]])


def _stored_panel(axes: Axes) -> Stored:
    own = {*axes.lines, *axes.collections, *axes.patches, *axes.texts, *axes.images}
    marks = []
    for artist in filter(own.__contains__, axes.get_children()):
        mark = _stored_mark(artist)
        used = artist.get_data_transform() if isinstance(artist, Patch) else artist.get_transform()
        [mark["units"]] = [name for name, each in _transforms(axes).items() if each is used]
        marks.append(mark)
    return {
        "box": axes.get_position().bounds,
        "framed": axes.axison,
        "left_spine": axes.spines["left"].get_visible(),
        "marks": marks,
        "x": _stored_axis(axes.xaxis),
        "y": _stored_axis(axes.yaxis),
    }


def _transforms(axes: Axes) -> dict[str, Transform]:
    return {
        "data": axes.transData,
        "x in data": axes.get_xaxis_transform(),
        "y in data": axes.get_yaxis_transform(),
        "panel": axes.transAxes,
    }


def _stored_mark(artist: Artist) -> Stored:
    points: Any
    own: Stored = {}
    match artist:
        case Line2D():
            kind, points = "line", artist.get_xydata().T  # type: ignore[union-attr]
            # Matplotlib has no getter for dashes, and calls every pattern "--".
            dashes = getattr(artist, "_unscaled_dash_pattern", (0, None))
            own = {"linestyle": dashes if dashes[1] else artist.get_linestyle()}
        case LineCollection():
            kind, points = "bars", artist.get_segments()
        case PolyCollection():
            kind, points = "areas", [path.vertices for path in artist.get_paths()]
        case Patch():
            kind, points = (
                "shape",
                artist.get_patch_transform().transform(artist.get_path().vertices),
            )
        case Text():
            kind, points = "text", artist.get_position()
        case AxesImage() if artist.colorbar:
            grid: np.ndarray = np.ma.filled(np.ma.asarray(artist.get_array()), np.nan)
            return {"kind": "grid", "points": grid, "label": artist.colorbar.ax.get_ylabel()}
        case _:
            raise TypeError(f"A figure's {type(artist).__name__} cannot be stored for editing.")
    found = {name: getp(artist, name) for name in _PROPERTIES[kind]}
    return {"kind": kind, "points": points, **found, **own}


def _properties(mark: Stored) -> Stored:
    found = {name: mark[name] for name in _PROPERTIES[mark["kind"]]}
    if style := mark.get("linestyle"):
        found["linestyle"] = style if isinstance(style, str) else tuple(style)
    return found


def _restore_mark(axes: Axes, mark: Stored) -> None:
    kind, points = mark["kind"], mark["points"]
    if kind == "grid":
        color_grid(axes, np.array(points), mark["label"])
        return
    style: Stored = _properties(mark) | {"transform": _transforms(axes)[mark["units"]]}
    if kind == "line":
        axes.add_line(Line2D(*np.array(points), **style))
    elif kind == "text":
        axes.text(points[0], points[1], "").set(**style)
    elif kind == "shape":
        axes.add_patch(Polygon(points, **style))
    else:
        parts = [np.reshape(part, (-1, 2)) for part in points]
        collection = LineCollection(parts) if kind == "bars" else PolyCollection(parts)
        collection.set(**style)
        axes.add_collection(collection, autolim=False)


def _stored_axis(axis: Axis) -> Stored:
    ticks, formatter = axis.get_majorticklocs(), axis.get_major_formatter()
    is_percent = isinstance(formatter, FuncFormatter) and formatter.func is percent_tick
    is_fixed = isinstance(axis.get_major_locator(), FixedLocator)
    return {
        "label": axis.get_label_text(),
        "label_at": axis.label.get_position(),
        "log": axis.get_scale() == "log",
        "limits": axis.get_view_interval(),
        "ticks": ticks,
        "percent": is_percent,
        "names": formatter.format_ticks(list(ticks)) if is_fixed and not is_percent else None,
        "fontsize": axis.get_major_ticks(1)[0].label1.get_fontsize(),
    }


def _restore_axis(axes: Axes, side: str, found: Stored) -> None:
    axis: Axis = getattr(axes, f"{side}axis")
    if found["log"]:
        axes.set(**{f"{side}scale": "log"})
        axis.set_minor_locator(NullLocator())
    axis.set_ticks(found["ticks"], found["names"])
    if found["names"] is None and not found["log"]:
        for locator in _locators(found["limits"], found["ticks"]):
            axis.set_major_locator(locator)
    if found["percent"]:
        axis.set_major_formatter(percent_tick)
    axis.set_tick_params(labelsize=found["fontsize"])
    axis.set_label_text(found["label"])
    axis.set_label_coords(*found["label_at"])
    axes.set(**{f"{side}lim": found["limits"]})


def _locators(limits: list[float], ticks: list[float]) -> Iterator[MaxNLocator]:
    """Those that give these ticks. Unlike a fixed list, they follow a user's new limits."""
    for most, whole in ((3, False), (5, True), (5, False)):
        locator = MaxNLocator(most, steps=TICK_STEPS, integer=whole)
        if np.array_equal(locator.tick_values(*limits), ticks):
            yield locator
