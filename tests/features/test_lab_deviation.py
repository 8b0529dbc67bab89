import json

import numpy as np
import polars as pl
from pytest import approx

from tests.features.tables import DAY, cut_data, frame, one_case

USUAL = [8, 9, 10, 11, 12]  # mean 10, SD √2.5
SD = 2.5**0.5


def learned(data, moment="lab_day"):
    plan, known = cut_data(data, features=["lab_deviation"], moment=moment)
    [step] = plan.steps
    return step, step.collect(known), known.rows


def fitted(results):
    step, collected, rows = learned({"labs": frame(results, time=0)})
    return step.fit(collected, rows, 0)


def results_of(test, values):
    return [{"patient_id": f"p{n}", "test": test, "value": v} for n, v in enumerate(values)]


def test_the_summary_leaves_out_boxplot_outliers():
    state = fitted(results_of("odd", [*USUAL, 500]))
    assert state == {"test": ["odd"], "mean": [10], "sd": [approx(SD)], "patients": [5]}
    assert json.loads(json.dumps(state)) == state


def test_constants_and_tests_of_few_patients_are_not_summarized():
    one_patient = [{"patient_id": "p0", "test": "own", "value": v} for v in range(20)]
    results = results_of("lot", [7] * 9) + results_of("rare", USUAL[:4]) + one_patient
    assert fitted(results + results_of("odd", USUAL))["test"] == ["odd"]


def test_a_day_counts_its_own_summarized_results():
    state = fitted(results_of("odd", USUAL) + results_of("even", USUAL))
    results = [
        (0, "odd", 10), (0, "even", 14), (60, "odd", 5), (60, "unseen", 99),
        (DAY, "odd", 11),
        (2 * DAY, "unseen", 1),
        (3 * DAY, "odd", None),
    ]  # fmt: skip
    labs = frame([{"time": t, "test": x, "value": v} for t, x, v in results], patient_id="q")
    step, collected, rows = learned({"labs": labs})
    found = step.apply(state, collected, rows["prediction_id"].reverse())
    assert found.columns == [feature.name for feature in step.features(state)]
    assert found.reverse().rows() == [
        approx((2, 1, 2 / 3, 1 / 3, 3 / SD)),
        approx((0, 0, 0, 0, 1 / SD)),
        (None,) * 5,
        (None,) * 5,
    ]
    assert step.apply(state, collected, rows["prediction_id"][1:2]).equals(found[2:3])
    assert step.apply(state, collected.clear(), rows["prediction_id"].clear()).is_empty()
    assert (
        step.apply(fitted(results_of("lot", [7])), collected, rows["prediction_id"]).count().row(0)
        == (0,) * 5
    )


def test_a_case_counts_the_latest_result_known_by_its_moment():
    data = one_case({"end": 120}, labs=[(-DAY, "odd", 50), (60, "odd", 14), (121, "odd", 90)])
    step, collected, rows = learned(data, moment="end")
    found = step.apply(fitted(results_of("odd", USUAL)), collected, rows["prediction_id"])
    assert found.row(0) == approx((1, 0, 1, 0, 4 / SD))


def test_thousands_of_tests_agree_with_pandas():
    random, size = np.random.default_rng(0), 40_000
    labs = frame([{"time": 0}]).select(
        patient_id=pl.Series(random.integers(900, size=size)).cast(pl.String),
        time=pl.col("time").first(),
        test="item" + pl.lit(pl.Series(random.integers(2000, size=size))).cast(pl.String),
        value=random.standard_t(3, size),
    )
    step, collected, rows = learned({"labs": labs})
    ours = step.apply(step.fit(collected, rows, 0), collected, rows["prediction_id"])

    table = labs.to_pandas()
    low, high = (table.groupby("test")["value"].transform("quantile", q) for q in (0.25, 0.75))
    usual = table[table["value"].between(2.5 * low - 1.5 * high, 2.5 * high - 1.5 * low)]
    summary = usual.groupby("test").agg(
        mean=("value", "mean"), sd=("value", "std"), patients=("patient_id", "nunique")
    )
    table = table.join(summary[summary["patients"] >= 5], on="test", how="inner")
    levels = ((table["value"] - table["mean"]).abs() / table["sd"]).groupby(table["patient_id"])
    order = rows["patient_id"].to_list()
    assert ours["sdl_mean"].to_list() == approx(levels.mean()[order].to_list())
    assert (
        ours["sdl_count_over_3"].to_list() == levels.agg(lambda x: (x >= 3).sum())[order].to_list()
    )
