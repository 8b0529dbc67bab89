import polars as pl
import pytest

import periop
from periop.dataset.building import build_analysis
from periop.study.loading import load_study
from tests.cohorts import developed
from tests.recipes.budget import on_a_small_budget

BASELINES = [
    "svm",
    "logistic",
    "random_forest",
    "knn",
    "xgboost",
    "lightgbm",
    "catboost",
    "mlp",
    "snn",
    "node",
    "grownet",
]


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    return periop.simulate(
        1000, tmp_path_factory.mktemp("hospital") / "extract", population="adults"
    )


def test_it_holds_the_papers_settings(hospital):
    study = load_study({"recipe": "transformer", "data": hospital})
    assert [model.kind for model in study.models] == ["transformer", *BASELINES]
    published = {
        "learning_rate": 3e-4,
        "weight_decay": 1e-3,
        "batch_size": 256,
        "epochs": 200,
        "patience": 10,
    }
    assert published.items() <= study.models[0].settings.items()
    assert "filled with zero; classes weighted equally" in study.models[0].describe()
    assert (study.validation.folds, study.explain.permutation) == (5, "f1")


def test_the_cohort_is_general_anesthetics_where_that_is_recorded(hospital):
    cases = pl.read_parquet(hospital / "cases").head(6)
    spelled = cases.with_columns(
        anesthesia=pl.Series(["General", "GA", "GETA", "spinal", "gas", None])
    )
    keys = {"recipe": "transformer", "features": [], "outcomes": {"old": {"where": "height > 170"}}}
    for data, kept in ((spelled, 3), (spelled.drop("anesthesia"), 6)):
        assert build_analysis(load_study(keys | {"data": data})).rows.height == kept


def test_every_model_runs_on_a_simulated_hospital(hospital):
    study = on_a_small_budget(
        "transformer",
        hospital,
        validation={"test_fraction": 0.3},
        explain={"rows": 20, "permutation": "f1"},
    )
    study["models"][0]["settings"] |= {"blocks": 1, "width": 8}
    evidence = developed(study).evidence
    results = evidence.predictions.group_by("outcome", "model").agg(pl.mean("risk", "label"))
    assert set(results["outcome"]) == {"pulmonary", "renal_failure", "death"}
    assert results.height == 3 * len(["transformer", *BASELINES, "asa"])
    # Class weights must not reach the risks.
    assert (results["risk"] - results["label"]).abs().max() < 0.06
    permuted = evidence.importance.filter(method="permutation", model="transformer", metric="f1")
    assert {"map_min", "crystalloid_total", "arterial_line", "creatinine_last"} <= set(
        permuted["feature"]
    )
