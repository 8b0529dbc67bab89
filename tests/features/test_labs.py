import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from periop.core.errors import InputError
from periop.features.kidney import egfr
from periop.features.labs import latest
from tests.features.tables import DAY, cut_data, features_of, frame, one_case, table


@pytest.mark.parametrize(
    ("creatinine", "age", "sex", "height", "expected"),
    [
        (1.2, 60, "male", None, 69.23),
        (1.2, 60, "female", None, 51.82),
        (0.6, 30, "female", None, 123.76),
        (0.5, 4, None, 100, 82.6),
        (0.5, 4, "male", None, np.nan),
        (0.5, 0.02, "male", 50, np.nan),
        (1.2, 60, "unknown", None, np.nan),
    ],
)
def test_egfr_worked_examples(creatinine, age, sex, height, expected):
    assert egfr(creatinine, age, sex, height) == approx(expected, abs=0.005, nan_ok=True)


def test_values_before_and_during_surgery_are_apart():
    labs = [(-DAY, "creatinine", 1.2), (30, "creatinine", 1.6), (50, "creatinine", 1.5)]
    found = features_of({"end": 60, "sex": "M"}, labs=labs)
    assert (found["creatinine_last"], found["creatinine_preop_last"]) == (1.5, 1.2)
    assert (found["creatinine_intraop_min"], found["creatinine_intraop_max"]) == (1.5, 1.6)
    assert found["egfr_preop"] == approx(69.23, abs=0.005)
    assert found["egfr"] < found["egfr_preop"]
    _, known = cut_data(one_case({"end": 60}, labs=labs))
    assert latest(known, "creatinine", preoperative=True).to_list() == [1.2]


@pytest.mark.parametrize(
    ("labs", "last"),
    [
        ([(10, 4.0, 20), (30, 5.0, 61)], 4.0),  # drawn before the moment, reported after it
        ([(10, 4.0, 20), (30, 5.0, 60)], 5.0),  # the moment itself counts
        ([(10, 4.0, 50), (30, 5.0, 35)], 5.0),  # latest by collection
        ([(10, 5.0, 20), (10, 4.0, 30)], 4.0),  # a correction
        ([(-30 * DAY + 60, 4.0, None)], 4.0),
        ([(-30 * DAY + 59, 4.0, None)], None),
    ],
)
def test_the_latest_known_result(labs, last):
    rows = [(time, "potassium", value, reported) for time, value, reported in labs]
    assert features_of({"end": 60}, labs=rows)["potassium_last"] == last


def test_a_study_looks_further_back():
    found = features_of({"end": 60}, lookback="90d", labs=[(-80 * DAY, "potassium", 4.0)])
    assert found["potassium_last"] == 4


def test_counts_are_missing_only_when_nothing_is_known():
    some = features_of({"end": 60}, labs=[(0, "sodium", 140), (90, "potassium", 4)])
    none = features_of({"end": 60}, labs=[(90, "sodium", 140), (90, "potassium", 4)])
    assert (some["potassium_count"], none["potassium_count"]) == (0, None)


@given(st.dictionaries(st.integers(-3000, 100), st.integers(1, 30), min_size=1, max_size=15))
def test_statistics_agree_with_numpy(results):
    names = "first last min max mean median sd slope change sum count hours_since_last last_24h_max"
    block = {"labs": {"statistics": names.split()}}
    found = features_of({"end": 0}, [block], labs=[(t, "x", v / 10) for t, v in results.items()])
    known = sorted((t / 60, v / 10) for t, v in results.items() if t <= 0)
    expected = dict.fromkeys(names.split())
    if known:
        hours, x = np.array(known).T
        expected |= {
            "first": x[0], "last": x[-1], "min": x.min(), "max": x.max(), "mean": x.mean(),
            "median": np.median(x), "sum": x.sum(), "count": len(x),
            "hours_since_last": -hours[-1], "last_24h_max": max(x[hours >= -24], default=None),
        }  # fmt: skip
    if len(known) > 1:
        slope = np.polyfit(hours, x, 1)[0]
        expected |= {"sd": x.std(ddof=1), "slope": slope, "change": x[-1] - x[-2]}
    assert {name: found[f"x_{name}"] for name in expected} == approx(expected, abs=1e-7)


def test_thousands_of_tests_give_a_narrow_table_of_the_commonest():
    cases = frame([{"case_id": f"c{i}", "patient_id": f"p{i}"} for i in range(3)], end=60)
    results = [{"patient_id": "p0", "test": f"t{i}"} for i in range(2000)]
    results += [{"patient_id": f"p{i}", "test": "zinc"} for i in range(3)]
    found = table({"cases": cases, "labs": frame(results, time=0, value=1.0)})
    assert found.width < 600
    assert found["zinc_mean"].to_list() == [1, 1, 1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tests": ["sodum"]}, "labs has no 'sodum'. Did you mean 'sodium'"),
        ({"statistics": ["meen"]}, "unknown statistic 'meen'. Did you mean 'mean'"),
        ({"statistics": ["night_min"]}, "unknown window 'night'"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        features_of({"end": 60}, [{"labs": settings}], labs=[(0, "sodium", 140)])
