import json
import pickle

import pytest
from polars.testing import assert_frame_equal

from periop.core.errors import InputError
from periop.features.plan import FeaturePlan
from tests.features.tables import DAY, frame, one_case, prepare, table, trace

DATA = one_case(
    {"end": 20, "weight": 70, "sex": "F"},
    labs=[(-DAY, "creatinine", 1.1), (5, "temperature", 36.0)],
    vitals=[*trace("map", [75, 60, 50, 70]), (0, "temperature", 36.5)],
    drugs=[(0, "norepinephrine", 0.1, "ug/kg/min")],
    diagnoses=[("I50", "then", -DAY)],
    events=[(5, "bypass_start")],
)


def test_a_saved_plan_gives_the_same_inputs():
    plan, records, rows, _ = prepare(DATA, moment="start + 15min", predictors=["age"])
    inputs = plan.inputs(plan.known(records, rows))
    saved = json.loads(json.dumps(plan.model_dump(mode="json")))
    assert saved["schedule"] == "start + 15min"
    for copy in (FeaturePlan.model_validate(saved), pickle.loads(pickle.dumps(plan))):
        assert_frame_equal(copy.inputs(copy.known(records, copy.rows(records))), inputs)
    assert plan.tables == {"cases", "labs", "vitals", "drugs", "diagnoses", "events"}
    assert plan.case_columns == {"age", "sex", "start", "weight"}


def test_features_are_put_in_words():
    features = {feature.name: feature for feature in prepare(DATA)[0].features()}
    assert features["map_minutes_below_55"].phrase(23.0) == "23 minutes with MAP under 55 mmHg"
    assert features["creatinine_last"].phrase(1.1) == "Latest creatinine: 1.1 mg/dL"
    assert features["creatinine_last"].phrase(None) == "Latest creatinine: not recorded"
    assert features["arterial_line"].phrase(1.0) == "Arterial line: yes"


def test_a_name_used_twice_keeps_both_columns():
    data = DATA | {"cases": DATA["cases"].with_columns(charlson=7)}
    found = table(data, predictors=["charlson"]).row(0, named=True)
    assert (found["charlson"], found["diagnoses_charlson"]) == (7, 1)
    assert (found["temperature_min"], found["vitals_temperature_min"]) == (36, 36.5)


def test_a_flat_file_needs_no_times_and_gives_only_listed_columns():
    found = table({"cases": frame([{"age": 50, "asa": 2, "icu": 1}])}, predictors=["asa"])
    assert found.drop("case_id").rows(named=True) == [{"predicted_at": None, "asa": 2}]


@pytest.mark.parametrize(
    ("data", "study", "message"),
    [
        (DATA, {"predictors": ["wieght"]}, "no column 'wieght'.*Did you mean 'weight'"),
        (DATA, {"features": ["lab"]}, "unknown feature 'lab'. Did you mean 'labs'"),
        (DATA, {"moment": "admitted"}, "cases has no `admitted` column"),
        (DATA, {"moment": "after surgery"}, "'after surgery' is not a moment"),
        ({"cases": DATA["cases"]}, {"features": ["drugs"]}, "needs the table `drugs`"),
    ],
)
def test_errors_name_the_fix(data, study, message):
    with pytest.raises(InputError, match=message):
        table(data, **study)
