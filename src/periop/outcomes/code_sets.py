"""Sets of ICD codes, matched by prefix, and the diagnoses that they are matched against."""

import re
from functools import cache
from importlib.resources import files
from typing import Annotated, Any

import polars as pl
import yaml
from pydantic import BeforeValidator

from periop.extract.parsing.codes import normalize_code
from periop.extract.records import TIME, Records
from periop.options import Options
from periop.outcomes.base import AS_LIST
from periop.outcomes.timeline import with_schema

# `1` is not a yes: in claims it marks a code that is exempt from reporting.
_ON_ADMISSION = {"Y": True, "YES": True, "TRUE": True, "N": False, "NO": False, "FALSE": False}
_DIAGNOSIS_COLUMNS = {
    "patient_id": pl.String,
    "encounter_id": pl.String,
    "code": pl.String,
    "system": pl.String,
    "time": TIME,
    "poa": pl.String,
}


def _checked_code(given: Any) -> str:
    if not isinstance(given, str):
        raise ValueError(f"put the code {given} in quotes: as a number it may have lost a zero")
    ends = _ends(given)
    if not all(re.fullmatch("[A-Z0-9][0-9][A-Z0-9]{0,5}", end) for end in ends):
        raise ValueError(f"'{given}' is not a code such as J18.9, or a range such as J13-J16")
    if len(ends) > 2 or len(ends[0]) != len(ends[-1]) or ends[0] > ends[-1]:
        raise ValueError(f"the range '{given}' must run upward between two codes of one length")
    return given


def _ends(code_or_range: str) -> list[str]:
    return normalize_code(code_or_range).split("-")


Codes = Annotated[tuple[Annotated[str, BeforeValidator(_checked_code)], ...], AS_LIST]


class CodeSet(Options):
    """A code stands for all that begin with it; `J13-J16` is a range."""

    icd10: Codes = ()
    icd9: Codes = ()

    def matches(self, diagnoses: pl.DataFrame) -> pl.Expr:
        """Whether each diagnosis is in the set. One with no stated system may be of either."""
        distinct = diagnoses["code"].drop_nulls().unique()
        return pl.any_horizontal(
            pl.col("code").is_in(_covered(distinct, listed))
            & (pl.col("system").fill_null(system) == system)
            for system, listed in (("icd10", self.icd10), ("icd9", self.icd9))
        )

    def __add__(self, other: "CodeSet") -> "CodeSet":
        return CodeSet(
            icd10=tuple(dict.fromkeys(self.icd10 + other.icd10)),
            icd9=tuple(dict.fromkeys(self.icd9 + other.icd9)),
        )


def _covered(distinct: pl.Series, listed: tuple[str, ...]) -> pl.Expr:
    covered = pl.repeat(False, len(distinct), eager=True)
    for ends in map(_ends, listed):
        head = distinct.str.head(len(ends[0]))
        covered |= (head >= ends[0]) & (head <= ends[-1]) & (head.str.len_chars() == len(ends[0]))
    return pl.lit(distinct.filter(covered).implode())


@cache
def built_in_sets() -> dict[str, CodeSet]:
    """The shipped sets, each the union of its named components."""
    listed = yaml.safe_load(files(__package__).joinpath("code_sets.yaml").read_text("utf-8"))
    return {
        name: sum((CodeSet(**codes) for codes in components.values()), CodeSet())
        for name, components in listed.items()
    }


def diagnoses_of(records: Records) -> pl.DataFrame:
    """The diagnoses, with on_admission: true, false, or null where the flag says neither."""
    return with_schema(records.diagnoses, _DIAGNOSIS_COLUMNS).with_columns(
        on_admission=pl.col("poa").replace_strict(
            _ON_ADMISSION, default=None, return_dtype=pl.Boolean
        )
    )
