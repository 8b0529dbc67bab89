from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from periop.core.errors import InputError
from periop.extract.cleaning.cases import column_types
from periop.extract.columns import resolve_column
from periop.extract.options import ReadingOptions
from periop.extract.parsing.codes import normalize_code, normalize_system
from periop.extract.parsing.numerals import parse_number
from periop.extract.parsing.values import parse_asa
from periop.extract.reading import read_records
from tests.extract.support import cases_of, issues


def column(values, name="x", **settings):
    return cases_of({name: values}, **settings)[0].sort(pl.col("case_id").cast(int))[name].to_list()


@pytest.mark.parametrize(
    ("text", "value", "censored"),
    [
        ("<0.1", 0.1, -1), ("> 100", 100, 1), (">89", 89, 1), ("≤ 0,5", 0.5, -1), (">=^32", 32, 1),
        ("1,5", 1.5, 0), ("1.234,5", 1234.5, 0), ("1,234.5", 1234.5, 0), ("1 234,5", 1234.5, 0),
        ("1'234.5", 1234.5, 0), ("1,234,567", 1234567, 0), ("1.234.567", 1234567, 0),
        ("0,123", 0.123, 0), ("−3", -3, 0), ("１２", 12, 0), ("1,2E-3", 0.0012, 0), (".5", 0.5, 0),
        ("2.5-", -2.5, 0), ("(2.5)", -2.5, 0), ("$1,200.50", 1200.5, 0),
    ],
)  # fmt: skip
def test_numbers_that_speak_for_themselves(text, value, censored):
    for decimal_comma in (False, True):
        assert parse_number(text, decimal_comma)[:2] == (value, censored)


@pytest.mark.parametrize(
    "text", ["NEG", "1-2", "1,2,3", "3a", "1.2.3", "12:30", "1+", "1/2", "5 to 7"]
)
def test_not_numbers(text):
    assert parse_number(text) is None


@given(st.decimals(-(10**7), 10**7, places=2), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_grouped_number(number, marks):
    text = f"{number:,}".translate(str.maketrans(",.", marks))
    assert column([text]) == [float(number)]


def test_censored_age_is_its_bound():
    cases, quality = cases_of({"age": [">89", "50"]})
    assert cases["age"].to_list() == [89, 50]
    assert issues(quality) == {("cases", "age", "censored; the bound is used"): 1}


def test_classes_written_both_ways_keep_their_number_under_any_name():
    cases, quality = cases_of({"grade": ["1", "2", "2", "III", "3", "IVE", None]})
    assert cases["grade"].to_list() == [1, 2, 2, 3, 3, 4, None]
    assert not issues(quality)


def test_words_among_numbers_are_missing_and_counted():
    cases, quality = cases_of({"x": ["1.5", "NEG", "hemolyzed", "___", "2", "odd"]})
    assert cases["x"].to_list() == [1.5, None, None, None, 2, None]
    assert issues(quality) == {("cases", "x", "not a number"): 3}


@pytest.mark.parametrize(
    ("values", "typed"),
    [
        (["None", "mild", "#NULL!", "NA", " "], ["None", "mild", None, None, None]),
        (["<= 15.7", ">15.7"], ["<= 15.7", ">15.7"]),
        (["0 units", "1 unit", "2 or more units"], ["0 units", "1 unit", "2 or more units"]),
        (["70 kg", "80.5 kg"], [70, 80.5]),
        (["70", "71", "160 lb"], [70, 71, None]),
        (["F", "F"], ["F", "F"]),
        (["YES", "no", " Yes"], [True, False, True]),
        (["yes", "no", "unknown"], [True, False, None]),
        (["007", "12"], ["007", "12"]),
        (["4019", "V3000", "4280"], ["4019", "V3000", "4280"]),
        (["Low", "LOW", "Low ", "Café", "Cafe\u0301"], ["Low", "Low", "Low", "Café", "Café"]),
        (["1,234", "1,5"], [1.234, 1.5]),
        (["1,234", "1.5"], [1234, 1.5]),
        (["1.234", "1,5"], [1234, 1.5]),
        (["1.234", "2"], [1.234, 2]),
        (["2021-03-04", "2021-03-05", "soon"], [datetime(2021, 3, 4), datetime(2021, 3, 5), None]),
    ],
)
def test_typing_a_column(values, typed):
    assert column(values) == typed


def test_a_late_stray_changes_nothing_else():
    assert column(["1"] * 5000 + ["1.6", "oops"])[-3:] == [1, 1.6, None]
    assert column(["no"] * 5000 + ["yes", "oops"])[-3:] == [False, True, None]


def test_codes_and_declared_types_stay_text():
    assert column(["401.10"], "icd9") == ["401.10"]
    assert column(["1", "2", "3a"], types={"X": "text"}) == ["1", "2", "3a"]


def test_one_new_case_gets_the_types_of_the_old():
    old, _ = cases_of({"ward": ["A", "7"], "smoker": ["yes", "no"], "bmi": ["20", "30"]})
    new, _ = cases_of({"ward": [7], "smoker": [1], "bmi": [None]}, types=column_types(old))
    assert new.schema == old.schema
    assert new.row(0)[2:] == ("7", True, None)


def test_an_ambiguous_mark_names_the_setting():
    with pytest.raises(
        InputError, match=r"row 2, column 'x': '1,234' is ambiguous.*decimal: comma"
    ):
        column(["5", "1,234"])
    assert column(["5", "1,234"], decimal="comma") == [5, 1.234]
    assert column(["5", "1,234"], decimal=".") == [5, 1234]
    with pytest.raises(InputError, match=r"'1\.234' is ambiguous"):
        cases_of({"x": ["1.234"], "y": ["1,5"]})


def test_float32_keeps_its_decimals():
    assert column(pl.Series([1.1, 1.4], dtype=pl.Float32)) == [1.1, 1.4]


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("ASA IIIE", (3, True)), ("3E", (3, True)), ("III", (3, False)), ("3.0", (3, False)),
        ("III-E", (3, True)), ("3 E", (3, True)), ("Ⅲ", (3, False)), ("P3", (3, False)),
        ("ASA-IV", (4, False)), ("2-Mild Disturb", (2, False)), ("Moribund", (5, False)),
        ("E", (None, False)), ("0", (None, False)), ("9", (None, False)), ("IV/V", (None, False)),
        ("IV-VI", (None, False)), ("3E0", (None, False)), ("None assigned", (None, False)),
    ],
)  # fmt: skip
def test_asa(text, parsed):
    assert parse_asa(text) == parsed


def test_codes():
    assert {normalize_code(code) for code in ("I50.9", "I509", " i50.9")} == {"I509"}
    assert normalize_code("016.72") == "01672"
    systems = ["ICD-10-CM", "10", "icd9", "ICD9CM", "CPT"]
    assert list(map(normalize_system, systems)) == ["icd10", "icd10", "icd9", "icd9", "cpt"]


def test_canonical_columns_in_any_spelling():
    cases, _ = cases_of({"Case ID": ["007"], "AGE": ["50"], "Sex": ["F"], "ASA": ["2E"]})
    assert cases.row(0, named=True) == {
        "case_id": "007", "patient_id": "007", "age": 50, "sex": "female", "asa": 2,
        "asa_emergency": True,
    }  # fmt: skip
    assert [resolve_column(name, cases.columns) for name in ("AGE", "Case ID")] == [
        "age",
        "case_id",
    ]
    with pytest.raises(InputError, match=r"no column 'aeg'\. Did you mean 'age'"):
        resolve_column("aeg", cases.columns)


@pytest.mark.parametrize(
    "text",
    [
        "2021-03-25 14:30", "2021-03-25T14:30:00", "2021/03/25 14:30", "25/03/2021 14:30",
        "3/25/2021 2:30 PM", "3/25/21 2:30:00 pm", "25.03.2021 14:30", "25.03.2021, 14.30",
        "25-Mar-2021 14:30", "25 March 2021 14:30", "March 25, 2021 2:30pm", "25MAR2021:14:30:00",
        "25-MAR-21 02.30.00.000000 PM", "Thu, 25 Mar 2021 14:30:00 GMT", "20210325143000",
        "2021-03-25T14:30:00Z", "2021-03-25 20:00+05:30", "2021-03-25 10:30:00.000 -0400",
        "2021-03-25 15:30:00+01", "44280.6041666667", "1616682600", "1616682600000",
    ],
)  # fmt: skip
def test_spellings_of_a_time(text):
    assert column([text], "start") == [datetime(2021, 3, 25, 14, 30)]


def test_noon_midnight_and_fractions():
    assert column(["3/25/2021 12:05 AM", "3/25/2021 12:05 PM", "2021-03-25 24:00"], "start") == [
        datetime(2021, 3, 25, 0, 5), datetime(2021, 3, 25, 12, 5), datetime(2021, 3, 26),
    ]  # fmt: skip
    assert column(["20240601083000.25+0200"], "start") == [datetime(2024, 6, 1, 6, 30, 0, 250000)]


def test_day_or_month_first_is_never_guessed():
    with pytest.raises(
        InputError, match=r"row 1, column 'start': '03/04/2021'.*date_order: day_first"
    ):
        column(["03/04/2021"], "start")
    assert column(["03/04/2021"], "start", date_order="month_first") == [datetime(2021, 3, 4)]
    assert column(["03/04/2021", "13/04/2021"], "start")[0] == datetime(2021, 4, 3)
    with pytest.raises(InputError, match=r"row 1.*day first, but.*row 2.*month first"):
        column(["13/04/2021", "04/13/2021"], "start")
    with pytest.raises(InputError, match="does not fit date_order: month_first"):
        column(["13/04/2021"], "start", date_order="month_first")
    with pytest.raises(InputError, match="the day or the year first"):
        column(["21/03/04", "21/03/05"], "start")
    assert column(["21/03/04"], "start", date_order="year_first") == [datetime(2021, 3, 4)]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("start", "2021-02-30", "row 1, column 'start': '2021-02-30' is not a time"),
        ("patient_id", "1.23E+11", "has lost digits"),
        ("end", "3600", "is not a time"),
        ("birth_date", "25/03/45", "does not say its century"),
        ("age", "30-49", "is not a number, like most of its column"),
        ("died_in_hospital", "Home", "neither yes nor no"),
    ],
)
def test_a_column_that_is_not_what_its_name_says(name, value, message):
    with pytest.raises(InputError, match=message):
        column([value], name)


def test_the_night_the_clocks_go_forward():
    night = {"start": ["2021-03-14 01:30"], "end": ["2021-03-14 03:30"]}
    cases, _ = cases_of(night, timezone="America/Los_Angeles")
    assert cases["end"][0] - cases["start"][0] == timedelta(minutes=60)
    assert cases["start"][0] == datetime(2021, 3, 14, 9, 30)


def test_a_skipped_or_repeated_hour_is_kept_and_counted():
    cases, quality = cases_of(
        {"start": ["2021-03-14 02:30", "2021-11-07 01:30"]}, timezone="America/Los_Angeles"
    )
    assert cases["start"].to_list() == [datetime(2021, 3, 14, 10, 30), datetime(2021, 11, 7, 8, 30)]
    assert list(issues(quality).values()) == [2]


def test_offsets_beside_local_times_need_a_time_zone():
    times = {"start": ["2021-03-04 08:00"], "end": ["2021-03-04 10:00+01:00"]}
    with pytest.raises(InputError, match=r"cases\.end carry a UTC offset.*timezone:"):
        cases_of(times)[1].enforce()
    cases, quality = cases_of(times, timezone="Europe/Paris")
    quality.enforce()
    assert cases["end"][0] - cases["start"][0] == timedelta(hours=2)


def test_impossible_times_are_blanked_and_counted():
    cases, quality = cases_of({
        "start": ["2021-03-04 08:00"] * 2, "end": ["2021-03-04 07:00", "9999-12-31 00:00"],
        "discharged": ["2021-03-04", None],
    })  # fmt: skip
    assert cases["end"].to_list() == [None, None]
    assert cases["discharged"][0] == datetime(2021, 3, 4, 23, 59, 59, 999999)
    assert issues(quality) == {
        ("cases", "end", "before start"): 1,
        ("cases", "end", "a placeholder date"): 1,
    }


def test_repeated_cases():
    cases, quality = cases_of({"case_id": ["a", "a"], "age": [50, 50]})
    assert (len(cases), issues(quality)) == (1, {("cases", "case_id", "exact duplicate"): 1})
    with pytest.raises(InputError, match="'a' is in 2 rows that differ in 'age'"):
        cases_of({"case_id": ["a", "a"], "age": [50, 51]})
    assert len(cases_of({"age": [50, 50]})[0]) == 2
    with pytest.raises(InputError, match="row 2, column 'patient_id' is blank"):
        cases_of({"patient_id": ["a", None]})


def test_patients_fill_in_cases():
    frames = {
        "cases": pl.DataFrame({"case_id": [1], "patient_id": [7.0], "start": ["2021-03-04 14:00"]}),
        "patients": pl.DataFrame(
            {
                "patient_id": ["7"],
                "birth_date": ["1961-03-04"],
                "sex": ["M"],
                "died": ["2021-03-04"],
            }
        ),
    }
    options = ReadingOptions(timezone="Asia/Tokyo", followed_until="2021-12-31")
    records, quality = read_records(frames, options)
    assert records.cases.select(pl.col("age").round(2), "sex").row(0) == (60, "male")
    assert records.patients.select("died", "died_is_date", "followed_until").row(0) == (
        datetime(2021, 3, 3, 15), True, datetime(2021, 12, 31, 14, 59, 59, 999999),
    )  # fmt: skip
    assert not issues(quality)


def test_derived_columns():
    cases, _ = cases_of(
        {"Weight": ["80"], "height": ["200"], "start": ["2021-03-04 08:00"], "min": ["90"]},
        derive={
            "bmi": "weight / (height / 100) ^ 2",
            "lean": "bmi < 25",
            "end": "start + to_minutes(min::int)",
        },
        timezone="Europe/Paris",
    )
    assert cases.select("bmi", "lean", "end").row(0) == (20, True, datetime(2021, 3, 4, 8, 30))


@pytest.mark.parametrize("grades", [["1", "2", "2", "3a", "3b", "4"], ["None", "1", "2", "3"]])
def test_no_grade_among_numbered_ones_is_lost(grades):
    assert column(grades) == grades
