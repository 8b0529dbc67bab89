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
_TEXT_WIDTH = 9900  # twentieths of a point
_WIDEST_CELL = 32  # characters


def write_word(page: Page, path: Path) -> None:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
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
        '<w:tblLayout w:type="fixed"/></w:tblPr>'
        f"<w:tblGrid>{grid}</w:tblGrid>{rows}</w:tbl>"
    )
    title._p.addnext(parse_xml(printable(xml)))
    document.add_paragraph().add_run(printable(table.caption)).font.size = Pt(8)


def _widths(table: Table) -> list[int]:
    """In proportion to each column's longest line; a header may break between words."""
    needs = [
        3 + min(max(map(len, [*header.split(), *"\n".join(cells).split("\n")])), _WIDEST_CELL)
        for header, *cells in zip(table.header, *table.rows, strict=True)
    ]
    return [_TEXT_WIDTH * need // sum(needs) for need in needs]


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
