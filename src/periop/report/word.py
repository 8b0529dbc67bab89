"""The methods text and the tables, as a Word document."""

from pathlib import Path
from xml.sax.saxutils import escape

import docx
from docx.document import Document
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Pt

from periop.report.blocks import SYNTHETIC, Page, Paragraph, Table
from periop.report.wording import printable

_RULE = '<w:{} w:val="single" w:sz="6" w:color="000000"/>'
_TEXT_WIDTH, _CHARACTER, _PADDING = 9900, 110, 50  # twentieths of a point
_WIDEST_CELL = 32  # characters


def write_word(page: Page, path: Path) -> None:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    document.styles["Normal"].font.name = "Arial"
    layout = document.sections[0]
    layout.left_margin = layout.right_margin = Inches(0.8)
    if page.synthetic:
        layout.header.paragraphs[0].text = f"{SYNTHETIC}: no real patient is described."
    document.add_heading(printable(page.title), 0)
    for section in page.sections:
        if section.in_word:
            document.add_heading(section.title)
            for block in section.blocks:
                if isinstance(block, Paragraph):
                    paragraph = document.add_paragraph()
                    paragraph.add_run(printable(block.lead and f"{block.lead} ")).bold = True
                    paragraph.add_run(printable(block.text))
    document.add_heading("Tables")
    for block in page.blocks():
        if isinstance(block, Table):
            _add_table(document, block)
    document.save(str(path))


def _add_table(document: Document, table: Table) -> None:
    title = document.add_paragraph()
    title.add_run(printable(table.title)).bold = True
    title.paragraph_format.keep_with_next = True
    title.paragraph_format.space_before = Pt(14)
    # As XML: filling python-docx's cells one by one takes seconds for a report's tables.
    rows = _row(table.header, table.text_columns, True)
    rows += "".join(_row(cells, table.text_columns, False) for cells in table.rows)
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in _widths(table))
    xml = (
        f'<w:tbl {nsdecls("w")}><w:tblPr><w:tblW w:w="5000" w:type="pct"/>'
        f"<w:tblBorders>{_RULE.format('top')}{_RULE.format('bottom')}</w:tblBorders>"
        f'<w:tblLayout w:type="fixed"/><w:tblCellMar><w:left w:w="{_PADDING}" w:type="dxa"/>'
        f'<w:right w:w="{_PADDING}" w:type="dxa"/></w:tblCellMar></w:tblPr>'
        f"<w:tblGrid>{grid}</w:tblGrid>{rows}</w:tbl>"
    )
    title._p.addnext(parse_xml(printable(xml)))
    document.add_paragraph().add_run(printable(table.caption)).font.size = Pt(8)


def _widths(table: Table) -> list[int]:
    """Room for each column's longest word first; the rest goes to those with longer lines."""
    least, wishes = [], []
    for header, *cells in zip(table.header, *table.rows, strict=True):
        word, line = (
            min(max(map(len, parts), default=0), _WIDEST_CELL)
            for parts in (" ".join([header, *cells]).split(), "\n".join(cells).split("\n"))
        )
        least.append(_CHARACTER * word + 2 * _PADDING)
        wishes.append(max(line - word, 0) + 1)
    spare = max(_TEXT_WIDTH - sum(least), 0)
    widths = [room + spare * wish / sum(wishes) for room, wish in zip(least, wishes, strict=True)]
    return [round(_TEXT_WIDTH * width / sum(widths)) for width in widths]


def _row(cells: list[str], text_columns: int, header: bool) -> str:
    border = (
        f"<w:tcPr><w:tcBorders>{_RULE.format('bottom')}</w:tcBorders></w:tcPr>" if header else ""
    )
    xml = f"<w:tr><w:trPr><w:cantSplit/>{'<w:tblHeader/>' if header else ''}</w:trPr>"
    font = f'<w:rPr>{"<w:b/>" if header else ""}<w:sz w:val="16"/></w:rPr>'
    for column, cell in enumerate(cells):
        lines = "<w:br/>".join(
            f'<w:t xml:space="preserve">{escape(line)}</w:t>' for line in cell.split("\n")
        )
        xml += (
            f'<w:tc>{border}<w:p><w:pPr><w:spacing w:before="20" w:after="20"/>'
            f'<w:jc w:val="{"left" if column < text_columns else "right"}"/>{font}</w:pPr>'
            f"<w:r>{font}{lines}</w:r></w:p></w:tc>"
        )
    return xml + "</w:tr>"
