"""FHIR as hospitals export it: local codes, references, and times of any precision."""

import json
from datetime import datetime

import pytest

import periop
from periop.extract.fhir.resources import fhir_tables
from tests.extract.support import read_all
from tests.extract.test_fhir import SUBJECT, bundle, concept, observation, records

LOCAL = "http://example.org/local"
UCUM = "http://unitsofmeasure.org"
NUBC = "https://www.nubc.org/CodeSystem/PatDischargeStatus"


def stay(name, disposition=None, **patient):
    """One patient's admission from 1 to 10 January, with an operation on the 2nd."""
    subject = {"subject": {"reference": f"Patient/{name}"}}
    return [
        {"resourceType": "Patient", "id": name, "birthDate": "1950-01-01", **patient},
        subject | {
            "resourceType": "Encounter", "id": name, "class": {"code": "IMP"},
            "period": {"start": "2020-01-01T08:00:00", "end": "2020-01-10T12:00:00"},
            "hospitalization": {"dischargeDisposition": disposition},
        },
        subject | {
            "resourceType": "Procedure", "id": f"op-{name}", "status": "completed",
            "encounter": {"reference": f"Encounter/{name}"},
            "performedPeriod": {"start": "2020-01-02T08:00:00", "end": "2020-01-02T10:00:00"},
        },
    ]  # fmt: skip


def export(folder, *stays):
    (folder / "data").mkdir()
    lines = (json.dumps(resource) for resources in stays for resource in resources)
    (folder / "data/all.ndjson").write_text("\n".join(lines))
    return folder / "data"


def deaths(folder, *stays, outcome="{kind: death}"):
    export(folder, *stays)
    (folder / "study.yaml").write_text(
        "data: data\nsource: fhir\npredictors: [age]\nfollowed_until: 2021-01-01\n"
        f"outcomes: {{death: {outcome}}}"
    )
    return dict(periop.table(folder / "study.yaml").select("patient_id", "death").rows())


def test_a_disposition_is_death_life_or_unknown(tmp_path):
    dispositions = {
        "a": (concept("DIED", LOCAL), 1),
        "b": (concept("exp", "http://terminology.hl7.org/CodeSystem/discharge-disposition"), 1),
        "c": (concept("41", NUBC), 1),
        "d": (concept("9", LOCAL) | {"text": "Funeral home"}, 1),
        "e": ({"text": "Décédé"}, 1),
        "f": (concept("SKILLED NURSING FACILITY", LOCAL), 0),
        "g": (concept("07", NUBC), 0),
        "h": (concept("07", LOCAL), None),  # in Germany, death
        "i": (concept("30", NUBC) | {"text": "Still in hospital"}, None),
        "j": (None, None),
    }
    found = deaths(tmp_path, *(stay(name, given) for name, (given, _) in dispositions.items()))
    assert found == {name: label for name, (_, label) in dispositions.items()}


def test_an_unknown_disposition_never_overrules_a_date_of_death(tmp_path):
    found = deaths(
        tmp_path,
        stay("a", concept("ZZ", LOCAL), deceasedDateTime="2020-01-10"),
        stay("b", concept("ZZ", LOCAL), deceasedDateTime="2020-03-01"),
        stay("c", concept("home"), deceasedDateTime="2020-01-10"),
        stay("d", concept("exp"), deceasedBoolean=True),
        stay("e", concept("home"), deceasedBoolean=True),
        stay("f", concept("ZZ", LOCAL), deceasedBoolean=True),
    )
    assert found == {"a": 1, "b": 0, "c": 0, "d": 1, "e": 0, "f": None}


def test_death_within_a_horizon_uses_later_stays_and_is_unknown_without_a_day(tmp_path):
    readmitted = stay("b", concept("exp"))[1] | {
        "id": "again",
        "period": {"start": "2020-01-15T08:00:00", "end": "2020-01-20T08:00:00"},
    }
    found = deaths(
        tmp_path,
        stay("a", concept("home"), deceasedDateTime="2020-06-01"),
        [*stay("b", concept("home")), readmitted],
        stay("c", concept("home"), deceasedBoolean=True),
        outcome="{kind: death, within: 30d}",
    )
    assert found == {"a": 0, "b": 1, "c": None}


def test_an_encounter_as_a_case_is_its_first_day_with_its_readings(tmp_path):
    pulse = observation("8867-4", 70, "/min", "2020-01-01T09:00:00") | {
        "subject": {"reference": "Patient/a"},
        "encounter": {"reference": "Encounter/a"},
    }
    data = export(tmp_path, stay("a"), [pulse])
    tables, _ = read_all(data, source="fhir", source_tables={"cases": "FROM fhir_encounters"})
    assert tables["cases"].select("end", "discharged").rows() == [
        (datetime(2020, 1, 2, 8), datetime(2020, 1, 10, 12))
    ]
    assert tables["vitals"].select("case_id", "value").rows() == [("a", 70)]


def procedure(name, **elements):
    return SUBJECT | {"resourceType": "Procedure", "id": name, "status": "completed"} | elements


def test_an_operation_has_an_end_only_if_one_is_given_and_must_have_begun():
    noon = "2024-06-01T12:00:00Z"
    given = bundle(
        procedure("dated", performedDateTime="2024-06-01"),
        procedure("timed", performedDateTime=noon),
        procedure("instant", performedPeriod={"start": noon, "end": noon}),
        procedure("vague", performedDateTime="2024-06"),
        procedure("later", performedDateTime=noon, status="preparation"),
        procedure(
            "tube", performedDateTime=noon, status="preparation", code={"text": "Intubation"}
        ),
    )
    cases = fhir_tables([given])["cases"]
    assert cases.select("case_id", "start", "end").rows()[:-1] == [
        ("dated", "2024-06-01", None),
        ("timed", noon, None),
        ("instant", noon, None),
        ("vague", None, None),
    ]
    planned = fhir_tables([given], planned=True)
    assert "later" in planned["cases"]["case_id"] and planned["events"].is_empty()


def test_a_finding_dated_the_day_of_surgery_is_not_known_by_its_end():
    def dated(name, value):
        return observation("", value, "", "2024-06-01") | {"code": {"text": name}}

    cases = records(dated("ASA class", 3), dated("drains", 2), columns=["asa", "drains"]).cases
    assert cases["asa"][0] == 3 and "drains" not in cases.columns


def administration(dosage, **medication):
    period = {"start": "2024-06-01T09:00:00Z", "end": "2024-06-01T09:30:00Z"}
    kind = {"resourceType": "MedicationAdministration", "effectivePeriod": period}
    return SUBJECT | kind | {"dosage": dosage} | medication


def amount(value, unit):
    return {"value": value, "system": UCUM, "code": unit}


@pytest.mark.parametrize(
    "medication",
    [
        {"medicationReference": {"reference": "Medication/m", "display": "bag 7"}},
        {"medicationReference": {"reference": "Medication/mix"}},
        {
            "medicationReference": {"reference": "#own"},
            "contained": [
                {"resourceType": "Medication", "id": "own", "code": {"text": "Levophed"}}
            ],
        },
        {"medicationReference": {"reference": "Medication/absent", "display": "Noradrenaline"}},
    ],
)
def test_a_drug_is_found_behind_a_reference(medication):
    named = {"resourceType": "Medication", "id": "m", "code": {"text": "Norepinephrine"}}
    ingredients = [
        {"itemCodeableConcept": {"text": "Saline"}, "isActive": False},
        {"itemReference": {"reference": "Medication/m"}},
    ]
    mix = {"resourceType": "Medication", "id": "mix", "ingredient": ingredients}
    found = records(administration({"dose": amount(8, "ug")}, **medication), named, mix)
    assert found.drugs.select("drug", "dose").rows() == [("norepinephrine", 8)]


@pytest.mark.parametrize(
    ("dosage", "expected"),
    [
        (
            {"rateRatio": {"numerator": amount(8, "ug"), "denominator": amount(2, "min")}},
            "4.0 ug/min",
        ),
        ({"dose": amount(0.1, "ug/kg/min"), "rateQuantity": amount(6, "mL/h")}, "0.1 ug/kg/min"),
        ({"dose": amount(120, "ug"), "rateQuantity": amount(4, "ug/min")}, "4 ug/min"),
        ({"dose": amount(9, "ug"), "rateRatio": {"numerator": amount(8, "ug")}}, "9 ug"),
    ],
)
def test_a_rate_may_be_a_ratio_and_the_pumps_rate_is_not_the_dose(dosage, expected):
    given = administration(dosage, medicationCodeableConcept={"text": "Norepinephrine"})
    assert " ".join(fhir_tables([bundle(given)])["drugs"].select("dose", "unit").row(0)) == expected


def test_icd_codes_by_oid():
    def condition(code, oid):
        codings = [{"system": "http://snomed.info/sct", "code": "1"}]
        codings.append({"system": f"urn:oid:2.16.840.1.113883.6.{oid}", "code": code})
        return SUBJECT | {"resourceType": "Condition", "code": {"coding": codings}}

    found = records(condition("I50.9", 90), condition("428.0", 103)).diagnoses
    assert found.select("code", "system").rows() == [("4280", "icd9"), ("I509", "icd10")]


def loincs(*codes, **more):
    return {"coding": [{"system": "http://loinc.org", "code": code} for code in codes], **more}


@pytest.mark.parametrize(
    ("elements", "test"),
    [
        ({"code": loincs("99999-9", "2160-0")}, "creatinine"),
        ({"code": concept("2160-0", "urn:oid:2.16.840.1.113883.6.1")}, "creatinine"),
        ({"code": loincs("2161-8", text="Creatinine")}, "creatinine_in_urine"),
        ({"specimen": {"reference": "Specimen/s"}}, "creatinine_in_urine"),
        (
            {"specimen": {"reference": "Specimen/x", "display": "Pleural fluid"}},
            "creatinine_in_pleural_fluid",
        ),
        ({"specimen": {"reference": "Specimen/x", "display": "No. 1234"}}, "creatinine"),
        (
            {
                "specimen": {"reference": "#s"},
                "contained": [{"id": "s", "type": {"text": "Serum"}}],
            },
            "creatinine",
        ),
        (
            {
                "code": {
                    "text": "Creatinine",
                    "coding": [{"code": "U1", "display": "Creatinine in Urine"}],
                }
            },
            "creatinine_in_urine",
        ),
    ],
)
def test_codes_and_specimens_say_which_test_it_is(elements, test):
    urine = concept("122575003", "http://snomed.info/sct")
    result = observation("", 1.2, "mg/dL") | {"code": {"text": "Creatinine"}} | elements
    found = records(result, {"resourceType": "Specimen", "id": "s", "type": urine})
    assert found.labs.select("test", "value").rows() == [(test, 1.2)]


@pytest.mark.parametrize(
    ("code", "value", "unit", "test"),
    [
        ("20570-8", 40, "%{vol}", "hematocrit"),
        ("3094-0", 14, "mg{N}/dL", "bun"),
        ("26464-8", 7, "10*3/uL", "wbc"),
        ("26515-7", 200, "10*3/uL", "platelets"),
        ("34714-6", 1.1, "{INR}", "inr"),
        ("17856-6", 6, "%", "hba1c"),
        ("3173-2", 30, "s", "aptt"),
        ("33914-3", 60, "mL/min/{1.73_m2}", "egfr"),
    ],
)
def test_loinc_codes_and_ucum_units(code, value, unit, test):
    found = records(observation(code, value, unit))
    assert found.labs.select("test", "value").rows() == [(test, value)]


@pytest.mark.parametrize(
    ("elements", "signal"),
    [
        ({"code": loincs("76214-6")}, "map"),
        ({"code": loincs("8480-6", "76215-3")}, "sbp"),
        ({"code": loincs("76535-4")}, "dbp_cuff"),
        ({"code": loincs("8478-0"), "method": {"text": "Arterial line"}}, "map"),
        ({"code": loincs("8478-0"), "method": {"text": "Non-invasive"}}, "map_cuff"),
        ({"code": loincs("8478-0", text="Mean arterial pressure")}, "map_cuff"),
    ],
)
def test_a_pressure_is_arterial_only_if_something_says_so(elements, signal):
    found = records(observation("", 80, "mm[Hg]", "2024-06-01T09:00:00Z") | elements)
    assert found.vitals["signal"].to_list() == [signal]


@pytest.mark.parametrize(
    ("code", "value", "unit", "column", "expected"),
    [
        ("29463-7", 2400, "[oz_av]", "weight", 68.04),
        ("3141-9", 11, "[stone_av]", "weight", 69.85),
        ("8302-2", 70, "[in_i]", "height", 177.8),
        ("8302-2", 6, "[ft_i]", "height", 182.88),
    ],
)
def test_weights_and_heights_in_any_unit(code, value, unit, column, expected):
    cases = records(observation(code, value, unit)).cases
    assert cases[column][0] == pytest.approx(expected, abs=0.01)
