from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import periop
from periop import InputError
from tests.pipeline.support import cases, in_pounds, model_of, served, study

START = datetime(2024, 3, 4, 8)
OUTSIDE = "This patient is outside the model's cohort (Emergency)"


def hospital(count, seed, factor=1.0, sicker=False):
    frame = cases(count, seed).with_columns(start=START, end=START + timedelta(hours=2))
    draw = np.random.default_rng(seed)
    value = draw.lognormal(np.log(1.5), 0.45, count) * factor
    if sicker:
        value *= np.where(draw.random(count) < 0.6, draw.uniform(1.5, 4, count), 1)
        frame = frame.with_columns(age=70 + pl.col("age") % 20, weight=pl.col("weight") * 0.85)
    labs = frame.select("patient_id", time=START, test=pl.lit("lactate"), value=value)
    return {"cases": frame, "labs": labs}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    cohort = {"where": {"Emergency": "not emergency"}}
    return model_of(tmp_path_factory.mktemp("elective"), hospital(600, 0), cohort=cohort)


def test_an_input_that_has_moved_by_a_factor_stops_predict(model):
    new = hospital(100, 1)
    with pytest.raises(InputError, match=r"'weight' are about 2\.\d+ times"):
        periop.predict(model, new | {"cases": in_pounds(new["cases"])})
    for factor in (2, 1 / 2):
        with pytest.raises(InputError, match="'lactate_last' are about"):
            periop.predict(model, hospital(100, 1, factor))
    assert periop.predict(model, hospital(100, 1, 2), anyway=True).height == 100


@pytest.mark.parametrize("count", [20, 50, 500])
def test_a_sicker_and_older_cohort_is_scored(model, count):
    for seed in range(5):
        assert periop.predict(model, hospital(count, seed, sicker=True)).height == count


def test_so_does_a_column_that_an_input_is_derived_from(tmp_path):
    model = model_of(tmp_path, cases(), derive={"heavy": "weight > 90"}, predictors=["heavy"])
    with pytest.raises(InputError, match="'weight' are about"):
        periop.predict(model, in_pounds(cases(50, 1)))
    assert "'weight' are about" in served(model, in_pounds(cases(50, 1)))[0]["warnings"][-1]


def test_each_row_outside_the_cohort_says_so(model):
    new = hospital(100, 1)

    def outside(frame):
        warnings = periop.predict(model, new | {"cases": frame})["warnings"]
        return warnings.str.contains(OUTSIDE, literal=True).fill_null(False).to_list()

    assert outside(new["cases"]) == (new["cases"]["emergency"] == "yes").to_list()
    assert not any(outside(new["cases"].drop("emergency")))
    assert not any(outside(new["cases"].with_columns(emergency=None)))


def test_validate_and_monitor_say_how_many_are_outside(model, tmp_path):
    new = study(hospital(300, 2))
    share = (new["data"]["cases"]["emergency"] == "yes").mean()
    said = f"{share:.0%} of these rows are outside the model's cohort (Emergency)."
    assert said in periop.monitor(model, new, tmp_path / "a").findings["text"]
    assert said in periop.validate(model, new, tmp_path / "b").warnings
