"""One spelling for each unit, and the units that headers hold."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

from periop.extract.columns import loose
from periop.extract.parsing.values import tidy
from periop.extract.terms.meanings import data_file

_COUNTED = ("", "1", "#", "cells", "beats", "breaths", "insp")  # before a slash: a plain count
_MULTIPLES = {"k": "10^3", "1000": "10^3", "thou": "10^3", "m": "10^6", "mil": "10^6"}
_NO_UNIT = ("", "-", "n/a", "na", "none", "null", "nan")


@cache
def _unit_spellings() -> dict[str, str]:
    units = data_file("units").items()
    return {spelling.lower(): unit for unit, others in units for spelling in (unit, *others)}


@lru_cache(maxsize=4096)
def normalize_unit(unit: str | None) -> str | None:
    """One spelling for each unit: `µmol/l` is `umol/L`, and `x10E9/l` is `10^9/L`."""
    text = tidy(re.sub(r"10([²³⁴⁶⁹]|¹²)", r"10^\1", (unit or "").replace("º", "°"))).lower()
    # In UCUM, braces hold a remark: %{vol} is %, mg{N}/dL is mg/dL, and {INR} alone is a name.
    text = re.sub(r"(?<=[\w%\]])\{(?!1\.73)[^{}]*\}", "", text)
    text = re.sub(r"[\s\[\]{}()_]", "", text.replace("μ", "u").replace(" per ", "/"))
    if text in _NO_UNIT:
        return None
    text = re.sub(r"[.·]([a-z]+)-1", r"/\1", text)  # mmol.L-1
    text = re.sub(r"^[x×*]?10(?:\^|\*\*?|e)(\d+)", r"10^\1", text)
    first, *rest = re.sub(r"(?<=m)[\^*]", "", text.lstrip("x×")).split("/")
    rest = [_unit_spellings().get(part, part) for part in rest]
    if rest and first in _COUNTED:
        first = ""
    elif rest == ["uL"] and first in _MULTIPLES:
        first = _MULTIPLES[first]
    return "/".join([_unit_spellings().get(first, first), *rest])


def is_unit(text: str) -> bool:
    parts = (normalize_unit(text) or "?").lower().split("/")
    return all(not part or part in _unit_spellings() or part.startswith("10^") for part in parts)


def split_unit(
    header: str, units_of: Callable[[str], Iterable[str] | None]
) -> tuple[str, str | None]:
    """A header's name and its unit, if it has one.

    `units_of` gives the units of a name that is known. A unit in brackets follows any name, as
    in `Temp (°F)`. After a known name it needs none: `creat_umol_l`, `Weight in lbs`.
    """
    if (match := re.fullmatch(r"(.+?) ?[\[(](?:in )?(.+)[\])]", header)) and is_unit(match[2]):
        return match[1], match[2]
    if units_of(header) is None:
        for gap in re.finditer(r"[ _,.-]+(?:in[ _])?|(?<=[a-z])(?=[A-Z])", header):
            name, rest = header[: gap.start()], header[gap.end() :]
            written = loose(normalize_unit(re.sub(r"[_.]|(?<=\w) (?=\w)", "/", rest)) or "")
            for unit in (units_of(name) or ()) if written else ():
                if loose(unit) == written:
                    return name, unit
    return header, None
