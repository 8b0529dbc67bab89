import pytest

from periop.core.errors import InputError
from periop.task.cohort import FlowStep, merge_flows
from tests.features.tables import frame, prepare

NAMES = ("case_id", "patient_id", "encounter_id", "start", "end", "age")
CASES = frame(
    dict(zip(NAMES, case, strict=True))
    for case in [
        ("a", "p", "1", 500, 560, 40),
        ("b", "p", "1", 0, 60, 40),
        ("c", "p", "2", 9000, 9060, 40),
        ("d", "q", None, 0, 60, 17),
        ("e", "q", None, 9000, 9060, 18),
        ("f", "r", "3", 0, None, None),
    ]
)


@pytest.mark.parametrize(
    ("cohort", "kept", "excluded"),
    [
        ({}, "abcdef", [0]),
        ({"where": "age >= 18"}, "abce", [0, 2]),
        ({"where": ["AGE >= 18", "ward = icu"], "skip_absent": True}, "abce", [0, 2]),
        ({"first_case": "encounter"}, "bcdef", [0, 1]),
        ({"first_case": "patient"}, "bdf", [0, 3]),
        ({"where": ["age >= 18", "age < 30"], "first_case": "patient"}, "e", [0, 2, 3, 0]),
    ],
)
def test_each_exclusion_is_counted(cohort, kept, excluded):
    _, _, rows, flow = prepare({"cases": CASES}, cohort=cohort)
    assert "".join(rows["case_id"]) == kept
    assert [step.excluded for step in flow] == excluded
    assert flow[-1].remaining == len(kept)


def test_a_case_with_no_moment_is_counted_out_when_features_need_one():
    labs = frame([{"patient_id": "p", "time": 0, "test": "sodium", "value": 140}])
    plan, records, _, flow = prepare(
        {"cases": CASES, "labs": labs}, cohort={"where": {"Minors": "age >= 18"}}
    )
    assert merge_flows([flow, flow]) == [
        FlowStep("Cases", 0, 12),
        FlowStep("No time to predict at", 2, 10),
        FlowStep("Minors", 2, 8),
    ]
    with pytest.raises(InputError, match="case 'f': `end` is empty"):
        plan.known(records, plan.rows(records))


def test_a_condition_must_be_true_or_false():
    with pytest.raises(InputError, match="is not true or false"):
        prepare({"cases": CASES}, cohort={"where": "age + 1"})
