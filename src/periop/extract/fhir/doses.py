"""MedicationAdministrations: which drug was given, and how much."""

from collections.abc import Callable
from typing import Any

from periop.extract.fhir.elements import Resource, best_name, is_known, quantity_of
from periop.extract.terms.units import normalize_unit

Finder = Callable[[Any], Resource]  # from a reference to its Medication, which may be empty
Amount = tuple[str | None, str | None]


def drug_of(administration: Resource, medication_at: Finder) -> str | None:
    """A name that periop knows, wherever the resources give one; else the first that they give."""
    reference = administration.get("medicationReference") or {}
    medication = medication_at(reference)
    ingredients = [
        best_name("drugs", each.get("itemCodeableConcept"))
        or best_name("drugs", medication_at(each.get("itemReference")).get("code"))
        or each.get("itemReference", {}).get("display")
        for each in medication.get("ingredient", ())
        if each.get("isActive", True)
    ]
    given = (
        best_name("drugs", administration.get("medicationCodeableConcept")),
        reference.get("display"),
        best_name("drugs", medication.get("code")),
        " / ".join(filter(None, ingredients)),
    )
    names = [name for name in given if name]
    return next((name for name in names if is_known("drugs", name)), next(iter(names), None))


def dose_of(dosage: dict[str, Any]) -> Amount:
    """The rate if there is one, unless that is the pump's and the dose is the drug's own."""
    dose, rate = quantity_of(dosage.get("dose", {})), _rate(dosage)
    if rate[0] is None:
        return dose
    is_the_pumps = _is_volume(rate[1]) and not _is_volume(dose[1])
    return dose if dose[0] is not None and dose[1] and is_the_pumps else rate


def _rate(dosage: dict[str, Any]) -> Amount:
    if not (ratio := dosage.get("rateRatio")):
        return quantity_of(dosage.get("rateQuantity") or {})
    amount, unit = quantity_of(ratio.get("numerator", {}))
    time, per = quantity_of(ratio.get("denominator", {}))
    if amount is None or not (unit and per and float(time or 1)):
        return None, None
    return str(float(amount) / float(time or 1)), f"{unit}/{per}"


def _is_volume(unit: str | None) -> bool:
    return (normalize_unit(unit) or "").partition("/")[0] in ("mL", "L")
