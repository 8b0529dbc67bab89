import json
from datetime import datetime

import polars as pl
import pytest

from periop.core.errors import InputError
from periop.core.options import parse_options
from periop.extract.options import ReadingOptions
from periop.extract.quality import Quality
from periop.extract.reading import read_records
from periop.extract.terms.terminology import built_in_terms, terminology
from periop.extract.terms.units import normalize_unit
from tests.extract.support import issues, labs_of

NOON = "2021-03-04 12:00"


def table_of(table, data, **settings):
    frames = {"cases": pl.DataFrame({"case_id": ["a"]}), table: pl.DataFrame(data)}
    records, quality = read_records(frames, ReadingOptions(**settings))
    return getattr(records, table), quality


@pytest.mark.parametrize(
    ("name", "value", "unit", "test", "converted"),
    [
        ("Creatinine", "88.4", "µmol/L", "creatinine", 1.0),
        ("Serum creatinine", "88.4", "μmol/l", "creatinine", 1.0),
        ("14682-9", "176.8", "mcmol/L", "creatinine", 2.0),
        ("Urea", "42.8", "mg/dL", "bun", 19.9662),
        ("Urea", "10", "mmol/L", "bun", 28.01),
        ("Blood Urea Nitrogen", "20", "MG/DL", "bun", 20),
        ("NA", "140", "mEq/L", "sodium", 140),
        ("K+", "4", None, "potassium", 4),
        ("Ca++", "1.2", "mmol/L", "ionized_calcium", 1.2),
        ("Haemoglobin", "135", "g/L", "hemoglobin", 13.5),
        ("Hct", "0.42", "L/L", "hematocrit", 42),
        ("PLT", "250", "G/L", "platelets", 250),
        ("Platelet Count", "25", "10⁴/µL", "platelets", 250),
        ("WBC", "7500", "cells/mm3", "wbc", 7.5),
        ("WBC", "7.5", "×1000/mcL", "wbc", 7.5),
        ("WBC", "7.5", "K/uL", "wbc", 7.5),
        ("RBC", "4.5", "x10E12/L", "rbc", 4.5),
        ("Alanine Aminotransferase (ALT)", "1", "µkat/L", "alt", 60),
        ("eGFR", "60", "mL/min/{1.73_m2}", "egfr", 60),
        ("pCO2", "5", "kPa", "pco2", 37.5031),
        ("pH", "7.4", "units", "ph", 7.4),
        ("HbA1c", "53", "mmol/mol", "hba1c", pytest.approx(7.0, abs=0.01)),
        ("glucose", "5 mmol/L", None, "glucose", 90.08),
        ("Creatinine (urine)", "120", "mg/dL", "creatinine_urine", 120),
        ("Calcium [Moles/volume] in Serum or Plasma", "2", "MMOLL", "calcium", 8.016),
        ("Leukocytes [#/volume] in Blood by Automated count", "7", "giga.l-1", "wbc", 7),
        ("Neutrophils %", "60", "%", "neutrophils_pct", 60),
    ],
)
def test_names_and_units(name, value, unit, test, converted):
    labs, _ = labs_of([(name, value, unit)])
    assert labs.select("test", "value").row(0) == (test, converted)


@pytest.mark.parametrize("table", ["labs", "vitals", "drugs", "events"])
def test_no_spelling_is_claimed_by_two_terms(table):
    for name, term in built_in_terms(table).items():
        assert {terminology(table).find(text) for text in (name, *term.synonyms, *term.loinc)} == {
            name
        }


def test_loinc_codes_pass_their_check_digit():
    for code in (code for term in built_in_terms("labs").values() for code in term.loinc):
        digits = [int(digit) for digit in reversed(code.replace("-", ""))]
        assert (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0, (
            code
        )


def test_unit_spellings():
    given = [
        "mcg/kg/min",
        "Units/hr",
        "cc",
        "milliunits/min",
        "beats per minute",
        "[degF]",
        "mm[Hg]",
        " ",
    ]
    wanted = ["ug/kg/min", "U/h", "mL", "mU/min", "/min", "°F", "mmHg", None]
    assert list(map(normalize_unit, given)) == wanted


def test_censored_unreadable_and_implausible_results():
    results = [("crp", "<0.1", "mg/dL"), ("crp", "> 100", "mg/L"), ("crp", "hemolyzed", None)]
    labs, quality = labs_of([*results, ("calcium", "3.5", "mg/dL"), ("pt", "80", "%")])
    assert labs.select("value", "raw_value", "censored").rows() == [
        (1.0, 1.0, -1), (100, 100, 1), (None, None, 0), (None, 3.5, 0), (None, None, 0),
    ]  # fmt: skip
    assert issues(quality) == {
        ("labs", "value", "censored; the bound is used"): 2,
        ("labs", "value", "blank or not a number"): 1,
        ("labs", "calcium", "outside the plausible range"): 1,
        ("labs", "pt", "in a unit that cannot be converted: %"): 1,
    }
    quality.enforce()
    assert Quality.from_json(quality.to_json()) == quality


def test_creatinine_near_80_with_no_unit_stops_the_job():
    results = [("creatinine", value, None) for value in ("80", "88.4", "55")]
    with pytest.raises(
        InputError, match=r"2 of 3 creatinine values with no unit.*units: \{creatinine"
    ):
        labs_of(results)[1].enforce()
    labs, quality = labs_of(results, units={"Creatinine": "µmol/L"})
    quality.enforce()
    assert (labs["value"][1], labs["given_unit"][1]) == (1.0, "umol/L")


def test_fahrenheit_labeled_celsius_stops_the_job():
    readings = {"case_id": "a", "time": NOON, "signal": "Temp", "value": [98.6, 99.5]}
    vitals, quality = table_of("vitals", readings | {"unit": "Celsius"})
    assert vitals.is_empty()
    with pytest.raises(InputError, match="2 of 2 temperature values in '°C' are outside"):
        quality.enforce()
    assert table_of("vitals", readings | {"unit": "F"})[0]["value"].to_list() == [37, 37.5]


def test_bypass_readings_are_kept_and_pressures_left_to_the_artifact_rules():
    readings = {"signal": ["temperature", "heart_rate", "map", "spo2"], "value": [26, 0, -66, 140]}
    vitals, _ = table_of("vitals", {"case_id": "a", "time": NOON} | readings)
    assert sorted(vitals["value"]) == [-66, 0, 26]


def test_a_study_extends_the_terminology_and_a_model_keeps_it(tmp_path):
    (tmp_path / "terms.yaml").write_text(
        "labs:\n  creatinine: [KREA, 50912]\n"
        "  ferritin: {unit: ug/L, convert: {pmol/L: 1/2.247}, range: [0, 1000], synonyms: [FER]}\n"
    )
    study = {"terminology": "terms.yaml", "derive": {"x": "1"}, "data": "."}
    saved = json.loads(json.dumps(parse_options(ReadingOptions, study, tmp_path).portable()))
    assert set(saved) == {"terminology"}
    results = [
        ("KREA", "88.4", "umol/L"),
        ("50912", "2", None),
        ("fer", "224.7", "pmol/L"),
        ("FER", "5000", None),
    ]
    labs, quality = labs_of(results, **saved)
    assert labs.select("test", "value").rows() == [
        ("creatinine", 1), ("creatinine", 2), ("ferritin", 100), ("ferritin", None),
    ]  # fmt: skip
    assert not quality.unmapped


def test_unmapped_names_are_kept_and_mixed_units_reported():
    labs, quality = labs_of([("Zinc", "1", "mg/L"), ("ZINC", "15", "umol/L")])
    assert labs["value"].to_list() == [1, 15]
    assert quality.unmapped == {"labs": {"zinc": 2}}
    assert ("labs", "zinc", "one of several units, not converted: mg/L") in issues(quality)


def test_a_code_names_a_test_whose_name_is_unknown():
    results = {
        "patient_id": "a",
        "time": NOON,
        "test": ["CREAT-X", "Other"],
        "code": ["2160-0", "1"],
    }
    assert table_of("labs", results | {"value": 1.0})[0]["test"].to_list() == [
        "creatinine",
        "other",
    ]


def test_when_a_result_is_known():
    labs, quality = table_of("labs", {
        "patient_id": "a", "test": "sodium", "value": [131, 132, 133, 134, 135, 136],
        "time": [NOON, NOON, NOON, "2021-03-04", NOON, None],
        "reported": ["2021-03-04 13:00", None, "2021-03-04 11:00", None, "later", None],
    })  # fmt: skip
    assert labs.select("value", "known_at").rows() == [
        (132, datetime(2021, 3, 4, 12)),
        (133, datetime(2021, 3, 4, 12)),
        (131, datetime(2021, 3, 4, 13)),
        (134, datetime(2021, 3, 4, 23, 59, 59, 999999)),
    ]
    assert quality.frame().filter(action="dropped")["issue"].to_list() == ["not a time", "blank"]


def test_wide_vitals_equal_long_ones():
    times = [NOON, "2021-03-04 12:05"]
    wide, _ = table_of(
        "vitals",
        {
            "case_id": "a",
            "time": times,
            "ART MAP": ["70,5", None],
            "HR": ["60", "61"],
            "Temp (°F)": [None, 98.6],
        },
    )
    assert sorted(wide.select("signal", "value").rows()) == [
        ("heart_rate", 60),
        ("heart_rate", 61),
        ("map", 70.5),
        ("temperature", 37),
    ]


def test_drugs():
    drugs, quality = table_of("drugs", {
        "case_id": ["a", "a", "a", "a", "b"], "time": NOON,
        "unit": ["mcg/kg/min", "cc", "mg", "mg", "mg"],
        "drug": ["Noradrenaline", "Lactated Ringer's", "propofol", "propofol", "propofol"],
        "dose": ["0.1", "500", "-5", "100", "100"],
        "stop": [None, None, None, "2021-03-04 11:00", None],
    })  # fmt: skip
    assert drugs.select("drug", "dose", "unit").rows() == [
        ("crystalloid", 500, "mL"),
        ("norepinephrine", 0.1, "ug/kg/min"),
        ("propofol", None, "mg"),
    ]
    assert {key[2] for key in issues(quality)} == {"negative", "before time", "not in cases"}


def test_one_code_in_three_spellings_is_one_row():
    codes = {
        "patient_id": "a",
        "code": ["I50.9", "I509", " i50.9", "016.72"],
        "poa": ["n", "N", "No", "1"],
    }
    diagnoses, _ = table_of("diagnoses", codes)
    assert diagnoses.select("code", "poa").rows() == [("01672", "1"), ("I509", "N")]


def test_keys_that_match_nothing_stop_the_job():
    _, quality = table_of(
        "events", {"patient_id": ["007", "008"], "time": NOON, "event": "Intubated"}
    )
    with pytest.raises(InputError, match="events: every patient_id is not in cases or patients"):
        quality.enforce()


def test_a_missing_column_names_the_fix():
    results = {"patient_id": ["a"], "time": NOON, "analyte": "Hb", "value": 12}
    with pytest.raises(InputError, match=r"no column 'test'.*columns: \{labs: \{test: ITS_NAME"):
        table_of("labs", results)
    assert (
        table_of("labs", results, columns={"labs": {"test": "Analyte"}})[0]["test"][0]
        == "hemoglobin"
    )


@pytest.mark.parametrize(
    "table", ["patients", "labs", "vitals", "drugs", "diagnoses", "procedures", "events"]
)
def test_an_empty_table_has_its_columns(table):
    frame, _ = table_of(table, {})
    assert frame.is_empty() and frame.width >= 3 and pl.Null not in frame.dtypes
