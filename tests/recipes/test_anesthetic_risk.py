import numpy as np
import polars as pl
import pytest

import periop
from periop.dataset.building import build_analysis
from periop.study.loading import load_study
from tests.cohorts import developed
from tests.recipes.budget import on_a_small_budget
from tests.recipes.noise import check_chance


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    return periop.simulate(
        3000, tmp_path_factory.mktemp("women") / "extract", population="gynecology"
    )


@pytest.fixture(scope="module")
def run(hospital, tmp_path_factory):
    study = {"recipe": "anesthetic-risk", "data": hospital, "validation": {"test_fraction": 0.3}}
    models = [model.model_dump(mode="json") for model in load_study(study).models[:2]]
    for model in models:
        model["settings"] |= {"num_iterations": 25}
    explain = {"permutation": "auroc", "permutation_models": [models[1]["name"]], "rows": 100}
    study |= {"models": models, "explain": explain}
    return periop.run(study, tmp_path_factory.mktemp("anesthetic") / "run")


def test_the_planted_pairs_lead_and_help(run, hospital):
    planted = pl.read_csv(hospital / "truth/pairs.csv")
    planted = {" + ".join(sorted(row[:2])).replace(".", "") for row in planted.rows()}
    pairs = pl.read_csv(run.folder / "tables/high_asa_comorbidity_pairs.csv")
    assert pairs["Tier"].to_list() == list(np.repeat(range(1, 6), 12))
    assert planted <= set(pairs.filter(Tier=1, Risk="higher")["Codes"])
    aurocs = dict(run.metrics.filter(metric="auroc").select("model", "value").rows())
    assert aurocs["lightgbm"] > aurocs["lightgbm without pairs"] + 0.05


def test_the_baselines_are_fitted(hospital):
    study = on_a_small_budget(
        "anesthetic-risk", hospital, validation={"test_fraction": 0.7}, explain={"rows": 20}
    )
    assert load_study({"recipe": "anesthetic-risk", "data": hospital}).validation.folds == 10
    held_out = developed(study | {"models": study["models"][2:]}).evidence.predictions
    means = held_out.group_by("model").agg(pl.mean("risk"))["risk"]
    # SMOTE balanced the classes, and recalibration must have undone that.
    assert means.to_list() == pytest.approx([held_out["label"].mean()] * 8, abs=0.03)


def test_the_papers_inputs_and_measures_are_there(run):
    assert len(periop.load_model(run.model).features) == 16 + 60
    assert {"macro_f1_at_f1", "micro_f1_at_f1"} <= set(run.metrics["metric"])
    assert "Permutation importance" in run.report.read_text()


def test_the_saved_model_gives_the_runs_risks(run, hospital):
    held_out = run.predictions.filter(model="lightgbm")
    again = held_out.join(periop.predict(run.model, hospital), ["case_id", "outcome"])
    assert again.height == held_out.height
    np.testing.assert_allclose(again["risk"], again["risk_right"], atol=1e-9)


def test_noise_gives_chance_with_pairs(hospital):
    check_chance(hospital, "diagnoses", "comorbidity_pairs", rate=0.05)


def test_the_strongest_pair_in_the_nhds_has_the_files_own_counts(real_data):
    analysis = build_analysis(load_study("examples/recipes/nhds_pairs.yaml"))
    [step] = analysis.plan.steps
    training = analysis.rows.select(
        "prediction_id", "patient_id", death=analysis.labels["death"]["label"]
    )
    pairs = step.fit(analysis.collected[step.name], training, 0)["death"]["pairs"]
    assert (training.height, len(pairs)) == (151_551, 60)
    assert pairs[0]["codes"] == ["0389", "51881"]  # septicemia and acute respiratory failure
    raw = pl.read_csv(real_data / "nhds-2010/nhds2010.csv.gz", infer_schema=False)
    has = [
        pl.any_horizontal(pl.col(r"^dx\d+$").str.strip_chars_end("-") == code)
        for code in pairs[0]["codes"]
    ]
    status = raw.filter(*has, pl.col("dc_status") != "not_stated")["dc_status"]
    assert (pairs[0]["events"], pairs[0]["others"]) == (
        (status == "dead").sum(),
        (status != "dead").sum(),
    )
