"""What a result's codes and names say of its sample, where a message gives several of each."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from periop.extract.terms.terminology import BLOOD, terminology


@lru_cache(maxsize=4096)
def other_fluid(text: str) -> str | None:
    """The specimen that a name or a LOINC code speaks of, unless that is blood."""
    if terminology("labs").knows(text):
        return None
    found = terminology("specimens").specimen(text, shortest=3)
    return None if found == BLOOD else found


def named_fluid(names: Iterable[str], code: str | None) -> str | None:
    """The fluid in any of a result's names, unless its code is that of a blood test."""
    if code and terminology("labs").knows(code):
        return None
    return next(filter(None, map(other_fluid, names)), None)


def best_loinc(codes: Sequence[str]) -> str | None:
    """The code of another fluid, else one that periop knows, else the first."""
    if len(codes) < 2:
        return next(iter(codes), None)
    tables = terminology("labs"), terminology("vitals")
    known = (code for code in codes for each in tables if each.knows(code))
    return next(filter(other_fluid, codes), None) or next(known, codes[0])
