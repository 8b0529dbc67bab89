"""The parts that FHIR resources share: references, concepts, times and values."""

import re
from datetime import UTC, datetime
from typing import Any

from periop.extract.terms.samples import best_loinc
from periop.extract.terms.terminology import terminology

Resource = dict[str, Any]
Row = dict[str, Any]

_OIDS = {
    "1": "loinc", "96": "snomed", "12": "cpt",
    "3": "icd10", "90": "icd10", "4": "icd10", "2": "icd9", "103": "icd9", "104": "icd9",
}  # fmt: skip
_OID = re.compile(r"(?:urn:oid:)?2\.16\.840\.1\.113883\.6\.(\d+)")
_NO_DAY = re.compile(r"\d{4}(-\d\d)?")
_SETTINGS = {"IMP": "ward", "AMB": "outpatient", "EMER": "emergency"}


def id_in(reference: str) -> str:
    """The id in `Patient/7/_history/2`, `https://host/Patient/7` or `urn:uuid:7`."""
    return reference.partition("/_history")[0].removeprefix("urn:uuid:").rpartition("/")[2]


def codings_of(concept: Any) -> list[dict[str, Any]]:
    concepts = concept if isinstance(concept, list) else [concept or {}]
    return [coding for each in concepts for coding in each.get("coding", ())]


def codes_of(concept: Any) -> list[str]:
    return [str(coding["code"]) for coding in codings_of(concept) if "code" in coding]


def names_of(concept: dict[str, Any] | None) -> list[str]:
    """What a concept is called, words before codes."""
    words = [
        (concept or {}).get("text"),
        *(coding.get("display") for coding in codings_of(concept)),
    ]
    return [str(name) for name in words if name] + codes_of(concept)


def is_known(table: str, name: str) -> bool:
    return terminology(table).knows(name)


def best_name(table: str, concept: dict[str, Any] | None) -> str | None:
    """periop's own name, else a known LOINC code or name, else the concept's words."""
    names = names_of(concept)
    own = [name for name in names if name in terminology(table).terms]
    known = (name for name in [*own, loinc_of(concept), *names] if name and is_known(table, name))
    return next(known, names[0] if names else None)


def system_of(coding: dict[str, Any]) -> str:
    """The last part of its URL, such as `icd-10-cm`, or a name for its OID; '' if it has none."""
    system = coding.get("system") or ""
    if oid := _OID.fullmatch(system):
        return _OIDS.get(oid[1], system)
    named = (name for name in ("snomed", "loinc") if name in system.lower())
    return next(named, None) or id_in(system.partition("|")[0].rstrip("/")).lower()


def loincs_of(concept: Any) -> list[str]:
    codings = codings_of(concept)
    return [str(each["code"]) for each in codings if "code" in each and system_of(each) == "loinc"]


def loinc_of(concept: Any) -> str | None:
    return best_loinc(loincs_of(concept))


def period_of(resource: Resource, name: str) -> tuple[str | None, str | None]:
    period = resource.get(f"{name}Period") or {}
    instant = resource.get(f"{name}DateTime") or resource.get(f"{name}Instant")
    return instant or period.get("start"), period.get("end")


def with_a_day(time: str | None) -> str | None:
    """FHIR allows a year or a month alone, which places nothing."""
    return None if _NO_DAY.fullmatch(time or "") else time


def as_instant(text: str | None) -> datetime | None:
    """For sorting rows into cases only; the tables keep the text."""
    try:
        time = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def place_of(encounter: Resource | None, time: str | None) -> Row:
    """Where the patient was at the time, else the encounter's setting; and under which service."""
    if encounter is None:
        return {}
    at, location = as_instant(time), _SETTINGS.get(encounter.get("class", {}).get("code"))
    for stay in encounter.get("location", ()):
        start, end = (as_instant(stay.get("period", {}).get(edge)) for edge in ("start", "end"))
        if at and (start or at) <= at <= (end or at):
            location = stay["location"].get("display", location)
    return {
        "location": location,
        "department": next(iter(names_of(encounter.get("serviceType"))), None),
    }


def quantity_of(quantity: dict[str, Any]) -> tuple[str | None, str | None]:
    value = quantity.get("value")
    text = None if value is None else f"{quantity.get('comparator', '')}{value}"
    is_ucum = "unitsofmeasure" in quantity.get("system", "")
    unit = quantity.get("code") if is_ucum else None
    return text, unit or quantity.get("unit") or quantity.get("code")


def value_of(observation: dict[str, Any]) -> tuple[str | None, str | None]:
    if "valueQuantity" in observation:
        return quantity_of(observation["valueQuantity"])
    if names := names_of(observation.get("valueCodeableConcept")):
        return names[0], None
    given = (observation.get(f"value{kind}") for kind in ("String", "Integer", "Boolean"))
    return next((str(value) for value in given if value is not None), None), None
