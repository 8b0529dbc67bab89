from datetime import date, datetime

import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from tests.features.tables import DAY, at, cut_data, frame, prepare, table

PATIENTS = pl.DataFrame({"patient_id": ["p"], "birth_date": [date(1971, 3, 10)], "sex": ["F"]})
NAMES = ("time", "test", "value", "location", "department")
LABS = frame(
    (
        dict(zip(NAMES, result, strict=True))
        for result in [
            (0, "sodium", 140, "ward", "surgery"),
            (0, "oddity", 1, "ward", "surgery"),
            (300, "sodium", 132, "icu", "anesthesia"),
            (DAY, "potassium", 4, "icu", "anesthesia"),
            (20 * DAY, "sodium", 139, "outpatient", "Checkup"),
        ]
    ),
    patient_id="p",
)
DATA = {"labs": LABS, "patients": PATIENTS}


def test_one_row_a_day_at_its_last_result():
    found = table(DATA, moment="lab_day", predictors=["age", "sex"])
    assert found["case_id"].to_list() == ["p@2021-03-10", "p@2021-03-11", "p@2021-03-30"]
    assert found["predicted_at"].to_list() == [at(300), at(DAY), at(20 * DAY)]
    assert found["sodium_last"].to_list() == [132, 132, 139]
    assert found["sodium_change"].to_list() == [-8, -8, 7]
    assert found["results_today"].to_list() == [3, 1, 1]
    assert found["lab_location"].to_list() == ["icu", "icu", "outpatient"]
    assert (found["age"][0], found["sex"][0]) == (approx(50, abs=0.01), "female")


def test_part_days_end_as_the_whole_day_does():
    plan, records, _, _ = prepare(DATA, moment="lab_day")
    rows = plan.rows(records, every_moment=True)
    assert rows["case_id"][0] == rows["case_id"][1] == "p@2021-03-10"
    parts = rows.select("case_id", "predicted_at").hstack(plan.inputs(plan.known(records, rows)))
    assert parts["sodium_last"].to_list() == [140, 132, 132, 139]
    assert rows["prediction_id"].is_unique().all()
    assert parts[1:].drop("case_id").equals(table(DATA, moment="lab_day").drop("case_id"))


def test_excluded_results_make_no_day_and_no_feature():
    filters = {"exclude_departments": ["checkup", "anesthesia"], "exclude_tests": ["oddity"]}
    plan, records, rows, flow = prepare(DATA, moment="lab_day", cohort={"lab_days": filters})
    assert [(step.excluded, step.remaining) for step in flow] == [(0, 3), (2, 1)]
    assert rows.select("predicted_at", "results").rows() == [(at(0), 1)]
    assert plan.known(records, rows).long("labs")["value"].to_list() == [140]


def test_one_off_tests_are_left_out():
    labs = pl.concat([LABS, LABS[:1].with_columns(patient_id=pl.lit("q"))])
    cohort = {"lab_days": {"min_patients_per_test": 2}}
    plan, _, rows, _ = prepare(DATA | {"labs": labs}, moment="lab_day", cohort=cohort)
    assert plan.schedule.exclude_tests == ("oddity", "potassium")
    assert rows["results"].to_list() == [2, 1, 1]


def test_days_are_those_of_the_hospitals_clock():
    times = [datetime(2021, 3, 10, 8), datetime(2021, 3, 10, 23), datetime(2021, 3, 11, 1)]
    labs = LABS[:3].with_columns(time=pl.Series(times))
    _, known = cut_data(DATA | {"labs": labs}, moment="lab_day", timezone="Asia/Tokyo")
    today = known.results_of_the_day()
    assert known.rows["results"].to_list() == (today.stop - today.first).tolist() == [2, 1]


def test_a_day_takes_the_columns_of_the_case_that_covers_it():
    stays = [{"case_id": "a", "start": -60, "asa": 2}, {"case_id": "b", "start": 1000, "asa": 4}]
    cases = frame(stays, patient_id="p", admitted=-DAY, discharged=3 * DAY)
    events = frame([{"time": 400, "event": "dialysis"}], patient_id="p")
    data = DATA | {"cases": cases, "events": events}
    found = table(data, features=["lab_context"], moment="lab_day", predictors=["asa"])
    assert found["asa"].to_list() == [2, 4, None]
    assert found["on_dialysis"].to_list() == [0, 1, 0]
    assert prepare(data, moment="lab_day")[0].tables == {"labs", "patients"}


@given(
    st.sets(
        st.tuples(st.sampled_from("pqr"), st.integers(0, 40), st.sampled_from("xyz")), min_size=1
    )
)
def test_days_agree_with_a_plain_loop(results):
    labs = frame([{"patient_id": p, "time": 120 * t, "test": x} for p, t, x in results], value=1)
    cohort = {"lab_days": {"exclude_tests": ["z"]}}
    rows = prepare({"labs": labs}, moment="lab_day", cohort=cohort)[2]
    days = {}
    for patient, time, test in results:
        if test != "z":
            days.setdefault((patient, at(120 * time).date()), []).append(at(120 * time))
    expected = [(patient, max(times), len(times)) for (patient, _), times in sorted(days.items())]
    assert rows.select("patient_id", "predicted_at", "results").rows() == expected
