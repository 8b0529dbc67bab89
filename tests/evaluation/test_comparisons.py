import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as reference
from statsmodels.stats.contingency_tables import mcnemar

from periop.evaluation.binary import comparisons, multilabel
from periop.evaluation.binary.classification import Confusion, measures
from periop.evaluation.binary.performance import Performance
from tests.evaluation.samples import predictions, resampled_rows


def flagged(frame, threshold=0.3):
    return frame.with_columns(flag_f1=pl.col("risk") >= threshold)


@pytest.fixture
def pair():
    model = Performance.of(flagged(predictions()))
    noisy = (model.risk + np.random.default_rng(1).uniform(0, 0.6, len(model.risk))).round(1) / 2
    frame = flagged(model.frame.with_columns(risk=noisy, score=noisy))
    return model, Performance(frame, model.resamples)


def test_threshold_measures_agree_with_scikit_learn(pair):
    model = pair[0]
    label, flag = model.label, model.risk >= 0.3
    confusion = Confusion.of(model, flag)
    assert (
        list(confusion.observed().values())
        == reference.confusion_matrix(label, flag).ravel().tolist()
    )
    found = measures(confusion, 100)
    for name, expected in {
        "sensitivity": reference.recall_score(label, flag),
        "specificity": reference.recall_score(label, flag, pos_label=0),
        "ppv": reference.precision_score(label, flag),
        "npv": reference.precision_score(label, flag, pos_label=0),
        "f1": reference.f1_score(label, flag),
        "accuracy": reference.accuracy_score(label, flag),
        "macro_precision": reference.precision_score(label, flag, average="macro"),
        "macro_recall": reference.recall_score(label, flag, average="macro"),
        "macro_f1": reference.f1_score(label, flag, average="macro"),
        "micro_f1": reference.f1_score(label, flag, average="micro"),
    }.items():
        assert found[name].low < found[name].value == pytest.approx(expected), name
        assert found[name].high > expected


def test_no_alerts_leave_the_ppv_undefined(pair):
    found = measures(Confusion.of(pair[0], np.zeros(600, bool)), 100)
    assert found["ppv"].note.startswith("undefined")
    assert found["sensitivity"].value == 0 < found["sensitivity"].high


def test_delong_agrees_with_its_definition_and_the_bootstrap(pair):
    event = pair[0].label == 1
    wins = [np.sign(each.risk[event, None] - each.risk[~event]) / 2 + 0.5 for each in pair]
    gap = wins[0] - wins[1]
    error = np.sqrt(
        gap.mean(1).var(ddof=1) / event.sum() + gap.mean(0).var(ddof=1) / (~event).sum()
    )
    found = comparisons.difference(*pair, "auroc")
    assert found["value"] == pytest.approx(gap.mean())
    assert found["p_delong"] == pytest.approx(2 * stats.norm.sf(gap.mean() / error))
    assert found["high"] - found["low"] == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_a_model_does_not_differ_from_itself(pair):
    found = comparisons.difference(pair[0], pair[0], "auroc")
    assert [found[key] for key in ("value", "low", "high", "p", "p_delong")] == [0, 0, 0, 1, 1]
    assert comparisons.accuracy_tests(pair[0], pair[0])[0]["p_mcnemar"] == 1


def test_a_comparison_keeps_to_shared_cases(pair):
    sparse = Performance(pair[1].frame[::3], pair[1].resamples)
    model = pair[0].among(sparse)
    assert model.frame["prediction_id"].equals(sparse.frame["prediction_id"])
    rows = resampled_rows(model, 4)
    assert model.draws("auroc")[4] == pytest.approx(
        reference.roc_auc_score(model.label[rows], model.risk[rows])
    )


def test_mcnemar_and_fisher_agree_with_statsmodels_and_scipy(pair):
    right = [(each.risk >= 0.3) == each.label for each in pair]
    [found] = comparisons.accuracy_tests(*pair)
    assert found["p_mcnemar"] == pytest.approx(mcnemar(reference.confusion_matrix(*right)).pvalue)
    table = [[each.sum(), (~each).sum()] for each in right]
    assert found["p_fisher"] == pytest.approx(stats.fisher_exact(table).pvalue)


def test_false_alarms_at_a_flags_sensitivity(pair):
    model, flag = pair[0], pair[1].risk >= 0.35
    found = comparisons.at_equal_sensitivity(model, flag)
    false_rate, sensitivity, _ = reference.roc_curve(
        model.label, model.risk, drop_intermediate=False
    )
    expected = false_rate[sensitivity >= flag[model.label == 1].mean()].min()
    assert found["false_alarm_rate"].value == pytest.approx(expected)
    assert found["false_alarm_ratio"].value == pytest.approx(
        flag[model.label == 0].mean() / expected
    )


def test_multilabel_measures_agree_with_scikit_learn():
    each = [Performance.of(flagged(predictions(seed=seed, rate=-seed))) for seed in (1, 2, 3)]
    label, risk = (np.column_stack([getattr(p, name) for p in each]) for name in ("label", "risk"))
    found = multilabel.over_outcomes(each)
    found |= multilabel.any_outcome(
        pl.concat(p.frame for p in each), 3, seed=0, cross_validated=False
    )
    expected = {
        "accuracy_at_f1": 1 - reference.hamming_loss(label, risk >= 0.3),
        "exact_match_at_f1": reference.accuracy_score(label, risk >= 0.3),
        "any_outcome_auroc": reference.roc_auc_score(label.any(axis=1), risk.mean(axis=1)),
    }
    for kind in ("micro", "macro"):
        expected[f"{kind}_auroc"] = reference.roc_auc_score(label, risk, average=kind)
        expected[f"{kind}_auprc"] = reference.average_precision_score(label, risk, average=kind)
        scores = reference.precision_recall_fscore_support(label, risk >= 0.3, average=kind)
        expected |= {
            f"{kind}_{n}_at_f1": s
            for n, s in zip(("precision", "recall", "f1"), scores, strict=False)
        }
    assert {name: found[name].value for name in expected} == pytest.approx(expected)
