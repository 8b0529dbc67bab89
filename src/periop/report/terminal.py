"""Tables as plain text."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Column, Table

from periop.report.wording import printable


def text_table(headers: Sequence[str], rows: Sequence[Sequence[object]], width: int = 98) -> str:
    """Whole numbers are counts and other numbers are shares."""
    if not rows:
        return ""
    numeric = [
        any(isinstance(cell, int | float) for cell in cells) for cells in zip(*rows, strict=True)
    ]
    columns = (
        Column(header, justify="right" if right else "left", overflow="fold")
        for header, right in zip(headers, numeric, strict=True)
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    plain = Console(
        markup=False, emoji=False, highlight=False, color_system=None, width=width,
        force_jupyter=False,
    )  # fmt: skip
    with plain.capture() as captured:
        plain.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.1%}"
    return "-" if value is None else printable(str(value))
