"""A stay's own codes are no comorbidities, however little the extract says of the stay."""

import polars as pl
import pytest

from periop.extract.cleaning.encounters import UNMATCHED
from periop.extract.options import ReadingOptions
from periop.extract.reading import read_records
from tests.features.tables import DAY, features_of, frame, table

MIDNIGHT = -8 * 60  # of the day of surgery


def charlson(case, *diagnoses, **lookback):
    return features_of({"end": 60, **case}, lookback=lookback, diagnoses=diagnoses)["charlson"]


@pytest.mark.parametrize(
    ("in_cases", "in_codes"), [(None, None), ("1", None), (None, "1"), ("1", "A9")]
)
@pytest.mark.parametrize("admitted", [None, MIDNIGHT - 2 * DAY, MIDNIGHT - 2 * DAY + 600])
def test_own_codes_are_left_out_and_history_counts(in_cases, in_codes, admitted):
    case = {k: v for k, v in {"encounter_id": in_cases, "admitted": admitted}.items() if v}
    own = [("I21.9", in_codes, MIDNIGHT - 2 * DAY, "N"), ("I63.9", in_codes, MIDNIGHT - 2 * DAY)]
    assert charlson(case, *own) is None
    assert charlson(case, *own, ("I50.9", in_codes and "0", -200 * DAY, "N")) == 1


def test_a_clinic_visit_shortly_before_is_history():
    assert charlson({}, ("I50.9", None, -3 * DAY)) == 1
    assert charlson({}, ("I50.9", None, MIDNIGHT), ("I10", None, -9 * DAY - 1)) == 0


def test_how_early_a_stay_may_have_begun_is_a_setting():
    code = ("I50.9", None, -20 * DAY, "N")
    assert charlson({}, code) is None
    assert charlson({}, code, stay_before_start="14d") == charlson({"admitted": -DAY}, code) == 1


def test_a_complication_of_a_stay_that_has_ended_is_history():
    stays = [
        {"case_id": "a", "start": -9 * DAY, "discharged": -5 * DAY},
        {"case_id": "b", "start": 0},
    ]
    codes = [{"code": "I21.9", "time": -10 * DAY}, {"code": "C78.7", "time": -DAY}]
    data = {
        "cases": frame(stays, patient_id="p"),
        "diagnoses": frame(codes, patient_id="p", poa="N"),
    }
    assert table(data, moment="start")["charlson"].to_list() == [None, 1]


def test_keys_that_are_seen_to_match_are_believed():
    earlier = ("I50.9", "6", -12 * DAY, "N")
    assert charlson({"encounter_id": "7"}, earlier, ("I21.9", "7", -DAY, "N")) == 1
    # A code that comes after the moment is no evidence yet.
    assert charlson({"encounter_id": "7"}, earlier, ("I21.9", "7", DAY, "N")) is None


@pytest.mark.parametrize(("one", "other"), [("007", "7"), ("7", "007"), ("007", 7.0), ("e7", "E7")])
def test_one_encounter_in_two_spellings(one, other):
    assert charlson({"encounter_id": one}, ("I50.9", other, -300 * DAY)) is None


def test_encounters_that_match_nothing_are_counted():
    frames = {
        "cases": pl.DataFrame(
            {"case_id": ["a", "b"], "patient_id": "p", "encounter_id": ["1", "2"]}
        ),
        "diagnoses": pl.DataFrame({"patient_id": "p", "encounter_id": ["01", "X2"], "code": "I10"}),
    }
    quality = read_records(frames, ReadingOptions())[1]
    assert quality.issues["cases", "encounter_id", UNMATCHED, "kept"] == 1


@pytest.mark.parametrize("own", ["present_on_admission", "all"])
def test_a_later_stay_is_never_the_cases_own(own):
    case = {"admitted": -DAY, "discharged": 5 * DAY}
    assert charlson(case, ("I50.9", None, 3 * DAY, "Y"), own_diagnoses=own) == 1
    assert charlson(case, ("I50.9", None, 90 * DAY, "Y"), own_diagnoses=own) is None


def test_an_undated_complication_of_no_known_stay_is_left_out():
    codes = [("I21.9", None, None, "N"), ("I50.9", None, None, None)]
    assert charlson({}, *codes, undated_diagnoses=True) == 1
