"""Which columns of a wide table hold results."""

import re

from periop.extract.columns import (
    CANONICAL,
    FILE,
    NAME,
    ROW,
    is_wide,
    loose,
    refuse_absent,
    snake_case,
)
from periop.extract.layouts.table import Table
from periop.extract.parsing.inference import infer_type
from periop.extract.parsing.values import as_string, is_textual
from periop.extract.terms.terminology import terminology
from periop.extract.terms.units import is_unit

_NO_RESULT = re.compile(r"(?:^|_)(?:id|no|nr|number|mrn|csn|accession|key|index|flag|age|year)$")


def unit_column(header: str, columns: list[str]) -> str | None:
    """`creatinine_unit` holds the units of `creatinine`."""
    wanted = (loose(header) + "unit", loose(header) + "units")
    return next((column for column in columns if loose(column) in wanted), None)


def measured_columns(table: str, columns: list[str]) -> list[str]:
    """Of a wide table under periop's names, those that hold a test or signal each."""
    spellings = set(map(loose, columns))
    return [
        column
        for column in columns
        if column not in (*CANONICAL[table].values(), ROW, FILE)
        and not ((of := re.fullmatch(r"(.+)units?", loose(column))) and of[1] in spellings)
    ]


def take_units_from_first_row(table: Table) -> None:
    """A row of units under a wide table's header goes into the header."""
    if not is_wide(table.name, table.headers):
        return
    others = [column for column in table.columns if column not in table.headers.values()]
    first = table.frame.lazy().head(1).collect()
    cells = {c: cell for c in others if len(first) and isinstance(cell := first[c][0], str)}
    if (
        cells
        and all(map(is_unit, cells.values()))
        and any(len(cell) > 1 for cell in cells.values())
    ):
        renamed = {header: f"{header} ({cell.strip('[]()')})" for header, cell in cells.items()}
        table.replace(table.frame.slice(1).rename(renamed))


def not_results(table: Table, names: dict[str, str]) -> set[str]:
    """The headers that hold something else, such as a name or a flag.

    It stops where the table looks long, under other headers than periop's.
    """
    terms = terminology(table.name, table.options)
    by_name = {new: old for old, new in names.items()}
    others, known = set(table.used) - set(table.headers.values()), 0
    for name in measured_columns(table.name, list(by_name)):
        if (header := by_name[name]) in others:
            continue
        if terms.knows(terms.split(name)[0]) or terms.split(name)[1]:
            known += 1
            continue
        sample = table.sample(header)
        words = as_string(sample).unique() if is_textual(sample.dtype) else ()
        if any(map(terms.knows, words)):
            known = 0
            break
        if _NO_RESULT.search(snake_case(name)) or infer_type(sample.alias("value")) != "number":
            others.add(header)
        else:
            known += table.name == "vitals"
    if not known and (table.name == "labs" or len(table.columns) > len(table.headers)):
        refuse_absent(table.name, [NAME[table.name], "value"], table.columns, table.origin)
    return others | ({table.headers["unit"]} if "unit" in table.headers else set())
