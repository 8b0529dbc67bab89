"""The monitor finds what the simulator plants, and is quiet when nothing was planted."""

import subprocess
import sys
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import periop
from periop.monitoring.inputs import stability_index
from periop.monitoring.observing import Observed
from periop.monitoring.periods import Period
from periop.monitoring.results import matured
from periop.pipeline.profile import Summary
from tests.cohorts import QUICK_MODEL, flat_cohort, flat_study

AKI = {"aki": {"kind": "aki"}}


def hospital(folder, **settings):
    return periop.simulate(8000, folder / "extract", population="adults", **settings)


def found(result, action):
    return set(result.findings.filter(action=action).select("check", "subject").rows())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitored")
    labs = {"tests": ["creatinine", "glucose", "hemoglobin", "ldh"], "statistics": ["last"]}
    study = {
        "data": hospital(folder),
        "outcomes": AKI,
        "predictors": ["age", "asa", "emergency"],
        "features": [{"labs": labs}, {"vitals": {"signals": ["map"]}}],
        "models": [QUICK_MODEL],
        "validation": {"test_fraction": 0.3},
    }
    return periop.run(study, folder / "run").model


@pytest.fixture(scope="module")
def flat_model(tmp_path_factory):
    return periop.run(flat_study(flat_cohort(4000)), tmp_path_factory.mktemp("flat") / "run").model


def test_a_steady_hospital_needs_nothing(model, tmp_path):
    study = {"data": hospital(tmp_path, seed=1), "outcomes": AKI}
    result = periop.monitor(model, study, tmp_path / "out")
    assert not result.action_due
    assert set(result.findings["check"]) == {"caveat"}


def test_planted_drift_and_unit_change_are_found(model, tmp_path):
    data = hospital(tmp_path, seed=1, drift_from="2023-01-01", unit_change_from="2023-09-01")
    result = periop.monitor(model, {"data": data, "outcomes": AKI}, tmp_path / "out")
    assert {("units", "glucose_last"), ("vanished", "ldh")} <= found(result, "Check the data")
    assert found(result, "Recalibrate") == {("calibration", "aki")}
    assert {"new", "drift"} <= set(result.findings["check"])
    units = pl.read_csv(result.folder / "tables" / "units.csv")
    assert units.filter(pl.col("Far values, %") > 25)["Month"].min() == "2023-09"


def test_a_unit_change_is_dated_though_the_last_month_is_nearly_empty(flat_model, tmp_path):
    starts = [datetime(2024, 1, 1) + timedelta(days=day) for day in range(367)]
    cases = flat_cohort(367, seed=3).with_columns(start=pl.Series(starts), end=pl.Series(starts))
    in_decades = pl.when(pl.col("start") >= datetime(2024, 11, 1)).then(10).otherwise(1)
    result = periop.monitor(
        flat_model, cases.with_columns(pl.col("age") / in_decades), tmp_path / "o"
    )
    assert "Age may have changed units: in November 2024 to January 2025" in str(result)


def test_recalibrating_settles_the_drift_that_it_saw(flat_model, tmp_path):
    older = flat_cohort(500, seed=3).with_columns(pl.col("age") + 15)
    updated = periop.validate(flat_model, flat_study(older), tmp_path / "new", recalibrate=True)
    assert ("drift", "age") in found(
        periop.monitor(flat_model, older, tmp_path / "a"), "Validate again"
    )
    assert not periop.monitor(updated.model, older, tmp_path / "b").action_due


def test_the_command_exits_1_when_action_is_due(flat_model, tmp_path):
    flat_cohort(4000, seed=3).with_columns(pl.col("age") + 15).write_csv(tmp_path / "older.csv")
    command = [sys.executable, "-m", "periop", "monitor", flat_model, "older.csv", "-o", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "Validate again: Age has drifted" in done.stdout
    assert b"patient-0" not in (tmp_path / "out" / "report.html").read_bytes()


def test_lost_discrimination_asks_for_retraining(flat_model, tmp_path):
    shuffled = flat_cohort(4000, seed=3).with_columns(pl.col("event").shuffle(seed=0))
    study = {"data": shuffled.drop("start", "end"), "outcomes": {"bad": {"column": "event"}}}
    result = periop.monitor(flat_model, study, tmp_path / "out")
    assert found(result, "Retrain") == {("discrimination", "bad")}
    assert "no times" in str(result)


def test_the_stability_index_is_the_textbook_one_less_chance():
    then = Summary(0.0, [0.5, 0.3, 0.2], edges=[1, 2])
    column = pl.Series(np.repeat([1, 2, 3], [200_000, 300_000, 500_000]))
    textbook = 0.3 * np.log(2.5) + 0.3 * np.log(2.5)
    assert stability_index(then, column, 1e6, 1e6)[0] == pytest.approx(textbook, abs=1e-4)
    random = np.random.default_rng(0)
    samples = (pl.Series(random.choice([1, 2, 3], 100, p=then.shares)) for _ in range(400))
    p_values = np.array([stability_index(then, each, 100, 1e9)[1] for each in samples])
    assert 0.02 < (p_values < 0.05).mean() < 0.08


def test_short_stays_at_the_end_do_not_count_as_matured():
    moments = [datetime(2024, 1, 1) + timedelta(days=day) for day in range(100)]
    rows = pl.DataFrame({"predicted_at": moments, "label": [0, 1] * 50})
    stay = pl.duration(days=1 + 19 * pl.col("label"))
    labels = rows.select("label", matures_at=pl.col("predicted_at") + stay)
    risks = pl.DataFrame({"death": [0.5] * 100})
    observed = Observed(rows.drop("label"), None, risks, {"death": labels}, None, None, None)
    assert matured(observed, "death")["label"].to_list() == [0, 1] * 40


def test_the_recent_period_grows_to_hold_enough_patients():
    months = [date(2024, month, 1) for month in range(1, 13) for _ in range(50)]
    rows = pl.DataFrame({"month": months, "patient_id": range(600)})
    assert str(Period.recent(rows)) == "July 2024 to December 2024"
    assert str(Period.recent(rows, enough=10)) == "October 2024 to December 2024"
