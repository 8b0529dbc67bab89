import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from periop.core.errors import InputError
from periop.models.fitted import FittedModel
from periop.models.preparation.columns import pairwise_correlation
from periop.models.preparation.registry import parse_step
from periop.models.rows import Rows
from tests.models.samples import fit_entry, mixed_table

TRAINING = pl.DataFrame({"dose": [1, 2, 3, 4, 15, None], "ward": ["a", "b", None, "a", "b", "a"]})


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"impute": "mean"}, [5, 100]),
        ({"impute": "median"}, [3, 100]),
        ({"impute": "zero"}, [0, 100]),
        ({"clip": {"tail": 0.25}}, [None, 4]),
        ({"clip": {"limits": {"dose": [None, 50]}}}, [None, 50]),
        ("zscore", [None, 95 / 26**0.5]),
    ],
)
def test_steps_use_what_they_learned_from_training_rows(step, expected):
    new = pl.DataFrame({"dose": [float("nan"), 100], "ward": [None, "a"]})
    prepared = parse_step(step).fit(TRAINING, 0).apply(new)
    assert prepared["dose"].to_list() == pytest.approx(expected)
    assert prepared["ward"].equals(new["ward"])


def test_correlation_agrees_with_pandas_and_drops_the_later_column():
    X, _ = mixed_table()
    X = X.with_columns(months=-12 * pl.col("age") + pl.col("lab"), constant=1.0)
    numeric = X.select("age", "lab", "visits", "months").to_pandas()
    np.testing.assert_allclose(pairwise_correlation(numeric.to_numpy()), numeric.corr(), atol=1e-12)
    kept = parse_step("decorrelate").fit(X, 0).apply(X).columns
    assert set(X.columns) - set(kept) == {"months"}


def test_forest_imputer_beats_the_mean_and_is_saved_without_values(tmp_path):
    X, y = mixed_table(600)
    truth = (
        (X["age"] - 60).abs() + 10 * (X["ward"] == "cardiac").cast(int) + X["lab"].fill_null(0) / 7
    )
    X = X.with_columns(truth.clone().scatter(range(0, 600, 3), None).alias("risk score"))
    fitted = fit_entry({"tree": {"prepare": [{"impute": "forest"}]}}, X[:450], y[:450])
    fitted.save(tmp_path)
    imputer = FittedModel.load(tmp_path).transforms[0][1]
    filled = imputer.apply(X[450:])
    assert filled.equals(fitted.transforms[0][1].apply(X[450:]))
    assert filled[3].equals(imputer.apply(X[453]))
    errors = (filled.get_column("risk score") - truth[450:]).to_numpy().reshape(-1, 3)
    assert errors[:, 0].std() < 0.6 * truth.std()
    assert not errors[:, 1:].any()
    assert not np.isin(imputer.forests["risk score"].value, truth).any()


def resampled(step, rows=400):
    X, y = mixed_table(rows)
    before = Rows(X, y[:, None].astype(float), np.arange(rows), ("event",))
    return before, parse_step(step).resample(before, np.random.default_rng(0))


def test_undersampling_keeps_every_event():
    before, after = resampled({"undersample": {"ratio": 0.5}})
    assert after.labels.sum() == before.labels.sum() == len(after) / 3
    assert len(set(after.groups)) == len(after)


def test_class_weights():
    _, after = resampled("class_weights")
    assert np.average(after.labels, weights=after.weights) == pytest.approx(0.5)
    _, after = resampled({"class_weights": {"negative": 0.1, "positive": 0.9}})
    assert after.weights.max() / after.weights.min() == pytest.approx(9)


def test_smote_puts_new_events_between_near_ones():
    X = pl.DataFrame({"x": [0, 1, 10, 11, *range(20, 60)]}).with_columns(double=2 * pl.col("x"))
    rows = Rows(X, (np.arange(44) < 4)[:, None] * 1.0, np.arange(44), ("event",))
    after = parse_step({"smote": {"neighbors": 1}}).resample(rows, np.random.default_rng(0))
    made = after.X[44:]
    assert after.labels.mean() == 0.5
    assert made["x"].n_unique() == 36
    assert (made["x"].is_between(0, 1) | made["x"].is_between(10, 11)).all()
    np.testing.assert_allclose(made["double"], 2 * made["x"])
    np.testing.assert_array_equal(after.groups[44:] >= 2, made["x"] > 5)


def test_augmentation_repeats_events_with_noise():
    before, after = resampled({"augment": {"times": {"event": 30}, "noise": 0.01}})
    assert after.labels.sum() == 30 * before.labels.sum()
    sources, copies = before.X[after.groups[400:]], after.X[400:]
    assert (copies["age"] - sources["age"]).std() == pytest.approx(0.12, rel=0.1)
    assert copies["lab"].is_null().equals(sources["lab"].is_null())
    with pytest.raises(InputError, match="Did you mean 'event'"):
        fit_entry({"tree": {"prepare": [{"augment": {"times": {"events": 3}}}]}}, *mixed_table())


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("lightgbm", {"prepare": ["smote"], "n_estimators": 30}),
        ("lightgbm", {"is_unbalance": True, "n_estimators": 30}),
        ("random_forest", {"prepare": ["smote", "class_weights"], "n_estimators": 5}),
        ("xgboost", {"prepare": ["undersample"]}),
        ("logistic", {"prepare": ["class_weights"]}),
        ("mlp", {"prepare": ["augment"], "epochs": 8}),
    ],
)
def test_noise_stays_noise_after_resampling(kind, settings):
    """Noise features, 5% events, and each patient twice."""
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.normal(size=(5000, 6)))
    y = (np.arange(5000) % 20 == 0).astype(np.int8)
    twice = np.repeat(np.arange(800), 2)
    fitted = fit_entry({kind: settings}, X[twice], y[twice], groups=twice)
    logits = fitted.logits(X[800:])["event"]
    assert roc_auc_score(y[800:], logits) == pytest.approx(0.5, abs=0.06)
    assert expit(logits).mean() == pytest.approx(0.05, abs=0.015)
    inner = fitted.inner_logits["event"]
    assert roc_auc_score(y[twice][~np.isnan(inner)], inner[~np.isnan(inner)]) < 0.75
    raw = fitted.estimator("event").decision_function(X[800:])
    assert roc_auc_score(y[800:], raw) == pytest.approx(roc_auc_score(y[800:], logits), abs=1e-9)
