"""A value is used only when it is what its column claims to be."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

import periop
from periop.core.errors import InputError
from periop.extract.cleaning.missing_codes import likely_codes
from tests.extract.support import cases_of, issues, labs_of, read_all
from tests.extracts import by_case, table_of

TWO_CASES = """
    case_id,patient_id,start,end
    c1,007,2021-03-04 08:00,2021-03-04 11:00
    c2,008,2021-03-05 08:00,2021-03-05 11:00
"""
AT_START = {"predict_at": "start"}


def labs(*rows, header="patient_id,time,test,value,unit"):
    return "\n".join([header, *rows])


def condition(data, where, **settings):
    study = {"data": pl.DataFrame(data), "outcomes": {"y": {"where": where}}, **settings}
    return periop.table(study)["y"].to_list()


@pytest.mark.parametrize(
    ("midnight", "settings"),
    [
        ("2021-03-0{} 00:00:00", {}),
        ("2021-03-0{}T00:00:00.000", {}),
        ("3/{}/2021 12:00:00 AM", {"date_order": "month_first"}),
        ("0{}MAR2021:00:00:00", {}),
        ("2021-03-0{}T00:00:00Z", {}),
        ("2021-03-0{}T00:00:00Z", {"timezone": "America/New_York"}),
        ("2021-03-0{}T00:00:00+01:00", {"timezone": "Europe/Berlin"}),
        ("2021030{}000000", {}),
    ],
)
def test_times_that_are_all_midnight_are_dates(tmp_path, midnight, settings):
    rows = [f"007,{midnight.format(day)},creatinine,{day},mg/dL" for day in (3, 4)]
    table = table_of(tmp_path, AT_START | settings, cases=TWO_CASES, labs=labs(*rows))
    assert table["creatinine_last"][0] == 3


def test_local_midnights_in_parquet_are_dates_in_every_table(tmp_path):
    day = pl.Series([datetime(2021, 3, 4)]).dt.replace_time_zone("Asia/Tokyo")
    day = day.dt.convert_time_zone("UTC")
    tables = {
        "labs": {"patient_id": "p", "test": "sodium", "value": 140},
        "vitals": {"case_id": "c", "signal": "hr", "value": 70},
        "events": {"patient_id": "p", "event": "dialysis"},
        "diagnoses": {"patient_id": "p", "code": "I10"},
        "drugs": {"case_id": "c", "drug": "blood loss", "dose": 900, "unit": "mL"},
    }
    for name, columns in tables.items():
        pl.DataFrame({"time": day, **columns}).write_parquet(tmp_path / f"{name}.parquet")
    (tmp_path / "cases.csv").write_text("case_id,patient_id\nc,p\n")
    read, _ = read_all(tmp_path, timezone="Asia/Tokyo")
    known = {read[name]["known_at" if name == "labs" else "time"].item() for name in tables}
    assert known == {datetime(2021, 3, 4, 14, 59, 59, 999999)}


def test_one_midnight_among_timed_results_is_timed_and_a_pile_of_them_is_not(tmp_path):
    rows = ["007,2021-03-03 07:10,creatinine,1,mg/dL", "007,2021-03-04 00:00,creatinine,2,mg/dL"]
    assert (
        table_of(tmp_path, AT_START, cases=TWO_CASES, labs=labs(*rows))["creatinine_last"][0] == 2
    )
    rows += [f"008,2021-02-{day:02} 00:00,sodium,140,mmol/L" for day in range(1, 25)]
    assert (
        table_of(tmp_path, AT_START, cases=TWO_CASES, labs=labs(*rows))["creatinine_last"][0] == 1
    )


def test_names_of_the_studys_time_zone_are_read_and_others_stop(tmp_path):
    rows = labs("007,2021-03-04 07:00 GMT,sodium,140,", "008,2021-03-05 07:00 BST,sodium,141,")
    table = table_of(tmp_path, AT_START | {"timezone": "Europe/London"}, cases=TWO_CASES, labs=rows)
    assert table["sodium_hours_since_last"].to_list() == [1, 2]
    for zone in ({}, {"timezone": "Europe/Paris"}):
        with pytest.raises(InputError, match=r"end in BST.*timezone:"):
            table_of(tmp_path, AT_START | zone, cases=TWO_CASES, labs=rows)


@pytest.mark.parametrize(
    "none", ["1900-01-01", "1899-12-30", "1970-01-01 00:00", "1753-01-01", "00/01/1900", "Unknown"]
)
def test_a_placeholder_is_no_date_of_death(tmp_path, none):
    study = {"outcomes": {"d": {"kind": "death", "within": "30d"}}, "followed_until": "2022-01-01"}
    patients = f"patient_id,died\n007,{none}\n008,2021-03-20\n"
    assert table_of(tmp_path, study, cases=TWO_CASES, patients=patients)["d"].to_list() == [0, 1]


@pytest.mark.parametrize("key", ["7", "7.0", "0007", "'007", "7.00"])
def test_a_key_in_another_spelling_is_matched_beside_keys_that_match(tmp_path, key):
    rows = labs(f"{key},2021-03-04 07:00,sodium,140,", "008,2021-03-05 07:00,sodium,141,")
    patients = f"patient_id,sex\n{key},F\n008,M\n"
    study = {"predictors": ["sex"]}
    table = table_of(tmp_path, study, cases=TWO_CASES, labs=rows, patients=patients)
    assert table.select("sodium_last", "sex").rows() == [(140, "female"), (141, "male")]


@pytest.mark.parametrize(("key", "said"), [("7", "without its zeros"), ("1.2E+11", "lost digits")])
def test_a_key_that_could_be_two_patients_stops(tmp_path, key, said):
    rows = labs(f"{key},2021-03-04 07:00,sodium,140,")
    with pytest.raises(InputError, match=said):
        table_of(tmp_path, {}, cases=TWO_CASES.replace("008", "7"), labs=rows)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([0.9, -99, 1.1, -999], [-999, -99]),
        ([-5, -99, 3, -99], [-99]),
        ([60, 70, 999, 999, 80], [999]),
        ([*range(0, 3000, 50), 9999, 9999, 9999], [9999]),
        ([60, -1, 120, 45], [-1]),
        ([0, 1, 2] * 9 + [9] * 5, [9]),
        ([3.8, -99, -98, -98, 4], [-99, -98]),
        ([*range(0, 3000, 50), *[999] * 20], [999]),
        ([*range(18, 70), *[99] * 20], [99]),
        ([9] * 40 + [1, 2], []),
        ([-9, 0, 3, 12], []),
        ([-1, 0, 1, 2], []),
        ([-1, 1, -1], []),
        ([-300, -99, 20, -60], []),
        ([95, 99, 99, 99, 98], []),
        ([*range(1, 1200)], []),
        ([3, 5, 99, 2], []),
    ],
)
def test_only_a_code_far_from_the_rest_is_taken_for_missing(values, codes):
    assert likely_codes(np.array(values, float)) == codes


def test_a_registrys_codes_are_missing_but_a_condition_can_still_test_for_them():
    columns = {"albumin": [4.1, -99, 2.0], "days_to_death": [-99, 12, -99]}
    assert condition(columns, "albumin < 3") == [0, None, 1]
    for where in ("days_to_death >= 0", "days_to_death <> -99", "days_to_death between 0 and 30"):
        assert condition(columns, where) == [0, 1, 0]
        assert condition(columns, where, missing=[-99]) == [0, 1, 0]


@pytest.mark.parametrize("where", ["days > 0", "not days = 0", "days between 1 and 9", "days >= 1"])
def test_a_code_for_missing_leaves_any_other_comparison_undecided(where):
    assert condition({"days": [0, 3, -99, 999]}, where, missing=[-99, 999]) == [0, 1, None, None]


def test_every_spelling_of_yes_meets_a_condition_and_no_other_word_is_no():
    died = ["Y", "1", "Yes", "N", "0", "Lost to follow-up", "U"]
    assert condition({"died": died}, "died = 'Yes'") == [1, 1, 1, 0, 0, None, None]
    assert condition({"died": [0, 1, 9]}, "died > 0") == [0, 1, None]
    assert condition({"smoker": ["Y", "no", "Former"]}, "smoker = 'yes'") == [1, 0, 0]


def test_the_study_names_codes_for_every_column_or_for_one():
    columns = {"case_id": ["-5", "2"], "EBL": ["-5.0", "7"], "smoker": ["yes", "x"], "n": [7, 8]}
    cases, quality = cases_of(columns, missing=[-5, "X"])
    assert cases.select("case_id", "EBL", "smoker").rows() == [("-5", None, True), ("2", 7, None)]
    assert issues(quality)["cases", "EBL", "a code for missing"] == 1
    assert cases_of(columns, missing={"ebl": 7})[0].select("EBL", "n").rows()[1] == (None, 8)
    assert cases_of({"x": [-99, 1]}, missing={"x": []})[0]["x"].to_list() == [-99, 1]


def test_codes_for_a_test_and_a_mistyped_name(tmp_path):
    rows = labs("p,2021-03-04 07:00,GLU,777,mg/dL", "p,2021-03-04 07:00,ast,777,U/L")
    table = table_of(tmp_path, {"missing": {"glucose": [777]}}, labs=rows)
    assert table.select("glucose_last", "ast_last").row(0) == (None, 777)
    with pytest.raises(InputError, match="missing: 'glukose' is no column"):
        table_of(tmp_path, {"missing": {"glukose": [777]}}, labs=rows)


def test_a_tests_codes_are_missing_or_stop_where_they_could_be_values():
    cleaned, quality = labs_of([("K", "-99", None), ("K", "9999", None), ("K", "4", None)])
    assert cleaned["raw_value"].to_list() == [None, None, 4]
    quality.enforce()
    piled = [("glucose", value, "mg/dL") for value in ("90", "999", "999", "110", "999")]
    with pytest.raises(InputError, match=r"missing: \{glucose: \[999\]\}"):
        labs_of(piled)[1].enforce()


def test_unknown_is_not_no():
    columns = {"died": ["Yes", "No", "Unknown"], "went": ["Home", "Ward", "NOT RECORDED"]}
    assert condition(columns, "died = 'Yes'") == [1, 0, None]
    assert condition(columns, "died") == [1, 0, None]
    assert condition(columns, "went <> 'Home'") == [0, 1, None]
    assert condition(columns, "died = 'unknown' or went = 'Not recorded'") == [0, 0, 1]


def test_a_negative_or_unassigned_asa_class_is_missing():
    cases, _ = cases_of({"asa": ["2", "-1", "-3", "-99", "None assigned", "9", "ASA-3"]})
    assert cases["asa"].to_list() == [2, None, None, None, None, None, 3]


def test_an_age_of_300_masks_one_over_89():
    cases, quality = cases_of({"age": ["300", "60", "301.4", "6 months", "2 y 6 mo"]})
    assert cases["age"].to_list() == [90, 60, 90, 0.5, 2.5]
    assert issues(quality)["cases", "age", "censored; the bound is used"] == 2
    born = {"birth_date": ["1830-06-01", "1900-01-01"], "start": ["2130-06-02 08:00"] * 2}
    assert cases_of(born)[0]["age"].to_list() == [90, None]


def test_numbers_in_a_condition_are_the_codes_behind_labels(tmp_path):
    import pyreadstat

    frame = pl.DataFrame({"emergency": [1.0, 2, 1], "asa": [1.0, 4, 2]}).to_pandas()
    labels = {
        "emergency": {1: "No", 2: "Yes"},
        "asa": {1: "Fit and well", 2: "Mild systemic disease", 4: "Threat to life"},
    }
    pyreadstat.write_sav(frame, str(tmp_path / "cases.sav"), variable_value_labels=labels)
    outcomes = {"coded": {"where": "emergency = 1"}, "worded": {"where": "emergency = 'Yes'"}}
    table = periop.table({"data": tmp_path, "outcomes": outcomes, "predictors": ["asa"]})
    assert table.select("coded", "worded", "asa").rows() == [(1, 0, 1), (0, 1, 4), (1, 0, 2)]


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (["H", "M"], ["male", "female"]),
        (["H", "F"], ["male", "female"]),
        (["m", "w"], ["male", "female"]),
        (["K", "M"], ["female", "male"]),
        (["Mujer", "Varón"], ["female", "male"]),
        (["男", "女"], ["male", "female"]),
        (["M", "U"], ["male", "u"]),
    ],
)
def test_sex_is_read_by_one_coding(given, read):
    assert cases_of({"sex": given})[0]["sex"].to_list() == read


@pytest.mark.parametrize("given", [["H", "M", "F"], ["V", "M"]])
def test_sex_in_two_possible_codings_stops_until_the_study_says(given):
    with pytest.raises(InputError, match=r"terminology: \{sex:"):
        cases_of({"sex": given})
    cases, _ = cases_of({"sex": given}, terminology={"sex": {"female": ["M"], "male": ["V"]}})
    assert cases["sex"].to_list()[:2] == ["male", "female"]


def test_a_condition_on_sex_uses_the_files_letters():
    assert condition({"sex": ["H", "M"]}, "sex = 'M'") == [0, 1]
    assert condition({"sex": ["H", "M"]}, "sex = 'male'") == [1, 0]


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"Weight (Lbs)": [176], "Height [in]": [67]}, {}),
        ({"weight_lb": [176], "height_m": [1.7018]}, {}),
        ({"Wt (lb)": [176], "ht_in": [67]}, {"columns": {"weight": "Wt (lb)", "height": "ht_in"}}),
        ({"weight": ["176 lb"], "height": ["5'7\""]}, {}),
        ({"weight": [176], "weight_unit": ["lb"], "height": [67], "Height units": ["in"]}, {}),
        ({"weight": ["176", "9 lb", "9 lb"], "height": ["67", "20 in", "20 in"]}, {}),
        ({"weight": ["12 st 8"], "height": ["5 ft 7 in"]}, {}),
        ({"weight": ["2816 oz"], "height": ["170,18 cm"]}, {}),
        ({"weight": [176], "height": [67]}, {"units": {"weight": "lb", "height": "inches"}}),
    ],
)
def test_weight_and_height_are_converted(columns, settings):
    cases, _ = cases_of(columns, **settings)
    assert cases.select("weight", "height").row(0) == pytest.approx((79.8323, 170.18), abs=1e-4)


def test_an_expression_that_converts_pounds_itself_gets_pounds():
    derive = {"kg": "weight / 2.2046", "double": "2 * weight", "weight": "weight * 0.4536"}
    cases, _ = cases_of({"W (lb)": [176]}, columns={"weight": "W (lb)"}, derive=derive)
    assert cases.select(*derive).row(0) == pytest.approx((79.83, 159.66, 79.83), abs=0.01)


def test_unlabeled_pounds_stop_a_study_with_doses(tmp_path):
    cases = "case_id,end,weight,height\nc,2021-03-04 09:00,176,67\nd,2021-03-04 09:00,150,62\n"
    drugs = "case_id,time,drug,dose,unit\nc,2021-03-04 08:00,fentanyl,100,ug\n"
    with pytest.raises(InputError, match=r"units: \{weight: lb"):
        table_of(tmp_path, {}, cases=cases, drugs=drugs)
    table = table_of(tmp_path, {"units": {"weight": "lb"}}, cases=cases, drugs=drugs)
    assert by_case(table, "fentanyl_per_kg")["c"] == pytest.approx(100 / 79.8323, abs=1e-4)


@pytest.mark.parametrize(
    ("column", "blood", "other"),
    [
        ("code", "2160-0", "2161-8"),
        ("LOINC", "", "12190-5"),
        ("specimen", "Blood", "Urine"),
        ("Specimen Type", "Serum/Plasma", "24 hour urine"),
        ("specimen", "", "JP drain"),
        ("specimen", "SER", "Bocal 7"),
        ("status", "Final", "Entered in error"),
    ],
)
def test_a_creatinine_of_another_specimen_is_no_kidney_injury(tmp_path, column, blood, other):
    rows = labs(
        f"p,2021-03-03 08:00,Creatinine,0.9,mg/dL,{blood}",
        f"p,2021-03-05 08:00,Creatinine,0.9,mg/dL,{blood}",
        f"p,2021-03-05 09:00,Creatinine,42,mg/dL,{other}",
        header=f"patient_id,time,test,value,unit,{column}",
    )
    assert table_of(tmp_path, {"outcomes": {"aki": {"kind": "aki"}}}, labs=rows)["aki"].item() == 0


def test_a_specimen_that_is_not_known_stops_if_most_results_have_it(tmp_path):
    rows = [f"p,2021-03-0{day} 08:00,Sodium,140,Bocal" for day in (2, 3)]
    rows = labs(*rows, header="patient_id,time,test,value,specimen")
    with pytest.raises(InputError, match=r"specimens: \{blood:"):
        table_of(tmp_path, {}, labs=rows)
    known = {"terminology": {"specimens": {"blood": ["bocal"]}}}
    assert table_of(tmp_path, known, labs=rows)["sodium_count"].item() == 2


def test_a_fraction_of_oxygen_is_a_percentage(tmp_path):
    readings = ["0.5,fraction", "50,%", "0.5,", "0.5,%", "1000,%"]
    rows = [f"c,2021-03-04 12:0{n},FiO2,{each}" for n, each in enumerate(readings)]
    table = table_of(tmp_path, {}, vitals=labs(*rows, header="case_id,time,signal,value,unit"))
    assert table.select("fio2_min", "fio2_max", "fio2_count").row(0) == (50, 50, 4)


def test_every_column_that_cannot_be_read_is_named_in_one_pass(tmp_path):
    cases = 'case_id,start,age,sex,x\n1,03/04/2021 08:00,old,V,"1,234"\n2,,young,M,\n'
    with pytest.raises(InputError) as stop:
        table_of(tmp_path, {}, cases=cases, vitals="case_id,moment,hr\n1,08:00,70\n")
    found = {(each.table, each.column) for each in stop.value.problems}
    assert found == {("cases", name) for name in ("start", "age", "sex", "x")} | {
        ("vitals", "time")
    }


def test_a_saved_model_reads_one_new_case_as_it_read_its_own(tmp_path):
    rng = np.random.default_rng(0)
    sex, ebl = rng.choice(["H", "M"], 300), rng.integers(10, 300, 300)
    ebl[::7] = 999
    died = rng.random(300) < np.where(sex == "M", 0.7, 0.1)
    cases = pl.DataFrame({"sex": sex, "ebl": ebl, "Weight (lb)": rng.integers(120, 250, 300)})
    study = {
        "data": cases.with_columns(died=died),
        "outcomes": {"died": {"column": "died"}},
        "predictors": ["sex", "ebl", "weight"],
        "models": ["logistic"],
        "validation": {"test_fraction": 0.3},
    }
    model = periop.run(study, tmp_path / "run").model
    row = int(np.flatnonzero((sex == "M") & (ebl == 999))[0])
    clean = {"sex": ["female"], "ebl": [None], "weight": [cases[row, 2] * 0.45359237]}
    risk = periop.predict(model, pl.DataFrame(clean))["risk"].item()
    assert periop.predict(model, cases[row])["risk"].item() == pytest.approx(risk)
    assert periop.predict(model, cases)["risk"][row] == pytest.approx(risk)
    unweighed, coded = (pl.DataFrame(clean | {"weight": [each]}) for each in (None, 999))
    assert periop.predict(model, coded)["risk"].equals(periop.predict(model, unweighed)["risk"])


@pytest.mark.parametrize(("blank", "value"), [("17.1", 1), ("0.8", 0.8)])
def test_a_blank_unit_is_the_one_that_fits_the_tests_other_results(blank, value):
    results = [("bili", "12", "umol/L"), ("bili", "20", "umol/L"), ("bili", blank, None)]
    assert labs_of(results)[0]["value"][2] == pytest.approx(value)


@pytest.mark.parametrize(("first", "then"), [("Final", "Corrected"), ("Preliminary", "Final")])
def test_a_later_result_of_one_sample_replaces_the_earlier(tmp_path, first, then):
    rows = [f"p,2021-03-04 08:00,cr,0.9,{then}", f"p,2021-03-04 08:00,cr,9,{first}"]
    table = table_of(tmp_path, {}, labs=labs(*rows, header="patient_id,time,test,value,status"))
    assert table.select("creatinine_max", "creatinine_count").row(0) == (0.9, 1)


def test_one_test_can_have_dates_alone_beside_timed_ones(tmp_path):
    rows = [f"p,2021-{day} 00:00,cr,1," for day in ("02-20", "02-21", "02-22", "02-23")]
    rows += ["p,2021-03-04 00:00,cr,3,", "p,2021-03-03 06:00,k,4,", "p,2021-03-04 00:00,k,5,"]
    table = table_of(tmp_path, {}, labs=labs(*rows))
    assert table.select("creatinine_last", "potassium_last").row(0) == (1, 5)


def test_columns_that_can_be_read_only_one_way():
    cases, _ = cases_of({
        "start": ["03/04/2021 08:00"] * 21, "discharged": ["13/04/2021"] * 21,
        "died_in_hospital": ["Expired"] + ["Alive"] * 20, "sex": ["H"] + ["M", "F"] * 10,
        "loss": ["2 L"] + ["300 mL"] * 20,
    })  # fmt: skip
    first = cases.select("start", "died_in_hospital", "sex", "loss").row(0)
    assert first == (datetime(2021, 4, 3, 8), True, "h", None)
    assert cases["loss"].sum() == 6000
