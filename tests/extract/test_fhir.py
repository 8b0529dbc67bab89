from datetime import datetime

import pytest

from periop.core.errors import InputError
from periop.extract.fhir.resources import fhir_tables
from periop.extract.options import ReadingOptions
from periop.extract.reading import read_records

SUBJECT = {"subject": {"reference": "urn:uuid:1111"}}


def concept(code, system="http://loinc.org"):
    return {"coding": [{"system": system, "code": code}]}


def observation(code, value, unit, time="2024-06-01T07:00:00Z", **rest):
    quantity = {"value": value, "unit": unit} | rest.pop("quantity", {})
    return (
        SUBJECT
        | {
            "resourceType": "Observation",
            "status": "final",
            "code": concept(code),
            "effectiveDateTime": time,
            "valueQuantity": quantity,
        }
        | rest
    )


def bundle(*resources):
    patient = {"resourceType": "Patient", "id": "p", "gender": "female", "birthDate": "1954-06-01"}
    operation = SUBJECT | {
        "resourceType": "Procedure",
        "id": "op",
        "status": "completed",
        "code": concept("80146002", "http://snomed.info/sct"),
        "performedPeriod": {
            "start": "2024-06-01T10:00:00+02:00",
            "end": "2024-06-01T12:00:00+02:00",
        },
    }
    entries = [{"resource": each} for each in (*resources, operation)]
    return {
        "resourceType": "Bundle",
        "entry": [*entries, {"fullUrl": "urn:uuid:1111", "resource": patient}],
    }


def records(*resources, **settings):
    tables = fhir_tables([bundle(*resources)], **settings)
    del tables["encounters"]
    return read_records(tables, ReadingOptions())[0]


def test_a_bundle_becomes_a_case_with_its_results():
    found = records(
        observation("14682-9", 176.8, "umol/L", issued="2024-06-01T07:30:00Z"),
        observation("1988-5", 5, "mg/L", quantity={"comparator": "<"}),
        observation("2823-3", 9, "mmol/L", status="entered-in-error"),
    )
    [case] = found.cases.to_dicts()
    assert (case["patient_id"], case["sex"], round(case["age"])) == ("p", "female", 70)
    assert (case["start"], case["procedure"]) == (datetime(2024, 6, 1, 8), "80146002")
    assert found.labs.select("test", "value", "censored").rows() == [
        ("crp", 5, -1),
        ("creatinine", pytest.approx(2), 0),
    ]
    assert found.labs["known_at"][1] == datetime(2024, 6, 1, 7, 30)


def test_vital_signs_drugs_and_codes():
    pressure = observation("85354-9", None, "", "2024-06-01T09:00:00Z")
    pressure["component"] = [
        {"code": concept("8480-6"), "valueQuantity": {"value": 120, "unit": "mm[Hg]"}},
        {"code": {"text": "map"}, "valueQuantity": {"value": 80, "unit": "mmHg"}},
    ]
    found = records(
        pressure,
        observation("8867-4", 70, "/min", "2023-01-01T09:00:00Z"),
        SUBJECT
        | {
            "resourceType": "MedicationAdministration",
            "medicationCodeableConcept": {"text": "Noradrenaline"},
            "effectivePeriod": {"start": "2024-06-01T09:00:00Z", "end": "2024-06-01T09:30:00Z"},
            "dosage": {"rateQuantity": {"value": 4, "unit": "ug/min"}},
        },
        SUBJECT
        | {
            "resourceType": "Condition",
            "code": concept("I50.9", "http://hl7.org/fhir/sid/icd-10-cm"),
        },
        SUBJECT
        | {
            "resourceType": "Condition",
            "code": concept("I21", "http://hl7.org/fhir/sid/icd-10"),
            "verificationStatus": concept("refuted"),
        },
    )
    assert sorted(found.vitals.select("case_id", "signal", "value").rows()) == [
        ("op", "map", 80),
        ("op", "sbp_cuff", 120),
    ]
    assert found.drugs.select("drug", "dose", "stop").rows() == [
        ("norepinephrine", 4, datetime(2024, 6, 1, 9, 30))
    ]
    assert found.diagnoses.select("code", "system").rows() == [("I509", "icd10")]


def test_columns_come_from_the_last_observation_before_the_end():
    found = records(
        observation("29463-7", 220, "[lb_av]", "2024-05-30T00:00:00Z"),
        observation("29463-7", 80, "kg", "2020-01-01T00:00:00Z"),
        observation("29463-7", 60, "kg", "2024-06-05T00:00:00Z"),
        SUBJECT
        | {"resourceType": "Observation", "code": {"text": "ASA class"}, "valueString": "IIIE"},
        SUBJECT | {"resourceType": "Observation", "code": {"text": "Smoker"}, "valueBoolean": True},
        columns=["weight", "asa", "smoker", "height"],
    )
    assert found.cases.select("weight", "asa", "smoker").row(0) == (
        pytest.approx(99.79, abs=0.01),
        3,
        True,
    )
    assert found.labs.is_empty()


def test_the_latest_version_of_a_resource_counts():
    new = observation("2823-3", 4, "mmol/L", id="k", meta={"lastUpdated": "2024-06-02T00:00:00Z"})
    old = observation("2823-3", 7, "mmol/L", id="k", meta={"lastUpdated": "2024-06-01T00:00:00Z"})
    assert records(new, old).labs["value"].to_list() == [4]


def test_wrong_shapes_are_refused_by_name():
    with pytest.raises(InputError, match="Observation/k is not valid FHIR"):
        records(observation("2823-3", 4, "", id="k", valueQuantity="4"))
    nested = {}
    for _ in range(30):
        nested = {"resourceType": "Bundle", "entry": [{"resource": nested}]}
    with pytest.raises(InputError, match="nested at most"):
        fhir_tables([nested])


def test_a_result_takes_its_place_from_its_encounter():
    intensive = {"location": {"display": "ICU"}, "period": {"start": "2024-06-01T09:00:00Z"}}
    stay = SUBJECT | {"resourceType": "Encounter", "id": "stay", "class": {"code": "IMP"}}
    stay |= {"location": [intensive], "serviceType": {"text": "Surgery"}}
    during = {"encounter": {"reference": "Encounter/stay"}}
    found = records(
        stay,
        observation("2823-3", 4, "mmol/L", "2024-05-01T07:00:00Z"),
        observation("2823-3", 4, "mmol/L", "2024-06-01T07:00:00Z", **during),
        observation("2823-3", 4, "mmol/L", "2024-06-01T13:00:00Z", **during),
    )
    assert found.labs.select("location", "department").rows() == [
        (None, None),
        ("ward", "surgery"),
        ("icu", "surgery"),
    ]
