"""FHIR R4 resources as the extract's tables, in memory and still as text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from periop.errors import InputError
from periop.extract.columns import loose
from periop.extract.fhir.elements import (
    Resource,
    Row,
    as_instant,
    best_name,
    codes_of,
    codings_of,
    id_in,
    is_known,
    loinc_of,
    names_of,
    period_of,
    place_of,
    quantity_of,
    value_of,
)

# For someone who died on an unknown day: no window is covered, so the outcome is unknown.
NEVER_FOLLOWED = "1900-01-01"
DEEPEST_BUNDLE = 10

_CASE = "case_id patient_id encounter_id start end admitted discharged died_in_hospital class"
FHIR_COLUMNS = {
    "patients": "patient_id birth_date sex died followed_until",
    "encounters": f"{_CASE} type",
    "cases": f"{_CASE} procedure procedure_name category",
    "labs": "patient_id time reported test code value unit location department",
    "vitals": "case_id time signal value unit",
    "drugs": "case_id time drug dose unit stop",
    "diagnoses": "patient_id encounter_id code system time poa",
    "procedures": "case_id code system",
    "events": "patient_id time event",
}
_TYPES = (
    "Patient",
    "Encounter",
    "Procedure",
    "Observation",
    "Condition",
    "MedicationAdministration",
)
_VOID = {"entered-in-error", "cancelled", "not-done", "refuted"}
_BODY_CODES = {"8302-2": "height", "29463-7": "weight", "39156-5": "bmi"}
_BODY_UNITS = {
    "height": {"cm": 1, "m": 100, "[in_i]": 2.54, "in": 2.54},
    "weight": {"kg": 1, "g": 0.001, "[lb_av]": 0.45359237, "lb": 0.45359237, "lbs": 0.45359237},
}
_ASA_NAMES = ("asaphysicalstatus", "asaclass", "americansocietyofanesthesiologists")
_AROUND_A_CASE = timedelta(days=2)


def fhir_tables(
    documents: Iterable[Any], columns: Iterable[str] = ("asa", "height", "weight", "bmi")
) -> dict[str, pl.DataFrame]:
    """Every table, and `encounters`, from bundles, resources or lists of them.

    A Procedure is a case unless it is part of another. Each of `columns` that cases lack is filled
    from the patient's latest Observation of that name or code by the end of the case.
    """
    reader = _Reader(columns)
    for document in documents:
        for url, resource in _resources(document, "", 0):
            reader.add(url, resource)
    return reader.tables()


def _resources(node: Any, url: Any, depth: int) -> Iterator[tuple[str, Resource]]:
    if depth > DEEPEST_BUNDLE:
        raise InputError(f"Bundles may be nested at most {DEEPEST_BUNDLE} deep.")
    if isinstance(node, list):
        for item in node:
            yield from _resources(item, "", depth + 1)
    elif not isinstance(node, dict):
        return
    elif "resourceType" not in node:  # a bundle's entry, or a list under `data`
        yield from _resources(
            node.get("resource") or node.get("data"), node.get("fullUrl"), depth + 1
        )
    elif node["resourceType"] == "Bundle":
        yield from _resources(node.get("entry"), "", depth)
    else:
        yield str(url or ""), node


class _Reader:
    def __init__(self, columns: Iterable[str]) -> None:
        taken = {*FHIR_COLUMNS["cases"].split(), "age", "sex"}
        self.wanted = {loose(name): name for name in columns if name not in taken}
        self.resources: dict[str, dict[tuple[str, str], Resource]] = {kind: {} for kind in _TYPES}
        self.ids_by_url: dict[str, str] = {}
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.cases_by_patient: dict[str | None, list[Row]] = defaultdict(list)
        self.stays: dict[str, Row] = {}
        self.encounters: dict[str | None, Resource] = {}
        self.observed_at: dict[tuple[str, str], datetime] = {}

    def add(self, url: str, resource: Resource) -> None:
        """Keep the last version of each resource."""
        if (kind := resource["resourceType"]) not in _TYPES:
            return
        same_kind = self.resources[kind]
        identifier = str(resource.get("id") or id_in(url) or f"{kind}-{len(same_kind) + 1}")
        if url:
            self.ids_by_url[url] = identifier
        key = identifier, str(resource.get("subject"))
        if _updated(resource) >= _updated(same_kind.get(key, {})) or not _updated(resource):
            same_kind[key] = resource | {"id": identifier}

    def tables(self) -> dict[str, pl.DataFrame]:
        steps = (
            self._patient, self._encounter, self._procedure, self._observation, self._condition,
            self._administration,
        )  # fmt: skip
        for kind, step in zip(_TYPES, steps, strict=True):
            for resource in self.resources[kind].values():
                try:
                    if not _VOID & {
                        resource.get("status"),
                        *codes_of(resource.get("verificationStatus")),
                    }:
                        step(resource)
                except InputError:
                    raise
                except (AttributeError, KeyError, TypeError, ValueError):
                    raise InputError(
                        f"{kind}/{resource['id'][:64]} is not valid FHIR R4: an element has the "
                        "wrong type. Check it with a FHIR validator."
                    ) from None
        found = [
            name for name in self.wanted.values() if any(name in row for row in self.rows["cases"])
        ]
        return {
            table: _frame(self.rows[table], names.split() + (found if table == "cases" else []))
            for table, names in FHIR_COLUMNS.items()
        }

    def _link(self, reference: dict[str, Any] | None) -> str | None:
        if text := (reference or {}).get("reference"):
            return self.ids_by_url.get(text) or id_in(text)
        return (reference or {}).get("identifier", {}).get("value")

    def _patient(self, patient: Resource) -> None:
        born, died = patient.get("birthDate"), patient.get("deceasedDateTime")
        undated = patient.get("deceasedBoolean") or (died and len(died) < len("2020-01-01"))
        self.rows["patients"].append({
            "patient_id": patient["id"],
            "birth_date": born and born + {4: "-07-01", 7: "-15"}.get(len(born), ""),
            "sex": None if patient.get("gender") == "unknown" else patient.get("gender"),
            "died": None if undated else died,
            "followed_until": NEVER_FOLLOWED if undated else None,
        })  # fmt: skip

    def _encounter(self, encounter: Resource) -> None:
        period = encounter.get("period", {})
        disposition = codes_of(encounter.get("hospitalization", {}).get("dischargeDisposition"))
        stay = {
            "encounter_id": encounter["id"],
            "admitted": period.get("start"),
            "discharged": period.get("end"),
            "died_in_hospital": bool({"exp", "20"} & set(disposition)) if disposition else None,
            "class": encounter.get("class", {}).get("code"),
        }
        self.stays[encounter["id"]], self.encounters[encounter["id"]] = stay, encounter
        self.rows["encounters"].append(stay | {
            "case_id": encounter["id"],
            "patient_id": self._link(encounter.get("subject")),
            "start": period.get("start"),
            "end": period.get("end"),
            "type": next(iter(codes_of(encounter.get("type"))), None),
        })  # fmt: skip

    def _procedure(self, procedure: Resource) -> None:
        patient, concept = self._link(procedure.get("subject")), procedure.get("code")
        start, end = period_of(procedure, "performed")
        parents = [self._link(part) for part in procedure.get("partOf", ())]
        if (event := best_name("events", concept)) and is_known("events", event):
            self.rows["events"].append({"patient_id": patient, "time": start, "event": event})
            return
        self.rows["procedures"] += [
            {"case_id": case_id, "code": coding.get("code"), "system": _system(coding)}
            for case_id in parents or [procedure["id"]]
            for coding in codings_of(concept)
        ]
        if parents:
            return
        patient = patient or f"Procedure/{procedure['id']}"  # counted as not in patients
        encounter = self._link(procedure.get("encounter"))
        names = names_of(concept)
        case = self.stays.get(encounter or "", {}) | {
            "case_id": procedure["id"],
            "patient_id": patient,
            "encounter_id": encounter,
            "start": start,
            "end": end or procedure.get("performedDateTime"),
            "procedure": next(iter(codes_of(concept) + names), None),
            "procedure_name": next(iter(names), None),
            "category": next(iter(codes_of(procedure.get("category"))), None),
        }
        case["span"] = as_instant(start), as_instant(end or start)
        self.rows["cases"].append(case)
        self.cases_by_patient[patient].append(case)

    def _cases_around(self, resource: Resource, time: str | None) -> list[Row]:
        """The cases that a reading or a dose is part of, else those near it in time."""
        cases = self.cases_by_patient[self._link(resource.get("subject"))]
        parents = {self._link(part) for part in resource.get("partOf", ())}
        if named := [case for case in cases if case["case_id"] in parents]:
            return named
        at = as_instant(time)
        return [
            case
            for case in cases
            if not (at and all(case["span"]))
            or max(case["span"][0] - at, at - case["span"][1]) <= _AROUND_A_CASE
        ]

    def _observation(self, observation: Resource) -> None:
        patient = self._link(observation.get("subject"))
        start, end = period_of(observation, "effective")
        time = end or start or observation.get("issued")
        categories = codes_of(observation.get("category"))
        for part in (observation, *observation.get("component", ())):
            value, unit = value_of(part)
            if value is None:
                continue
            concept, signal = part.get("code"), best_name("vitals", part.get("code"))
            test = best_name("labs", concept)
            is_column = self._fill_column(patient, concept, value, unit, time)
            if loinc_of(concept) in _BODY_CODES or not (signal and test):
                continue
            if "vital-signs" in categories or (not categories and is_known("vitals", signal)):
                reading = {"time": time, "signal": signal, "value": value, "unit": unit}
                cases = self._cases_around(observation, time)
                self.rows["vitals"] += [reading | {"case_id": case["case_id"]} for case in cases]
            elif (
                "laboratory" in categories
                or is_known("labs", test)
                or not (categories or is_column)
            ):
                self.rows["labs"].append({
                    "patient_id": patient, "time": time, "reported": observation.get("issued"),
                    "test": test, "code": loinc_of(concept), "value": value, "unit": unit,
                    **place_of(self.encounters.get(self._link(observation.get("encounter"))), time),
                })  # fmt: skip

    def _fill_column(
        self, patient: str | None, concept: Any, value: str, unit: str | None, time: str | None
    ) -> bool:
        """Whether the observation is one of the wanted columns."""
        keys = [loose(name) for name in names_of(concept)]
        keys += [_BODY_CODES.get(loinc_of(concept) or "", "")]
        keys += ["asa" for key in keys if key.startswith(_ASA_NAMES)]
        if not (key := next((key for key in keys if key in self.wanted), None)):
            return False
        if key in _BODY_UNITS and unit:
            if unit not in _BODY_UNITS[key]:
                raise InputError(
                    f"Observations of {key} need a unit of: {', '.join(_BODY_UNITS[key])}."
                )
            value = str(float(value) * _BODY_UNITS[key][unit])
        at = as_instant(time) or datetime.min.replace(tzinfo=UTC)
        for case in self.cases_by_patient[patient]:
            if self.observed_at.get((case["case_id"], key), at) <= at <= (case["span"][1] or at):
                self.observed_at[case["case_id"], key] = at
                case[self.wanted[key]] = value
        return True

    def _condition(self, condition: Resource) -> None:
        codings = codings_of(condition.get("code"))
        icd = [coding for coding in codings if "icd" in coding.get("system", "")]
        flags = [
            extension.get("valueCode")
            or next(iter(codes_of(extension.get("valueCodeableConcept"))), None)
            for extension in condition.get("extension", ())
            if "onadmission" in loose(extension.get("url", ""))
        ]
        self.rows["diagnoses"] += [
            {
                "patient_id": self._link(condition.get("subject")),
                "encounter_id": self._link(condition.get("encounter")),
                "code": coding.get("code"),
                "system": _system(coding),
                "time": condition.get("recordedDate") or period_of(condition, "onset")[0],
                "poa": next(iter(flags), None),
            }
            for coding in icd or codings[:1]
        ]

    def _administration(self, administration: Resource) -> None:
        start, stop = period_of(administration, "effective")
        dosage = administration.get("dosage", {})
        rate = dosage.get("rateQuantity")
        dose, unit = quantity_of(rate or dosage.get("dose", {}))
        drug = best_name("drugs", administration.get("medicationCodeableConcept"))
        row = {
            "time": start,
            "drug": drug or administration.get("medicationReference", {}).get("display"),
            "dose": dose,
            "unit": unit,
            "stop": stop,
        }
        cases = self._cases_around(administration, start)
        self.rows["drugs"] += [row | {"case_id": case["case_id"]} for case in cases]


def _updated(resource: Resource) -> str:
    meta = resource.get("meta")
    return str(meta.get("lastUpdated", "")) if isinstance(meta, dict) else ""


def _system(coding: dict[str, Any]) -> str | None:
    """`icd-10-cm` from its URL; the reader shortens that to `icd10`."""
    system = coding.get("system")
    return "snomed" if "snomed" in (system or "") else system and id_in(system)


def _frame(rows: list[Row], columns: list[str]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            name: [None if row.get(name) is None else str(row[name]) for row in rows]
            for name in columns
        },
        dict.fromkeys(columns, pl.String),
    )
