from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from periop.core.errors import InputError
from periop.dataset.building import analyze, open_study, prepared
from periop.evaluation.fitting.design import Design
from periop.evaluation.fitting.replay import Replay
from periop.evaluation.fitting.splits import make_splits
from periop.pipeline.alerts import alerts
from periop.study.loading import load_study
from periop.study.validation import ThresholdRule
from tests.features.tables import DAY, at, frame

HOUR = 60
# Patient, minute, potassium (critical over 6.2) and the risk then. `a` and `b` die.
MOMENTS = [
    ("a", 0, 4.0, 0.1),
    ("a", 2 * HOUR, 6.5, 0.6),  # a part-day: by evening the risk has fallen
    ("a", 4 * HOUR, 5.0, 0.2),
    ("a", DAY, 6.6, 0.7),
    ("b", 0, 4.0, 0.5),  # 12 days before death, so a false call
    ("b", 6 * DAY, 4.0, 0.5),
    ("b", 11 * DAY, 4.0, 0.3),
    ("c", 0, 6.9, 0.4),
    ("c", 1 * HOUR, 7.0, 0.1),
    ("c", 8 * DAY, 4.0, 0.4),
    ("d", 0, 4.0, 0.05),
]
DIED = {"a": at(2 * DAY), "b": at(12 * DAY), "c": None, "d": None}


def study_of(moments=MOMENTS, **keys):
    results = [{"patient_id": p, "time": time, "value": value} for p, time, value, _ in moments]
    patients = pl.DataFrame({"patient_id": list(DIED), "died": list(DIED.values())})
    data = {
        "labs": frame(results, test="potassium"),
        "patients": patients.with_columns(followed_until=date(2030, 1, 1)),
    }
    outcomes = {"death": {"kind": "death", "within": "7d"}}
    return load_study({"data": data, "predict_at": "lab_day", "outcomes": outcomes} | keys)


def design_of(study):
    extract = open_study(study)
    study = prepared(study, extract)
    return Design.of(study, analyze(study, extract, interim=True))


@pytest.fixture(scope="module")
def replay():
    moments = design_of(study_of()).moments
    risks = {(patient, at(time)): risk for patient, time, _, risk in MOMENTS}
    keys = moments.analysis.rows.select("patient_id", "predicted_at").rows()
    scored = pl.DataFrame({"label": moments.labels["death"], "risk": [risks[key] for key in keys]})
    return Replay.of(moments, "death", scored.with_row_index("row"))


@given(st.sets(st.tuples(st.integers(0, 2), st.integers(0, 30))), st.integers(0, 2**32))
def test_alerts_agree_with_a_plain_loop(moments, bits):
    moments = sorted(moments)
    flagged = np.array([bits >> (n % 32) & 1 for n in range(len(moments))], bool)
    last, expected = {}, []
    for (patient, day), flag in zip(moments, flagged, strict=True):
        expected.append(flag and day - last.get(patient, -7) >= 7)
        last |= {patient: day} if expected[-1] else {}
    patients, days = np.array(moments, int).reshape(-1, 2).T
    times = np.datetime64("2021-01-01", "us") + days * np.timedelta64(1, "D")
    assert alerts(patients, times, flagged).tolist() == expected


@pytest.mark.parametrize(
    ("threshold", "calls", "others", "lead_hours"),
    [
        (0.7, 1, 0, [24]),
        (0.6, 1, 0, [46]),
        (0.5, 2, 0, [46]),
        (0.4, 4, 1, [46]),
        (0.3, 5, 1, [46, 24]),
    ],
)
def test_calls_catches_and_lead_time(replay, threshold, calls, others, lead_hours):
    tally = dict(replay.trials)[threshold]
    assert (tally.calls, tally.others_called, tally.lead_hours.tolist()) == (
        calls,
        others,
        lead_hours,
    )
    assert replay.calls_a_day(tally) == pytest.approx(calls / 12)


def test_the_list_calls_for_each_further_critical_result(replay):
    critical = replay.flags("critical")
    assert critical.tolist() == [potassium > 6.2 for _, _, potassium, _ in MOMENTS]
    assert replay.tally(replay.paused(critical)).calls == 2


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("replay", 0.7),
        ("workload", 0.7),
        ({"caught": 0.9}, 0.3),
        ({"calls_a_day": 0.42}, 0.3),
        ({"calls_a_day": 0.4}, 0.7),
        ({"calls_a_day": 0.01}, None),
    ],
)
def test_thresholds(replay, rule, expected):
    assert replay.threshold(ThresholdRule.model_validate(rule)) == expected


def test_part_days_stay_on_their_patients_side_of_a_split():
    study = study_of(validation={"folds": 4, "repeats": 1})
    design = design_of(study)
    assert (len(design.patients), len(design.moments.patients)) == (8, len(MOMENTS))
    assert sorted(design.moments.weights()) == [1 / 3] * 3 + [1 / 2] * 2 + [1] * 6
    for split in make_splits(study.validation, design.analysis, design.targets, 0)[0]:
        moments, part = design.with_every_moment(design.fit_steps(split))
        train, test = (
            moments.analysis.rows["patient_id"][side]
            for side in (part.split.train, part.split.test)
        )
        assert len(train) + len(test) == len(MOMENTS)
        assert set(train).isdisjoint(test)


@pytest.mark.parametrize(("step", "minutes"), [("5min", [4, 9]), ("0s", list(range(11)))])
def test_results_in_quick_succession_make_one_part_day(step, minutes):
    moments = [("a", minute, 4.0, 0) for minute in range(12)]
    study = study_of(moments, cohort={"lab_days": {"part_day_step": step}})
    rows = design_of(study).analysis.interim.rows
    assert (rows["predicted_at"] - at(0)).to_list() == [timedelta(minutes=n) for n in minutes]


def test_a_plain_study_is_replayed_beside_the_list():
    design = design_of(study_of())
    assert [rule.name for rule in design.thresholds] == ["replay", "workload", "youden"]
    assert list(design.analysis.comparators) == ["critical_values"]
    design = design_of(study_of(comparators=[], cohort={"lab_days": {"part_days": False}}))
    assert (design.thresholds[0].name, design.analysis.comparators, design.moments) == (
        "youden",
        {},
        None,
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"thresholds": ["replay"], "predict_at": "end"}, "needs `predict_at: lab_day`"),
        ({"thresholds": ["workload"]}, "needs the comparator critical_values"),
        ({"thresholds": [{"caught": 80}]}, "must be less than 1"),
    ],
)
def test_rules_that_cannot_be_replayed_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        study_of(**keys)
