"""Codes in numbered columns, such as dx1, dx2 and poa1, poa2."""

import re

import polars as pl

from periop.extract.columns import loose
from periop.extract.layouts.table import Table

_STEM = r"(?:icd(?:9|10)?(?:cm|pcs)?|dx|diag|diagnosis|cpt|opcs|pr|proc|procedure)?(?:code)?"
_RANK = r"(?:primary|principal|main|secondary|sec|other|additional)"
_CODE = re.compile(rf"(?=[a-z]){_RANK}?{_STEM}(\d\d?)(?:code)?")
_FIRST = re.compile(rf"(?:primary|principal|main)(?=[a-z]){_STEM}")
_POA = re.compile(rf"{_STEM}(?:poa(\d\d?)|(\d\d?)poa)")


def stack_numbered_codes(table: Table) -> None:
    """One row for each filled cell."""
    if table.name not in ("diagnoses", "procedures"):
        return
    codes = {int(m[1]): c for c in table.columns if (m := _CODE.fullmatch(loose(c)))}
    flags = {int(m[1] or m[2]): c for c in table.columns if (m := _POA.fullmatch(loose(c)))}
    if min(codes, default=9) > 2:  # icd9 and icd10 name systems
        return
    principal = (column for column in table.columns if _FIRST.fullmatch(loose(column)))
    if (
        first := table.headers.get("code") or next(principal, None)
    ) and first not in codes.values():
        codes[0] = first
        flags |= {0: table.headers["poa"]} if "poa" in table.headers else {}
    rest, parts = pl.exclude(*codes.values(), *flags.values()), []
    for number, header in codes.items():
        poa = [pl.col(flags[number]).cast(pl.String).alias("poa")] if number in flags else []
        filled = table.frame.lazy().drop_nulls(header)
        parts.append(filled.select(rest, pl.col(header).alias("code"), *poa))
    table.renames = {
        new: old
        for new, old in table.renames.items()
        if old not in (*codes.values(), *flags.values())
    }
    table.replace(pl.concat(parts, how="diagonal_relaxed"))
