from datetime import date

import polars as pl
import pytest

from periop.core.errors import InputError
from periop.dataset.building import build_analysis
from periop.study.loading import load_study
from tests.features.tables import DAY, frame, one_case


def analysis_of(data, entry="critical_values", moment="lab_day"):
    study = {"data": data, "predict_at": moment, "comparators": [entry]}
    return build_analysis(load_study(study, needs_outcomes=False))


def flags(results, entry="critical_values", born=1960):
    """One result a day."""
    labs = frame(
        [
            {"time": day * DAY, "test": test, "value": str(value), "unit": unit}
            for day, (test, value, unit) in enumerate(results)
        ],
        patient_id="p",
    )
    patients = pl.DataFrame({"patient_id": ["p"], "birth_date": [date(born, 1, 1)]})
    analysis = analysis_of({"labs": labs, "patients": patients}, entry)
    return analysis.comparators["critical_values"]["score"].to_list()


def own_list(folder, *rows):
    (folder / "list.csv").write_text("\n".join(["test,low,high,unit", *rows]))
    return {"critical_values": {"table": folder / "list.csv"}}


def test_the_built_in_list_in_any_unit():
    cases = [
        ("potassium", 6.2, "mmol/L", 0),
        ("potassium", 6.3, "mmol/L", 1),
        ("potassium", ">6.2", "mmol/L", 1),
        ("potassium", 2.7, "mEq/L", 1),
        ("glucose", 30, "mmol/L", 1),
        ("glucose", 5, "mmol/L", 0),
        ("glucose", 30, "mg/dL", 1),
        ("creatinine", 90, "umol/L", 0),
        ("creatinine", 700, "umol/L", 1),
        ("calcium", 9, "mg/dL", 0),
        ("calcium", 3.5, "mg/dL", 1),  # implausible, and so no feature, but still critical
        ("unlisted", 1e6, "mg/dL", 0),
    ]
    assert flags([case[:3] for case in cases]) == [case[3] for case in cases]


def test_only_a_hospitals_own_list_covers_minors(tmp_path):
    results = [("glucose", 180, "mg/dL"), ("glucose", 10, "mmol/L"), ("glucose", 20, "mg/dL")]
    assert flags(results, born=2010) == [None] * 3
    assert flags(results, own_list(tmp_path, "Glucose,,>=10,mmol/L"), born=2010) == [0, 1, 0]


def test_a_day_keeps_its_flag_and_a_case_takes_the_latest_result():
    data = one_case(
        {"end": 600}, labs=[(0, "sodium", 140), (60, "sodium", 115), (120, "sodium", 139)]
    )
    days = analysis_of(data)
    assert days.interim.comparators["critical_values"]["score"].to_list() == [0, 1]
    assert days.comparators["critical_values"]["score"].to_list() == [1]
    for moment, expected in (("end", 0), ("start + 90min", 1)):
        assert (
            analysis_of(data, moment=moment).comparators["critical_values"]["score"][0] == expected
        )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["glucose,40,400,"], "row 2: 'glucose' needs a `unit`"),
        (["glucose,40,400,kg"], "cannot be converted from 'kg'"),
        (["glucose,400,40,mg/dL"], "a `low` under its `high`"),
        (["glucose,40,,mg/dL", "glucose,,400,mg/dL"], "row 3: 'glucose' is listed twice"),
        (["glucosse,40,400,mg/dL"], "neither a known test nor in labs"),
        (["sodium,120,160,mmol/L"], "No test in labs is on the critical value list"),
    ],
)
def test_a_wrong_list_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        flags([("glucose", 90, "mg/dL")], own_list(tmp_path, *rows))
