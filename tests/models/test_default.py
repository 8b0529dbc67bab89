import os
import pickle
import subprocess
import sys
from functools import cache
from itertools import product
from math import factorial

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import periop
from periop.core import parallel
from periop.models.default import DefaultModel

SURGEONS = np.array([f"surgeon {number}" for number in range(8)])


def ward(rows, seed):
    """Text, gaps that matter, and an interaction of three columns; also the true logit."""
    random = np.random.default_rng(seed)
    age, lab = random.normal(size=(2, rows))
    surgeon, untested = random.integers(8, size=rows), random.random(rows) < 0.2
    urgent = random.random(rows) < 0.4
    logit = age + np.where(untested, 1.5, lab) + 3 * (urgent & (age > 0) & (surgeon < 4)) - 2.5
    X = pl.DataFrame(
        {
            "age": age,
            "lab": pl.Series(np.where(untested, np.nan, lab), nan_to_null=True),
            "surgeon": SURGEONS[surgeon],
            "urgent": urgent,
            "constant": 1.0,
        }
    )
    return X, (random.random(rows) < expit(logit)).astype(int), logit


X, Y, _ = ward(1500, 0)
NEW, NEW_Y, NEW_LOGIT = ward(9000, 1)


@cache
def fitted():
    return DefaultModel().fit(X, Y)


def excess_loss(model, X, logit):
    """Expected log loss beyond that of the true risks."""
    found = model.decision_function(X)
    gaps = np.logaddexp(0, found) - np.logaddexp(0, logit) - expit(logit) * (found - logit)
    return gaps.mean()


def test_comes_near_the_true_risks_and_is_calibrated():
    logits = fitted().decision_function(NEW)
    assert excess_loss(fitted(), NEW, NEW_LOGIT) < 0.025
    slope = LogisticRegression(C=1e9).fit(logits[:, None], NEW_Y).coef_.item()
    assert slope == pytest.approx(1, abs=0.12)
    assert expit(logits).mean() == pytest.approx(NEW_Y.mean(), abs=0.025)


def test_contributions_are_the_shapley_values_by_brute_force():
    model, players = fitted(), X.width
    assert model.trees_
    base, values = model.contributions(NEW[:4])
    for row in range(4):
        patient = NEW[[row] * X.height]
        worth = {
            present: model.decision_function(
                X.with_columns(patient[:, np.flatnonzero(present).tolist()].get_columns())
            ).mean()
            for present in product((0, 1), repeat=players)
        }
        expected = np.zeros(players)
        for present, value in worth.items():
            for player in np.flatnonzero(present):
                without = (*present[:player], 0, *present[player + 1 :])
                ways = factorial(sum(without)) * factorial(players - sum(present))
                expected[player] += ways / factorial(players) * (value - worth[without])
        assert base[row] == pytest.approx(worth[(0,) * players], abs=1e-5)
        np.testing.assert_allclose(values[row], expected, atol=1e-5)


def test_contributions_add_up_to_the_logit():
    base, values = fitted().contributions(NEW)
    np.testing.assert_allclose(
        base + values.sum(axis=1), fitted().decision_function(NEW), atol=1e-9
    )
    assert np.abs(values[:, -1]).max() < 1e-12
    assert fitted().gain()["constant"] == 0
    assert sum(fitted().gain().values()) == pytest.approx(1)


def test_a_row_scores_the_same_alone_as_in_a_batch():
    batch = fitted().decision_function(NEW)
    for row in (0, 2048, 8191, 8192, 8999):
        assert fitted().decision_function(NEW[row]).item() == pytest.approx(batch[row], abs=1e-12)


def test_learns_what_a_gap_means():
    untested, average = (
        fitted().decision_function(NEW.with_columns(lab=pl.lit(lab, pl.Float64)))
        for lab in (None, 0)
    )
    assert (untested - average).mean() == pytest.approx(1.5, abs=0.4)


def test_a_gap_never_seen_in_training_counts_as_the_median():
    missing, typical = (
        fitted().decision_function(NEW.with_columns(age=pl.lit(age, pl.Float64)))
        for age in (None, X["age"].quantile(0.5, "lower"))
    )
    np.testing.assert_array_equal(missing, typical)


def test_an_unseen_level_falls_among_the_known_ones():
    def mean_logit(surgeon):
        return fitted().decision_function(NEW[:500].with_columns(surgeon=pl.lit(surgeon))).mean()

    known = [mean_logit(str(surgeon)) for surgeon in SURGEONS]
    assert min(known) < mean_logit("a locum") < max(known)
    assert mean_logit(" SURGEON 3") == known[3]


def test_wild_values_count_as_the_ends_of_the_training_range():
    wild, ends = (
        fitted().decision_function(NEW[:2].with_columns(age=np.array(ages)))
        for ages in ([-1e30, 1e30], [X["age"].min(), X["age"].max()])
    )
    np.testing.assert_array_equal(wild, ends)


@pytest.mark.parametrize(("rows", "events"), [(2, 1), (12, 3), (300, 1), (300, 4), (3000, 6)])
def test_few_events_give_risks_near_the_event_rate(rows, events):
    model = DefaultModel().fit(NEW[:rows], np.arange(rows) < events)
    risks, rate = model.predict_proba(X)[:, 1], events / rows
    assert rate / 2 < risks.mean() < 2 * rate
    assert risks.max() < 10 * rate


def test_finds_a_pure_interaction_among_noise():
    random = np.random.default_rng(0)
    values = random.normal(size=(6000, 30))
    logit = 2 * np.sign(values[:, 0] * values[:, 1]) - 1
    y = random.random(6000) < expit(logit)
    model = DefaultModel().fit(values[:3000], y[:3000])
    assert excess_loss(model, values[3000:], logit[3000:]) < 0.06  # an additive model leaves 0.3
    importance = np.abs(model.contributions(values[3000:])[1]).mean(axis=0)
    assert importance[:2].min() > 10 * importance[2:].max()


def test_learns_many_levels_and_ignores_those_that_are_noise():
    random = np.random.default_rng(0)
    procedure, room = random.integers(300, size=(2, 12_000))
    logit = random.normal(-1.5, 1.5, 300)[procedure]
    table = pl.DataFrame({"procedure": procedure, "room": room}).cast(pl.String)
    y = random.random(12_000) < expit(logit)
    model = DefaultModel().fit(table[:9000], y[:9000])
    assert excess_loss(model, table[9000:], logit[9000:]) < 0.025  # the event rate leaves 0.15
    importance = np.abs(model.contributions(table[9000:])[1]).mean(axis=0)
    assert importance[0] > 10 * importance[1]


def test_does_not_learn_repeated_patients_by_heart():
    random = np.random.default_rng(0)
    values, y = random.normal(size=(800, 10)), random.random(800) < 0.3
    patients = np.arange(400).repeat(4)
    model = DefaultModel().fit(values[patients], y[patients], groups=patients)
    assert roc_auc_score(y[patients], model.held_out_logits_) < 0.6
    risks = model.predict_proba(values[400:])[:, 1]
    assert log_loss(y[400:], risks) < log_loss(y[400:], np.full(400, y[:400].mean())) + 0.02


def test_weights_move_the_odds():
    weighted = DefaultModel().fit(X, Y, sample_weight=1 + 3 * Y)
    shift = weighted.decision_function(NEW) - fitted().decision_function(NEW)
    assert shift.mean() == pytest.approx(np.log(4), abs=0.3)


@pytest.mark.parametrize("threads", [1, 3])
def test_same_result_on_any_number_of_threads(threads, monkeypatch):
    expected = fitted().decision_function(NEW)
    monkeypatch.setattr(parallel.pl, "thread_pool_size", lambda: threads)
    sent_to_a_worker = pickle.loads(pickle.dumps(DefaultModel().fit(X, Y)))
    np.testing.assert_array_equal(sent_to_a_worker.decision_function(NEW), expected)


def test_newly_compiled_and_cached_kernels_give_the_same_model(tmp_path):
    script = (
        "import numpy as np; from periop.models.default import DefaultModel;"
        "X = np.random.default_rng(0).normal(size=(3000, 9));"
        "model = DefaultModel().fit(X[:, 1:], X[:, 0] < X[:, 1] * X[:, 2]);"
        "print(model.decision_function(X[:50, 1:]).tolist())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2)
    )
    assert list(tmp_path.rglob("*.nbc"))
    assert first == second


def test_a_run_gives_the_same_risks_in_any_row_order(tmp_path):
    cases = X[:500].with_columns(pl.col("age") * 10 + 60, case_id=pl.int_range(500), event=Y[:500])
    study = {
        "outcomes": {"event": {"column": "event"}},
        "predictors": ["age", "lab", "surgeon", "urgent"],
        "models": ["default"],
        "validation": {"test_fraction": 0.3},
    }
    first, second = (
        periop.run(study | {"data": data}, tmp_path / name).predictions
        for name, data in (("forward", cases), ("backward", cases.reverse()))
    )
    assert first.sort("case_id").equals(second.sort("case_id"))


def test_saved_model_answers_the_same_and_holds_no_row(tmp_path):
    fitted().save(tmp_path)
    opened = DefaultModel.load(tmp_path)
    for answer in ("decision_function", "logit_range", "contributions"):
        np.testing.assert_equal(getattr(opened, answer)(NEW), getattr(fitted(), answer)(NEW))
    assert opened.gain() == fitted().gain()
    arrays = load_file(tmp_path / "arrays.safetensors")
    assert all(X.height not in array.shape for array in arrays.values())
    assert not np.isin(X["age"].cast(pl.Float32), arrays["bins.edges"]).any()


def test_range_covers_the_true_risk_and_narrows_with_more_rows():
    low, high = fitted().logit_range(NEW)
    assert ((low <= NEW_LOGIT) & (high >= NEW_LOGIT)).mean() > 0.88
    small_low, small_high = DefaultModel().fit(X[:200], Y[:200]).logit_range(NEW)
    assert (high - low).mean() < (small_high - small_low).mean()


def test_passes_scikit_learns_checks():
    repeated = "weights are not copies of rows for a model that samples and splits"
    results = check_estimator(
        DefaultModel(),
        expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": repeated},
        on_skip=None,
        on_fail=None,
    )
    assert len(results) > 40
    assert not {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
