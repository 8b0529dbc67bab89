"""A page as one offline HTML file, with its figures and tables beside it."""

import base64
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from periop.core.output_files import write_table
from periop.report.blocks import NOT_A_DEVICE, SYNTHETIC, Block, Figure, Page, Table
from periop.report.figure_files import save_figures
from periop.report.html import render
from periop.report.wording import file_stem


def write_page(page: Page, path: Path) -> dict[str, Any]:
    """Write the HTML file, and figures/ and tables/ in its folder. Returns a list of those."""
    figures = [block for block in page.blocks() if isinstance(block, Figure)]
    tables = [block for block in page.blocks() if isinstance(block, Table)]
    stems = _file_stems(figures, path.parent / "figures") | _file_stems(
        tables, path.parent / "tables"
    )
    listed: dict[str, Any] = {
        "figures": {stems[id(each)].name: {"title": each.title} for each in figures},
        "tables": {},
    }
    for table in tables:
        data, stem = _data(table), stems[id(table)]
        write_csv(data, stem.with_suffix(".csv"), page.synthetic)
        text = table.header[: table.text_columns] if table.data is None else text_columns(data)
        listed["tables"][stem.name] = {"title": table.title, "text": text}
    drawings = save_figures([(figure, stems[id(figure)]) for figure in figures], page.synthetic)
    images = dict(zip(map(id, figures), drawings, strict=True))

    html = render(
        "page.html",
        page=page,
        notice=NOT_A_DEVICE,
        synthetic=SYNTHETIC,
        runs=_runs,
        stem=lambda block: stems[id(block)].name,
        image=lambda block: base64.b64encode(images[id(block)]).decode(),
    )
    path.write_text(html, encoding="utf-8")
    return listed


def write_csv(frame: pl.DataFrame, path: Path, synthetic: bool) -> None:
    write_table(frame.with_columns(synthetic_data=True) if synthetic else frame, path)


def text_columns(frame: pl.DataFrame) -> list[str]:
    """Without decimals that are text only to keep their digits, as an equation's are."""
    text = frame.select(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String))
    return [
        each.name
        for each in text
        if each.cast(pl.Float64, strict=False).has_nulls() or not each.str.contains(r"\.").any()
    ]


def _data(table: Table) -> pl.DataFrame:
    if table.data is not None:
        return table.data
    rows = [[cell.replace("\n", " ") for cell in row] for row in table.rows]
    return pl.DataFrame(rows, dict.fromkeys(table.header, pl.String), orient="row")


def _file_stems(blocks: Sequence[Figure | Table], folder: Path) -> dict[int, Path]:
    stems: dict[int, Path] = {}
    for block in blocks:
        folder.mkdir(exist_ok=True)
        slug = file_stem(block.name)
        stem, copy = folder / slug, 1
        while stem in stems.values():
            stem = folder / f"{slug}_{(copy := copy + 1)}"
        stems[id(block)] = stem
    return stems


def _runs(blocks: Sequence[Block]) -> list[tuple[str, list[Any]]]:
    """Neighboring blocks of one kind, which the page may set side by side."""
    return [(kind.__name__, list(run)) for kind, run in groupby(blocks, type)]
