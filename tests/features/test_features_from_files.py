"""Features from CSV files with the fewest columns and settings. Surgery is 4 March, 12 to 14 h."""

import pytest
from pytest import approx

from periop.core.errors import InputError
from tests.extracts import table_of

WIDE = """
    case_id,time,MAP,HR,Temp (°F)
    c,2021-03-04 13:40,75,80,96.8
    c,2021-03-04 13:45,60,80,93.2
    c,2021-03-04 13:45,60,80,93.2
    c,2021-03-04 13:50,55,NA,93.2
    c,2021-03-04 13:55,70,80,
    c,2021-03-04 14:00,80,,
"""
DOSES = "case_id,time,drug,dose,unit,stop\n"


def row_of(folder, study=None, **tables):
    return table_of(folder, study or {}, **tables).row(0, named=True)


@pytest.mark.parametrize("moment", ["end", "end + 6h"])
def test_what_describes_the_case_does_not_change_once_it_is_over(tmp_path, moment):
    found = row_of(tmp_path, {"predict_at": moment}, vitals=WIDE)
    assert (found["map_minutes_below_65"], found["map_area_below_65"]) == (10, 75)
    assert (found["map_coverage"], found["map_late_mean"]) == approx((20 / 120, 65))
    assert (found["temperature_min"], found["hypothermia_minutes"]) == approx((34, 15))
    assert (found["map_count"], found["heart_rate_count"]) == (5, 3)


def test_an_hour_is_an_hour_when_the_clocks_go_forward(tmp_path):
    found = row_of(
        tmp_path,
        {"timezone": "America/New_York"},
        cases="case_id,start,end\nc,2021-03-14 01:30,2021-03-14 03:30\n",
        drugs=DOSES + "c,2021-03-14 01:30,norepinephrine,1,mcg/min,2021-03-14 09:00\n",
    )
    assert found["norepinephrine_total"] == approx(60)


def test_empty_tables_give_missing_features(tmp_path):
    found = row_of(
        tmp_path,
        patients="patient_id\n",
        labs="patient_id,time,test,value\n",
        vitals="case_id,time,signal,value\n",
        drugs=DOSES,
        diagnoses="patient_id,code\n",
        events="patient_id,time,event\n",
    )
    assert found["charlson"] is found["elixhauser_obesity"] is None


def test_censored_and_unreadable_values(tmp_path):
    found = row_of(
        tmp_path,
        {"predictors": ["age", "asa"]},
        cases="""
            case_id,patient_id,start,end,age,asa,sex
            c,p,2021-03-04 12:00,2021-03-04 14:00,>89,ASA IIIE,F
        """,
        labs="""
            patient_id,time,test,value
            p,2021-03-03 08:00,troponin_t,<0.1
            p,2021-03-03 08:00,glucose,> 100
            p,2021-03-03 09:00,glucose,hemolyzed
            p,2021-03-03 09:00,creatinine,1.2
            p,2021-03-04,creatinine,3
        """,
    )
    names = ("age", "asa", "troponin_t_last", "glucose_last", "creatinine_last")
    assert [found[name] for name in names] == [89, 3, 0.1, 100, 1.2]
    assert found["egfr"] == approx(142 * (1.2 / 0.7) ** -1.2 * 0.9938**89 * 1.012)


def test_fahrenheit_labeled_celsius_stops_the_job(tmp_path):
    vitals = """
        case_id,time,signal,value,unit
        c,2021-03-04 13:00,temperature,98.6,C
        c,2021-03-04 13:05,temperature,98.8,C
    """
    with pytest.raises(InputError, match="2 of 2 temperature values in '°C'"):
        row_of(tmp_path, vitals=vitals)


def test_two_fluids_of_one_kind_add_up(tmp_path):
    rows = [
        "12:00,saline,500,mL,",
        "12:00,Saline,500,mL,",  # the same row again
        "12:00,LR,500,mL,",
        "12:00,saline,100,mL/h,",
        "12:30,LR,200,mL/h,2021-03-04 13:30",
        "13:00,saline,50,mL/h,",
    ]
    found = row_of(tmp_path, drugs=DOSES + "".join(f"c,2021-03-04 {row}\n" for row in rows))
    assert found["crystalloid_total"] == found["fluid_balance"] == approx(1000 + 150 + 200)
    assert (found["crystalloid_peak_rate"], found["crystalloid_final_rate"]) == approx((300, 50))
