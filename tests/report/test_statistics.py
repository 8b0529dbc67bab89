from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score

from periop.evaluation.records import first
from periop.evaluation.targets import assess
from tests.cohorts import developed, flat_cohort, flat_study


def held_out(evidence, outcome="icu", model="logistic", repeat=0):
    return evidence.predictions.filter(outcome=outcome, model=model, repeat=repeat)


@pytest.mark.parametrize("outcome", ["icu", "aki"])
@pytest.mark.parametrize("model", ["logistic", "asa", "alarm"])
def test_metrics_follow_from_the_first_repeats_raw_scores(evidence, statistics, outcome, model):
    rows = held_out(evidence, outcome, model)
    for metric, function in (("auroc", roc_auc_score), ("auprc", average_precision_score)):
        found = first(statistics.metrics, outcome=outcome, model=model, metric=metric)
        assert found["value"] == pytest.approx(function(rows["label"], rows["score"]))
        assert found["low"] < found["value"] < found["high"]


def test_the_spread_over_folds_and_repeats(evidence, statistics):
    found = first(statistics.metrics, outcome="icu", model="logistic", metric="auroc")
    parts = {
        "fold": held_out(evidence).partition_by("fold"),
        "repeat": [held_out(evidence, repeat=repeat) for repeat in (0, 1)],
    }
    for name, frames in parts.items():
        values = [roc_auc_score(frame["label"], frame["risk"]) for frame in frames]
        assert found[f"{name}_mean"] == pytest.approx(np.mean(values))
        assert found[f"{name}_sd"] == pytest.approx(np.std(values, ddof=1))


def test_a_comparison_uses_the_cases_that_have_the_comparator(evidence, statistics):
    rows = held_out(evidence).join(held_out(evidence, model="asa"), "case_id")
    gap = first(statistics.outcomes["icu"].differences, other="asa", metric="auroc")
    assert gap["cases"] == len(rows) < len(held_out(evidence))
    ours, theirs = (roc_auc_score(rows["label"], rows[name]) for name in ("score", "score_right"))
    assert gap["value"] == pytest.approx(ours - theirs)


def test_alerts_and_false_alarms_reach_the_metrics_file(evidence, statistics):
    rows = held_out(evidence)
    found = dict(
        statistics.metrics.filter(outcome="icu", model="logistic").select("metric", "value").rows()
    )
    assert found["sensitivity_at_f1"] == pytest.approx(recall_score(rows["label"], rows["flag_f1"]))
    assert found["false_alarm_ratio_at_alarm_sensitivity"] > 1
    assert "false_alarm_ratio_at_asa_sensitivity" not in found


def test_unlabeled_cases_taken_as_negative(evidence, statistics):
    unlabeled = evidence.unlabeled.filter(outcome="aki", model="logistic")
    rows = pl.concat([held_out(evidence, "aki"), unlabeled], how="diagonal")
    found = first(statistics.outcomes["aki"].unknown_as_negative, model="logistic", metric="auroc")
    assert found["value"] == pytest.approx(roc_auc_score(rows["label"].fill_null(0), rows["risk"]))
    assert statistics.outcomes["icu"].unknown_as_negative.is_empty()


def test_the_order_of_predictions_changes_nothing(evidence, statistics):
    shuffled = evidence.predictions.sample(fraction=1, shuffle=True, seed=1)
    assert_frame_equal(assess(replace(evidence, predictions=shuffled)).metrics, statistics.metrics)


def test_a_fold_without_events_is_undefined_and_the_rest_reported(evidence):
    kept = evidence.predictions.filter((pl.col("fold") != 0) | (pl.col("label") == 0))
    found = assess(replace(evidence, predictions=kept)).outcomes["icu"]
    assert found.folds.filter(metric="auroc")["note"].to_list() == [
        "undefined: no events",
        None,
        None,
    ]
    assert first(found.metrics, model="logistic", metric="auroc")["folds_defined"] == 2


def test_rows_dropped_from_a_split_by_date_are_not_counted_as_training():
    cohort = flat_cohort()
    evidence = developed(flat_study(cohort, validation={"test_after": date(2021, 5, 1)})).evidence
    later = cohort.filter(pl.col("end") >= date(2021, 5, 1))
    unrelated = cohort.join(later, "patient_id", "anti")
    found = assess(evidence).outcomes["bad"]
    assert found.size.events == found.trained.events <= unrelated["event"].sum()
    urgent = first(found.sides, level="urgent")
    assert urgent["with_count"] == len(later.filter(urgency="urgent"))
    assert urgent["without_count"] <= len(unrelated.filter(urgency="urgent"))
