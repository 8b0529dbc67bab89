import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from periop.features.vitals import lowest
from tests.features.tables import cut_data, features_of, frame, one_case, table, trace

EXAMPLE = trace("map", [75, 60, 55, 70, 80])


def test_worked_example_with_readings_held():
    found = features_of({"end": 20}, vitals=EXAMPLE)
    assert found["map_minutes_below_65"] == 10
    assert found["map_minutes_below_55"] == 0
    assert found["map_area_below_65"] == 75
    assert found["map_average_below_65"] == 3.75
    assert found["map_mean"] == 65
    assert found["map_arv"] == 11.25
    assert found["map_arv_per_minute"] == 2.25
    assert found["map_cv"] == approx(0.1525, abs=5e-5)
    assert (found["map_min"], found["map_max"], found["map_last"]) == (55, 80, 80)
    assert (found["map_coverage"], found["arterial_line"]) == (1, 1)


def test_worked_example_with_straight_lines():
    settings = {"between_readings": "linear", "statistics": ["mean", "abs_slope"]}
    found = features_of({"end": 20}, [{"vitals": settings}], vitals=EXAMPLE)
    assert found["map_minutes_below_65"] == approx(10)
    assert found["map_area_below_65"] == approx(58.33, abs=5e-3)
    assert found["map_average_below_65"] == approx(2.917, abs=5e-4)
    assert found["map_mean"] == approx(65.625)
    assert found["map_abs_slope"] == approx(2.25)


def test_impossible_pressures_are_removed_and_counted():
    plan, known = cut_data(one_case({"end": 20}, vitals=trace("map", [80, -66, 70, 264])))
    found = plan.inputs(known).row(0, named=True)
    assert (found["map_min"], found["map_max"], found["map_minutes_below_65"]) == (70, 80, 0)
    assert known.counts == {
        ("vitals", "map", "artifact: outside the plausible range", "dropped"): 2
    }


def test_a_long_gap_is_not_bridged():
    found = features_of({"end": 50}, vitals=[(0, "map", 50), (40, "map", 80)])
    assert (found["map_minutes_below_65"], found["map_coverage"]) == (10, 0.4)


def test_no_known_reading_is_missing_and_not_zero():
    cases = frame([{"case_id": name} for name in "abcd"], start=0, end=10)
    readings = [("a", 0, "map", 80), ("c", 11, "map", 50), ("d", 0, "heart_rate", 70)]
    names = ("case_id", "time", "signal", "value")
    vitals = frame([dict(zip(names, row, strict=True)) for row in readings])
    found = table({"cases": cases, "vitals": vitals})
    assert found["map_minutes_below_65"].to_list() == [0, None, None, None]
    assert found["map_count"].to_list() == [1, None, None, 0]
    assert found["arterial_line"].to_list() == [1, None, None, 0]


def test_the_cuff_counts_only_where_the_line_is_not_valid():
    line, cuff = trace("map", [80, 80, 300, 80]), trace("map_cuff", [50, 50, 60, 50, 62])
    found = features_of({"end": 25}, vitals=[*line, *cuff, (2, "map_cuff", 45)])
    assert (found["map_min"], found["map_minutes_below_65"]) == (60, 10)
    assert (found["map_cuff_min"], found["arterial_line"]) == (45, 1)


def test_a_cuff_alone_gives_map_from_systolic_and_diastolic():
    found = features_of({"end": 5}, vitals=[(0, "sbp_cuff", 90), (0, "dbp_cuff", 45)])
    assert (found["map_min"], found["map_minutes_below_65"], found["arterial_line"]) == (60, 5, 0)


def pressures(sbp, dbp, mean, every=5):
    return [*trace("sbp", sbp, every), *trace("dbp", dbp, every), *trace("map", mean, every)]


@pytest.mark.parametrize(
    ("sbp", "dbp", "every", "kept"),
    [
        ([120, 52, 120], [60, 48, 60], 5, 2),  # no pulse pressure
        ([120, 310, 120], [60, 40, 60], 5, 2),
        ([150, 70, 148], [60, 40, 60], 1, 2),  # a jump of 80
        ([120, 75, 120], [60, 40, 60], 2, 2),  # a spike of 45
        ([120, 75, 120], [60, 40, 60], 5, 3),  # the same, slowly, is real
        ([120, 75, 78], [60, 40, 40], 1, 3),  # and so is a fall that lasts
    ],
)
def test_a_failed_reading_loses_all_three_pressures(sbp, dbp, every, kept):
    found = features_of({"end": 15}, vitals=pressures(sbp, dbp, [80, 50, 80], every))
    assert [found[f"{signal}_count"] for signal in ("map", "sbp", "dbp")] == [kept] * 3


COLD_AND_PULSELESS = [
    *pressures([110, 50, 110], [60, 50, 60], [75, 50, 75]),
    *trace("temperature", [36.5, 26, 36.5]),
    *trace("heart_rate", [80, 0, 80]),
]


@pytest.mark.parametrize(
    ("bypass", "lowest_kept"), [((3, 8), (26, 50, 0)), ((11, 14), (36.5, 75, 80))]
)
def test_cold_and_no_pulse_are_kept_on_bypass_alone(bypass, lowest_kept):
    events = [(bypass[0], "bypass_start"), (bypass[1], "bypass_end")]
    found = features_of({"end": 15}, vitals=COLD_AND_PULSELESS, events=events)
    assert (found["temperature_min"], found["map_min"], found["heart_rate_min"]) == lowest_kept


def test_gradual_cooling_shows_bypass_where_no_events_are_charted():
    vitals = [
        *trace("temperature", [36, 33, 29.5, 26, 30, 34]),
        *pressures([90, 80, 40, 38, 40, 80], [50, 50, 40, 38, 40, 50], [63, 60, 40, 38, 40, 60]),
    ]
    found = features_of({"end": 30, "age": 1}, vitals=vitals)
    assert (found["temperature_min"], found["map_min"]) == (26, 38)


def test_a_probe_that_slipped_out_stays_an_artifact():
    found = features_of({"end": 30}, vitals=trace("temperature", [36, 24, 24, 24, 24, 35.9]))
    assert (found["temperature_min"], found["temperature_count"]) == (35.9, 2)


@pytest.mark.parametrize(("age", "spo2", "rate"), [(0.1, 45, 270), (60, 80, 150)])
def test_children_have_their_own_ranges(age, spo2, rate):
    vitals = [*trace("spo2", [80, 45]), *trace("heart_rate", [150, 270])]
    found = features_of({"end": 10, "age": age}, vitals=vitals)
    assert (found["spo2_min"], found["heart_rate_max"]) == (spo2, rate)


def test_a_study_sets_its_own_range():
    block = {"vitals": {"artifacts": {"ranges": {"map": [58, 200]}}}}
    assert features_of({"end": 20}, [block], vitals=EXAMPLE)["map_min"] == 60


def test_bypass_and_clamp_minutes_end_at_the_moment():
    events = [
        (-5000, "bypass_start"),  # an earlier operation whose end was never charted
        (10, "bypass_start"), (20, "clamp_on"), (45, "clamp_off"), (50, "bypass_end"),
        (70, "bypass_start"), (95, "bypass_end"),
    ]  # fmt: skip
    whole = features_of({"end": 100}, vitals=EXAMPLE, events=events)
    early = features_of({"end": 100}, moment="start + 80min", vitals=EXAMPLE, events=events)
    assert (whole["bypass_minutes"], whole["clamp_minutes"], early["bypass_minutes"]) == (
        65,
        25,
        50,
    )


def test_windows_weigh_the_part_of_a_reading_that_lies_inside():
    found = features_of({"end": 23}, vitals=EXAMPLE)
    assert found["map_last_10min_mean"] == approx((55 * 2 + 70 * 5 + 80 * 3) / 10)
    assert found["map_early_mean"] == approx((75 * 5 + 60 * 0.75) / 5.75)
    assert (found["map_last_10min_min"], found["map_late_min"]) == (55, 70)


def test_an_unknown_signal_is_also_summed():
    found = features_of({"end": 240}, vitals=trace("urine", [100, 0, 40, 30], every=60, since=30))
    assert (found["urine_sum"], found["urine_late_sum"], found["urine_min"]) == (170, 30, 0)


def test_phases_of_hypothermia():
    temperature = trace("temperature", [36, 35, 34, 35.2, 33, 35, 36])
    sbp = [100, 90, 60, 70, 50, 80, 110]
    found = features_of({"end": 35}, ["phases"], vitals=[*temperature, *trace("sbp", sbp)])
    for phase, values in {"before": sbp[:2], "during": sbp[2:5], "after": sbp[5:]}.items():
        name = f"sbp_{phase}_hypothermia"
        assert found[f"{name}_cv"] == approx(np.std(values, ddof=1) / np.mean(values))
        assert found[f"{name}_abs_slope"] == approx(np.abs(np.diff(values)).mean() / 5)
    assert found["hypothermia_minutes"] == 15


def test_a_case_that_never_cools_is_all_before():
    found = features_of({"end": 20}, ["phases"], vitals=[*EXAMPLE, (0, "temperature", 36)])
    assert found["map_before_hypothermia_abs_slope"] == 2.25
    assert (found["map_during_hypothermia_cv"], found["hypothermia_minutes"]) == (None, 0)


def test_lowest_values_for_scores_leave_out_artifacts_and_other_times():
    vitals = [(-30, "map", 45), (0, "map", 70), (5, "map", 3), (10, "map", 62), (30, "map", 50)]
    _, known = cut_data(one_case({"end": 20}, vitals=vitals), moment="end + 1h")
    assert lowest(known, "map").to_list() == [62]


READINGS = st.dictionaries(st.integers(0, 7200), st.integers(-20, 280), min_size=1, max_size=40)


@given(READINGS, st.integers(1, 7200))
def test_held_map_agrees_with_a_walk_through_every_second(readings, moment):
    vitals = [(second / 60, "map", value) for second, value in readings.items()]
    found = features_of({"end": moment / 60}, [{"vitals": {"longest_gap": "10min"}}], vitals=vitals)
    valid = {s: v for s, v in readings.items() if 15 <= v <= 250 and s <= moment}
    seconds, latest = [], None
    for second in range(moment):
        latest = second if second in valid else latest
        if latest is not None and second - latest < 600:
            seconds.append(valid[latest])
    if not valid:
        assert found["map_minutes_below_65"] is found["map_min"] is None
        return
    held = np.array(seconds)
    for limit in (40, 45, 50, 55, 60, 65):
        assert found[f"map_minutes_below_{limit}"] == approx((held < limit).sum() / 60)
        assert found[f"map_area_below_{limit}"] == approx(np.maximum(limit - held, 0).sum() / 60)
    assert found["map_coverage"] == approx(len(held) / moment)
    assert found["map_min"] == min(valid.values())
    if seconds:
        assert found["map_mean"] == approx(held.mean())
        assert found["map_median"] == approx(np.median(held))


@given(st.dictionaries(st.integers(0, 60), st.integers(30, 100), min_size=1, max_size=20))
def test_linear_map_agrees_with_a_fine_grid(readings):
    vitals = [(minute, "map", value) for minute, value in readings.items()]
    block = {"vitals": {"between_readings": "linear", "longest_gap": "10min"}}
    found = features_of({"end": 60}, [block], vitals=vitals)
    times, values = np.array(sorted(readings.items())).T
    grid = np.arange(times[0] + 0.0005, times[-1], 0.001)
    grid = grid[np.diff(times)[np.searchsorted(times, grid) - 1] <= 10]
    line = np.interp(grid, times, values)
    assert found["map_minutes_below_65"] == approx((line < 65).sum() / 1000, abs=0.02)
    assert found["map_area_below_65"] == approx(np.maximum(65 - line, 0).sum() / 1000, abs=0.02)


def test_a_dense_trace_agrees_with_numpy():
    values = np.random.default_rng(0).lognormal(4.3, 0.15, 3000)
    found = features_of({"end": 100}, vitals=trace("heart_rate", values, every=1 / 30))
    assert found["heart_rate_median"] == approx(np.median(values))
    assert found["heart_rate_sd"] == approx(values.std(ddof=1))
    assert found["heart_rate_slope"] == approx(np.polyfit(np.arange(3000) / 1800, values, 1)[0])
