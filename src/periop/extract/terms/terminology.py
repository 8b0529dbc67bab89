"""Canonical names, units and plausible ranges: periop's data files, extended by the study."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from periop.errors import InputError
from periop.extract.columns import loose, snake_case
from periop.extract.options import ReadingOptions, Term, Terms
from periop.extract.parsing.values import tidy
from periop.extract.terms.ingredients import ingredient
from periop.extract.terms.meanings import data_file

_SPECIMEN = re.compile(r"\b(?:serum|plasma|(?:whole )?blood|level)\b")
# LOINC's long names, for blood alone: `Calcium [Mass/volume] in Serum or Plasma`.
_LOINC_TAIL = re.compile(
    r"\[[^]]*\] (?:in|of) (?:arterial |venous )?(?:serum|plasma|blood)"
    r"(?:,? (?:or )?(?:plasma|blood))*(?: by automated count)?$"
)
_COUNTED = ("", "1", "#", "cells", "beats", "breaths", "insp")  # before a slash: a plain count
_MULTIPLES = {"k": "10^3", "1000": "10^3", "thou": "10^3", "m": "10^6", "mil": "10^6"}
_NO_UNIT = ("", "-", "n/a", "na", "none", "null", "nan")


class Rule(NamedTuple):
    """value * factor + offset is in the canonical unit; the factor is NaN where there is no way."""

    factor: float = 1.0
    offset: float = 0.0
    low: float = -float("inf")
    high: float = float("inf")


@cache
def built_in_terms(table: str) -> dict[str, Term]:
    return TypeAdapter(Terms).validate_python(data_file(table))


@cache
def _unit_spellings() -> dict[str, str]:
    units = data_file("units").items()
    return {spelling.lower(): unit for unit, others in units for spelling in (unit, *others)}


@lru_cache(maxsize=4096)
def normalize_unit(unit: str | None) -> str | None:
    """One spelling for each unit: `µmol/l` is `umol/L`, and `x10E9/l` is `10^9/L`."""
    text = tidy(re.sub(r"10([²³⁴⁶⁹]|¹²)", r"10^\1", (unit or "").replace("º", "°"))).lower()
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


class Terminology:
    """The names of one table."""

    def __init__(self, table: str, extra: dict[str, Term], assumed_units: dict[str, str]) -> None:
        self._table = table
        self.terms = dict(built_in_terms(table))
        self._names: dict[str, str] = {}
        for name, term in self.terms.items():
            self._add_spellings(name, term)
        for given, term in extra.items():
            name = self._names.get(self._key(given), snake_case(given))
            self.terms[name] = extended(self.terms.get(name), term)
            self._add_spellings(name, term)
        for name, term in self.terms.items():
            if term.becomes and term.becomes not in self.terms:
                raise InputError(f"terminology.{table}.{name}: there is no term '{term.becomes}'.")
        self.find = lru_cache(maxsize=65536)(self._find)
        self._assumed = {self.find(name): unit for name, unit in assumed_units.items()}

    def _add_spellings(self, name: str, term: Term) -> None:
        self._names |= {self._key(text): name for text in (name, *term.synonyms, *term.loinc)}

    @staticmethod
    def _key(name: str) -> str:
        # Ca++ is ionized calcium and Ca is total; Na+ and Na are one.
        return loose(tidy(name).replace("++", "2"))

    def _known(self, given: str) -> str | None:
        if found := self._names.get(self._key(given)):
            return found
        if self._table == "drugs":
            return ingredient(given, lambda words: self._names.get(self._key(words)))
        if self._table != "labs":
            return None
        text = _SPECIMEN.sub("", _LOINC_TAIL.sub("", given.casefold().replace("_", " ")))
        if found := self._names.get(self._key(text)):
            return found
        # `Alanine aminotransferase (ALT)` is known; `Creatinine (urine)` is another test.
        if match := re.fullmatch(r"(.+)\((.+)\)\s*", text):
            outer, inner = (self._names.get(self._key(part)) for part in match.groups())
            return outer if outer == inner else None
        return None

    def _find(self, given: str, code: str | None = None) -> str:
        """The term that a name or else a code means; an unknown name stays, in snake case."""
        known = self._known(given) or (code and self._known(code))
        return known or snake_case(given.strip() or code or "")

    def canonical(self, given: str, code: str | None = None) -> str:
        """The name under which results end up."""
        name = self.find(given, code)
        return (name in self.terms and self.terms[name].becomes) or name

    def assumed_unit(self, name: str) -> str | None:
        return normalize_unit(self._assumed.get(name))

    def unit(self, name: str) -> str | None:
        """The unit of a canonical name's values."""
        return (self.terms[name].unit or None) if name in self.terms else None

    def label(self, name: str) -> str:
        return (name in self.terms and self.terms[name].label) or name.replace("_", " ")

    def rule(self, name: str, unit: str | None) -> Rule:
        """How to convert and check values of the term `name`, given in a normalized unit."""
        if (term := self.terms.get(name)) is None:
            return Rule()
        limits = self.terms[term.becomes or name].range or Rule()[2:]
        known = {normalize_unit(other): factor for other, factor in term.convert.items()}
        if not term.becomes:
            known |= dict.fromkeys((None, normalize_unit(term.unit)), (1.0, 0.0))
        has_unit = term.unit is not None or term.becomes
        return Rule(*known.get(unit, (float("nan") if has_unit else 1.0, 0.0)), *limits)


def extended(term: Term | None, extra: Term) -> Term:
    if term is None:
        return extra
    if extra.unit is not None and normalize_unit(extra.unit) != normalize_unit(term.unit):
        raise InputError(
            f"terminology: the unit of a built-in or a model's term stays '{term.unit}'. To say "
            f"that values with no unit are in {extra.unit}, write units: {{NAME: {extra.unit}}} in "
            "the study."
        )
    changes = {
        "label": extra.label or term.label,
        "range": extra.range or term.range,
        "synonyms": term.synonyms + extra.synonyms,
        "loinc": term.loinc + extra.loinc,
        "highest": term.highest | extra.highest,
    }
    return term.model_copy(update=changes | {"convert": term.convert | extra.convert})


@lru_cache(maxsize=64)
def _terminology(table: str, additions: str) -> Terminology:
    options = ReadingOptions.model_validate_json(additions)
    extra: dict[Any, dict[str, Term]] = options.terminology
    return Terminology(table, extra.get(table, {}), options.units)


def terminology(table: str, options: ReadingOptions | None = None) -> Terminology:
    """The names of `labs`, `vitals`, `drugs` or `events`, with the study's additions."""
    if options is None or not (options.terminology or options.units):
        return _terminology(table, "{}")
    return _terminology(table, options.model_dump_json(include={"terminology", "units"}))
