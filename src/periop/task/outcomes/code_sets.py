"""Sets of ICD codes, matched by prefix, and the diagnoses that they are matched against."""

import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Annotated, Any

import polars as pl
import yaml
from pydantic import BeforeValidator

from periop.core.options import Options
from periop.extract.parsing.codes import CATEGORY, normalize_code
from periop.extract.records import TIME, Records
from periop.task.outcomes.base import AS_LIST
from periop.task.outcomes.timeline import with_schema

_ON_ADMISSION = {"Y": True, "N": False}
_ALONE = " alone"
_DIAGNOSIS_COLUMNS = {
    "patient_id": pl.String,
    "encounter_id": pl.String,
    "icd": pl.String,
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
    return normalize_code(code_or_range.removesuffix(_ALONE)).split("-")


Codes = Annotated[tuple[Annotated[str, BeforeValidator(_checked_code)], ...], AS_LIST]


class CodeSet(Options):
    """`I82.9` is all codes that begin so, `I82.9 alone` only itself, and `J13-J16` a range."""

    icd10: Codes = ()
    icd9: Codes = ()

    def matches(self, diagnoses: pl.DataFrame) -> pl.Expr:
        """Whether each diagnosis is in the set. One that is not ICD never is."""
        return self._among(diagnoses, _covered)

    def might_match(self, diagnoses: pl.DataFrame) -> pl.Expr:
        """Whether each diagnosis is a bare category, such as J95, with some codes in the set."""
        return self._among(diagnoses, _divided)

    @property
    def revisions(self) -> list[str]:
        """Those of `icd10` and `icd9` for which it lists codes."""
        return [name for name in ("icd10", "icd9") if getattr(self, name)]

    def _among(
        self, diagnoses: pl.DataFrame, test: Callable[[pl.Series, str], pl.Series]
    ) -> pl.Expr:
        keys = diagnoses["icd"].drop_nulls().unique()
        found = keys.clear()
        for revision in self.revisions:
            own = keys.filter(keys.str.starts_with(f"{revision}:"))
            codes = own.str.strip_prefix(f"{revision}:")
            for listed in getattr(self, revision):
                found.append(own.filter(test(codes, listed)))
        return pl.col("icd").is_in(found.implode()).fill_null(False)

    def __add__(self, other: "CodeSet") -> "CodeSet":
        return CodeSet(
            icd10=tuple(dict.fromkeys(self.icd10 + other.icd10)),
            icd9=tuple(dict.fromkeys(self.icd9 + other.icd9)),
        )


def _covered(codes: pl.Series, listed: str) -> pl.Series:
    ends = _ends(listed)
    head = codes if listed.endswith(_ALONE) else codes.str.head(len(ends[0]))
    return (head >= ends[0]) & (head <= ends[-1]) & (head.str.len_chars() == len(ends[0]))


def _divided(codes: pl.Series, listed: str) -> pl.Series:
    ends = _ends(listed)
    within = (codes >= ends[0][:CATEGORY]) & (codes <= ends[-1][:CATEGORY])
    return within & (codes.str.len_chars() == CATEGORY)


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
