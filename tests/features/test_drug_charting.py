"""Doses as hospitals chart them: stops, actions, strays, gaps and missing feeds."""

import polars as pl
import pytest
import yaml
from pytest import approx

from periop.core.problems import ProblemError
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract, read_records
from periop.features.drugs import Drugs
from tests.features.tables import at, cut_data, features_of, frame, one_case, prepare, table

CASE, RATE = {"end": 120, "weight": 80}, "mcg/kg/min"
STAY = {"end": 1440, "weight": 80}


def charted(rows, columns=("time", "dose", "unit", "mar_action"), drug="norepinephrine", **study):
    drugs = frame([dict(zip(columns, row, strict=False)) for row in rows], case_id="c", drug=drug)
    found = table(one_case(CASE) | {"drugs": drugs}, **study).row(0, named=True)
    return [found.get(f"{drug}_{kind}") for kind in ("total", "peak_rate", "final_rate")]


def quality_of(drugs, **reading):
    data = one_case(CASE, drugs=drugs)
    return read_records(data, ReadingOptions(**reading))[1]


@pytest.mark.parametrize(
    "row",
    [
        (None, RATE, "Stopped"), (None, RATE, None), (None, None, None), ("0", RATE, None),
        ("0", None, None), ("OFF", RATE, None), ("held", None, None), ("D/C", RATE, None),
        ("0.1", RATE, "Paused"), ("0.1", RATE, "Stopped - Unscheduled"), ("0", "mL", "STOP"),
        ("0.1", RATE, "MAR Hold"), ("0.1", RATE, "Stopped: no longer needed"),
    ],
)  # fmt: skip
def test_ways_to_stop_an_infusion(row):
    assert charted([(0, "0.1", RATE, "New Bag"), (30, *row)]) == approx([240, 0.1, 0])


@pytest.mark.parametrize(
    "row",
    [
        (None, RATE, "Rate Verify"), (None, None, "New Bag"), ("0.1", RATE, "Rate/Dose Verify"),
        ("0.5", RATE, "Canceled Entry"), ("0.5", RATE, "entered-in-error"),
        ("10", "mcg", "Not Given"), ("10", "mcg", "Patient refused"), ("10", "mcg", "Held"),
        (None, RATE, "Not Stopped"),
    ],
)  # fmt: skip
def test_entries_that_leave_an_infusion_running(row):
    assert charted([(0, "0.1", RATE, "New Bag"), (30, *row)]) == approx([960, 0.1, 0.1])


@pytest.mark.parametrize(
    "row", [("0.1", RATE, "Xfer"), ("45", RATE, None), ("ERROR", RATE, None), ("-1", RATE, None)]
)
def test_an_unknown_rate_is_neither_zero_nor_the_rate_before(row):
    rows = [(0, "0.1", RATE, "Started"), (30, *row)]
    assert charted(rows) == [None, None, None]
    assert charted([*rows, (60, "0.2", RATE, "Rate Change")]) == [None, None, approx(0.2)]


def test_a_restart_runs_at_its_own_rate():
    rows = [(0, "0.1", RATE, "Started"), (30, None, RATE, "Paused")]
    assert charted([*rows, (90, "0.1", RATE, "Restarted")])[0] == approx(480)
    assert charted([*rows, (90, None, RATE, "Restarted")])[0] is None


def test_a_row_with_its_own_stop_ran_until_then():
    columns = ("time", "dose", "unit", "stop", "status")
    assert charted([(0, 0.1, RATE, 30, "Stopped")], columns) == approx([240, 0.1, 0])


def test_an_orders_status_does_not_overrule_the_action():
    columns = ("time", "dose", "unit", "action", "status")
    rows = [(0, 50, "mcg", "Given", "Discontinued"), (5, 70, "mcg", "Given", "entered-in-error")]
    assert charted(rows, columns, "fentanyl")[0] == 50


def test_unknown_actions_stop_the_job_until_the_study_explains_them():
    rows = [(0, 0.1, RATE, "verabreicht"), (30, 0.1, RATE, "beendet")]
    data = one_case(CASE, drugs=[(t, "norepinephrine", d, u) for t, d, u, _ in rows])
    data["drugs"] = data["drugs"].with_columns(action=pl.Series([row[3] for row in rows]))
    [problem] = read_records(data, ReadingOptions())[1].stopping()
    assert "actions" in problem.setting
    words = {"actions": {"given": ["verabreicht"], "stopped": ["beendet"]}}
    assert charted(rows, terminology=words)[0] == approx(240)


@pytest.mark.parametrize("rates", [(0.3, 0.1), (0.1, 0.3), (0.1, 0.3, 0.1), (0.3, 0)])
def test_of_two_rates_in_one_minute_the_later_row_runs(rates):
    last = rates[-1]
    assert charted([(0, rate, RATE) for rate in rates]) == approx([last * 9600, last, last])


@pytest.mark.parametrize(
    ("drug", "dose", "unit"),
    [
        ("norepinephrine", 45, RATE), ("epinephrine", 0.15, "mg/kg/min"), ("urine", 85, "L"),
        ("norepinephrine", 2667, "mcg/min"), ("urine", 85000, "mL"), ("fentanyl", 100, "mg"),
    ],
)  # fmt: skip
def test_an_implausible_dose_is_missing_and_counted(drug, dose, unit):
    drugs = [(10, drug, dose, unit)]
    assert features_of(CASE, drugs=drugs)[f"{drug}_total"] is None
    quality = quality_of(drugs)
    assert [(each.column, each.effect, each.rows) for each in quality.problems()] == [
        (drug, "missing", 1)
    ]


def test_most_of_a_drug_too_high_stops_the_job_unless_the_limit_is_raised():
    drugs = [(time, "norepinephrine", dose, RATE) for time, dose in enumerate([12, 14, 0.1])]
    assert [each.column for each in quality_of(drugs).stopping()] == ["norepinephrine"]
    raised = {"drugs": {"norepinephrine": {"highest": {RATE: 15}}}}
    assert not quality_of(drugs, terminology=raised).problems()


def test_a_days_total_must_be_plausible_too():
    drugs = [(0, "saline", 500, "mL"), *((hour * 60, "urine", 3700, "mL") for hour in range(23))]
    found = features_of(STAY, drugs=drugs)
    assert found["urine_total"] is found["fluid_balance"] is None
    weekly = [(day * 1440, "urine", 4, "L") for day in range(7)]
    assert features_of(STAY, moment="start + 7d", drugs=weekly)["urine_total"] == 28000


def test_strays_in_different_units_are_no_stop():
    doses = [(0.1, RATE), (45, RATE), (0.1, "mg/kg/min")]
    assert not quality_of([(i, "noradrenaline", *dose) for i, dose in enumerate(doses)]).stopping()


def feeds(block="drugs"):
    entries = {
        "urine": [("urine", 100, "mL")],
        "fluid": [("saline", 500, "mL")],
        "drug": [("propofol", 100, "mg")],
        "all": [("saline", 500, "mL"), ("red_cells", 300, "mL"), ("norepinephrine", 0.1, RATE)],
    }
    drugs = [
        dict(zip(("drug", "dose", "unit"), row, strict=True), case_id=case)
        for case, rows in entries.items()
        for row in rows
    ]
    cases = frame([{"case_id": case} for case in entries], start=0, **CASE)
    found = table({"cases": cases, "drugs": frame(drugs, time=10)}, features=[block])
    names = ["norepinephrine_total", "norepinephrine_equivalent_peak", "red_cells_total"]
    return {row[0]: row[1:] for row in found.select("case_id", *names, "fluid_balance").rows()}


def test_no_entry_is_zero_only_where_there_is_a_feed():
    found = feeds()
    assert found["urine"] == (None, None, None, None)
    assert found["fluid"] == (None, None, 0, 500)
    assert found["drug"] == (0, 0, None, None)
    assert feeds({"drugs": {"separate_feeds": False}})["urine"] == (0, 0, 0, -100)


EARLIER = [
    (-1400, "urine", 2000, "mL"),
    (60, "urine", 100, "mL"),
    (-60, "saline", 1000, "mL", 60),
    (-90, "norepinephrine", 0.5, RATE),
    (-30, "norepinephrine", 0.1, RATE),
    (-30, "blood_loss", 50, "mL"),
]


def test_totals_count_from_start():
    found = features_of(CASE, drugs=EARLIER)
    names = ("urine_total", "crystalloid_total", "norepinephrine_total", "norepinephrine_peak_rate")
    assert [found[name] for name in names] == approx([100, 500, 960, 0.1])
    assert found["blood_loss_total"] is None


def test_a_prediction_at_start_sees_what_came_before():
    found = features_of(CASE, moment="start", drugs=EARLIER)
    assert (found["urine_total"], found["norepinephrine_final_rate"]) == approx((2000, 0.1))


def test_a_block_saved_without_the_newer_settings_computes_as_it_did():
    _, known = cut_data(one_case(STAY, drugs=EARLIER))
    saved = Drugs(units={"urine": {"total": "mL"}, "norepinephrine": {"rate": "ug/kg/min"}})
    assert saved.compute(known).row(0) == approx((2100, 0.5, 0.1))


@pytest.mark.parametrize(
    ("case", "times", "hours", "final"),
    [
        (STAY, range(0, 241, 60), 8, 0),  # charted hourly, and then no more
        (STAY, range(0, 1440, 60), 24, 0.1),
        (STAY, [60], 12, 0),
        ({"end": 840, "weight": 80}, [0], 14, 0.1),  # a long anesthetic
        ({"end": 840, "weight": 80}, range(0, 241, 60), 14, 0.1),
    ],
)
def test_an_infusion_that_is_no_longer_charted_lapses(case, times, hours, final):
    found = features_of(case, drugs=[(time, "norepinephrine", 0.1, RATE) for time in times])
    assert found["norepinephrine_total"] == approx(480 * hours)
    assert found["norepinephrine_final_rate"] == approx(final)


@pytest.mark.parametrize("rows", [[(0, 0.1, RATE, 1200)], [(0, 0.1, RATE), (1200, 0, RATE)]])
def test_a_charted_stop_overrules_the_lapse(rows):
    found = features_of(STAY, drugs=[(time, "norepinephrine", *rest) for time, *rest in rows])
    assert found["norepinephrine_total"] == approx(9600)


def dated(moment, *rows):
    columns = ("time", "drug", "dose", "unit", "stop")
    drugs = pl.DataFrame([dict(zip(columns, row, strict=True), case_id="c") for row in rows])
    return table(one_case(CASE) | {"drugs": drugs}, moment=moment).row(0, named=True)


def test_a_dose_with_only_a_date_is_known_at_the_end_of_that_day():
    loss = ("2021-03-10", "blood_loss", 3000, "mL", "2021-03-10")
    found = [dated(moment, loss)["blood_loss_total"] for moment in ("start", "end", "end + 1d")]
    assert found == [None, None, 3000]


def test_dates_alone_do_not_say_how_long_a_rate_ran():
    for stop in (None, "2021-03-10"):
        found = dated("end + 1d", ("2021-03-10", "propofol", 600, "mg/h", stop))
        assert found["propofol_total"] is None
    found = dated("end + 1d", ("2021-03-10 09:00", "propofol", 600, "mg/h", "2021-03-10"))
    assert found["propofol_total"] == approx(600)


def test_a_name_brings_its_unit_and_its_strength():
    for name, dose, unit in [
        ("Norepinephrine (mcg/min)", 8, None),
        ("Norepinephrine 4 mg/250 mL in NS", 30, "mL/h"),
        ("Norepinephrine STD 4 mg Dextrose 5% 250 ml (ml/hr)", 30, None),
    ]:
        found = features_of(CASE, drugs=[(0, name, dose, unit)])
        assert found["norepinephrine_equivalent_peak"] == approx(0.1)


BADLY_UNITED = [
    (0, "norepinephrine", 5, "mL/h"),
    (0, "phenylephrine", 5, "mL/h"),
    (0, "fentanyl", 50, None),
    (0, "heparin", 5000, None),
    (0, "propofol", 100, "mg"),
    (5, "propofol", 5, "mL"),
]


def test_all_unit_problems_come_at_once_with_one_line_that_settles_them():
    data = one_case(CASE, drugs=BADLY_UNITED, labs=[(0, "sodium", 140)])
    with pytest.raises(ProblemError) as raised:
        prepare(data)
    problems = raised.value.problems
    assert {each.column for each in problems} == {"norepinephrine", "phenylephrine", "fentanyl"}
    found = table(data, **yaml.safe_load(problems[0].setting)).row(0, named=True)
    assert found["sodium_last"] == 140
    assert found["norepinephrine_equivalent_peak"] is found["propofol_total"] is None
    assert "heparin_total" not in found


def test_a_saved_plan_refuses_units_that_it_never_saw():
    drugs = [(0, "norepinephrine", 0.1, RATE), (0, "fentanyl", 50, "mcg")]
    plan = prepare(one_case(CASE, drugs=drugs))[0]
    records, _ = read_records(one_case(CASE, drugs=BADLY_UNITED), ReadingOptions())
    with pytest.raises(ProblemError) as raised:
        plan.inputs(plan.known(records, plan.rows(records)))
    assert {each.column for each in raised.value.problems} >= {"norepinephrine", "fentanyl"}


def test_a_stop_needs_no_unit():
    drugs = frame([{"dose": "5", "unit": "mg/h"}, {"dose": "OFF"}], case_id="c", drug="midazolam")
    data = one_case(CASE) | {"drugs": drugs.with_columns(time=at(0))}
    assert open_extract(ReadingOptions(data=data)).units("drugs") == {"midazolam": {"mg/h": 1}}
