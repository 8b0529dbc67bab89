from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
import yaml
from hypothesis import given
from hypothesis import strategies as st

import periop
from periop.core.errors import InputError
from periop.drafting.quoting import comment, yaml_text
from periop.drafting.vocabulary import is_preoperative

SIZE = 120
STARTS = [datetime(2021, 3, 1, 8) + timedelta(days=number) for number in range(SIZE)]


def drafted(data, folder, outcome=None, **settings):
    path = periop.init(data, outcome, folder / "study.yaml", **settings)
    return yaml.safe_load(path.read_text()), path


def flat(**columns):
    random = np.random.default_rng(0)
    base = {"age": random.integers(20, 90, SIZE), "dead": (np.arange(SIZE) % 6 == 0).astype(int)}
    return pl.DataFrame(base | columns)


def test_cares_draft_has_the_preoperative_predictors_on_and_marks_the_leaks(real_data, tmp_path):
    study, path = drafted(real_data / "cares", tmp_path, "thirtydaymortality")
    assert study["columns"] == {"case_id": "Indexno"}
    assert {"age", "GENDER", "ASAcategorybinned", "RDW15.7", "RCRI score"} <= set(
        study["predictors"]
    )
    assert not [name for name in study["predictors"] if "ntraop" in name or "Postop" in name]
    assert study["comparators"] == ["ASAcategorybinned"]
    leaks = [line.split()[2] for line in path.read_text().splitlines() if "LEAK" in line]
    assert leaks == ["DaysbetweenDeathandoperation", '"@30daymortality"', "Mortality"]
    assert periop.table(path)["thirtydaymortality"].sum() == 539


@pytest.mark.parametrize(
    ("folder", "source"), [("vitaldb", "vitaldb"), ("mimic-iv-demo", "mimic-iv")]
)
def test_built_in_sources_are_recognized(real_data, tmp_path, folder, source):
    study, path = drafted(real_data / folder, tmp_path)
    assert study["source"] == source
    assert {"age", "sex"} <= set(study["predictors"])
    assert "icu_days" not in study["predictors"]
    assert periop.table(path)["death"].sum() > 10


def test_a_hospitals_own_layout_is_mapped(tmp_path):
    folder = tmp_path / "export"
    folder.mkdir()
    cases, people = [f"L{n}" for n in range(SIZE)], [f"{n // 2:06}" for n in range(SIZE)]
    starts = pl.Series([start + timedelta(days=60 * (n % 2)) for n, start in enumerate(STARTS)])
    pl.DataFrame(
        {
            "LOG_ID": cases,
            "MRN": people,
            "Anes Start": starts,
            "Anes Stop": starts + timedelta(hours=2),
            "Gender": ["F", "M"] * (SIZE // 2),
            "ASA Class": ["II", "IIIE", "I"] * (SIZE // 3),
            "EBL": [100, 300] * (SIZE // 2),
        }
    ).write_csv(folder / "OR log 2021.csv")
    after = [2.0 if n % 4 == 0 else 1.0 for n in range(SIZE)]
    pl.DataFrame(
        {
            "MRN": people * 3,
            "Collected": [
                *(starts - timedelta(days=1)),
                *(starts + timedelta(days=1)),
                *(starts - timedelta(days=1)),
            ],
            "What": ["Creatinine"] * SIZE * 2 + ["Hgb", "Zeta 5"] * (SIZE // 2),
            "Result": [1.0] * SIZE + after + [12.5] * SIZE,
        }
    ).write_csv(folder / "chem.txt", separator="\t")
    pl.DataFrame(
        {
            "LOG_ID": cases * 2,
            "Recorded Time": [*starts, *(starts + timedelta(minutes=5))],
            "HR": [70] * SIZE + [90] * SIZE,
            "SpO2": [98] * SIZE * 2,
        }
    ).write_parquet(folder / "monitor.parquet")
    pl.DataFrame({"LOG_ID": cases, "ICD10": ["I50.9"] * SIZE}).write_csv(folder / "coding.csv")
    pl.DataFrame({"room": ["A", "B"], "floor": [1, 2]}).write_csv(folder / "rooms.csv")

    study, path = drafted(folder, tmp_path)
    assert (study["data"], study["source"]) == ("export", "study.sql")
    assert study["columns"]["labs"]["test"] == "What"
    assert {new: old for new, old in study["columns"].items() if isinstance(old, str)} == {
        "case_id": "LOG_ID",
        "patient_id": "MRN",
        "start": "Anes Start",
        "end": "Anes Stop",
        "sex": "Gender",
        "asa": "ASA Class",
    }
    assert study["predictors"] == ["sex", "asa", "asa_emergency"]
    assert "zeta_5 (60 patients)" in path.read_text()
    assert "not read: rooms" in path.read_text()
    assert "-- table: diagnoses" in path.with_suffix(".sql").read_text()
    table = periop.table(path)
    assert table["aki"].sum() == SIZE // 4
    assert table["heart_rate_max"].to_list() == [90] * SIZE


def test_tables_under_periops_names_need_renames_alone(tmp_path):
    people = [f"P{n}" for n in range(SIZE)]
    flat(subject_id=people, start=STARTS).write_csv(tmp_path / "cases.csv")
    pl.DataFrame(
        {
            "subject_id": people,
            "charttime": [start - timedelta(hours=5) for start in STARTS],
            "label": "Sodium",
            "valuenum": 140,
        }
    ).write_csv(tmp_path / "labs.csv")
    study, path = drafted(tmp_path, tmp_path, "dead")
    assert "source" not in study
    assert study["predict_at"] == "start"
    assert study["columns"]["labs"]["test"] == "label"
    assert periop.table(path)["sodium_last"].to_list() == [140] * SIZE


def test_labs_with_one_column_a_test_are_turned_long(tmp_path):
    people = [f"P{n}" for n in range(SIZE)]
    flat(mrn=people, surgery_date=STARTS).write_csv(tmp_path / "operations.csv")
    pl.DataFrame(
        {
            "mrn": people,
            "date": [start - timedelta(days=2) for start in STARTS],
            "Na": 140,
            "CRP": ["<5", "12"] * (SIZE // 2),
        }
    ).write_csv(tmp_path / "bloods.csv")
    table = periop.table(drafted(tmp_path, tmp_path, "dead")[1])
    assert set(table["crp_last"]) == {5, 12}


def test_a_workbook_with_its_own_sheet_names(tmp_path):
    people = [f"P{n}" for n in range(SIZE)]
    earlier = [start - timedelta(hours=5) for start in STARTS]
    labs = pl.DataFrame({"mrn": people, "taken": earlier, "test": "Sodium", "result": 140})
    with xlsxwriter.Workbook(tmp_path / "audit.xlsx") as workbook:
        flat(mrn=people, op_start=STARTS).write_excel(workbook, "Theatre list")
        labs.write_excel(workbook, "Blood results")
    table = periop.table(drafted(tmp_path / "audit.xlsx", tmp_path, "dead")[1])
    assert table["sodium_last"].to_list() == [140] * SIZE


def test_lab_data_alone_drafts_a_lab_day_study(tmp_path):
    people = [f"P{n}" for n in range(SIZE)]
    died = [start + timedelta(days=3) if n % 5 == 0 else None for n, start in enumerate(STARTS)]
    pl.DataFrame({"patient_id": people, "dod": died, "sex": "F"}).write_csv(
        tmp_path / "patients.csv"
    )
    labs = pl.DataFrame({"patient_id": people, "time": STARTS, "test": "potassium", "value": 4})
    labs.write_csv(tmp_path / "labs.csv")
    study, path = drafted(tmp_path, tmp_path)
    assert (study["recipe"], study["followed_until"]) == ("lab-day", "2021-06-27")
    assert periop.table(path)["death7"].sum() == 23


def test_a_flat_file_loses_no_roman_asa_class_and_no_age_over_90(tmp_path):
    columns = {"Age (yrs)": ["90+", "50", "61"] * 40, "ASA grade": ["IIIE", "2", "1"] * 40}
    flat(**columns).drop("age").write_csv(tmp_path / "x.csv")
    table = periop.table(drafted(tmp_path / "x.csv", tmp_path, "dead")[1])
    assert set(table.select("age", "asa").rows()) == {(90, 3), (50, 2), (61, 1)}


def test_an_outcome_that_needs_a_test_named_is_drafted_with_the_fix(tmp_path):
    people, ends = [f"P{n}" for n in range(SIZE)], pl.Series(STARTS) + timedelta(hours=2)
    flat(patient_id=people, start=STARTS, end=ends).write_csv(tmp_path / "cases.csv")
    labs = pl.DataFrame({"patient_id": people, "time": STARTS, "test": "Q17", "value": 1})
    labs.write_csv(tmp_path / "labs.csv")
    study, path = drafted(tmp_path, tmp_path, "aki")
    assert study["outcomes"] == {"aki": {"kind": "aki"}}
    assert "FIX FIRST: AKI needs creatinine" in path.read_text()


def test_text_from_the_data_stays_text(tmp_path):
    names = ["preop: {x", "preop\nseed: 9", "preop # 'a' \"b\"", "preop\u2028*x"]
    frame = flat(**{name: ["a\nmodels: [x]", "b"] * (SIZE // 2) for name in names})
    status = ['it\'s "over"' if n % 6 == 0 else "ok" for n in range(SIZE)]
    frame.drop("dead").with_columns(pl.Series('st"ate', status)).write_parquet(
        tmp_path / "x.parquet"
    )
    study, path = drafted(tmp_path / "x.parquet", tmp_path, 'st"ate')
    assert (study["seed"], study["models"]) == (0, ["default", "logistic"])
    assert study["predictors"] == ["age", *names]
    assert periop.table(path)["st_ate"].sum() == SIZE // 6


@given(
    st.text()
    | st.sampled_from(["no", "007", "1e3", "1.5", "~", "null", "2021-03-04", "a - b", "..."])
)
def test_any_text_reads_back(text):
    assert yaml.safe_load(f"- {yaml_text(text)} {comment(text)}\n- {{k: {yaml_text(text)}}}") == [
        text,
        {"k": text},
    ]


def test_periops_names_on_other_contents_are_moved_aside(tmp_path):
    flat(
        age=["18-39", "40-64", "old"] * (SIZE // 3), end=["left", "right"] * (SIZE // 2)
    ).write_csv(tmp_path / "x.csv")
    study, path = drafted(tmp_path / "x.csv", tmp_path, "dead")
    assert study["columns"] == {"end_as_given": "end", "age_as_given": "age"}
    assert periop.table(path)["age_as_given"].n_unique() == 3


def test_errors_say_what_to_change_and_leave_no_file(tmp_path):
    flat(start=["03/04/2021"] * SIZE).write_csv(tmp_path / "x.csv")
    with pytest.raises(InputError, match="--date-order"):
        drafted(tmp_path / "x.csv", tmp_path, "dead")
    with pytest.raises(InputError, match="Did you mean 'dead'"):
        drafted(tmp_path / "x.csv", tmp_path, "daed", date_order="day_first")
    with pytest.raises(InputError, match="not two"):
        drafted(tmp_path / "x.csv", tmp_path, "age", date_order="day_first")
    assert not (tmp_path / "study.yaml").exists()
    assert drafted(tmp_path / "x.csv", tmp_path, date_order="day_first")[0]["outcomes"] == {
        "dead": {"column": "dead"}
    }
    with pytest.raises(InputError, match="exists"):
        drafted(tmp_path / "x.csv", tmp_path, "dead", date_order="day_first")


@pytest.mark.parametrize(
    ("expected", "names"),
    [
        (
            True,
            "AgeAtSurgery preop_hb hx_stroke Smoker ASA_class Creatinine DIABETES emergency_case",
        ),
        (
            False,
            "postop_creatinine peak_lactate stroke LOS op_minutes emergency_reoperation agent "
            "discharge_weight creatinine_day_2 icu_admission dc_status anemia_after "
            "surgical_site_infection insulin_in_ICU",
        ),
    ],
)
def test_names_that_say_before_surgery(expected, names):
    assert [name for name in names.split() if is_preoperative(name) != expected] == []


def test_times_of_day_are_joined_to_their_dates(tmp_path):
    (data := tmp_path / "raw").mkdir()
    people = [f"H{n:04}" for n in range(SIZE)]
    days = [f"{13 + n % 15}/03/2021" for n in range(SIZE)]
    flat(**{"Hosp No": people, "Op Date": days}).with_columns(
        **{"Anaes Start": pl.lit("22:30"), "Anaes Finish": pl.lit("01:15")}
    ).write_csv(data / "Theatres export.csv")
    labs = pl.DataFrame({"Hosp No": people, "Sample Date": days, "Test Name": "Sodium"})
    labs.with_columns(**{"Sample Time": pl.lit("23:00"), "Result": 140}).write_csv(data / "lab.csv")
    table = periop.table(drafted(data, tmp_path, "dead")[1])
    assert set(table["predicted_at"]) == {datetime(2021, 3, 14 + n, 1, 15) for n in range(15)}
    assert table["sodium_last"].to_list() == [140] * SIZE


def test_columns_in_another_language_are_found_by_their_contents(tmp_path):
    (data := tmp_path / "raw").mkdir()
    people = [f"P{n:04}" for n in range(SIZE)]
    ends = [start + timedelta(hours=2) for start in STARTS]
    fate = ["Expired" if n % 4 == 0 else "Home" for n in range(SIZE)]
    cases = {"PatNr": people, "Beginn": STARTS, "Schluss": ends, "Ziel": fate}
    pl.DataFrame(cases).write_csv(data / "operationen.csv")
    results = [88.4 + n / 10 for n in range(SIZE)]
    pl.DataFrame({
        "PatNr": people, "Analyt_ID": 7, "Abnahme": STARTS, "Analyt": "Creatinine", "Norm": 60,
        "Wert": results, "Einheit": "µmol/l",
    }).write_csv(data / "labor.csv")  # fmt: skip
    table = periop.table(drafted(data, tmp_path)[1]).sort("patient_id")
    assert table["predicted_at"].to_list() == ends
    assert table["creatinine_last"].to_list() == pytest.approx([x / 88.4 for x in results])
    assert table["death_recorded"].to_list() == [int(each == "Expired") for each in fate]
