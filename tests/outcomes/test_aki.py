from fractions import Fraction

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from periop.core.errors import InputError
from periop.extract.records import TIME, Records
from periop.task.outcomes.aki import AkiOutcome
from tests.outcomes.hospital import at, case, creatinine, events, labeled, shown


def stages(labs, options=None, **rest):
    return shown(labeled({"kind": "aki", **(options or {})}, labs=labs, **rest), "stage")


@pytest.mark.parametrize(
    ("before", "after", "hours", "kdigo", "akin"),
    [
        (1.1, 1.4, 24, 1, 1),
        (0.9, 1.2, 24, 1, 1),
        (0.8, 1.2, 24, 1, 1),
        (1.1, 3.3, 24, 3, 2),
        (3.6, 4.1, 24, 3, 3),
        (3.8, 4.1, 24, 3, 1),
        (3.9, 5.0, 24, 3, 3),
        (4.2, 4.3, 24, 0, 0),
        (1.0, 2.0, 24, 2, 1),
        (1.0, 1.95, 24, 1, 1),
        (1.0, 1.3, 48, 1, 1),
        (0.8, 1.2, 120, 1, "no creatinine afterward"),
        (1.0, 1.35, 120, 0, "no creatinine afterward"),
        (1.0, 3.0, 169, "no creatinine afterward", "no creatinine afterward"),
    ],
)
def test_worked_examples(before, after, hours, kdigo, akin):
    labs = creatinine((-24, before), (hours, after))
    assert stages(labs) == [kdigo]
    assert stages(labs, {"rule": "akin"}) == [akin]


def test_each_unit_has_its_own_limits():
    assert stages(creatinine((-24, 1.0)) + creatinine((24, 88.4), unit="µmol/L")) == [0]
    assert stages(creatinine((-24, 80), (24, 106.5), unit="µmol/L")) == [1]
    assert stages(creatinine((-24, 80), (24, 106.4), unit="µmol/L")) == [0]
    assert stages(creatinine((-24, 80), (24, 106.4), unit="µmol/L"), {"rule": "akin"}) == [1]
    assert stages(creatinine((-24, 320), (24, 353.6), unit="µmol/L")) == [3]
    assert stages(creatinine((-24, 1.0), (24, 1.2998))) == [0]


def test_single_precision_values_meet_the_limit():
    labs = pl.DataFrame(creatinine((-24, 1.0), (24, 1.3))).cast({"value": pl.Float32})
    assert stages(labs) == [1]


def test_unknown_is_not_negative():
    both = creatinine((-24, 1.0), (24, 1.0))
    assert stages(creatinine((24, 3.0))) == ["no baseline creatinine"]
    assert stages(creatinine((-181 * 24, 1.0), (-1, 1.0), (24, 3.0))) == ["no baseline creatinine"]
    assert stages(creatinine((-24, 1.0))) == ["no creatinine afterward"]
    assert stages(creatinine((-24, 1.0)), {"no_creatinine_after": "negative"}) == [0]
    assert stages(both, events=events((-100, "dialysis"))) == ["dialysis beforehand"]
    assert stages(both, events=events((100, "dialysis"))) == [3]


def test_a_window_past_follow_up_is_unknown_for_events_too():
    patients = [{"patient_id": "p", "followed_until": "2021-03-08"}]
    assert stages(creatinine((-24, 1), (24, 3)), patients=patients) == [
        "window runs past the end of follow-up"
    ]


@pytest.mark.parametrize(
    ("encounter", "hours", "poa", "expected"),
    [
        ("old", -2000, None, "end-stage kidney disease"),
        ("e1", 240, "Y", "end-stage kidney disease"),
        ("e1", -30, "N", 3),
        ("later", 2000, "Y", 3),
    ],
)
def test_end_stage_disease_counts_only_beforehand(encounter, hours, poa, expected):
    code = {"patient_id": "p", "code": "N18.6", "encounter_id": encounter, "poa": poa}
    diagnoses = [code | {"time": at(hours)}]
    assert stages(creatinine((-24, 1), (24, 3)), diagnoses=diagnoses) == [expected]


def test_two_operations_are_timed_apart():
    second = case(case_id="c2", start=at(200), end=at(203))
    labs = creatinine((-24, 1.0), (24, 1.6), (190, 1.6), (220, 1.7))
    assert stages(labs, cases=[case(), second]) == [1, 0]


def test_a_later_moment_looks_only_after_itself():
    early, late = creatinine((-24, 1), (24, 1.5), (72, 2)), creatinine((-24, 1), (24, 1), (72, 2))
    assert stages(early, moment="start + 48h") == ["kidney injury by the moment"]
    assert stages(early, {"minimum_stage": 2}, moment="start + 48h") == [2]
    assert stages(late, moment="start + 48h") == [2]
    assert stages(late, moment="end + 8d") == ["window closed before the moment"]
    assert stages(creatinine((-24, 1), (-1, 2), (24, 1)), moment="start") == [0]


def test_a_lab_day_is_its_own_clock():
    labs = creatinine((-24, 1.0), (24, 1.0), (48, 1.3))
    assert stages(labs, moment="lab_day") == [0, 1, "no creatinine afterward"]


def test_the_multitask_rule_runs_to_discharge_without_dialysis():
    options = {"rule": "multitask"}
    assert stages(creatinine((-24, 1.0), (230, 1.3), (250, 9)), options) == [1]
    assert stages(creatinine((-24, 1), (24, 1)), options, events=events((30, "dialysis"))) == [0]


def test_rolling_windows_find_a_late_rise():
    labs = creatinine((-24, 1.0), (72, 0.9), (120, 1.2))
    assert stages(labs) == [0]
    assert stages(labs, {"rolling": True}) == [1]


@pytest.mark.parametrize(
    ("baseline", "stage"),
    [("latest", 0), ("lowest", 3), ("mean", 1), ("outpatient_mean", 3), ("admission_lowest", 2)],
)
def test_baselines(baseline, stage):
    labs = pl.DataFrame(creatinine((-500, 0.7), (-20, 1.0), (-10, 2.0), (24, 2.1)))
    labs = labs.with_columns(location=pl.Series(["outpatient", "ward", "ward", "ward"]))
    assert stages(labs, {"baseline": baseline}) == [stage]


def test_an_estimated_baseline_fills_in():
    # MDRD gives a woman of 60 an eGFR of 75 at 0.8255 mg/dL.
    options, cases = {"baseline": ["latest", "estimated"]}, [case(age=60, sex="F")]
    assert stages(creatinine((100, 1.24)), options, cases=cases) == [1]
    assert stages(creatinine((100, 1.23)), options, cases=cases) == [0]
    assert stages(creatinine((-24, 1.2), (100, 1.24)), options, cases=cases) == [0]


@pytest.mark.parametrize(("age", "stage"), [(4, 3), (0.05, 1), (18, 1)])
def test_the_egfr_rule_is_for_children_over_one(age, stage):
    labs, cases = creatinine((-24, 0.8), (24, 1.2)), [case(age=age, height=100)]
    assert stages(labs, {"height": "height"}, cases=cases) == [stage]


def test_a_flat_file():
    cases = {
        "pre": [80, 80, None, 80],
        "day1": [106.5, 90, 300, None],
        "day2": [90, None, 90, None],
    }
    outcome = {"kind": "aki", "before": "pre", "after": ["day1", "day2"]}
    labels = labeled(outcome | {"unit": "umol/L"}, cases=cases)
    assert shown(labels) == [1, 0, "no baseline creatinine", "no creatinine afterward"]
    with pytest.raises(InputError, match="`unit: umol/L`"):
        labeled(outcome, cases=cases)


def brute_force(start, end, results, dialysis, rule, rolling):
    """The stage in exact fractions, one result at a time."""
    earlier = [(time, value) for time, value in results if start - 180 * 24 <= time <= start]
    if not earlier or any(time <= end for time in dialysis):
        return None
    baseline, closes = max(earlier)[1], end + (168 if rule == "kdigo" else 48)
    found = [3 for time in dialysis if time <= closes]
    for time, value in sorted(results):
        if not end < time <= closes:
            continue
        two_days = [v for t, v in results if rolling and time - 48 <= t < time]
        week = [v for t, v in results if rolling and time - 168 <= t < time]
        rises = [value - low for low in two_days + [baseline] * (time <= end + 48)]
        rise = max(rises, default=0)
        ratio = value / min([baseline, *(week if rule == "kdigo" else two_days)])
        stage = int(rise >= Fraction(3, 10) or ratio >= Fraction(3, 2))
        if rule == "kdigo":
            stage = 3 if ratio >= 3 else 2 if ratio >= 2 else stage
            found.append(3 if value >= 4 and (stage or any(found)) else stage)
        else:
            stage = 3 if ratio > 3 else 2 if ratio > 2 else stage
            found.append(3 if value >= 4 and rise >= Fraction(1, 2) else stage)
    return max(found, default=None)


HOURS = st.integers(-4, 16).map(lambda half_days: 12 * half_days) | st.integers(-4400, -4300)
PATIENTS = st.tuples(
    st.lists(st.sampled_from([0, 12, 48]), min_size=1, max_size=2),
    st.dictionaries(
        HOURS, st.integers(3, 48).map(lambda n: Fraction(n, 10)), min_size=3, max_size=9
    ),
    st.lists(HOURS, max_size=1),
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(PATIENTS, min_size=3, max_size=6), st.sampled_from(["kdigo", "akin"]), st.booleans()
)
def test_agrees_with_brute_force(patients, rule, rolling):
    cases, labs, dialysis, expected = [], [], [], []
    for number, (ends, results, sessions) in enumerate(patients):
        who = {"patient_id": str(number)}
        for end in ends:
            cases.append(who | {"case_id": str(len(cases)), "start": at(end - 12), "end": at(end)})
            expected.append(brute_force(end - 12, end, results.items(), sessions, rule, rolling))
        labs += [row | who for row in creatinine(*results.items())]
        dialysis += [row | who for row in events(*((time, "dialysis") for time in sessions))]
    schema = {"patient_id": pl.String, "time": TIME, "event": pl.String}
    records = Records(
        cases=pl.DataFrame(cases), labs=pl.DataFrame(labs), events=pl.DataFrame(dialysis, schema)
    )
    rows = records.cases.with_columns(predicted_at="end")
    labels = AkiOutcome(rule=rule, rolling=rolling).label(rows, records)
    assert labels["stage"].to_list() == expected
