import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from periop.core import parallel
from periop.core.errors import InputError
from periop.models.fitted import FittedModel
from periop.models.registry import KINDS
from tests.models.samples import NETS, QUICK, fit_entry, mixed_table

X, Y = mixed_table()
NEW, NEW_Y = mixed_table(seed=1)


@cache
def fitted(kind):
    return fit_entry({kind: QUICK[kind]}, X, Y)


@pytest.mark.parametrize("kind", KINDS)
def test_registry_agrees_with_the_estimator(kind):
    assert KINDS[kind].estimator().deployable == KINDS[kind].deployable


@pytest.mark.parametrize("kind", QUICK)
def test_passes_scikit_learns_checks(kind):
    repeated = "weights are not copies of rows for a model that samples, splits or standardizes"
    results = check_estimator(
        KINDS[kind].estimator()(**QUICK[kind]),
        expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": repeated},
        on_skip=None,
        on_fail=None,
    )
    failed = {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
    assert len(results) > 40
    assert not failed


@pytest.mark.parametrize("kind", QUICK)
def test_learns_and_its_contributions_add_up(kind):
    logits = fitted(kind).logits(NEW)["event"]
    assert roc_auc_score(NEW_Y, logits) > 0.7
    shuffled = NEW.select(pl.lit(1).alias("unused"), *reversed(NEW.columns))
    np.testing.assert_array_equal(fitted(kind).logits(shuffled)["event"], logits)
    base, values = fitted(kind).contributions(shuffled[:30], "event")
    np.testing.assert_allclose(base + values.sum(axis=1), logits[:30], atol=1e-4)
    importance = dict(zip(shuffled.columns, np.abs(values).mean(axis=0), strict=True))
    assert importance["unused"] == 0
    assert importance["age"] > importance["smoker"]


@pytest.mark.parametrize("kind", QUICK)
def test_scores_unseen_levels_gaps_and_wild_values(kind):
    odd = pl.DataFrame(
        {"age": [None, 1e30], "lab": None, "ward": ["new", None], "smoker": None, "visits": None}
    )
    assert np.isfinite(fitted(kind).logits(odd)["event"]).all()
    with pytest.raises(InputError, match="'lab'"):
        fitted(kind).logits(odd.drop("lab"))


@pytest.mark.parametrize("kind", QUICK)
def test_same_result_on_more_threads_beside_another_fit(kind, monkeypatch):
    expected = fitted(kind).logits(NEW)["event"]
    monkeypatch.setattr(parallel.pl, "thread_pool_size", lambda: 3)
    with ThreadPoolExecutor(2) as pool:
        again, _ = pool.map(lambda seed: fit_entry({kind: QUICK[kind]}, X, Y, seed=seed), [0, 1])
    sent_to_a_worker = pickle.loads(pickle.dumps(again))
    np.testing.assert_array_equal(sent_to_a_worker.logits(NEW)["event"], expected)


@pytest.mark.parametrize("kind", [kind for kind in QUICK if KINDS[kind].deployable])
def test_saved_model_predicts_the_same_and_holds_no_row(kind, tmp_path):
    fitted(kind).save(tmp_path)
    opened = FittedModel.load(tmp_path)
    np.testing.assert_array_equal(opened.logits(NEW)["event"], fitted(kind).logits(NEW)["event"])
    np.testing.assert_array_equal(
        opened.contributions(NEW[:3], "event")[1], fitted(kind).contributions(NEW[:3], "event")[1]
    )
    assert {path.suffix for path in tmp_path.rglob("*.*")} == {".json", ".safetensors"}
    arrays = load_file(tmp_path / "estimator0/arrays.safetensors")
    assert all(X.height not in array.shape for array in arrays.values())
    patients = {tuple(row) for row in X.select("age", "lab").to_numpy().astype(np.float32)}
    assert not any(tuple(row[:2]) in patients for row in arrays.get("references", []))


@pytest.mark.parametrize("kind", ["knn", "svm", "catboost"])
def test_comparison_models_refuse_to_be_saved(kind, tmp_path):
    with pytest.raises(InputError, match="comparison only"):
        fitted(kind).save(tmp_path)


@pytest.mark.parametrize("kind", ["logistic", *NETS])
def test_nets_learn_an_interaction_that_logistic_regression_cannot(kind):
    random = np.random.default_rng(0)
    values = random.normal(size=(1800, 5))
    y = (4 * values[:, 0] * values[:, 1] + random.logistic(size=1800) > 0).astype(np.int8)
    model = KINDS[kind].estimator()(**({} if kind == "logistic" else {"epochs": 15}))
    auroc = roc_auc_score(
        y[1200:], model.fit(values[:1200], y[:1200]).predict_proba(values[1200:])[:, 1]
    )
    assert auroc < 0.6 if kind == "logistic" else auroc > 0.8
