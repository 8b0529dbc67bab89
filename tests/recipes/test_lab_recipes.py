from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import periop
from periop.dataset.building import open_study
from periop.dataset.reuse import reused_analysis
from periop.evaluation.fitting.design import Design, PreparedSplit
from periop.evaluation.fitting.external import validate_model
from periop.evaluation.fitting.splits import Split
from periop.pipeline.new_data import analyze_for_model
from periop.pipeline.steps import step_inputs
from periop.pipeline.storage import load_model
from periop.report.calls import callers_table
from periop.study.loading import load_study
from tests.cohorts import QUICK_MODEL, developed
from tests.features.tables import frame


@pytest.fixture(scope="module")
def laboratory(tmp_path_factory):
    return periop.simulate(1500, tmp_path_factory.mktemp("lab") / "data", population="laboratory")


@pytest.fixture(scope="module")
def lab_day(laboratory):
    study = {"recipe": "lab-day", "data": laboratory, "validation": {"test_fraction": 0.5}}
    return study, periop.run(study, laboratory.parent / "run")


def auroc(predictions, model):
    own = predictions.filter(model=model)
    return roc_auc_score(own["label"], own["score"])


def test_lab_mortality_beats_the_list_in_both_validations(laboratory):
    study = {"recipe": "lab-mortality", "data": laboratory}
    [entry] = load_study(study).model_dump(mode="json", include={"models"})["models"]
    entry["tune"]["trials"] = 2
    evidence = developed(study | {"models": [entry]}).evidence
    for predictions in (evidence.predictions, *evidence.further.values()):
        assert auroc(predictions, "xgboost") > max(auroc(predictions, "critical_values") + 0.1, 0.8)
    rows = evidence.analysis.rows
    assert rows["age"].min() >= 18
    assert "checkup" not in rows["department"]
    assert len(evidence.further) == 1
    assert not evidence.replays
    assert set(evidence.importance.filter(method="gain")["feature"]) == {
        "age", "sex", "results_today", "lab_location", "lab_department", "on_dialysis", "sdl_mean",
        "sdl_count_over_2", "sdl_count_over_3", "sdl_rate_over_2", "sdl_rate_over_3",
    }  # fmt: skip


def test_lab_day_reports_calls_beside_the_list(lab_day):
    _, run = lab_day
    calls = pl.read_csv(run.folder / "tables/death7_calls.csv").rows_by_key(
        "Who calls", named=True, unique=True
    )
    model, listed = calls["Model, by replay of results"], calls["Critical value list"]
    assert model["Deaths caught"] > listed["Deaths caught"]
    assert calls["List and model together"]["Deaths caught"] >= model["Deaths caught"]
    assert 0 < model["Median lead time, hours"] < 7 * 24
    ratio = run.metrics.filter(metric="false_alarm_ratio_at_critical_values_sensitivity")
    assert ratio["value"].item() > 2.5
    assert "What more calls would catch" in run.report.read_text()
    assert pl.read_csv(run.folder / "tables/value_summary_list.csv")["Patients"].min() >= 5


def test_a_day_counts_once_and_the_saved_model_gives_its_risk(lab_day):
    study, run = lab_day
    held_out = run.predictions.filter(model="default")
    again = held_out.join(periop.predict(run.model, study["data"]), "case_id", validate="1:1")
    assert again.height == held_out.height
    assert set(held_out["case_id"]) < set(periop.table(study)["case_id"])
    assert (again["risk"] - again["risk_right"]).abs().max() < 1e-6
    assert (again["flagged"] == again["flag_replay"]).all()
    assert load_model(run.model).manifest.plan.tables == {"labs", "patients"}


def test_noise_stays_noise():
    """Each patient has values of their own, which a leak between the sides would recognize."""
    random, patients = np.random.default_rng(0), 1500
    ids = pl.Series("patient_id", np.arange(patients)).cast(pl.String)
    who, hour, test = (each.ravel() for each in np.meshgrid(range(patients), [8, 12, 32], range(6)))
    labs = pl.DataFrame(
        {
            "patient_id": ids.gather(who),
            "time": np.datetime64("2021-03-01", "us") + hour * np.timedelta64(1, "h"),
            "test": [f"item{each}" for each in test],
            "value": random.normal(size=(patients, 6))[who, test]
            + random.normal(0, 0.05, len(who)),
        }
    )
    died = pl.when(pl.Series(random.random(patients) < 0.15)).then(datetime(2021, 3, 4, 3))
    people = ids.to_frame().with_columns(died=died, followed_until=date(2022, 1, 1))
    study = {
        "data": {"labs": labs, "patients": people},
        "predict_at": "lab_day",
        "outcomes": {"death": {"kind": "death", "within": "7d"}},
        "features": [{"labs": {"statistics": ["last"]}}, "lab_deviation"],
        "models": [{"lightgbm": {"n_estimators": 30, "prepare": ["undersample"]}}, QUICK_MODEL],
        "validation": {"folds": 3},
    }
    predictions = developed(study).evidence.predictions
    for (model,), own in predictions.group_by("model"):
        assert auroc(own, model) == pytest.approx(0.5, abs=0.06)
        assert own["risk"].mean() == pytest.approx(own["label"].mean(), abs=0.02)


def test_a_frozen_model_is_replayed_at_its_own_thresholds(lab_day):
    study, run = lab_day
    model, held_out = load_model(run.model), run.predictions["patient_id"].unique()
    data = {
        table: pl.read_parquet(study["data"] / table).filter(
            pl.col("patient_id").is_in(held_out.implode())
        )
        for table in ("labs", "patients")
    }
    loaded, _, analysis = analyze_for_model(model, load_study({"recipe": "lab-day", "data": data}))
    evidence, _ = validate_model(model, loaded, analysis, False, provenance={}, synthetic=True)
    columns = ["Who calls", "Calls per 100 lab days", "Deaths caught", "Median lead time, hours"]
    developed_calls = pl.read_csv(run.folder / "tables/death7_calls.csv")
    validated_calls = callers_table(evidence.replays["death7"])
    assert validated_calls[columns].rows() == developed_calls[columns].rows()


@pytest.mark.parametrize("hours", [[8], [8, 12]])
def test_a_cached_table_keeps_its_part_days(tmp_path, hours):
    results = [
        {"patient_id": f"p{n}", "time": 60 * hour, "value": n * hour}
        for n in range(6)
        for hour in hours
    ]
    (tmp_path / "data").mkdir()
    frame(results, test="odd").write_parquet(tmp_path / "data/labs.parquet")
    (tmp_path / "study.yaml").write_text(
        "{data: data, predict_at: lab_day, features: lab_deviation}"
    )
    study = load_study(tmp_path / "study.yaml", needs_outcomes=False)
    everyone, found = np.arange(6), []
    for _ in range(2):
        design = Design.of(study, reused_analysis(study, open_study(study), None))
        analysis, [step] = design.analysis, design.analysis.plan.steps
        states = {step.name: step.fit(analysis.collected[step.name], analysis.rows, 0)}
        learned = step_inputs(analysis.plan, states, analysis.collected, analysis.rows["case_id"])
        moments, part = design.with_every_moment(
            PreparedSplit(Split("", everyone, everyone[:0]), states, learned)
        )
        found.append(moments.inputs(part, part.split.train))
    assert found[0].equals(found[1])
    assert found[0]["sdl_mean"].count() == 6 * len(hours)
