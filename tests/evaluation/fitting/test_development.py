import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from periop import InputError
from periop.evaluation.fitting import fits
from periop.evaluation.targets import assess
from periop.features.base import YES_NO, Feature
from tests.cohorts import QUICK_MODEL, developed, flat_cohort, flat_study

TWO_FOLDS = {"folds": 2, "repeats": 1}


@pytest.mark.parametrize("model", ["default", {"lightgbm": {"prepare": ["smote"]}}], ids=str)
def test_noise_with_repeated_patients_gives_chance(model):
    random = np.random.default_rng(1)
    columns = {f"x{number}": random.normal(size=2000) for number in range(8)}
    once = pl.DataFrame(columns | {"patient_id": range(2000), "event": random.random(2000) < 0.05})
    study = flat_study(pl.concat([once, once]), predictors=list(columns), models=[model])
    held_out = developed(study | {"validation": TWO_FOLDS}).evidence.predictions
    assert roc_auc_score(held_out["label"], held_out["risk"]) == pytest.approx(0.5, abs=0.08)
    assert held_out["risk"].mean() == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("keys", [["case_id", "patient_id"], []], ids=["named", "numbered"])
def test_row_order_changes_nothing(keys):
    cohort = flat_cohort().select(*keys, pl.exclude("case_id", "patient_id"))
    first, second = (
        developed(flat_study(frame)).evidence.predictions.select(*keys, "label", "risk")
        for frame in (cohort, cohort.sample(fraction=1, shuffle=True, seed=1))
    )
    assert_frame_equal(first, second, check_exact=True)


def test_test_rows_change_neither_model_nor_thresholds():
    cohort = flat_cohort()
    held = pl.col("case_id") >= "case-00400"
    flipped = cohort.with_columns(event=pl.when(held).then(1 - pl.col("event")).otherwise("event"))
    keys = {"validation": {"test": "case_id >= 'case-00400'"}, "comparators": ["asa"]}
    first, second = (developed(flat_study(frame, **keys)).evidence for frame in (cohort, flipped))
    assert_frame_equal(first.predictions.drop("label"), second.predictions.drop("label"))
    assert_frame_equal(first.thresholds, second.thresholds)


def test_each_outcome_has_its_own_unknowns_and_comparators_keep_their_ties():
    cohort = flat_cohort().with_columns(
        stay=pl.when(pl.col("site") != "west").then(pl.col("asa") + 2 * pl.col("noise").reverse())
    )
    outcomes = {"bad": {"column": "event"}, "long": {"where": "stay > 4"}}
    study = flat_study(cohort, outcomes=outcomes, comparators=["asa"], validation=TWO_FOLDS)
    evidence = developed(study).evidence
    assert len(evidence.predictions.filter(model="logistic", outcome="bad")) == 600
    assert (
        len(evidence.predictions.filter(model="logistic", outcome="long")) == cohort["stay"].count()
    )
    assert len(evidence.unlabeled.filter(model="logistic")) == cohort["stay"].null_count()
    asa = evidence.predictions.filter(model="asa", outcome="bad")
    assert asa["score"].to_list() == cohort["asa"].to_list()


def test_explanations_add_up_and_find_the_real_causes():
    explain = {"permutation": "auroc", "refit_without_top": 4}
    evidence = developed(flat_study(flat_cohort(3000), explain=explain)).evidence
    shap = evidence.explanations["bad"]
    risks = pl.DataFrame({"case_id": shap.case_ids}).join(
        evidence.predictions, "case_id", maintain_order="left"
    )
    np.testing.assert_allclose(
        expit(shap.base + shap.contributions.sum(axis=1)), risks["risk"], atol=1e-6
    )
    for method in ("permutation", "refit"):
        harm = dict(evidence.importance.filter(method=method).select("feature", "value").rows())
        assert min(harm["age"], harm["asa"]) > 0.02 > abs(harm["noise"])


def test_an_interrupted_run_resumes_from_its_finished_fits(tmp_path, monkeypatch):
    study = flat_study(flat_cohort(), models=[QUICK_MODEL, "naive_bayes"], validation=TWO_FOLDS)
    whole, fit_one, fitted = developed(study), fits.fit_one, []

    def stopping(design, job):
        if job.entry.name == "naive_bayes":
            raise KeyboardInterrupt
        return fit_one(design, job)

    monkeypatch.setattr(fits, "fit_one", stopping)
    with pytest.raises(KeyboardInterrupt):
        developed(study, tmp_path / "fits")
    monkeypatch.setattr(
        fits, "fit_one", lambda d, job: fitted.append(job.entry.name) or fit_one(d, job)
    )
    resumed = developed(study, tmp_path / "fits")
    assert fitted == ["naive_bayes"] * 2
    assert_frame_equal(resumed.evidence.predictions, whole.evidence.predictions, check_exact=True)
    assert [each.title for each in resumed.evidence.exhibits] == [
        e.title for e in whole.evidence.exhibits
    ]


def test_one_class_is_refused_with_the_counts():
    with pytest.raises(InputError, match="0 rows have it, 600 do not"):
        developed(flat_study(flat_cohort().with_columns(event=0)))


def test_features_that_the_first_model_leaves_out_are_not_counted_as_parameters():
    cohort = flat_cohort()
    model = {"logistic": {"without": ["noise"]}}
    study = flat_study(cohort, predictors=["asa", "noise"], models=[model], validation=TWO_FOLDS)
    [found] = assess(developed(study).evidence).outcomes.values()
    assert found.size.parameters == 1


def test_odds_ratios_are_told_in_words():
    features = [Feature("age", "Age"), Feature("copd", "COPD"), Feature("line", "Line", YES_NO)]
    types = pl.Schema({"age": pl.Float64, "copd": pl.Boolean, "line": pl.Float64})
    odds = pl.DataFrame(
        {
            "Predictor": ["age", "copd", "line"],
            "Comparison": ["1 against 0", "1 against 0", "missing against 0"],
            "Odds ratio": [1.1, 2.0, 0.5],
        }
    )
    assert fits._worded(odds, features, types).rows() == [
        ("Age", "age", "1 against 0", 1.1),
        ("COPD", "copd", "yes against no", 2.0),
        ("Line", "line", "missing against no", 0.5),
    ]
