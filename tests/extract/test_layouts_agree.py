"""The same hospital gives the same cases and labels in whichever layout it is exported."""

import json
import random
import tarfile
from collections import defaultdict
from datetime import datetime, timedelta

import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

import periop
from tests.extract.support import read_all
from tests.extract.test_fhir import concept

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
OUTCOMES = {
    "death": {"kind": "death"},
    "death30": {"kind": "death", "within": "30d"},
    "aki": {"kind": "aki"},
    "renal": {"kind": "coded", "codes": "renal_failure", "poa": "ignore"},
}


def table(folder, **study):
    path = folder / f"{study['source']}.yaml"
    path.write_text(yaml.safe_dump({"predictors": ["sex"], "features": [], **study}))
    return periop.table(path).drop("case_id").sort("patient_id", "predicted_at")


def made_up_stays():
    chance = random.Random(7)
    for number in range(1, 61):
        admitted = datetime(2020, 1, 1, 7) + 6 * number * DAY
        start, discharged = admitted + 3 * HOUR, admitted + chance.randint(4, 12) * DAY
        fate = chance.choice(["lives", "lives", "lives", "in hospital", "soon", "late"])
        peak = chance.choice([1.0, 1.1, 1.6, 3.2])
        yield {
            "id": number, "sex": chance.choice(["female", "male"]), "admitted": admitted,
            "start": start, "end": start + 2 * HOUR, "discharged": discharged,
            "fatal": fate == "in hospital",
            "died": {"in hospital": discharged, "soon": discharged + 5 * DAY,
                     "late": discharged + 60 * DAY}.get(fate),
            "code": "N17.9" if peak > 3 else "I10",
            "results": [
                ("2160-0", admitted - DAY, 1.0, "mg/dL"),
                ("2160-0", admitted + 2 * DAY, peak, "mg/dL"),
                ("2161-8", admitted + 2 * DAY, 45, "mg/dL"),
                ("76214-6", start + HOUR, 60 + number, "mm[Hg]"),
            ],
        }  # fmt: skip


def write_omop(folder, stays):
    rows = defaultdict(list)
    for stay in stays:
        person = {"person_id": stay["id"]}
        visit = person | {"visit_occurrence_id": stay["id"]}

        def when(name, time):
            return {f"{name}_date": time.date(), f"{name}_datetime": time}

        rows["person"].append(person | {
            "gender_concept_id": {"female": 8532, "male": 8507}[stay["sex"]],
            "year_of_birth": 1950, "month_of_birth": 3, "day_of_birth": 4,
        })  # fmt: skip
        rows["observation_period"].append(
            person | when("observation_period_end", stay["discharged"])
        )
        rows["visit_occurrence"].append(
            visit | {"visit_concept_id": 8717} | when("visit_start", stay["admitted"])
            | when("visit_end", stay["discharged"])
        )  # fmt: skip
        rows["procedure_occurrence"].append(
            visit | when("procedure", stay["start"]) | when("procedure_end", stay["end"])
            | {"procedure_occurrence_id": stay["id"], "procedure_concept_id": 0,
               "procedure_source_value": "80146002"}
        )  # fmt: skip
        rows["condition_occurrence"].append(visit | when("condition_start", stay["discharged"]) | {
            "condition_concept_id": 0, "condition_source_concept_id": 0,
            "condition_source_value": stay["code"],
        })  # fmt: skip
        rows["death"] += [person | when("death", stay["died"])] if stay["died"] else []
        rows["measurement"] += [
            visit | when("measurement", time) | {
                "measurement_concept_id": 0, "measurement_source_value": code,
                "value_as_number": float(value), "unit_concept_id": 0, "unit_source_value": unit,
            }
            for code, time, value, unit in stay["results"]
        ]  # fmt: skip
    folder.mkdir()
    for name, entries in rows.items():
        pl.DataFrame(entries).write_csv(folder / f"{name}.csv")


def write_fhir(folder, stays):
    resources = []
    for stay in stays:
        name = str(stay["id"])
        own = {"id": name, "subject": {"reference": f"Patient/{name}"}}
        during = own | {"encounter": {"reference": f"Encounter/{name}"}}
        disposition = concept("DIED" if stay["fatal"] else "HOME", "http://example.org/local")
        resources += [
            {"resourceType": "Patient", "id": name, "gender": stay["sex"],
             "birthDate": "1950-03-04", "deceasedDateTime": stay["died"]},
            own | {
                "resourceType": "Encounter", "class": {"code": "IMP"},
                "period": {"start": stay["admitted"], "end": stay["discharged"]},
                "hospitalization": {"dischargeDisposition": disposition},
            },
            during | {"resourceType": "Procedure", "id": f"op{name}", "status": "completed",
                      "performedPeriod": {"start": stay["start"], "end": stay["end"]}},
            during | {"resourceType": "Condition", "recordedDate": stay["discharged"].date(),
                      "code": concept(stay["code"], "urn:oid:2.16.840.1.113883.6.90")},
            *(
                during | {
                    "resourceType": "Observation", "id": f"{name}-{at}", "code": concept(code),
                    "effectiveDateTime": time, "valueQuantity": {"value": value, "unit": unit},
                }
                for at, (code, time, value, unit) in enumerate(stay["results"])
            ),
        ]  # fmt: skip
    folder.mkdir()
    lines = (json.dumps(each, default=lambda time: time.isoformat()) for each in resources)
    (folder / "all.ndjson").write_text("\n".join(lines))


@pytest.mark.parametrize(
    ("omop", "fhir"),
    [
        ("periop.operations", "fhir_cases"),
        ("periop.visits WHERE visit_type = 'inpatient'", "fhir_encounters WHERE class = 'IMP'"),
    ],
)
def test_omop_and_fhir(tmp_path, omop, fhir):
    stays = list(made_up_stays())
    write_omop(tmp_path / "omop", stays)
    write_fhir(tmp_path / "fhir", stays)
    study = {
        "outcomes": OUTCOMES,
        "followed_until": "2020-12-01",
        "predictors": ["age", "sex"],
        "features": ["vitals", {"labs": {"tests": ["creatinine"]}}],
    }
    first, second = (
        table(tmp_path, data=name, source=name, source_tables={"cases": f"FROM {cases}"}, **study)
        for name, cases in (("omop", omop), ("fhir", fhir))
    )
    assert_frame_equal(first, second)
    assert len(first) == len(stays)
    followed = [stay for stay in stays if stay["end"] + 31 * DAY < datetime(2020, 12, 1)]
    assert first["death30"].count() == len(followed) < len(stays)
    assert first["death30"].sum() == sum(
        bool(stay["died"] and stay["died"] < stay["end"] + 30 * DAY) for stay in followed
    )
    assert all(set(first[name].drop_nulls()) == {0, 1} for name in OUTCOMES)


@pytest.fixture(scope="module")
def mimic_twice(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("meds")
    with tarfile.open(real_data / "formats/meds-mimic-iv-demo.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return real_data / "mimic-iv-demo", next(folder.iterdir())


@pytest.mark.parametrize(
    ("raw_cases", "code"), [("admissions", "HOSPITAL_ADMISSION"), ("icu_stays", "ICU_ADMISSION")]
)
def test_mimic_and_its_meds_copy(mimic_twice, tmp_path, raw_cases, code):
    raw, copy = map(str, mimic_twice)
    study = {"outcomes": OUTCOMES, "followed_until": "2300-01-01"}
    cases = {"cases": f"FROM periop.moments WHERE code LIKE '{code}%'"}
    meds = table(tmp_path, data=copy, source="meds", source_tables=cases, **study)
    cases = {"cases": f"FROM periop.{raw_cases}"}
    mimic = table(tmp_path, data=raw, source="mimic-iv", source_tables=cases, **study)
    assert_frame_equal(meds, mimic.filter(pl.col("patient_id").is_in(meds["patient_id"].implode())))
    assert meds["patient_id"].n_unique() == 20
    assert all(set(meds[name].drop_nulls()) == {0, 1} for name in OUTCOMES)


def test_meds_chart_events_are_vital_signs(mimic_twice):
    tables, _ = read_all(mimic_twice[1], source="meds")
    assert not tables["labs"]["test"].str.contains(r"^lab_2[23]\d{4}").any()
    medians = dict(tables["vitals"].group_by("signal").agg(pl.col("value").median()).rows())
    assert 60 < medians["heart_rate"] < 110 and 36 < medians["temperature"] < 38
    assert 60 < medians["map"] < 100 and 30 <= medians["fio2"] <= 60
