import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import chi2_contingency, kruskal

from periop import InputError
from periop.features.trajectories import Trajectories
from periop.features.trajectories_clusters import distances
from tests.features.tables import cut_data, one_case, trace

SHAPES = {"low": [50, 50, 50], "dip": [80, 45, 80], "high": [90, 90, 90]}


def collected_of(readings, case=None, moment="end", **settings):
    data = one_case(case or {"end": 60}, vitals=readings)
    plan, known = cut_data(data, features=[{"trajectories": settings}], moment=moment)
    return plan.collect(known)["trajectories"].row(0, named=True)


def planted(shapes, each=20):
    random, traces = np.random.default_rng(0), []
    for name in np.repeat(shapes, each):
        steps = np.linspace(0, 2, random.integers(12, 30))
        traces.append(np.interp(steps, range(3), SHAPES[name]) + random.normal(0, 2, len(steps)))
    return cohort_of(traces)


def cohort_of(traces):
    ids = [f"c{number:03}" for number in range(len(traces))]
    lists = pl.Series([list(map(float, x)) for x in traces], dtype=pl.List(pl.Float64))
    collected = pl.DataFrame(
        {"prediction_id": ids, "trace": lists, "minutes": [5.0 * len(x) for x in traces]}
    )
    return collected, pl.DataFrame({"prediction_id": ids, "patient_id": ids})


def test_a_trace_is_clean_means_within_the_case_and_gaps_are_not_bridged():
    readings = [
        (-5, 99),
        (0, 70),
        (2, 72),
        (5, 60),
        (10, 264),
        (15, 65),
        (55, 80),
        (60, 82),
        (65, 99),
    ]
    rows = [(minute, "map", float(value)) for minute, value in readings]
    for moment in ("end", "end + 1h"):
        found = collected_of(rows, moment=moment)
        assert (found["trace"], found["minutes"]) == ([71, 60, 65, 80, 82], 60)
    early = collected_of(rows, moment="start + 20min", fewest_points=2)
    assert (early["trace"], early["minutes"]) == ([71, 60, 65], 20)
    assert collected_of(rows, moment="start + 20min")["trace"] == []


def test_a_long_case_gets_longer_steps():
    found = collected_of(trace("map", range(50, 150), every=10), {"end": 1000}, most_points=10)
    assert found["trace"] == [54.5 + 10 * step for step in range(10)]


@pytest.mark.parametrize("shapes", [["low", "high"], ["low", "dip", "high"]])
def test_planted_clusters_are_found_and_named_from_the_lowest(shapes):
    collected, training = planted(shapes)
    step = Trajectories(most_clusters=5, smallest_cluster=5)
    state = json.loads(json.dumps(step.fit(collected, training, 0)))
    placed = step.apply(state, collected, training["prediction_id"])
    assert placed["trajectory"].to_list() == list(np.repeat(list("ABC"[: len(shapes)]), 20))
    assert placed["trajectory_distance_a"][-20:].mean() == pytest.approx(40, abs=6)
    alone = step.apply(state, collected[[31]], training["prediction_id"][[31]])
    assert_frame_equal(alone, placed[[31]], check_exact=True)


def test_relative_traces_differ_by_shape_alone():
    collected, training = planted(["low", "dip", "high"])
    step = Trajectories(clusters=2, relative=True)
    placed = step.apply(step.fit(collected, training, 0), collected, training["prediction_id"])[
        "trajectory"
    ]
    assert set(placed[:20]) == set(placed[40:]) != set(placed[20:40])


def test_an_odd_patient_counts_once_at_every_point_however_often_seen():
    usual = [[level] * length for level in (50, 90) for length in range(10, 30)]
    collected, training = cohort_of(usual + [[200] * 6] * 15)
    training = training.with_columns(patient_id=pl.min_horizontal("patient_id", pl.lit("c040")))
    state = Trajectories(clusters=2, smallest_cluster=20).fit(collected, training, 0)
    assert state["patients"] == 41
    low, high = state["barycenters"]
    assert set(low) == {50}
    assert set(high) <= {90, round((20 * 90 + 200) / 21, 4)}


def test_the_state_holds_no_trace():
    collected, training = planted(["low", "dip"])
    state = Trajectories(clusters=2).fit(collected, training, 0)
    assert set(state) == {"barycenters", "patients", "tried"}
    centers = [np.array(center) for center in state["barycenters"]]
    traces = [np.array(each) for each in collected["trace"]]
    assert distances(traces, centers, 0.01).min() > 0.5  # mmHg; the noise is 2


def test_past_the_sample_each_case_is_only_placed():
    collected, training = planted(["low", "high"], each=50)
    step = Trajectories(most_patients=40, clusters=2)
    state = step.fit(collected, training, 0)
    assert state["patients"] == 40
    assert (
        step.apply(state, collected, training["prediction_id"])["trajectory"].to_list()
        == ["A"] * 50 + ["B"] * 50
    )


def test_a_case_without_a_trace_has_no_cluster():
    step = Trajectories(clusters=2)
    state = step.fit(*planted(["low", "high"]), 0)
    collected, rows = cohort_of([[]])
    assert step.apply(state, collected, rows["prediction_id"]).row(0) == (None, 0, None, None)
    assert step.apply(state, collected.clear(), rows["prediction_id"].clear()).shape == (0, 4)


@pytest.mark.parametrize(
    "traces", [[[]] * 40, [[70] * 9] * 40, [[70] * 9, [90] * 9] * 4], ids=["none", "alike", "few"]
)
def test_traces_that_form_no_clusters_are_refused(traces):
    with pytest.raises(InputError, match="do not form 2 clusters of 10"):
        Trajectories().fit(*cohort_of(traces), 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"signal": "mpa"}, "no 'mpa'"),
        ({"describe": ["aeg"]}, "no column 'aeg'"),
        ({"every": "0s"}, "every"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        collected_of(trace("map", [70] * 6), **settings)


def test_the_make_up_agrees_with_scipy_and_hides_what_is_rare():
    collected, rows = planted(["low", "high"])
    age = np.r_[np.arange(20), np.arange(20) + 5.5]
    rows = rows.with_columns(age=age, procedure=pl.Series(["transplant"] * 2 + ["repair"] * 38))
    labels = pl.DataFrame({"bad": [1] * 12 + [0] * 22 + [1] * 6, "rare": [1] * 3 + [0] * 37})
    step = Trajectories(clusters=2, describe=("age", "procedure"))
    tables = {
        e.name: e.table
        for e in step.exhibits(step.fit(collected, rows, 0), collected, rows, labels)
    }
    lines = {line[0]: line[1:] for line in tables["trajectory_make_up"].rows()}
    p = (
        kruskal(age[:20], age[20:]).pvalue,
        chi2_contingency([[12, 6], [8, 14]], correction=False).pvalue,
    )
    assert lines["Age (years)"] == (
        "9.5 (4.75 to 14.25)",
        "15 (10.25 to 19.75)",
        "Kruskal-Wallis",
        f"{p[0]:.2g}",
    )
    assert lines["Outcome: bad"] == ("60%", "30%", "chi-square", f"{p[1]:.2g}")
    assert lines["Outcome: rare"][0] is None
    assert not any("transplant" in name for name in lines)
    assert tables["trajectory_similarity"].height == (40 // 5) ** 2
