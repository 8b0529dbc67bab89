"""Diagnoses and procedures."""

import polars as pl

from periop.extract import quality as issues
from periop.extract.cleaning.rows import Rows
from periop.extract.parsing.codes import normalize_code, normalize_system
from periop.extract.parsing.values import map_text, to_identifier


def _codes(rows: Rows) -> list[pl.Series]:
    code = map_text(rows.column("code"), lambda text: normalize_code(text) or None)
    rows.drop(code.is_null(), "code", issues.BLANK)
    if rows.column("code").dtype.is_numeric():
        rows.count("code", "stored as a number, which loses outer zeros", "kept", code.count())
    return [code, map_text(rows.column("system"), normalize_system)]


def clean_diagnoses(rows: Rows) -> pl.DataFrame:
    time = rows.known_at("time", required=False)
    poa = rows.column("poa")
    if poa.dtype == pl.Boolean:
        poa = poa.replace_strict([True, False], ["Y", "N"], default=None)
    spelled = {"YES": "Y", "TRUE": "Y", "NO": "N", "FALSE": "N"}
    poa = map_text(poa, lambda flag: spelled.get(flag.upper(), flag.upper()))
    return rows.finish(*_codes(rows), to_identifier(rows.column("encounter_id")), time, poa)


def clean_procedures(rows: Rows) -> pl.DataFrame:
    return rows.finish(*_codes(rows))
