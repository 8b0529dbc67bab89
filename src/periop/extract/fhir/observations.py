"""Observations: the signal, the specimen, and those that are facts of a case."""

import re
from typing import Any

from periop.core.errors import InputError
from periop.extract.fhir.elements import Resource, best_name, loincs_of, names_of
from periop.extract.terms.meanings import meanings
from periop.extract.terms.samples import named_fluid
from periop.extract.terms.terminology import terminology
from periop.extract.terms.units import normalize_unit

BODY_CODES = {"8302-2": "height", "29463-7": "weight", "3141-9": "weight", "39156-5": "bmi"}

# Not "arterial" alone: a cuff gives a mean arterial pressure too. 77938009 is SNOMED CT's
# "Arterial pressure monitoring, invasive method".
_INVASIVE = re.compile(
    r"(?i)(?<!non)(?<!non[ -])invasive|intra-?arterial|arterial (line|cath)"
    r"|\b(art|abp|ibp|a-line|77938009)\b"
)
_BY_CUFF = re.compile(r"(?i)non[ -]?invasive|\bni?bp\b|cuff")


def signal_of(part: Resource, whole: Resource) -> str | None:
    """As `best_name`, but a pressure is arterial if any code, name or method says so."""
    vitals, concept = terminology("vitals"), part.get("code")
    signal = best_name("vitals", concept)
    if signal is None or not (name := vitals.find(signal)).endswith("_cuff"):
        return signal
    arterial = name.removesuffix("_cuff")
    concepts = concept, whole.get("code"), whole.get("method"), whole.get("bodySite")
    words = " | ".join(name for each in concepts for name in names_of(each))
    is_coded = arterial in map(vitals.find, loincs_of(concept))
    is_said = _INVASIVE.search(words) and not _BY_CUFF.search(words)
    return arterial if is_coded or is_said else signal


def specimen_of(sample: Resource, reference: Any, concept: Any, code: str | None) -> str | None:
    """The type of the Specimen; else a fluid that the reference or the test's own names give."""
    if kinds := names_of(sample.get("type")):
        return " ".join(dict.fromkeys(kinds))
    display = (reference or {}).get("display")  # often only a number
    if display and terminology("specimens").specimen(display):
        return str(display)
    return named_fluid(names_of(concept), code)


def in_own_unit(column: str, value: str, unit: str | None) -> str:
    """A weight in kg or a height in cm."""
    factors = meanings("cases")[column].factors
    if not unit:
        return value
    if (factor := factors.get(normalize_unit(unit.replace("[stone_av]", "st")) or "")) is None:
        units = ", ".join(factors)
        raise InputError(f"Observations of {column} need a unit of: {units}.")
    bound, number = re.split(r"(?<=^[<>])=?|^(?![<>])", value, maxsplit=1)
    return f"{bound}{float(number) * factor}"
