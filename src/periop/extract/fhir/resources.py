"""FHIR R4 resources as the extract's tables, in memory and still as text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import polars as pl

from periop.core.errors import InputError
from periop.core.progress import note
from periop.extract.columns import loose
from periop.extract.fhir.doses import dose_of, drug_of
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
    loincs_of,
    names_of,
    period_of,
    place_of,
    system_of,
    value_of,
    with_a_day,
)
from periop.extract.fhir.observations import BODY_CODES, in_own_unit, signal_of, specimen_of
from periop.extract.fhir.stays import disposition_of, first_day_of, stay_of
from periop.extract.records import NEVER_FOLLOWED

DEEPEST_BUNDLE = 10

_CASE = "case_id patient_id encounter_id start end admitted discharged died_in_hospital class"
FHIR_COLUMNS = {
    "patients": "patient_id birth_date sex died followed_until",
    "encounters": f"{_CASE} type",
    "cases": f"{_CASE} procedure procedure_name category",
    "labs": "patient_id time reported test code specimen value unit location department",
    "vitals": "case_id time signal code value unit",
    "drugs": "case_id time drug dose unit stop",
    "diagnoses": "patient_id encounter_id code system time poa",
    "procedures": "case_id code system",
    "events": "patient_id time event",
}
# The same readings and doses again, for a study whose cases are encounters.
ENCOUNTER_COLUMNS = {f"encounter_{table}": FHIR_COLUMNS[table] for table in ("vitals", "drugs")}
_TYPES = (
    "Patient", "Encounter", "Procedure", "Observation", "Condition", "MedicationAdministration",
    "Medication", "Specimen",
)  # fmt: skip
_VOID = {"entered-in-error", "cancelled", "canceled", "not-done", "refuted"}
_NOT_YET = {"preparation", "planned", "proposed", "scheduled", "draft"}
# These are settled before an operation, so one dated its day is not a later fact.
_KNOWN_BEFOREHAND = {"asa", *BODY_CODES.values()}
_ASA_NAMES = ("asaphysicalstatus", "asaclass", "americansocietyofanesthesiologists")
_AROUND_A_CASE = timedelta(days=2)


def fhir_tables(
    documents: Iterable[Any],
    columns: Iterable[str] = ("asa", "height", "weight", "bmi"),
    *,
    planned: bool = False,
    by_encounter: bool = False,
) -> dict[str, pl.DataFrame]:
    """Every table, and `encounters`, from bundles, resources or lists of them.

    A Procedure is a case unless it is part of another. Each of `columns` that cases lack is filled
    from the patient's latest Observation of that name or code by the end of the case.
    `planned` makes cases of Procedures in preparation too, for a risk that is wanted beforehand.
    `by_encounter` adds the tables of `ENCOUNTER_COLUMNS`.
    """
    reader = _Reader(columns, planned, by_encounter)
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
    def __init__(self, columns: Iterable[str], planned: bool, by_encounter: bool) -> None:
        self.left_out = _VOID if planned else _VOID | _NOT_YET
        self.columns = FHIR_COLUMNS | (ENCOUNTER_COLUMNS if by_encounter else {})
        taken = {*FHIR_COLUMNS["cases"].split(), "age", "sex"}
        self.wanted = {loose(name): name for name in columns if name not in taken}
        self.resources: dict[str, dict[tuple[str, str], Resource]] = {kind: {} for kind in _TYPES}
        self.ids_by_url: dict[str, str] = {}
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.cases_by_patient: dict[str | None, list[Row]] = defaultdict(list)
        self.referable: dict[tuple[str, str | None], Resource] = {}
        self.unrecognized_dispositions = 0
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
        self.referable = {
            (kind, resource["id"]): resource
            for kind in _TYPES[len(steps) :]
            for resource in self.resources[kind].values()
        }
        for kind, step in zip(_TYPES, steps, strict=False):
            for resource in self.resources[kind].values():
                try:
                    if not self.left_out & {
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
        self._settle_deaths()
        found = [
            name for name in self.wanted.values() if any(name in row for row in self.rows["cases"])
        ]
        return {
            table: _frame(self.rows[table], names.split() + (found if table == "cases" else []))
            for table, names in self.columns.items()
        }

    def _link(self, reference: dict[str, Any] | None) -> str | None:
        if text := (reference or {}).get("reference"):
            return self.ids_by_url.get(text) or id_in(text)
        return (reference or {}).get("identifier", {}).get("value")

    def _target(self, kind: str, holder: Resource, reference: dict[str, Any] | None) -> Resource:
        """The Medication or Specimen that `holder` refers to; empty if it was not exported."""
        link = self._link(reference)
        if link and link.startswith("#"):
            return next(
                (own for own in holder.get("contained", ()) if own.get("id") == link[1:]), {}
            )
        return self.referable.get((kind, link), {})

    def _settle_deaths(self) -> None:
        """A stay that ended in death dates it, in an export that otherwise dates its deaths."""
        if self.unrecognized_dispositions:
            note(
                f"{self.unrecognized_dispositions:,} encounters have a discharge disposition that "
                "periop does not know. Only a date of death can tell how they ended."
            )
        if not any(patient["died"] for patient in self.rows["patients"]):
            return  # or these few dates would pass for a register of deaths
        fatal = {
            stay["patient_id"]: stay["discharged"]
            for stay in self.rows["encounters"]
            if stay["died_in_hospital"]
        }
        for patient in self.rows["patients"]:
            if not patient["died"] and (died := fatal.get(patient["patient_id"])):
                patient |= {"died": died, "followed_until": None}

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
        stay = stay_of(encounter)
        self.stays[encounter["id"]], self.encounters[encounter["id"]] = stay, encounter
        self.unrecognized_dispositions += disposition_of(encounter) == (True, None)
        patient = self._link(encounter.get("subject"))
        self.rows["encounters"].append(first_day_of(encounter, stay) | {"patient_id": patient})

    def _procedure(self, procedure: Resource) -> None:
        patient, concept = self._link(procedure.get("subject")), procedure.get("code")
        start, end = map(with_a_day, period_of(procedure, "performed"))
        parents = [self._link(part) for part in procedure.get("partOf", ())]
        if (event := best_name("events", concept)) and is_known("events", event):
            if procedure.get("status") not in _NOT_YET:
                self.rows["events"].append({"patient_id": patient, "time": start, "event": event})
            return
        self.rows["procedures"] += [
            {"case_id": case_id, "code": coding.get("code"), "system": system_of(coding) or None}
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
            "end": None if end == start and "T" in (end or "") else end,
            "procedure": next(iter(codes_of(concept) + names), None),
            "procedure_name": next(iter(names), None),
            "category": next(iter(codes_of(procedure.get("category"))), None),
        }
        case["span"] = as_instant(start), as_instant(end or start)
        self.rows["cases"].append(case)
        self.cases_by_patient[patient].append(case)

    def _add_to_cases(self, table: str, resource: Resource, row: Row) -> None:
        """A reading or a dose is of the cases that it is part of, else those near it in time."""
        cases = self.cases_by_patient[self._link(resource.get("subject"))]
        parents = {self._link(part) for part in resource.get("partOf", ())}
        at = as_instant(row["time"])
        owners = [case for case in cases if case["case_id"] in parents] or [
            case
            for case in cases
            if not (at and all(case["span"]))
            or max(case["span"][0] - at, at - case["span"][1]) <= _AROUND_A_CASE
        ]
        self.rows[table] += [row | {"case_id": case["case_id"]} for case in owners]
        if f"encounter_{table}" in self.columns:
            stay = self._link(resource.get("encounter") or resource.get("context"))
            self.rows[f"encounter_{table}"].append(row | {"case_id": stay})

    def _observation(self, observation: Resource) -> None:
        patient = self._link(observation.get("subject"))
        start, end = period_of(observation, "effective")
        time = end or start or observation.get("issued")
        categories = codes_of(observation.get("category"))
        for part in (observation, *observation.get("component", ())):
            value, unit = value_of(part)
            if value is None:
                continue
            concept, signal = part.get("code"), signal_of(part, observation)
            test, code = best_name("labs", concept), loinc_of(concept)
            is_column = self._fill_column(patient, concept, value, unit, time)
            if BODY_CODES.keys() & loincs_of(concept) or not (signal and test):
                continue
            if "vital-signs" in categories or (not categories and is_known("vitals", signal)):
                reading = {"time": time, "signal": signal, "value": value, "unit": unit}
                # The study's terminology may know a code that periop does not.
                reading["code"] = None if is_known("vitals", signal) else code
                self._add_to_cases("vitals", observation, reading)
            elif (
                "laboratory" in categories
                or is_known("labs", test)
                or not (categories or is_column)
            ):
                reference = observation.get("specimen")
                sample = self._target("Specimen", observation, reference)
                self.rows["labs"].append({
                    "patient_id": patient, "time": time, "reported": observation.get("issued"),
                    "test": test, "code": code, "value": value, "unit": unit,
                    "specimen": specimen_of(sample, reference, concept, code),
                    **place_of(self.encounters.get(self._link(observation.get("encounter"))), time),
                })  # fmt: skip

    def _fill_column(
        self, patient: str | None, concept: Any, value: str, unit: str | None, time: str | None
    ) -> bool:
        """Whether the observation is one of the wanted columns."""
        keys = [loose(name) for name in names_of(concept)]
        keys += [BODY_CODES.get(code, "") for code in loincs_of(concept)]
        keys += ["asa" for key in keys if key.startswith(_ASA_NAMES)]
        if not (key := next((key for key in keys if key in self.wanted), None)):
            return False
        if key in ("height", "weight"):
            value = in_own_unit(key, value, unit)
        if time and "T" not in time and key not in _KNOWN_BEFOREHAND:
            time += "T23:59:59"
        at = as_instant(time) or datetime.min.replace(tzinfo=UTC)
        for case in self.cases_by_patient[patient]:
            if self.observed_at.get((case["case_id"], key), at) <= at <= (case["span"][1] or at):
                self.observed_at[case["case_id"], key] = at
                case[self.wanted[key]] = value
        return True

    def _condition(self, condition: Resource) -> None:
        codings = codings_of(condition.get("code"))
        icd = [
            coding for coding in codings if "icd" in f"{coding.get('system')} {system_of(coding)}"
        ]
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
                "system": system_of(coding) or None,
                "time": condition.get("recordedDate") or period_of(condition, "onset")[0],
                "poa": next(iter(flags), None),
            }
            for coding in icd or codings[:1]
        ]

    def _administration(self, administration: Resource) -> None:
        start, stop = period_of(administration, "effective")
        dose, unit = dose_of(administration.get("dosage", {}))
        drug = drug_of(administration, partial(self._target, "Medication", administration))
        row = {"time": start, "drug": drug, "dose": dose, "unit": unit, "stop": stop}
        self._add_to_cases("drugs", administration, row)


def _updated(resource: Resource) -> str:
    meta = resource.get("meta")
    return str(meta.get("lastUpdated", "")) if isinstance(meta, dict) else ""


def _frame(rows: list[Row], columns: list[str]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            name: [None if row.get(name) is None else str(row[name]) for row in rows]
            for name in columns
        },
        dict.fromkeys(columns, pl.String),
    )
