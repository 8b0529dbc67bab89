"""Canonical names, units and plausible ranges: periop's data files, extended by the study."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from periop.core.errors import InputError
from periop.extract.columns import loose, snake_case
from periop.extract.options import ReadingOptions, Term, Terms
from periop.extract.parsing.values import is_unknown, tidy
from periop.extract.terms.ingredients import ingredient
from periop.extract.terms.meanings import data_file
from periop.extract.terms.units import normalize_unit, split_unit

_SPECIMEN = re.compile(r"\b(?:serum|plasma|(?:whole )?blood|level)\b")
# LOINC's long names, for blood alone: `Calcium [Mass/volume] in Serum or Plasma`.
_LOINC_TAIL = re.compile(
    r"\[[^]]*\] (?:in|of) (?:arterial |venous )?(?:serum|plasma|blood)"
    r"(?:,? (?:or )?(?:plasma|blood))*(?: by automated count)?$"
)
_LOINC = re.compile(r"\d{1,6}-\d")
BLOOD, UNKNOWN_SPECIMEN = "blood", "unknown_specimen"


class Rule(NamedTuple):
    """value * factor + offset is in the canonical unit; the factor is NaN where there is no way."""

    factor: float = 1.0
    offset: float = 0.0
    low: float = -float("inf")
    high: float = float("inf")
    fraction_below: float = -float("inf")


@cache
def built_in_terms(table: str) -> dict[str, Term]:
    return TypeAdapter(Terms).validate_python(data_file(table))


class Terminology:
    """The names of one table."""

    def __init__(self, table: str, options: ReadingOptions) -> None:
        self._table = table
        additions: dict[Any, dict[str, Term]] = options.terminology
        extra, built_in = additions.get(table, {}), built_in_terms(table)
        afresh = {
            snake_case(given)
            for given, term in extra.items()
            if _starts_afresh(built_in.get(snake_case(given)), term)
        }
        self.terms = {name: term for name, term in built_in.items() if name not in afresh}
        self._names: dict[str, str] = {}
        for name, term in self.terms.items():
            self._add_spellings(name, term)
        for given, term in extra.items():
            name = snake_case(given)
            if name not in afresh and (known := self._names.get(self._key(given))):
                name = name if _starts_afresh(self.terms[known], term) else known
            self.terms[name] = extended(self.terms.get(name), term)
            self._add_spellings(name, term)
        for name, term in self.terms.items():
            if term.becomes and term.becomes not in self.terms:
                raise InputError(f"terminology.{table}.{name}: there is no term '{term.becomes}'.")
        self._stated = {self._key(text) for term in extra.values() for text in term.synonyms}
        self._stated |= {self._key(given) for given in extra if snake_case(given) in afresh}
        self._specimens = Terminology("specimens", options) if table == "labs" else None
        self.find = lru_cache(maxsize=65536)(self._find)
        self.split = lru_cache(maxsize=65536)(self._split)
        self._assumed = {self.find(name): unit for name, unit in options.units.items()}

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

    def _split(self, header: str) -> tuple[str, str | None]:
        """The name and the unit in a header such as `Creatinine (umol/L)`."""
        return split_unit(header, self._units)

    def unit_in(self, given: str) -> str | None:
        """The unit that a known name carries, if it is one that converts."""
        name, unit = self.split(given)
        if unit is None or self._known(given):
            return None
        return (
            unit if normalize_unit(unit) in map(normalize_unit, self._units(name) or ()) else None
        )

    def _units(self, given: str) -> list[str] | None:
        if (name := self._known(given)) is None:
            return None
        return [self.terms[name].unit or "", *self.terms[name].convert]

    def _find(self, given: str, code: str | None = None, specimen: str | None = None) -> str:
        """The term that a row means; an unknown name stays, in snake case.

        For a laboratory test, its LOINC code and its specimen overrule its name.
        """
        named = self._known(given) or (self.unit_in(given) and self._known(self.split(given)[0]))
        coded = self._known(code) if code else None
        if self._specimens is None:
            return named or coded or snake_case(given.strip() or code or "")
        if coded and _LOINC.fullmatch(code or "") and self._key(given) not in self._stated:
            named = coded
        name = named or coded or snake_case(given.strip() or code or "")
        term, is_built_in = self.terms.get(name), name in built_in_terms("labs")
        in_name = None if self._known(given) else self._specimens.specimen(given, shortest=3)
        fluids = [self._specimens.specimen(text) for text in (specimen, code) if text]
        fluid = next((each for each in (*fluids, in_name) if each not in (None, BLOOD)), None)
        unrecognized = specimen and not fluids[0] and not is_unknown(specimen)
        if not fluid and unrecognized and is_built_in and not coded:
            fluid = UNKNOWN_SPECIMEN
        if not (fluid and name):
            return name
        apart = f"{name}_in_{fluid}"
        if term is None:
            return name if in_name == fluid else apart
        return apart if is_built_in or apart in self.terms else name

    def specimen(self, given: str, shortest: int = 2) -> str | None:
        """In the terminology of specimens: by the whole text, or else by one of its words."""
        if whole := self._known(given):
            return whole
        words = [word for word in snake_case(given).split("_") if len(word) >= shortest]
        found = {self._known(word) for word in words}
        return next((name for name in sorted(self.terms, key=BLOOD.__eq__) if name in found), None)

    def knows(self, given: str) -> bool:
        """Whether a name or a code means one of the terms."""
        return self.find(given) in self.terms

    def canonical(self, given: str, code: str | None = None, specimen: str | None = None) -> str:
        """The name under which results end up."""
        name = self.find(given, code, specimen)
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
        limits = self.terms[term.becomes or name].range or (Rule().low, Rule().high)
        known = {normalize_unit(other): factor for other, factor in term.convert.items()}
        if not term.becomes:
            known |= dict.fromkeys((None, normalize_unit(term.unit)), (1.0, 0.0))
        has_unit = term.unit is not None or term.becomes
        rule = Rule(*known.get(unit, (float("nan") if has_unit else 1.0, 0.0)), *limits)
        if term.fraction_below and unit in (None, "%"):
            return rule._replace(fraction_below=term.fraction_below)
        return rule


def _starts_afresh(built_in: Term | None, extra: Term) -> bool:
    """A study that defined a term before periop did keeps its own definition."""
    is_new = built_in is not None and built_in.since > 1
    return not extra.built_in or (is_new and extra.unit is not None)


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
    return Terminology(table, ReadingOptions.model_validate_json(additions))


def terminology(table: str, options: ReadingOptions | None = None) -> Terminology:
    """The names of a table such as `labs`, or of `sex`, with the study's additions."""
    if options is None or not (options.terminology or options.units):
        return _terminology(table, "{}")
    return _terminology(table, options.model_dump_json(include={"terminology", "units"}))
