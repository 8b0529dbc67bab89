"""How long a vital sign holds follows how often the extract charts it."""

from datetime import timedelta

import pytest

from periop.features.plan import FeaturePlan
from tests.features.tables import features_of, one_case, prepare, trace


@pytest.mark.parametrize(("every", "gap"), [(1, 10), (5, 10), (10, 10), (15, 30), (60, 120)])
def test_the_saved_gap_follows_the_interval(every, gap):
    vitals = trace("map_cuff", [70] * 8, every) + trace("temperature", [36] * 8, 60)
    plan = prepare(one_case({"end": 480}, vitals=vitals))[0]
    saved = FeaturePlan.model_validate_json(plan.model_dump_json())
    assert [block.longest_gap for block in saved.blocks] == [timedelta(minutes=gap)] * 2


def test_hourly_pressures_cover_the_stay():
    vitals = trace("map_cuff", [70, 60, 60, 70, 70, 70], every=60)
    found = features_of({"end": 360}, vitals=vitals)
    assert (found["map_minutes_below_65"], found["map_coverage"]) == (120, 1)
    found = features_of({"end": 360}, [{"vitals": {"longest_gap": "10min"}}], vitals=vitals)
    assert found["map_minutes_below_65"] == 20


def test_ward_readings_do_not_stretch_an_anesthetics():
    vitals = trace("map", [70, 70, 70, 70, 50]) + trace("map", [70] * 24, every=60, since=70)
    assert features_of({"end": 60}, vitals=vitals)["map_minutes_below_65"] == 10
