import pickle

import pytest

from periop.core.errors import InputError
from periop.task.outcomes.registry import parse_outcomes
from tests.outcomes.hospital import case, creatinine, extract_of, labeled, labels_of, shown

EVERY_KIND = {
    "either": {"kind": "any", "of": ["aki", "death"]},
    "aki": {"kind": "aki", "baseline": "lowest", "rolling": True},
    "flat": {"kind": "aki", "before": "a", "after": "b", "unit": "umol/L"},
    "death": {"kind": "death"},
    "death30": {"kind": "death", "within": "30d"},
    "tube": {"kind": "reintubation", "within": "72h"},
    "lung": {"kind": "coded", "icd10": "J81.0", "codes": "lung"},
    "icu": {"column": "icu"},
    "long": {"where": '"ICU days" > 1'},
}


def test_a_column_in_any_spelling():
    cases = {"ICU": ["Yes", "no", "TRUE", "false", "1", "0", "", "NA"]}
    assert shown(labeled({"column": "icu"}, cases=cases)) == [1, 0] * 3 + ["not recorded"] * 2


def test_a_column_of_other_values_is_refused():
    with pytest.raises(InputError, match="case 'b' has 2"):
        labeled({"column": "icu"}, cases={"case_id": ["a", "b", "c"], "icu": [1, 2, 0]})


def test_each_outcome_has_its_own_unknowns():
    extract = extract_of(cases={"days": [3, 0, None], "icu": [None, "no", "yes"]})
    labels = labels_of(extract, {"long": {"where": "days > 1"}, "icu": {"column": "icu"}})
    assert labels["long"]["label"].to_list() == [1, 0, None]
    assert labels["icu"]["label"].to_list() == [None, 0, 1]


def test_a_condition_must_be_true_or_false():
    with pytest.raises(InputError, match="Write a comparison"):
        labeled({"where": "days + 1"}, cases={"days": [3, 0]})


def test_a_column_with_a_window_respects_follow_up():
    patients = [{"patient_id": "p", "followed_until": "2021-03-14"}]
    labels = labeled({"column": "back", "within": "30d"}, cases=[case(back=1)], patients=patients)
    assert shown(labels) == ["window runs past the end of follow-up"]


@pytest.mark.parametrize(
    ("results", "died", "expected"),
    [
        ([(-24, 1), (24, 1)], None, 0),
        ([(-24, 1), (24, 2)], None, 1),
        ([(-24, 1), (24, 1)], "2021-03-06", 1),
        ([(-24, 1)], "2021-03-05", 1),
        ([(-24, 1)], None, "aki is unknown"),
        ([(-24, 1)], "2021-03-30", "aki is unknown"),
        ([(24, 1)], "2021-03-06", "aki is unknown"),
    ],
)
def test_a_composite_is_unknown_with_its_parts_unless_death_is_why(results, died, expected):
    patients = [{"patient_id": "p", "died": died, "followed_until": "2022-01-01"}]
    outcomes = {
        "either": EVERY_KIND["either"],
        "aki": {"kind": "aki"},
        "death": EVERY_KIND["death30"],
    }
    labels = labels_of(extract_of(labs=creatinine(*results), patients=patients), outcomes)
    assert shown(labels["either"]) == [expected]
    assert labels["either"]["matures_at"].equals(labels["death"]["matures_at"])


def test_outcomes_survive_json_and_pickle():
    outcomes = parse_outcomes(EVERY_KIND)
    dumped = {name: outcome.model_dump(mode="json") for name, outcome in outcomes.items()}
    assert parse_outcomes(dumped) == outcomes == pickle.loads(pickle.dumps(outcomes))
    assert len({outcome.definition() for outcome in outcomes.values()}) == len(outcomes)
    assert outcomes["long"].columns() == {"ICU days"}
    assert outcomes["flat"].columns() == {"b"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "AKI"}, "Did you mean 'aki'"),
        ({"colum": "icu"}, "Did you mean 'column'"),
        ({"kind": "death", "withn": "30d"}, "Did you mean 'within'"),
        ({"kind": "death", "within": 30}, "not a duration"),
        ({"kind": "aki", "before": "a"}, "both `before` and `after`"),
        ({"kind": "any", "of": ["y", "y"]}, "includes itself"),
        ({"kind": "any", "of": ["a", "b"]}, "'a' is not an outcome"),
        ({"kind": "coded", "icd10": "J16-J13"}, "must run upward"),
    ],
)
def test_wrong_settings_say_how_to_fix_them(settings, message):
    with pytest.raises(InputError, match=message):
        parse_outcomes({"y": settings})
