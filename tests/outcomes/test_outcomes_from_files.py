"""Outcomes from CSV files with the fewest columns and settings. Surgery is 4 March, 12 to 14 h."""

import pytest

from periop.core.errors import InputError
from tests.extracts import by_case, table_of

SURGERY = "2021-03-04 12:00,2021-03-04 14:00"
AKI = {"outcomes": {"aki": {"kind": "aki"}}}
EVE = "03-03 08:00"


def cases_of(patients, times=SURGERY):
    return "case_id,patient_id,start,end\n" + "".join(f"{p},{p},{times}\n" for p in patients)


def stages(folder, histories, times=SURGERY):
    labs = "patient_id,time,test,value,unit\n" + "".join(
        f"{name},2021-{time},creatinine,{value},{'µmol/L' if float(value) > 30 else 'mg/dL'}\n"
        for name, (results, _) in histories.items()
        for time, value in results.items()
    )
    found = table_of(folder, AKI, cases=cases_of(histories, times), labs=labs)
    assert by_case(found, "aki_stage") == {name: stage for name, (_, stage) in histories.items()}


def test_kidney_injury_at_each_edge(tmp_path):
    stages(tmp_path, {
        "exact rise": ({EVE: 1.1, "03-05 08:00": 1.4}, 1),
        "exact ratio on day 5": ({EVE: 0.8, "03-09 08:00": 1.2}, 1),
        "rise on day 5": ({EVE: 1.0, "03-09 08:00": 1.35}, 0),
        "high with a rise": ({EVE: 3.9, "03-05 08:00": 5.0}, 3),
        "high without one": ({EVE: 4.2, "03-05 08:00": 4.3}, 0),
        "one value in two units": ({EVE: 1.0, "03-05 08:00": 88.4}, 0),
        "a rise across units": ({EVE: 88.4, "03-05 08:00": 1.3}, 1),
        "at 48 hours": ({EVE: 1.0, "03-06 14:00": 1.3}, 1),
        "past 48 hours": ({EVE: 1.0, "03-06 14:01": 1.3}, 0),
        "at 7 days": ({EVE: 1.0, "03-11 14:00": 2.0}, 2),
        "past 7 days": ({EVE: 1.0, "03-05 08:00": 1.0, "03-11 14:01": 2.0}, 0),
        "in theater": ({EVE: 1.0, "03-04 13:00": 2.0, "03-05 08:00": 1.0}, 0),
        "none before": ({"03-04 12:01": 1.0, "03-05 08:00": 3.0}, None),
        "none after": ({EVE: 1.0, "03-04 14:00": 3.0}, None),
        "dates alone": ({"03-01": 1.0, "03-06": 1.3}, 1),
        "undated that day": ({"03-01": 1.0, "03-04": 1.3, "03-05": 1.4}, 1),
        "only undated that day": ({"03-04": 1.3, "03-05": 1.4}, None),
        "timed at midnight": ({"03-01": 1.0, "03-04 00:00": 1.3, "03-05": 1.4}, 0),
    })  # fmt: skip


def test_an_operation_with_only_a_date_lasts_that_day(tmp_path):
    histories = {
        "that morning": ({EVE: 1.0, "03-04 06:00": 1.0}, None),
        "second day": ({EVE: 1.0, "03-06 06:00": 1.3}, 1),
        "third day": ({EVE: 1.0, "03-07 06:00": 1.3}, 0),
    }
    stages(tmp_path, histories, "2021-03-04,2021-03-04")


def test_kidney_injury_needs_the_times_of_surgery(tmp_path):
    labs = "patient_id,time,test,value\np,2021-03-03 08:00,creatinine,1\n"
    with pytest.raises(InputError, match="AKI needs the column 'start'"):
        table_of(tmp_path, AKI, cases="case_id,patient_id,end\nc,p,2021-03-04 14:00\n", labs=labs)


def test_death_and_its_composite(tmp_path):
    outcomes = {
        "aki": {"kind": "aki"},
        "death": {"kind": "death", "within": "30d"},
        "either": {"kind": "any", "of": ["aki", "death"]},
    }
    names = ["day0", "day30", "day31", "lost", "noted", "unmeasured"]
    found = table_of(
        tmp_path,
        {"outcomes": outcomes},
        cases=cases_of(names),
        patients="""
            patient_id,died,followed_until
            day0,2021-03-04,2021-04-03
            day30,2021-04-03,2022-01-01
            day31,2021-04-04,2022-01-01
            lost,2021-03-08,2021-03-14
            noted,,2022-01-01
            unmeasured,2021-03-05,2022-01-01
        """,
        labs="patient_id,time,test,value\nday31,2021-03-05 08:00,creatinine,1\n"
        + "".join(f"{name},2021-{EVE},creatinine,1\n" for name in names[:-1]),
        events="patient_id,time,event\nnoted,2021-03-04,death_note\n",
    )
    assert found.select("case_id", "death", "either").rows() == [
        ("day0", 1, 1),
        ("day30", 1, None),  # lived through the week with no creatinine
        ("day31", 0, 0),
        ("lost", None, None),
        ("noted", 1, 1),
        ("unmeasured", 1, None),  # no baseline, which death does not explain
    ]


def test_reintubation_without_discharge_times(tmp_path):
    found = table_of(
        tmp_path,
        {"outcomes": {"again": {"kind": "reintubation"}}},
        cases=cases_of(["p", "q", "r"])
        + "p2,p,2021-03-06 12:00,2021-03-06 14:00\nq2,q,2021-09-04 12:00,2021-09-04 14:00\n",
        events="""
            patient_id,time,event
            p,2021-03-04 12:05,intubation
            p,2021-03-04 14:00,extubation
            p,2021-03-06 12:05,intubation
            p,2021-03-06 14:10,extubation
            q,2021-03-04 12:05,intubation
            q,2021-09-04 12:05,intubation
            q,2021-09-04 13:55,extubation
            q,2021-09-05 09:00,intubation
        """,
    )
    assert by_case(found, "again") == {"p": 0, "p2": 0, "q": None, "q2": 1, "r": None}


def test_a_complication_between_two_operations_of_one_stay(tmp_path):
    found = table_of(
        tmp_path,
        {"outcomes": {"pulmonary": {"kind": "coded"}}},
        cases=f"""
            case_id,patient_id,encounter_id,start,end
            first,p,e1,{SURGERY}
            second,p,e1,2021-03-09 12:00,2021-03-09 14:00
            exempt,q,e2,{SURGERY}
            uncoded,q,e3,2021-09-04 12:00,2021-09-04 14:00
        """,
        diagnoses="""
            patient_id,encounter_id,code,poa,time
            p,e1,I10,Y,
            p,e1,J18.9,N,2021-03-06
            q,e2,J18.9,1,
        """,
    )
    assert by_case(found, "pulmonary") == {"first": 1, "second": None, "exempt": 0, "uncoded": None}
