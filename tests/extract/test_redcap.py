import pytest

import periop
from tests.extract.support import issues, read_all

REPEATING = """record_id,redcap_repeat_instrument,redcap_repeat_instance,age,died,op,pain
1,,,60,0,,
1,visit,1,,,a,3
1,visit,2,,,b,2
2,,,72,1,,
3,,,55,0,,
3,visit,1,,,c,5
"""
LABELS = """Record ID,Event Name,Repeat Instrument,Repeat Instance,Age,Complete?,Died,Pain,Complete?
1,Baseline,,,60,Complete,,,
1,Day 30,,,,,No,,Complete
1,Day 30,Visit,1,,,,3,
1,Day 30,Visit,2,,,,2,
2,Baseline,,,72,Complete,,,
2,Day 30,,,,,Yes,,Incomplete
3,Baseline,,,55,Complete,No,,
"""
EVENTS = """record_id,redcap_event_name,age,pain,died
1,baseline_arm_1,60,1,
1,day_30_arm_1,,4,0
2,baseline_arm_1,72,2,
2,day_30_arm_1,,2,1
3,baseline_arm_1,55,0,
3,day_30_arm_1,,,0
"""
BY_RECORD = {"columns": {"case_id": "record_id"}}


def saved(folder, text):
    (folder / "cases.csv").write_text(text)
    return folder


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (REPEATING, BY_RECORD | {"cohort": {"where": "redcap_repeat_instrument is null"}}),
        (EVENTS, BY_RECORD | {"cohort": {"where": "redcap_event_name = 'baseline_arm_1'"}}),
        *((text, keys) for text in (REPEATING, LABELS, EVENTS) for keys in ({}, BY_RECORD)),
    ],
)
def test_a_record_is_one_case(tmp_path, text, settings):
    study = {"outcomes": {"y": {"column": "died"}}, "predictors": ["age"]}
    table = periop.table(study | settings | {"data": saved(tmp_path, text)})
    assert table.select("age", "y").rows() == [(60, 0), (72, 1), (55, 0)]


def test_what_repeats_is_blank_and_listed(tmp_path):
    tables, quality = read_all(saved(tmp_path, REPEATING), **BY_RECORD)
    assert tables["cases"]["pain"].count() == 0
    assert issues(quality)["cases", "pain", "repeats within a record"] == 3


def test_what_differs_between_events_has_a_column_for_each(tmp_path):
    cases = read_all(saved(tmp_path, EVENTS), **BY_RECORD)[0]["cases"]
    assert "pain" not in cases.columns
    assert cases.select("pain_baseline_arm_1", "pain_day_30_arm_1").rows() == [
        (1, 4), (2, 2), (0, None),
    ]  # fmt: skip


def test_repeats_can_be_cases(tmp_path):
    data = saved(tmp_path, REPEATING)
    assert len(read_all(data, columns={"patient_id": "record_id"})[0]["cases"]) == 6
    cases = read_all(data, columns={"patient_id": "record_id", "case_id": "op"})[0]["cases"]
    assert cases.select("case_id", "age", "pain").rows() == [
        ("a", 60, 3), ("b", 60, 2), ("c", 55, 5),
    ]  # fmt: skip
    whole = "record_id,redcap_event_name,age,pain\n1,left,60,1\n1,right,61,2\n2,left,50,3\n"
    assert len(read_all(saved(tmp_path, whole))[0]["cases"]) == 3
