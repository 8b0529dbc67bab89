"""The look of every figure.

Margins are set in inches from the labels' lengths: a layout pass would double the drawing time.
"""

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from periop.report.wording import printable

WIDTH = 3.6  # inches: one column of a journal
TOP = 0.16
CHARACTER = 0.056  # the width of an average one
TICK_STEPS = [1, 2, 2.5, 5, 10]
INK, GRAY = "#1c2530", "#7a838d"
# Okabe and Ito's colors, which color-blind readers can tell apart; dashes do so in gray print.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1, 1)))
_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif", "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "font.size": 7, "axes.labelsize": 7.5, "text.parse_math": False, "text.usetex": False,
    "text.color": INK, "axes.labelcolor": INK, "xtick.color": INK, "ytick.color": INK,
    "axes.edgecolor": INK, "axes.linewidth": 0.6, "axes.spines.top": False,
    "axes.spines.right": False, "axes.titley": 1.0, "axes.formatter.useoffset": False,
    "xtick.major.size": 2.5, "ytick.major.size": 2.5, "xtick.major.width": 0.6,
    "ytick.major.width": 0.6, "xtick.major.pad": 2, "ytick.major.pad": 2, "lines.linewidth": 1.2,
    "svg.fonttype": "none", "svg.hashsalt": "periop", "pdf.fonttype": 42, "ps.fonttype": 42,
}  # fmt: skip


def line_style(index: int) -> dict[str, Any]:
    return {"color": COLORS[index % len(COLORS)], "linestyle": _DASHES[index % len(_DASHES)]}


def wrapped(text: str, width: int, lines: int = 2) -> str:
    """Long text keeps its end, which is where similar names differ."""
    text = " ".join(printable(text).split())
    for room in range(width * lines, width - 1, -2):
        short = text if len(text) <= room else f"{text[: room // 2]}…{text[1 - room // 2 :]}"
        if len(parts := textwrap.wrap(short, width)) <= lines:
            break
    return "\n".join(parts)


def label_width(labels: Sequence[str]) -> float:
    lines = (line for label in labels for line in label.split("\n"))
    # Capitals and digits are wider than the average character.
    return CHARACTER * max(
        (sum(1.25 if c.isupper() or c.isdigit() else 1 for c in line) for line in lines), default=0
    )


def panel(
    canvas: Canvas, box: tuple[float, float, float, float], x_label: str = "", y_label: str = ""
) -> Axes:
    """Axes at (left, bottom, width, height), in inches."""
    across, up = canvas.get_size_inches()
    left, bottom, width, height = box
    axes = canvas.add_axes((left / across, bottom / up, width / across, height / up))
    axes.set_xlabel(wrapped(x_label, int((width + 0.3) / 0.06)))
    axes.set_ylabel(wrapped(y_label, int((height + 0.3) / 0.06)))
    axes.xaxis.set_label_coords(0.5, -0.2 / height)
    axes.yaxis.set_label_coords(-0.38 / width, 0.5)
    axes.locator_params(nbins=5, steps=TICK_STEPS)
    return axes


def single_panel(
    canvas: Canvas,
    x_label: str,
    y_label: str = "",
    height: float = 2.5,
    left: float = 0.62,
    right: float = 0.18,
    legend: Sequence[tuple[str, dict[str, Any]]] = (),
) -> Axes:
    """Size the canvas around one panel, with a legend of (label, line style) below it."""
    labels = [wrapped(label, 50, 1) for label, _ in legend]
    columns = _legend_columns(labels)
    lines = wrapped(x_label, int((WIDTH - left - right + 0.3) / 0.06)).count("\n")
    bottom = 0.4 + 0.12 * lines + 0.135 * -(-len(labels) // columns) + (0.06 if labels else 0)
    canvas.set_size_inches(WIDTH, bottom + height + TOP)
    add_legend(canvas, [Line2D([], [], label=wrapped(n, 50, 1), **style) for n, style in legend])
    return panel(canvas, (left, bottom, WIDTH - left - right, height), x_label, y_label)


def add_legend(canvas: Canvas, lines: Sequence[Line2D]) -> None:
    if labels := [str(line.get_label()) for line in lines]:
        canvas.legend(
            lines, labels, loc="lower center", ncols=_legend_columns(labels), frameon=False,
            borderaxespad=0.2, labelspacing=0.35, handlelength=2.6,
        )  # fmt: skip


def _legend_columns(labels: Sequence[str]) -> int:
    return 2 if label_width(labels) < 1.25 and len(labels) > 2 else 1


@contextmanager
def report_style() -> Iterator[None]:
    """Whatever the user's own settings, which are as before afterwards."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        # The SVG keeps such characters as text, for the reader's own fonts.
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from|Matplotlib currently does not support"
        )
        yield
