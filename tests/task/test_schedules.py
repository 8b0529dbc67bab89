"""A schedule that periop does not have gets weights, a replay and a saved model all the same."""

from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import periop
from periop.core.errors import InputError
from periop.core.options import Duration
from periop.dataset.building import build_analysis
from periop.evaluation.fitting.design import Design
from periop.study.loading import load_study
from periop.task.schedules import registry
from periop.task.schedules.base import KEYS, Schedule
from periop.task.schedules.moments import Moment
from tests.cohorts import QUICK_MODEL
from tests.features.tables import prepare


class Intervals(Schedule):
    """From the start of each case to its end."""

    every: Duration

    @property
    def several_moments(self):
        return True

    def in_words(self):
        return "fixed intervals during the case"

    def rows(self, records):
        moments = pl.datetime_ranges("start", "end", self.every)
        rows = Moment().rows(records).drop_nulls(["start", "end"])
        rows = rows.with_columns(predicted_at=moments).explode("predicted_at")
        return rows.with_columns(prediction_id=pl.format("{}@{}", "case_id", "predicted_at"))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(registry.KINDS, "every", Intervals)
        yield {
            "data": periop.simulate(700, tmp_path_factory.mktemp("intervals") / "data"),
            "predict_at": {"every": "1h"},
            "outcomes": {"aki": {"kind": "aki"}},
            "predictors": ["age", "asa"],
            "features": [{"vitals": {"signals": ["map"]}}, "lab_deviation"],
            "models": [QUICK_MODEL],
            "comparators": ["asa"],
            "validation": {"folds": 2, "repeats": 2},
        }


@pytest.fixture(scope="module")
def analysis(study):
    return build_analysis(load_study(study))


@pytest.fixture(scope="module")
def run(study):
    return periop.run(study, study["data"].parent / "run")


def test_each_moment_has_its_own_key_and_a_share_of_its_case(study, analysis):
    rows = analysis.rows
    assert rows["prediction_id"].is_unique().all()
    assert rows.height > 2 * rows["case_id"].n_unique()
    weights = Design.of(load_study(study), analysis).moments.weights()
    totals = rows.with_columns(share=weights).group_by("case_id").agg(pl.col("share").sum())
    assert totals["share"].to_list() == pytest.approx([1] * totals.height)


def test_each_moment_sees_what_that_one_moment_would(study, analysis):
    once = build_analysis(load_study(study | {"predict_at": "start + 1h"}))
    second = analysis.rows["predicted_at"] == analysis.rows["start"] + timedelta(hours=1)
    reached = once.rows["case_id"].is_in(analysis.rows["case_id"].filter(second).implode())
    assert reached.sum() > 100
    assert_frame_equal(analysis.inputs.filter(second), once.inputs.filter(reached))


def test_a_run_counts_each_moment_once_and_replays_its_alarms(run, analysis):
    labeled = analysis.rows.filter(analysis.labels["aki"]["label"].is_not_null())
    for _, own in run.predictions.group_by("model"):
        assert own["case_id"].sort().equals(labeled["case_id"].sort())
    [calls] = pl.read_csv(run.folder / "tables/aki_calls.csv").rows(named=True)
    assert calls["Who calls"] == "Model, by replay of results"
    assert 0 < calls["Calls per 100 cases"] < 100
    assert "lab day" not in (run.folder / "report.html").read_text(encoding="utf-8").lower()


def test_the_saved_model_predicts_at_every_moment(run, study, analysis):
    risks = periop.predict(run.model, study["data"])
    assert risks["case_id"].sort().equals(analysis.rows["case_id"].sort())
    assert risks.group_by("case_id").agg(pl.col("risk").n_unique())["risk"].max() > 1


def test_a_frozen_model_is_replayed_too(run, study, tmp_path):
    periop.validate(run.model, study, tmp_path / "again")
    assert pl.read_csv(tmp_path / "again/tables/aki_calls.csv").height == 1


def test_a_case_with_the_columns_of_a_lab_day_is_still_a_case():
    cases = pl.DataFrame({"day": [1], "results": [0], "location": ["a"], "department": ["b"]})
    _, _, rows, flow = prepare({"cases": cases})
    assert (flow[0].label, rows.height, tuple(rows.columns[:4])) == ("Cases", 1, KEYS)


def test_settings_that_belong_under_cohort_are_not_passed_over():
    with pytest.raises(InputError, match="go under `cohort`"):
        load_study({"data": "x", "predict_at": {"lab_day": {"part_days": False}}})
