import pytest

from periop.core.errors import InputError
from tests.outcomes.hospital import at, case, creatinine, events, labeled, shown

PAST_FOLLOW_UP = "window runs past the end of follow-up"
IN_30_DAYS = {"kind": "death", "within": "30d"}


def patient(died, followed_until="2022-01-01"):
    return [{"patient_id": "p", "died": died, "followed_until": followed_until}]


@pytest.mark.parametrize(
    ("died", "followed_until", "expected"),
    [
        ("2021-03-04", "2022-01-01", 1),  # the day of surgery, with no time
        ("2021-03-03", "2022-01-01", "died before the moment"),
        ("2021-03-04 13:00", "2022-01-01", "died before the moment"),
        ("2021-04-03", "2022-01-01", 1),
        ("2021-04-04", "2022-01-01", 0),
        ("2021-04-03 14:00", "2022-01-01", 1),
        ("2021-04-03 14:01", "2022-01-01", 0),
        (None, "2021-04-03", 0),
        (None, "2021-03-14", PAST_FOLLOW_UP),
        ("2021-03-06", "2021-03-14", PAST_FOLLOW_UP),
    ],
)
def test_within_a_horizon(died, followed_until, expected):
    labels = labeled(IN_30_DAYS, patients=patient(died, followed_until))
    assert shown(labels) == [expected]
    assert labels["matures_at"].to_list() == [at(30 * 24)]


def test_a_death_in_theater_counts_from_the_start():
    assert shown(labeled(IN_30_DAYS, "start", patients=patient("2021-03-04 13:00"))) == [1]


@pytest.mark.parametrize(("died", "expected"), [("2021-03-04", 1), ("2021-04-04", 0)])
def test_days_are_local_across_a_change_of_the_clocks(died, expected):
    cases = [case(end="2021-03-04 23:30")]
    reading = {"timezone": "America/Los_Angeles"}
    assert shown(labeled(IN_30_DAYS, reading=reading, cases=cases, patients=patient(died))) == [
        expected
    ]


def test_lab_days_count_calendar_days():
    labs = creatinine((0, 1), (24, 1), (8 * 24, 1))
    outcome, patients = {"kind": "death", "within": "7d"}, patient("2021-03-12")
    assert shown(labeled(outcome, "lab_day", cases=None, labs=labs, patients=patients)) == [0, 1, 1]


def test_a_horizon_needs_an_end_of_follow_up():
    patients = [{"patient_id": "p", "died": "2021-03-06"}]
    with pytest.raises(InputError, match="followed_until"):
        labeled(IN_30_DAYS, patients=patients)
    reading = {"followed_until": "2022-01-01"}
    assert shown(labeled(IN_30_DAYS, reading=reading, patients=patients)) == [1]


def test_follow_up_that_ends_at_each_death_is_refused():
    names = [str(number) for number in range(10)]
    cases = [case(case_id=name, patient_id=name) for name in names]
    patients = [patient("2021-03-06", "2021-03-06")[0] | {"patient_id": name} for name in names]
    with pytest.raises(InputError, match="would leave out every death"):
        labeled(IN_30_DAYS, cases=cases, patients=patients)


def test_a_death_in_hospital_counts_toward_a_horizon():
    cases = [case(died_in_hospital=True)]
    assert shown(labeled(IN_30_DAYS, cases=cases, patients=patient(None))) == [1]


@pytest.mark.parametrize(
    ("changes", "tables", "expected"),
    [
        ({"died_in_hospital": True}, {}, 1),
        ({"died_in_hospital": False}, {}, 0),
        ({}, {"patients": patient("2021-03-14")}, 1),
        ({}, {"patients": patient("2021-03-15")}, 0),
        ({"died_in_hospital": False}, {"patients": patient("2021-03-14")}, 0),
        ({"died_in_hospital": False}, {"patients": patient("2021-03-10")}, 1),
        ({"discharged": "2021-03-04"}, {"patients": patient("2021-03-04 18:00")}, 1),
        ({}, {"events": events((242, "death_note"))}, 1),
        ({}, {"events": events((2000, "death_note"))}, 0),
        ({"discharged": None}, {"patients": patient("2021-03-10")}, "no discharge time"),
        ({"died_in_hospital": True}, {"patients": patient(None, "2021-03-10")}, PAST_FOLLOW_UP),
    ],
)
def test_in_hospital(changes, tables, expected):
    assert shown(labeled({"kind": "death"}, cases=[case(**changes)], **tables)) == [expected]


def test_those_gone_by_the_moment_are_not_at_risk():
    cases = [
        case(discharged=at(20), died_in_hospital=False),
        case(case_id="c2", patient_id="q", discharged=at(20), died_in_hospital=True),
    ]
    assert shown(labeled({"kind": "death"}, "start + 48h", cases=cases)) == [
        "window closed before the moment",
        "died before the moment",
    ]


def test_each_stay_answers_for_itself():
    later = case(
        case_id="c2", start=at(900), end=at(903), discharged=at(990), died_in_hospital=False
    )
    assert shown(labeled({"kind": "death"}, cases=[case(died_in_hospital=True), later])) == [1, 0]


def test_a_flag_can_be_made_to_need_a_note():
    cases = [case(died_in_hospital=True), case(case_id="c2", patient_id="q", died_in_hospital=True)]
    outcome = {"kind": "death", "evidence": ["date", "flag_with_note"]}
    assert shown(labeled(outcome, cases=cases, events=events((300, "death_note")))) == [1, 0]


def test_a_flat_file_needs_only_the_flag():
    cases = {"died_in_hospital": ["yes", "no", None]}
    assert shown(labeled({"kind": "death"}, cases=cases)) == [1, 0, "not recorded"]


def test_no_record_of_deaths_is_not_survival():
    with pytest.raises(InputError, match="has none of these"):
        labeled({"kind": "death"})
