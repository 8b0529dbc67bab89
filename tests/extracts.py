"""Extracts written out as CSV files and read through `periop.table`, as a user would."""

import textwrap
from pathlib import Path

import periop

CASE = """
    case_id,patient_id,start,end
    c,p,2021-03-04 12:00,2021-03-04 14:00
"""


def table_of(folder: Path, study, **tables):
    """The analysis table. Each of `tables` is the text of a file."""
    for name, text in {"cases": CASE, **tables}.items():
        (folder / f"{name}.csv").write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
    return periop.table({"data": folder, "outcomes": {"y": {"where": "true"}}, **study})


def by_case(table, column):
    return dict(table.select("case_id", column).iter_rows())
