import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import periop
from periop.dataset.building import build_analysis
from periop.models.entry import parse_model
from periop.study.loading import load_study
from tests.cohorts import QUICK_MODEL, developed
from tests.recipes.noise import check_chance

CLASSES = ["lung", "cardiac", "rhythm", "infectious", "other"]
SCORES = ["rachs1", "aristotle", "sts_eacts_mortality", "sts_eacts_morbidity"]


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    return periop.simulate(
        700, tmp_path_factory.mktemp("children") / "extract", population="children"
    )


@pytest.fixture(scope="module")
def run(hospital, tmp_path_factory):
    study = {"recipe": "congenital", "data": hospital}
    model = load_study(study).models[0].model_dump(mode="json")
    model["tune"] |= {"trials": 1, "folds": 2}
    model["tune"]["space"] |= {"n_estimators": [15], "learning_rate": [0.2], "max_depth": [2]}
    return periop.run(study | {"models": [model]}, tmp_path_factory.mktemp("congenital") / "run")


def test_six_outcomes_are_judged_against_four_scores_on_both_splits(run):
    aurocs = run.metrics.filter(metric="auroc")
    assert set(aurocs["outcome"]) == {"complication", *CLASSES}
    assert set(aurocs["model"]) == {"xgboost", *SCORES}
    found = dict(aurocs.filter(outcome="complication").select("model", "value").rows())
    assert found["xgboost"] > max(0.65, *(found[score] for score in SCORES))
    later = pl.read_csv(run.folder / "tables/lung_further_validation.csv")
    assert set(later.filter(pl.col("validation").str.starts_with("Rows from"))["model"]) == {
        "xgboost",
        *SCORES,
    }
    figures = {path.stem for path in (run.folder / "figures").iterdir()}
    drawn = ["silhouette", "elbow", "similarity", "means", "barycenters", "outcomes"]
    assert {"shap_importance_across_outcomes", *(f"trajectory_{name}" for name in drawn)} <= figures
    assert "Kruskal-Wallis" in pl.read_csv(run.folder / "tables/trajectory_make_up.csv")["Test"]


def test_the_saved_model_gives_the_runs_risks_from_plain_files(run, hospital):
    held_out = run.predictions.filter(model="xgboost")
    again = held_out.join(periop.predict(run.model, hospital), ["case_id", "outcome"])
    assert again.height == held_out.height
    np.testing.assert_allclose(again["risk"], again["risk_right"], atol=1e-9)
    files = [path for path in (run.folder / "model").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    assert "imputer.safetensors" in [path.name for path in files]


def test_the_saved_barycenters_recover_the_planted_clusters(run, hospital):
    analysis = build_analysis(load_study({"recipe": "congenital", "data": hospital}))
    truth = pl.read_parquet(hospital / "truth/cases")
    model = periop.load_model(run.model)
    found = model.with_steps(pl.DataFrame(height=700), analysis.collected, truth["case_id"])
    both = pl.DataFrame([found["trajectory"], truth["cluster"]]).drop_nulls()
    assert both.height > 680
    assert adjusted_rand_score(*both) > 0.95


def test_noise_gives_chance_with_trajectories(hospital):
    step = {"trajectories": {"most_patients": 150, "most_clusters": 4}}
    check_chance(hospital, "vitals", step, rate=0.2, signal="map")


def test_physionet_trajectories_tell_of_death(real_data):
    study = load_study("examples/recipes/physionet_trajectories.yaml")
    step = study.features[0].model_copy(update={"most_patients": 200, "most_clusters": 4})
    keys = {"features": [step], "predictors": [], "models": [parse_model(QUICK_MODEL)]}
    held_out = developed(study.model_copy(update=keys)).evidence.predictions
    assert held_out.height == 4000
    assert roc_auc_score(held_out["label"], held_out["risk"]) > 0.53
