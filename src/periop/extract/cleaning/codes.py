"""Diagnoses and procedures: a row for each code, with what it is in ICD."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from periop.extract import quality as issues
from periop.extract.cleaning.rows import Rows
from periop.extract.parsing.code_cells import UNREAD_FLAG, codes_in, flags_in
from periop.extract.parsing.code_columns import is_date_or_power
from periop.extract.parsing.codes import (
    ICD,
    CodeStyle,
    code_systems,
    normalize_code,
    normalize_system,
    read_icd,
)
from periop.extract.parsing.values import as_string, distinct_rows, map_text, to_identifier

NOT_ICD = "not in the format of ICD-9 or ICD-10"
OTHER_SYSTEM = "of a system other than ICD, so no comorbidity or coded outcome"
UNKNOWN_SYSTEM = "like ICD, but of a system whose name is not known"
RESTORED = "turned into a number, and restored"
CUT = "cut to three characters, so whatever needs more is unknown"
UNREAD_FLAGS = "not a flag, or not one for each code"

_FIXES = {
    NOT_ICD: "Export ICD codes, or name each code's own system in a column `system`.",
    UNKNOWN_SYSTEM: "In the column `system`, write icd9 or icd10; or local, if they are not ICD.",
}
_READ = dict.fromkeys(["code", "system", "icd", "poa", "issue"], pl.String)
_Read = tuple[str, str | None, str | None, str | None, str | None]


def _read_cell(
    cell: str, system: str | None, poa: str, table: str, style: CodeStyle
) -> Iterator[_Read]:
    codes = [cell] if is_date_or_power(cell) else codes_in(cell, table)
    for written, flag in zip(codes, flags_in(poa, len(codes)), strict=True):
        code = normalize_code(written)
        if icd := read_icd(written, system, table, style):
            restored = code.isdigit() and icd.code != code
            yield icd.code, system, icd.key, flag, RESTORED if restored else None
        elif code:
            yield code, system, None, flag, _why_not_icd(written, system, table, style)


def _why_not_icd(code: str, system: str | None, table: str, style: CodeStyle) -> str | None:
    if table == "procedures":  # a score's table may list them in any system, or by name
        return NOT_ICD if system in ICD else None
    if system in (None, "sks", *ICD):
        return NOT_ICD
    is_named = system in code_systems()["systems"]
    return OTHER_SYSTEM if is_named or not read_icd(code, None, table, style) else UNKNOWN_SYSTEM


def _one_code_a_row(rows: Rows, *others: pl.Series) -> tuple[Rows, pl.DataFrame]:
    """The kept rows, each once for each code in its cell; and their codes beside `others`."""
    cells, style = rows.column("code"), rows.conventions.codes
    cells = as_string(cells) if cells.dtype.is_nested() else cells
    systems = map_text(rows.column("system"), normalize_system)
    flags = rows.column("poa")
    positions, spellings = distinct_rows(cells, systems, flags)
    read = [
        list(_read_cell(cell or "", system, poa or "", rows.table, style))
        for cell, system, poa in spellings
    ]
    counts = np.array([len(each) for each in read], np.int64)
    rows.drop(counts[positions] == 0, "code", issues.BLANK)
    lengths = counts[positions] * rows.keep
    row = np.repeat(np.arange(len(lengths)), lengths)
    place = np.arange(len(row)) + (np.cumsum(counts)[positions] - np.cumsum(lengths))[row]
    codes = pl.DataFrame([code for each in read for code in each], _READ, orient="row")[place]
    _count(rows, codes, cells[row], flags[row])
    listed = replace(rows, frame=codes, owners=rows.owners[row])
    return listed, codes.hstack([each[row] for each in others])


def _count(rows: Rows, codes: pl.DataFrame, cells: pl.Series, flags: pl.Series) -> None:
    issue, is_diagnoses = codes["issue"], rows.table == "diagnoses"
    for name in (NOT_ICD, UNKNOWN_SYSTEM, OTHER_SYSTEM, RESTORED):
        given = cells.filter(issue == name) if issue.count() else cells.clear()
        rows.count(
            "code", name, "missing" if is_diagnoses and name in _FIXES else "kept", len(given),
            values=given, fix=_FIXES.get(name, ""),
            among=len(codes) if is_diagnoses and name in _FIXES else 0,
        )  # fmt: skip
    if rows.conventions.codes.categories:
        rows.count("code", CUT, "kept", codes["icd"].count(), fix="Export the full codes.")
    if not is_diagnoses and cells.dtype.is_numeric():
        rows.count("code", "stored as a number, which loses outer zeros", "kept", len(cells))
    if (unread := codes["poa"] == UNREAD_FLAG).any():
        fix = "Write Y, N, U, W or 1 for each code."
        rows.count(
            "poa", UNREAD_FLAGS, "missing", unread.sum(), values=flags.filter(unread), fix=fix
        )


def clean_diagnoses(rows: Rows) -> pl.DataFrame:
    """`icd` is such as `icd10:I509`, and null for a code that no ICD list may match."""
    time = rows.known_at("time", required=False)
    rows, codes = _one_code_a_row(rows, to_identifier(rows.column("encounter_id")), time)
    return rows.finish(*codes[:, ["code", "system", "encounter_id", "time", "poa", "icd"]])


def clean_procedures(rows: Rows) -> pl.DataFrame:
    rows, codes = _one_code_a_row(rows)
    return rows.finish(*codes[:, ["code", "system", "icd"]])
