"""Exports that reading knows by itself, so that a draft needs at most a few settings."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import periop
from periop.core.errors import InputError
from tests.drafting.test_init import SIZE, STARTS, drafted, flat

NUMBERS = np.arange(SIZE)
PEOPLE = [f"P{n:04}" for n in NUMBERS]
CASES = [f"C{n:04}" for n in NUMBERS]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def test_wide_tables_keyed_by_the_case_need_no_sql(data, tmp_path):
    ends = pl.Series(STARTS) + timedelta(hours=2)
    flat(op_no=CASES, mrn=PEOPLE, start=STARTS, end=ends).write_csv(data / "cases.csv")
    days = [f"{start:%Y-%m-%d}" for start in STARTS]
    labs = {"op_no": CASES, "Sample date": days, "Sample time": "06:30"}
    labs = pl.DataFrame(labs | {"Creatinine (umol/L)": 88.4})
    labs[:50].write_csv(data / "labs_1.csv")
    labs[50:].write_csv(data / "labs_2.csv")
    pl.DataFrame({"op_no": CASES, "when": STARTS, "BP": "120/60"}).write_csv(data / "vitals.csv")
    codes = {"mrn": PEOPLE, "date": "2020-01-20", "dx1": "I50.9", "dx2": "N18.4"}
    pl.DataFrame(codes).write_csv(data / "diagnoses.csv")
    study, path = drafted(data, tmp_path, "dead")
    assert "source" not in study
    table = periop.table(path)
    right = {"creatinine_last": 1, "sbp_last": 120, "charlson": 3}
    assert table[:, list(right)].unique().rows(named=True) == [pytest.approx(right)]


def test_yearly_files_under_other_names_are_stacked(data, tmp_path):
    cases = flat(mrn=PEOPLE, surgery_date=STARTS)
    cases[:50].write_csv(data / "theatre 2021.csv")
    cases[50:].write_csv(data / "theatre 2022.csv")
    assert periop.table(drafted(data, tmp_path, "dead")[1]).height == SIZE


def test_redcap_repeats_are_one_case_a_record(tmp_path):
    first = flat(record_id=NUMBERS + 1, mrn=PEOPLE, redcap_repeat_instrument=None)
    visits = pl.DataFrame({"record_id": NUMBERS + 1, "redcap_repeat_instrument": "visit"})
    rows = pl.concat(
        [first, *(visits.with_columns(redcap_repeat_instance=n, pain=n) for n in (1, 2))],
        how="diagonal_relaxed",
    )
    rows.select("record_id", pl.exclude("record_id")).write_csv(tmp_path / "audit_DATA.csv")
    study, path = drafted(tmp_path / "audit_DATA.csv", tmp_path, "dead")
    assert study["columns"] == {"case_id": "record_id", "patient_id": "mrn"}
    assert periop.table(path)["dead"].to_list() == first["dead"].to_list()


def test_a_registrys_missing_codes_are_no_values(tmp_path):
    albumin = np.where(NUMBERS % 3, 3 + NUMBERS % 10 / 10, -99)
    blood_loss = np.where(NUMBERS % 4, NUMBERS * 3, 9999)
    flat(CaseID=NUMBERS, preop_alb=albumin, preop_ebl=blood_loss).write_csv(tmp_path / "nsqip.txt")
    _, path = drafted(tmp_path / "nsqip.txt", tmp_path, "dead")
    assert "__coded" not in path.read_text()
    table = periop.table(path)
    assert (table["preop_alb"].min(), table["preop_ebl"].max()) == (3, 357)


def test_a_registrys_own_words_are_known(tmp_path):
    columns = {
        "ASACLAS": ["2-Mild Disturb", "3-Severe Disturb", "None assigned"] * (SIZE // 3),
        "PRCREAT": 1 + NUMBERS % 7 / 10,
        "Weight (lbs)": 150 + NUMBERS % 31,
        "OUPNEUMO": np.where(NUMBERS % 5, "No Complication", "Pneumonia"),
    }
    flat(**columns).drop("dead").write_csv(tmp_path / "nsqip.csv")
    study, path = drafted(tmp_path / "nsqip.csv", tmp_path)
    assert set(study["predictors"]) == {"age", "asa", "PRCREAT", "Weight (lbs)"}
    assert periop.table(path)["oupneumo"].sum() == SIZE // 5


def test_a_code_that_reading_asks_about_is_drafted(data, tmp_path):
    flat(patient_id=PEOPLE, start=STARTS).write_csv(data / "cases.csv")
    labs = {"patient_id": PEOPLE, "time": STARTS, "test": "zeta"}
    values = np.where(NUMBERS % 4, NUMBERS % 30, 999)
    pl.DataFrame(labs | {"value": values}).write_csv(data / "labs.csv")
    study, path = drafted(data, tmp_path, "dead")
    assert study["missing"] == {"zeta": [999]}
    assert periop.table(path)["zeta_last"].max() == 29


def offset_files(data, header):
    flat(stay_id=CASES, mrn=[PEOPLE[n // 2] for n in NUMBERS]).write_csv(data / "stays.csv")
    labs = {"stay_id": CASES * 2, header: [60] * SIZE + [3000] * SIZE, "labname": "Sodium"}
    labs = pl.DataFrame(labs | {"result": [140] * SIZE + [120] * SIZE})
    labs.write_csv(data / "lab_export.csv")


@pytest.mark.parametrize(
    ("header", "offsets"),
    [("labresultoffset", "min"), ("time", "min from admitted"), ("minutes_since_admission", None)],
)
def test_offsets_are_predicted_from_after_a_day(data, tmp_path, header, offsets):
    offset_files(data, header)
    study, path = drafted(data, tmp_path, "dead", offsets=offsets)
    assert study["predict_at"] == "admitted + 24h"
    assert "test_after" not in path.read_text()
    assert periop.table(path)["sodium_min"].to_list() == [140] * SIZE


def test_offsets_without_a_unit_ask_for_the_flag(data, tmp_path):
    offset_files(data, "time")
    with pytest.raises(InputError, match="--offsets"):
        drafted(data, tmp_path, "dead")


def test_an_encoding_reaches_the_study(tmp_path):
    text = flat(service=["Урология", "Хирургия"] * (SIZE // 2)).write_csv()
    (tmp_path / "x.csv").write_bytes(text.encode("koi8-r"))
    study, path = drafted(tmp_path / "x.csv", tmp_path, "dead", encoding="koi8-r")
    assert study["encoding"] == "koi8-r"
    assert set(periop.table(path)["service"]) == {"Урология", "Хирургия"}
