"""A page as one offline HTML file, with its figures and tables beside it."""

import base64
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from periop.core.output_files import write_table
from periop.report.blocks import NOT_A_DEVICE, SYNTHETIC, Block, Figure, Page, Table
from periop.report.canvas import save_figures
from periop.report.wording import printable

_TEMPLATES = Environment(
    loader=PackageLoader("periop.report"), autoescape=True, undefined=StrictUndefined,
    trim_blocks=True, lstrip_blocks=True,
)  # fmt: skip


def write_page(page: Page, path: Path) -> None:
    """Write the HTML file, and figures/ and tables/ in its folder."""
    figures = [block for block in page.blocks() if isinstance(block, Figure)]
    tables = [block for block in page.blocks() if isinstance(block, Table)]
    stems = _file_stems(figures, path.parent / "figures") | _file_stems(
        tables, path.parent / "tables"
    )
    for table in tables:
        write_csv(_data(table), stems[id(table)].with_suffix(".csv"), page.synthetic)
    drawings = save_figures([(figure, stems[id(figure)]) for figure in figures], page.synthetic)
    images = dict(zip(map(id, figures), drawings, strict=True))

    html = _TEMPLATES.get_template("page.html").render(
        page=page,
        notice=NOT_A_DEVICE,
        synthetic=SYNTHETIC,
        runs=_runs,
        stem=lambda block: stems[id(block)].name,
        image=lambda block: base64.b64encode(images[id(block)]).decode(),
    )
    path.write_text(printable(html), encoding="utf-8")


def write_csv(frame: pl.DataFrame, path: Path, synthetic: bool) -> None:
    write_table(frame.with_columns(synthetic_data=True) if synthetic else frame, path)


def _data(table: Table) -> pl.DataFrame:
    if table.data is not None:
        return table.data
    rows = [[cell.replace("\n", " ") for cell in row] for row in table.rows]
    return pl.DataFrame(rows, dict.fromkeys(table.header, pl.String), orient="row")


def _file_stems(blocks: Sequence[Figure | Table], folder: Path) -> dict[int, Path]:
    """Names hold users' words, so they are cut down to what every file system takes."""
    stems: dict[int, Path] = {}
    for block in blocks:
        folder.mkdir(exist_ok=True)
        slug = re.sub(r"[^a-z0-9]+", "_", block.name.lower()).strip("_")[-100:] or "unnamed"
        stem, copy = folder / slug, 1
        while stem in stems.values():
            stem = folder / f"{slug}_{(copy := copy + 1)}"
        stems[id(block)] = stem
    return stems


def _runs(blocks: Sequence[Block]) -> list[tuple[str, list[Any]]]:
    """Neighboring blocks of one kind, which the page may set side by side."""
    return [(kind.__name__, list(run)) for kind, run in groupby(blocks, type)]
