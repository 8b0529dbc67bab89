import numpy as np
import polars as pl
import pytest

from periop.dataset.leaks import is_identifier, screen

CARES_PREDICTORS = [
    "AGE", "GENDER", "RCRI score", "Anemia category", "PreopEGFRMDRD", "GradeofKidneydisease",
    "Preoptransfusionwithin30days", "AnaestypeCategory", "PriorityCategory", "SurgRiskCategory",
    "RaceCategory", "CVARCRICategory", "IHDRCRICategory", "CHFRCRICategory",
    "DMinsulinRCRICategory", "CreatinineRCRICategory", "RDW15.7", "ASAcategorybinned",
]  # fmt: skip


def test_cares_leaks_are_caught_and_its_predictors_pass(real_data):
    cares = pl.read_csv(real_data / "cares/cares.csv.gz", infer_schema_length=None)
    labels = {"death": cares["thirtydaymortality"] == "Yes", "icu": cares["ICUAdmgt24h"] == "yes"}
    leaks = ["Indexno", "Mortality", "@30daymortality", "DaysbetweenDeathandoperation"]
    found = screen(cares.select(*leaks, *CARES_PREDICTORS), labels)
    assert list(found) == leaks
    assert "100% of the cases with the outcome" in found["DaysbetweenDeathandoperation"]
    assert "'death' by its value" in found["Mortality"]


def test_vitaldb_predictors_pass(real_data):
    cases = pl.read_csv(real_data / "vitaldb/clinical_data.csv.gz", infer_schema_length=None)
    found = screen(cases, {"icu": cases["icu_days"] > 1, "death": cases["death_inhosp"]})
    assert set(found) == {"caseid", "subjectid", "icu_days", "death_inhosp"}


def test_leaks_of_many_shapes_are_caught():
    random = np.random.default_rng(0)
    size = 3000
    event = random.random(size) < 0.08
    later = ~event & (random.random(size) < 0.2)
    days = np.where(event, random.integers(1, 30, size), random.integers(31, 900, size))
    columns = pl.DataFrame({
        "a": np.where(event | later, days, -1),
        "b": np.where(event, "expired", random.choice(["home", "rehab", "nursing"], size)),
        "c": pl.Series(np.where(event & (random.random(size) < 0.7), 1.0, np.nan)).fill_nan(None),
        "d": event ^ (random.random(size) < 0.02),
        "e": np.where(event, 3, random.choice([1, 2, 4, 5], size)),
        "f": pl.Series(np.where(event, np.nan, random.normal(size=size))).fill_nan(None),
        "g": pl.Series(days).cast(pl.Date).set(pl.Series(~event & ~later), None),
    })  # fmt: skip
    label = pl.Series(event).cast(pl.Int8).scatter(range(100), None)
    found = screen(columns, {"death": label})
    assert list(found) == columns.columns
    assert "'death' by being empty" in found["f"]


@pytest.mark.parametrize(("size", "events"), [(30, 4), (60, 10), (200, 8), (200, 100), (3000, 90)])
def test_strong_honest_predictors_pass(size, events):
    random = np.random.default_rng(size + events)
    event = np.arange(size) < events
    for _ in range(30):
        marker = random.normal(size=size) + 1.7 * event  # AUROC 0.89
        columns = pl.DataFrame({
            "marker": marker,
            "grade": np.digitize(marker, [-1, 0.5, 1.5, 2.5]).astype(str),
            "operation": random.integers(size // 2, size=size).astype(str),
            "blood_loss": random.integers(20000, size=size),
            "empty": pl.Series([None] * size, dtype=pl.Float64),
        })  # fmt: skip
        assert screen(columns, {"death": pl.Series(event)}) == {}


def test_many_rows_of_two_patients_prove_nothing():
    patients = pl.Series(np.arange(3000) // 30)
    columns, labels = pl.DataFrame({"dialysis": patients < 4}), {"death": patients < 2}
    assert "dialysis" in screen(columns, labels)
    assert screen(columns, labels, patients) == {}


def test_an_exact_copy_is_caught_in_a_tiny_cohort():
    label = pl.Series([1] * 4 + [0] * 26)
    assert "copy" in screen(pl.DataFrame({"copy": label * 7}), {"death": label})


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("x", list(range(500, 600)), True),
        ("x", [f"A{number}" for number in range(100)], True),
        ("PatientID", [number // 2 * 977 for number in range(100)], True),
        ("surgeon_id", [number % 8 for number in range(100)], False),
        ("body_mass_index", [20 + number / 7 for number in range(100)], False),
        ("age", list(range(40, 70)), False),
    ],
)
def test_identifiers(name, values, expected):
    assert is_identifier(pl.Series(name, values)) is expected
