"""One diagnosis or procedure code, checked against the format of its system."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

from periop.extract.terms.meanings import data_file

ICD = ("icd9", "icd10")
CATEGORY = 3  # characters
_LONGEST_ICD9 = {"diagnoses": 5, "procedures": 4}
_DECIMAL = re.compile(r"(\d{1,5})\.(\d+)")
_FLOAT_ERROR = 2e-4  # enough for a single-precision number cut to four decimals


@dataclass(frozen=True)
class CodeStyle:
    """What a whole column of codes shows, and a single code cannot.

    Attributes:
        revision: Which ICD a code is of, if it names no system and has the shape of both.
        danish: Some codes can only be Danish.
        lost_zeros: Codes with a point were stored as numbers, so that 518 stands for 518.0.
        has_zeros: Some codes begin with a zero, so others are less likely to have lost theirs.
        categories: No code has more than three characters.
    """

    revision: str | None = None
    danish: bool = False
    lost_zeros: bool = False
    has_zeros: bool = False
    categories: bool = False


class Icd(NamedTuple):
    """A code of ICD-9 or ICD-10, without its point."""

    revision: str
    code: str
    zeros: str = ""  # those that may have stood at its end

    @property
    def key(self) -> str:
        """Such as `icd10:I509`: what code sets and comorbidity indices are matched against."""
        return f"{self.revision}:{self.code}{self.zeros}"


def code_systems() -> dict[str, Any]:
    return data_file("code_systems")


@cache
def without_zeros(kind: str) -> frozenset[str]:
    """ICD-9 diagnoses less their leading zeros: those that are `telling`, or `possible`."""
    return frozenset(data_file("icd9_zeros")[kind].split())


def _fits(pattern: str, text: str) -> bool:
    return re.fullmatch(pattern, text) is not None


def normalize_code(code: str) -> str:
    """Upper case, with no dot or space; leading zeros stay."""
    return re.sub(r"[.\s]", "", code).upper()


@lru_cache(256)
def normalize_system(system: str) -> str | None:
    """A coding system's short name, from a name, a version number, a URL or an OID.

    Returns:
        `icd9`, `icd10`, `snomed` and so on; None for a name such as `ICD`, which leaves the
        revision open; or else the name as it stands, in lower case.
    """
    text = system.casefold().removeprefix("urn:oid:")
    bare = re.sub(r"[\W_]", "", text.removesuffix(".0"))
    if _fits(code_systems()["unstated"], bare):
        return None
    for name, known in code_systems()["systems"].items():
        if text in known.get("oids", ()) or _fits(known["names"], bare):
            return name
    return text


def restore_number(code: str, table: str, style: CodeStyle) -> str:
    """An ICD-9 code as it was before it became a number: 38.9 was 038.9, and 584.8999 was 584.9."""
    width = _LONGEST_ICD9[table] - 2
    if not (number := _DECIMAL.fullmatch(code)):
        is_category = code.isdigit() and code != "0" and (style.lost_zeros or style.categories)
        return code.zfill(width) if is_category else code
    whole, decimals = number.groups()
    if len(whole) > width:
        return code if int(decimals) else whole
    if len(decimals) > 2 and abs(float(code) - round(float(code), 2)) < _FLOAT_ERROR:
        whole, decimals = f"{float(code):.2f}".removesuffix("0").split(".")
    if style.has_zeros and len(whole) == width - 1:
        # Here it may be a procedure: 38.12 is an endarterectomy, and 038.12 is sepsis.
        bare = whole + decimals
        if len(decimals) > 1 or not any(bare in without_zeros(k) for k in ("telling", "possible")):
            return code
    return f"{whole.zfill(width)}.{decimals}"


def without_danish_prefix(code: str, is_danish: bool) -> str:
    """I509 from DI509. One that ICD-11 could have too stays whole, unless it `is_danish`."""
    if not (code[:1] == "D" and _fits(r"[A-Z]\d\d.*", code[1:])):
        return code
    return code[1:] if is_danish or not _fits(code_systems()["danish_or_icd11"], code) else code


def revisions(code: str, table: str = "diagnoses") -> list[str]:
    """The revisions of ICD that a code, in upper case, could be of."""
    known = code_systems()
    fitting = [name for name in ICD if _fits(known["systems"][name][table], code)]
    if len(fitting) > 1:
        return [name for name in ICD if _fits(known["only"][name], code)] or fitting
    return fitting


def read_icd(code: str, system: str | None, table: str, style: CodeStyle) -> Icd | None:
    """A code as ICD-9 or ICD-10; None if it is of another system, or does not fit its own.

    Args:
        code: One code in upper case, with its point if it was written with one.
        system: As `normalize_system` gives it. With None, the code's shape decides.
        table: `diagnoses` or `procedures`.
        style: That of the code's column.
    """
    if system not in (None, "sks", *ICD):
        return None
    is_diagnosis = table == "diagnoses"
    if system == "icd9" or (system is None and is_diagnosis):
        code = restore_number(code, table, style)
    if is_diagnosis:
        code = without_danish_prefix(code, style.danish or system is not None)
    if system:
        revision = "icd9" if system == "icd9" else "icd10"
        found = [revision] * _fits(code_systems()["systems"][revision][table], code)
    else:
        # Too many systems of procedures look like ICD-10's.
        found = [name for name in revisions(code, table) if is_diagnosis or name == "icd9"]
    if not found:
        return None
    # Left in doubt, a code is the disease and not the accident: ICD-9's V, and ICD-10's E.
    doubted = style.revision or ("icd9" if code[0] == "V" else "icd10")
    bare = code.replace(".", "")
    zeros = "0" * (_LONGEST_ICD9[table] - len(bare)) * (style.lost_zeros and bare.isdigit())
    return Icd(found[0] if len(found) == 1 else doubted, bare, zeros)
