"""A figure's files: SVG and PNG to publish, and JSON to edit it again."""

import io
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure as Canvas
from PIL import Image

from periop.report.blocks import SYNTHETIC, Figure
from periop.report.canvas import COLORS, report_style
from periop.report.stored_figures import restore, shows_patients, stored

DPI = 300
_SCREEN_DPI = 130


class EditableFigure(Canvas):
    """A Matplotlib figure that a notebook shows and `savefig` writes without pyplot."""

    def savefig(self, fname: Any, **settings: Any) -> None:
        # Margins are fixed in inches, so without "tight" an added title would be cut off.
        settings = {"dpi": DPI, "bbox_inches": "tight", **settings}
        with report_style():
            super().savefig(fname, **settings)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=2 * self.dpi)  # sharp on dense screens
        return picture.getvalue(), {"width": Image.open(picture).width // 2}


def save_figures(figures: Sequence[tuple[Figure, Path]], synthetic: bool) -> list[bytes]:
    """Write each beside its path as .svg, .png and .json, and return the SVGs."""
    drawings, written = [], []
    with ThreadPoolExecutor(1) as encoder, report_style():
        for figure, path in figures:
            canvas = Canvas(dpi=DPI)
            figure.draw(canvas)
            if synthetic:
                corner = 1 - 0.02 / canvas.get_figheight()
                canvas.text(0.99, corner, SYNTHETIC, ha="right", va="top", size=6, color=COLORS[1])
            pixels, size = FigureCanvasAgg(canvas).print_to_buffer()
            written.append(encoder.submit(_write_png, pixels, size, path.with_suffix(".png")))
            drawing = io.BytesIO()
            FigureCanvasSVG(canvas).print_svg(
                drawing, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
            )
            drawings.append(drawing.getvalue())
            path.with_suffix(".svg").write_bytes(drawings[-1])
            _write_json(canvas, path)
    for job in written:
        job.result()
    return drawings


def open_figure(path: Path) -> EditableFigure | None:
    """The figure that was saved beside `path`, if its data is there."""
    for file in _json_files(path):
        if file.exists():
            with report_style():
                canvas = EditableFigure(dpi=_SCREEN_DPI)
                restore(canvas, json.loads(file.read_text(encoding="utf-8")))
                canvas.draw_without_rendering()  # ticks take their style when first drawn
            return canvas
    return None


def _json_files(path: Path) -> tuple[Path, Path]:
    """The place for a figure that may be shared, and for one that has a dot for each patient."""
    shared = path.with_suffix(".json")
    return shared, path.parents[1] / "private" / path.parent.name / shared.name


def _write_json(canvas: Canvas, path: Path) -> None:
    data, (file, private) = stored(canvas), _json_files(path)
    if shows_patients(data):
        private.parents[1].mkdir(mode=0o700, exist_ok=True)
        private.parent.mkdir(exist_ok=True)
        file = private
    file.write_text(json.dumps(data, default=lambda numbers: numbers.tolist()), encoding="utf-8")


def _write_png(pixels: bytes, size: tuple[int, int], path: Path) -> None:
    Image.frombytes("RGB", size, pixels, "raw", "RGBX").save(path, dpi=(DPI, DPI), compress_level=1)
