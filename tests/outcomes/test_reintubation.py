import pytest

from periop.core.errors import InputError
from tests.outcomes.hospital import at, case, events, labeled, shown

IN, OUT, VENT, TRACH = "intubation", "extubation", "ventilator", "tracheostomy"
ROUTINE = [(-2.9, IN), (-0.05, OUT)]
SOMEONE_ELSE = [{"patient_id": "q", "time": at(0), "event": OUT}]
SECOND = case(case_id="c2", start=at(48), end=at(50))


def result(happenings, options=None, cases=None, **rest):
    cases = [*(cases or [case()]), case(case_id="other", patient_id="q")]
    outcome = {"kind": "reintubation", **(options or {})}
    return shown(labeled(outcome, cases=cases, events=events(*happenings) + SOMEONE_ELSE, **rest))[
        :-1
    ]


@pytest.mark.parametrize(
    ("happenings", "expected"),
    [
        (ROUTINE, 0),
        ([*ROUTINE, (0.2, IN)], 1),
        ([*ROUTINE, (30, VENT)], 1),
        ([*ROUTINE, (30, TRACH)], 1),
        ([*ROUTINE, (30, IN), (100, TRACH)], 1),
        ([*ROUTINE, (0.2, VENT)], 0),  # charted late
        ([*ROUTINE, (0.2, VENT), (2, VENT)], 1),
        ([*ROUTINE, (300, IN)], 0),  # after discharge
        ([(-2.9, IN), (4, VENT), (8, VENT), (10, OUT)], 0),
        ([(4, VENT), (10, OUT), (20, IN)], 1),
        ([(-2.9, IN), (5, OUT), (5, IN), (6, VENT), (10, OUT)], 0),  # a tube change
        ([(-2.9, IN), (-1, OUT), (-0.5, IN), (2, VENT), (10, OUT)], 0),  # within the anesthetic
        ([], "no airway record"),
        ([(30, IN), (60, OUT)], "no airway record"),
        ([(-2000, IN), (-1998, OUT)], "no airway record"),
        ([(-2.9, IN), (4, VENT)], "not at risk: never extubated"),
        ([(-2.9, IN), (100, TRACH), (100, OUT)], "not at risk: tracheostomy"),
    ],
)
def test_airway_histories(happenings, expected):
    assert result(happenings) == [expected]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([(48.1, IN), (49.9, OUT)], [0, 0]),
        ([(47.9, IN), (55, VENT), (60, OUT)], [0, 0]),
        ([(50.2, VENT), (55, VENT), (60, OUT)], [0, 0]),
        ([(48.1, IN), (49.9, OUT), (70, IN)], [1, 1]),
        ([(40, IN), (55, VENT), (60, OUT)], [1, 0]),
        ([(70, IN)], [1, "no airway record"]),
    ],
)
def test_a_second_operation_is_not_a_reintubation(later, expected):
    assert result(ROUTINE + later, cases=[case(), SECOND]) == expected


def test_another_anesthetics_airway_is_not_this_ones():
    assert result([(48.1, IN), (49.9, OUT)], cases=[case(), SECOND]) == ["no airway record", 0]


def test_windows():
    happenings = [(-2.9, IN), (24, OUT), (70, IN)]
    assert result(happenings, {"within": "48h"}) == [1]
    assert result(happenings, {"within": "24h"}) == [0]
    assert result(happenings, {"within": "48h", "counted_from": "end"}) == [0]


def test_a_later_moment():
    assert result([*ROUTINE, (20, IN)], moment="start + 48h") == ["reintubated by the moment"]
    assert result([*ROUTINE, (60, IN)], moment="start + 48h") == [1]


def test_pauses_in_charting_can_stand_for_extubations():
    outcome, charted = {"kind": "reintubation"}, events((1, VENT), (5, VENT), (9, VENT))
    with pytest.raises(InputError, match="ventilator_gap"):
        labeled(outcome, events=charted)
    outcome["ventilator_gap"] = "12h"
    assert shown(labeled(outcome, events=charted)) == [0]
    assert shown(labeled(outcome, events=charted + events((40, VENT)))) == [1]
    assert shown(labeled(outcome, events=charted + events((40, VENT), (44, VENT)))) == [1]


def test_deaths_before_the_window_closes_are_counted():
    cases = [case(died_in_hospital=True)]
    labels = labeled({"kind": "reintubation"}, cases=cases, events=events(*ROUTINE))
    assert labels.select("label", "died_first").rows() == [(0, True)]
    assert result([(-2.9, IN)], cases=cases) == ["died before it could be assessed"]
