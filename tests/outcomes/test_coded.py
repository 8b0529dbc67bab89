import pytest

from periop.core.errors import InputError
from periop.task.outcomes.registry import parse_outcomes
from tests.outcomes.hospital import at, case, labeled, shown

PULMONARY = {"kind": "coded", "codes": "pulmonary"}


def code(text, poa="N", **changes):
    return {"patient_id": "p", "encounter_id": "e1", "code": text, "poa": poa, **changes}


def result(*diagnoses, options=None, **rest):
    elsewhere = code("J18.9", encounter_id="another", time=at(-5000))
    return shown(labeled(PULMONARY | (options or {}), diagnoses=[*diagnoses, elsewhere], **rest))


@pytest.mark.parametrize(
    ("poa", "strict", "blank_counts"),
    [("N", 1, 1), ("n", 1, 1), ("Y", 0, 0), ("1", 0, 0), ("U", 0, 0), ("W", 0, 0), (None, 0, 1)],
)
def test_present_on_admission(poa, strict, blank_counts):
    assert result(code("J18.9", poa)) == [strict]
    assert result(code("J18.9", poa), options={"poa": "blank_counts"}) == [blank_counts]


@pytest.mark.parametrize("rule", ["not_present", "blank_counts"])
def test_an_extract_without_flags_stops_the_job(rule):
    with pytest.raises(InputError, match="present-on-admission"):
        labeled(PULMONARY | {"poa": rule}, diagnoses=[code("J18.9", None)])


def test_flags_can_be_ignored():
    assert shown(labeled(PULMONARY | {"poa": "ignore"}, diagnoses=[code("J95.821", None)])) == [1]


def test_unknown_is_not_negative():
    assert result() == ["encounter not coded"]
    unflagged = [code(text, None) for text in ("J18.9", "I10", "E11.9")]
    assert result(*unflagged) == ["encounter has no present-on-admission flags"]


@pytest.mark.parametrize(
    ("text", "system", "expected"),
    [
        (" j18.9", None, 1),
        ("J151", "icd10", 1),
        ("J17", "icd10", 0),
        ("J95.8", "icd10", 0),
        ("482.41", None, 1),
        ("518.52", "icd9", 1),
        ("486", "snomed", "encounter has no codes of the outcome's system"),
    ],
)
def test_codes_match_by_prefix_and_system(text, system, expected):
    assert result(code(text, system=system)) == [expected]


def test_dates_tell_of_onset_only_after_the_day_of_admission():
    assert result(code("J18.9", time=at(-30))) == [1]
    assert result(code("J18.9", time=at(-6))) == ["complication dated before the moment"]
    assert result(code("J18.9", time=at(-14))) == [1]  # the day of surgery, with no time
    assert result(code("J18.9", time=at(30))) == [1]
    assert result(code("J18.9", time=at(-3)), code("I10", "Y", time=at(-3))) == [1]


def test_codes_without_an_encounter_are_placed_by_date():
    assert result(code("J18.9", encounter_id=None, time=at(100))) == [1]
    assert result(code("J18.9", time=at(100)), cases=[case(encounter_id=None)]) == [1]
    assert result(code("J18.9", encounter_id=None, time=at(900))) == ["encounter not coded"]


def test_own_codes_keep_their_zeros():
    outcome = {"kind": "coded", "icd9": ["016.7"]}
    assert shown(labeled(outcome, diagnoses=[code("016.72")])) == [1]
    assert shown(labeled(outcome, diagnoses=[code("167.2")])) == [0]
    with pytest.raises(InputError, match="in quotes"):
        parse_outcomes({"y": {"kind": "coded", "icd9": [16.7]}})


def test_a_set_is_found_by_the_outcomes_name():
    outcome = parse_outcomes({"renal_failure": {"kind": "coded"}})["renal_failure"]
    assert "ICD-10: N17, N99.0; ICD-9: 584.5-584.9" in outcome.definition()
    with pytest.raises(InputError, match="Did you mean 'pulmonary'"):
        parse_outcomes({"pulmonry": {"kind": "coded"}})
