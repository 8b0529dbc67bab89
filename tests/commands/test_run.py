"""One run from files, and all that is done with its folder."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal
from sklearn.metrics import average_precision_score, brier_score_loss, log_loss, roc_auc_score

import periop
from periop import InputError
from periop.dataset import reuse
from periop.dataset.building import open_study, prepared
from periop.study.loading import load_study
from tests.cohorts import QUICK_MODEL, flat_cohort, flat_study

COHORT = flat_cohort(1500).with_columns(
    urgency=pl.when(pl.col("case_id") == "case-00007").then(pl.lit("one-off")).otherwise("urgency")
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    COHORT.rename({"case_id": "Op No"}).write_csv(folder / "cases.csv")
    study = flat_study(
        "cases.csv",
        columns={"case_id": "Op No"},
        outcomes={"bad": {"where": "event > 0.5"}},
        models=["default", QUICK_MODEL],
        comparators=["asa"],
    )
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return periop.run(folder / "study.yaml", folder / "run")


def test_metrics_are_those_of_the_predictions(run):
    metrics = pl.read_csv(run.folder / "metrics.csv")
    assert metrics.columns[:6] == ["outcome", "model", "metric", "value", "low", "high"]
    for (model,), rows in run.predictions.group_by("model"):
        values = dict(metrics.filter(model=model).select("metric", "value").rows())
        assert values["auroc"] == pytest.approx(roc_auc_score(rows["label"], rows["score"]))
        assert values["auprc"] == pytest.approx(
            average_precision_score(rows["label"], rows["score"])
        )
        assert values["brier"] == pytest.approx(brier_score_loss(rows["label"], rows["risk"]))
        assert values["log_loss"] == pytest.approx(log_loss(rows["label"], rows["risk"]))
    assert "AUROC" in str(run)


def test_predict_gives_the_runs_own_risks(run):
    own = run.predictions.filter(model="default")
    home = run.folder.parent
    shuffled = COHORT.drop("event").reverse().select(reversed(COHORT.drop("event").columns))
    shouting = shuffled.rename(str.upper).with_columns(pl.col("URGENCY").str.to_uppercase())
    for data in (home / "cases.csv", home / "study.yaml", shuffled.to_pandas(), shouting):
        both = own.join(periop.predict(run.model, data), "case_id")
        assert len(both) == len(own)
        np.testing.assert_allclose(both["risk"], both["risk_right"], rtol=0, atol=1e-12)
        assert both["flag_youden"].equals(both["flagged"])


def test_nothing_outside_private_names_a_patient_or_holds_sql(run):
    for path in run.folder.rglob("*"):
        if path.is_file() and "private" not in path.relative_to(run.folder).parts:
            content = path.read_bytes()
            assert not any(word in content for word in (b"case-0", b"patient-0", b"one-off")), path
            assert not (path.is_relative_to(run.model) and b"event > 0.5" in content)
    assert (run.folder / "private").stat().st_mode & 0o077 == 0


def test_odd_inputs_are_scored_flagged_and_explained(run):
    cases = pl.DataFrame(
        {"age": [60, 115, None], "asa": 2, "urgency": ["urgent", "urgent", "odd"], "noise": 0.0}
    )
    risks = periop.predict(run.folder, cases, explain=True)
    assert risks["warnings"][0] is None
    assert "outside the training range" in risks["warnings"][1]
    assert "rarely missing" in risks["warnings"][2] and "unseen" in risks["warnings"][2]
    assert "115" in risks["factors"][1] and "raises risk" in risks["factors"][1]
    assert ((risks["low"] < risks["risk"]) & (risks["risk"] < risks["high"])).all()


def test_a_missing_column_is_named(run):
    with pytest.raises(InputError, match="no column 'urgency'"):
        periop.predict(run.model, COHORT.drop("urgency"))


def test_a_damaged_or_newer_model_is_refused(run, tmp_path):
    model = shutil.copytree(run.model, tmp_path / "model")
    largest = max((model / "fitted").rglob("*.*"), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"damaged.*missing or was changed"):
        periop.load_model(model)
    manifest = json.loads((model / "manifest.json").read_text())
    (model / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade periop"):
        periop.load_model(model)


def test_changing_only_the_models_rebuilds_nothing(run, monkeypatch):
    study = load_study(run.folder.parent / "study.yaml")
    extract = open_study(study)
    study = prepared(study, extract)
    fresh = reuse.analyze(study, extract)
    monkeypatch.setattr(reuse, "analyze", lambda *_, **__: pytest.fail("rebuilt"))
    reused = reuse.reused_analysis(study.model_copy(update={"models": []}), extract, None)
    assert_frame_equal(reused.inputs, fresh.inputs)
    assert (reused.flow, reused.plan) == (fresh.flow, fresh.plan)
    assert reuse.table_key(study, extract) != reuse.table_key(
        study.model_copy(update={"predictors": ["age"]}), extract
    )


def test_validation_and_recalibration_on_a_sicker_hospital(run, tmp_path):
    elsewhere = flat_cohort(1500, seed=5, shift=1.0)
    study = {"data": elsewhere, "outcomes": {"bad": {"column": "event"}}, "comparators": ["asa"]}
    result = periop.validate(run.model, study, tmp_path / "external", recalibrate=True)
    value = {(m, k): v for m, k, v in result.metrics.select("model", "metric", "value").rows()}
    assert value["default", "oe_ratio"] > 1.4
    assert value["default recalibrated", "oe_ratio"] == pytest.approx(1, abs=0.03)
    assert value["default recalibrated", "auroc"] == value["default", "auroc"]
    assert any("overlap with development" in warning for warning in result.warnings)

    frozen, updated = (periop.predict(model, elsewhere) for model in (run.model, result.model))
    assert updated["risk"].mean() == pytest.approx(elsewhere["event"].mean(), abs=1e-4)
    assert updated["risk"].rank().equals(frozen["risk"].rank())
    assert updated["flagged"].equals(frozen["flagged"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"predictors": ["age", "days_to_event"]}, "'days_to_event'"),
        ({"predictors": ["event"], "trusted": ["event"]}, "'event' defines the outcome 'bad'"),
        ({"predictors": ["twice"], "derive": {"twice": "2 * event"}}, "comes from 'event'"),
        (
            {"predictors": ["weekday"], "derive": {"weekday": "dayofweek(discharged)"}},
            "'discharged', which comes after the moment",
        ),
        ({"predictors": []}, "nothing to predict from"),
        ({"predictors": ["agee"]}, "Did you mean 'age'"),
        ({"models": ["knn", "default"]}, "comparison only"),
    ],
    ids=str,
)
def test_a_refused_run_leaves_nothing(tmp_path, keys, message):
    leaky = COHORT.with_columns(days_to_event=pl.when(event=1).then(pl.col("age") % 7))
    with pytest.raises(InputError, match=message):
        periop.run(flat_study(leaky, **keys), tmp_path / "run")
    assert not list(tmp_path.iterdir())
