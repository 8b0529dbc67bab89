import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import periop
from periop.study.loading import load_study
from tests.cohorts import developed, flat_cohort, flat_study
from tests.recipes.budget import on_a_small_budget

SETS = ("MAP", "original", "reduced")


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    return periop.simulate(
        1500, tmp_path_factory.mktemp("hospital") / "extract", population="adults"
    )


def test_each_kind_of_model_gets_the_three_feature_sets(hospital):
    study = load_study({"recipe": "multitask", "data": hospital})
    table = periop.table(study).select(pl.selectors.numeric())
    columns = {}
    for entry in study.models:
        prepared = table[:, entry.chosen(table.columns)]
        for step in (step for step in entry.prepare if step not in entry.row_steps):
            prepared = step.fit(prepared, 0).apply(prepared)
        columns[entry.name] = set(prepared.columns)
    minutes = {f"map_minutes_below_{limit}" for limit in range(40, 70, 5)}
    assert columns["combined MAP"] - columns["combined original"] == minutes
    assert columns["combined reduced"] < columns["combined MAP"]
    for name in SETS:
        assert (
            columns[f"combined {name}"]
            == columns[f"individual {name}"]
            == columns[f"logistic {name}"]
        )
    batches = {(entry.kind, entry.settings.get("batch_size")) for entry in study.models}
    assert batches == {("multitask", 100), ("mlp", 200), ("logistic", None)}


def test_a_run_reports_any_outcome_and_its_saved_net_predicts(hospital, tmp_path):
    study = on_a_small_budget("multitask", hospital)
    study["models"] = [model for model in study["models"] if model["name"].endswith("reduced")]
    run = periop.run(study, tmp_path / "run")
    held_out = run.predictions.filter(model="combined reduced")
    assert set(held_out["outcome"]) == {"aki", "reintubation", "death"}
    cases = (
        held_out.group_by("case_id").agg(pl.mean("risk"), pl.max("label"), pl.len()).filter(len=3)
    )
    reported = run.metrics.filter(model="combined reduced", metric="any_outcome_auroc")[
        "value"
    ].item()
    assert reported == pytest.approx(roc_auc_score(cases["label"], cases["risk"]))
    assert reported > 0.6
    assert held_out["risk"].mean() == pytest.approx(held_out["label"].mean(), abs=0.03)
    again = held_out.join(periop.predict(run.model, hospital), ["case_id", "outcome"])
    assert again.height == held_out.height
    assert (again["risk"] - again["risk_right"]).abs().max() < 1e-6


def test_its_models_take_other_outcomes():
    cohort = flat_cohort()
    study = on_a_small_budget("multitask", cohort, cohort={}, features=[]) | flat_study(cohort)
    study["models"] = on_a_small_budget("multitask", cohort)["models"][::3]
    predictions = developed(study).evidence.predictions
    assert set(predictions["model"]) == {"combined MAP", "individual MAP", "logistic MAP", "asa"}
