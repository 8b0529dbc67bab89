import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from periop.core.errors import InputError
from periop.models.entry import parse_model
from periop.models.fitted import FittedModel
from periop.models.holdout import inner_folds
from periop.models.recalibration import fit_line
from periop.models.trees import DecisionTree
from tests.models.samples import fit_entry, mixed_table

X, Y = mixed_table()
FULL = {
    "xgboost": {
        "name": "tuned trees",
        "max_depth": 3,
        "without": ["lab*"],
        "prepare": [{"impute": "forest"}, "clip", {"smote": {"ratio": 0.5}}],
        "tune": {"time": "10min", "space": {"gamma": {"low": 0.0, "high": 2.0}, "subsample": [1]}},
    }
}


def test_an_entry_survives_json_and_loads_no_slow_library():
    entry = parse_model(FULL)
    assert parse_model(entry.model_dump(mode="json")) == entry
    code = (
        f"import sys; from periop.models.entry import parse_model; parse_model({FULL})\n"
        "print({'sklearn', 'torch', 'xgboost', 'scipy', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("transfomer", "Did you mean 'transformer'"),
        ({"mlp": 3}, "write the settings of 'mlp'"),
        ({"mlp": {"widht": 3}}, "models.mlp: unknown key 'widht'. Did you mean 'width'"),
        ({"mlp": {"dropout": 1.5}}, "dropout: Input should be less than 1"),
        ({"transformer": {"width": 30}}, "multiple of heads"),
        ({"lightgbm": {"num_leafs": 3}}, "Did you mean 'num_lea"),
        ({"tree": {"prepare": ["smot"]}}, "Did you mean 'smote'"),
        ({"tree": {"prepare": ["smote", "zscore"]}}, "after the other steps"),
        ({"tree": {"name": "../tree"}}, "name"),
        ({"tree": {"tune": {"space": {"depth": [1]}}}}, "Did you mean 'max_depth'"),
        ({"tree": {"tune": {"space": {"max_depth": {"low": 5, "high": 2}}}}}, "under `high`"),
        ({"default": {"tune": True}}, "nothing left to tune"),
    ],
)
def test_wrong_entries_are_named_before_any_fit(entry, message):
    with pytest.raises(InputError, match=message):
        parse_model(entry).check_installed()


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"pip install .*\[neural\]"):
        parse_model("tabm").check_installed()


@pytest.mark.parametrize(
    "kind", ["logistic", "lightgbm", "xgboost", "catboost", "svm", "knn", "snn"]
)
def test_usual_search_spaces_fit_their_estimators(kind):
    entry = parse_model({kind: {"tune": True}})
    assert "random search (up to 20 trials)" in entry.describe()
    entry.check_installed()


def test_feature_subsets():
    assert fit_entry({"tree": {"only": ["a*", "ward"]}}, X, Y).columns == ["age", "ward"]
    assert "lab" not in fit_entry({"tree": {"without": ["lab", "none_*"]}}, X, Y).columns
    with pytest.raises(InputError, match="Did you mean 'smoker'"):
        fit_entry({"tree": {"without": ["smoke"]}}, X, Y)


def test_unknown_labels_are_left_out_for_their_outcome_alone():
    labels = pl.DataFrame({"all": Y, "some": pl.Series(Y).scatter(range(100), None)})
    both = fit_entry("tree", X, labels)
    alone = fit_entry("tree", X[100:], Y[100:])
    np.testing.assert_array_equal(both.logits(X)["some"], alone.logits(X)["event"])
    np.testing.assert_array_equal(np.isnan(both.inner_logits["some"]), np.arange(400) < 100)
    assert not np.isnan(both.inner_logits["all"]).any()


@pytest.mark.parametrize("kind", ["tree", "mlp"])
def test_too_few_events_is_said(kind):
    with pytest.raises(InputError, match="with and without 'event'"):
        fit_entry(kind, X, 0 * Y)
    with pytest.raises(InputError, match="Too few patients"):
        fit_entry({kind: {"prepare": ["smote"]}}, X[:40], (np.arange(40) == 3).astype(np.int8))


def test_inner_folds_spread_the_rarest_outcome():
    labels = np.column_stack([np.arange(200) % 2, np.arange(200) % 40 == 0]).astype(float)
    labels[1::7, 0] = np.nan
    folds = inner_folds(labels, np.arange(200) // 2, 5, 0)
    assert sorted(folds[labels[:, 1] == 1]) == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(folds[::2], folds[1::2])


def test_recalibration_is_logistic_regression_with_a_rising_slope():
    random = np.random.default_rng(0)
    scores = random.normal(40, 25, 5000)
    y = (scores / 20 - 4 + random.logistic(size=5000) > 0).astype(float)
    weights = 0.5 + y * random.random(5000) * 4
    plain = LogisticRegression(C=1e9, tol=1e-9).fit(scores[:, None], y, weights)
    assert fit_line(scores, y, weights) == pytest.approx(
        (plain.intercept_[0], plain.coef_[0, 0]), rel=0.005
    )
    assert fit_line(-scores, y, weights)[1] > 0
    assert np.isfinite(fit_line(y, y, weights)).all()


@pytest.mark.parametrize("method", ["random", "optuna"])
def test_tuning_finds_the_better_setting_on_other_patients(method, monkeypatch):
    twice = np.repeat(np.arange(400), 2)
    fit, score = DecisionTree.fit, DecisionTree.decision_function
    overlaps = []

    def remember(self, X, *given, **named):
        self.ages = set(X["age"])
        return fit(self, X, *given, **named)

    def compare(self, X):
        overlaps.append(len(self.ages & set(X["age"])))
        return score(self, X)

    monkeypatch.setattr(DecisionTree, "fit", remember)
    monkeypatch.setattr(DecisionTree, "decision_function", compare)
    tune = {"method": method, "trials": 12, "folds": 3, "space": {"min_samples_leaf": [1, 30, 900]}}
    entry = {"tree": {"max_depth": None, "smoothing": "1e-3", "tune": tune}}
    fitted = fit_entry(entry, X[twice], Y[twice], groups=twice)
    assert fitted.estimator("event").min_samples_leaf == 30
    assert len(overlaps) >= 9
    assert not any(overlaps)
    [trials] = fitted.exhibits("event")
    assert trials.table["min_samples_leaf"].to_list() == ["30", "1", "900"]


def test_a_spent_time_budget_ends_the_search():
    fitted = fit_entry({"tree": {"tune": {"time": "0s", "metric": "log_loss"}}}, X, Y)
    assert fitted.exhibits("event")[0].table.height == 1


def test_a_setting_that_diverges_loses_the_search():
    tune = {"trials": 6, "folds": 2, "space": {"learning_rate": [1e30, 0.05]}}
    fitted = fit_entry({"mlp": {"optimizer": "sgd", "epochs": 2, "tune": tune}}, X, Y)
    assert fitted.estimator("event").learning_rate == 0.05
    assert fitted.exhibits("event")[0].table.height == 2
    with pytest.raises(InputError, match="Lower its `learning_rate`"):
        fit_entry({"mlp": {"optimizer": "sgd", "epochs": 2, "learning_rate": 1e30}}, X, Y)


def test_recalibration_counts_rows_by_their_weights():
    """As with part-days: the patients with the outcome have five rows that together weigh 1."""
    X, y = mixed_table(1000)
    rows = np.repeat(np.arange(1000), 1 + 4 * y)
    entry = parse_model({"logistic": {"prepare": ["class_weights"], "C": 1}})
    fitted = entry.fit(X[rows], pl.DataFrame({"event": y[rows]}), rows, 0, 1 / (1 + 4 * y[rows]))
    assert expit(fitted.logits(X)["event"]).mean() == pytest.approx(y.mean(), abs=0.03)


@pytest.mark.parametrize("steps", [[], ["clip", {"impute": "forest"}]], ids=["plain", "prepared"])
def test_a_saved_model_holds_nothing_of_one_odd_patient_with_many_rows(steps, tmp_path):
    odd = X[[0] * 8].with_columns(age=131.25, ward=pl.lit("leprosy"))
    rows, y = pl.concat([X, odd]), np.append(Y, [1] * 8)
    entry = {"lightgbm": {"n_estimators": 5, "prepare": steps}}
    fitted = fit_entry(entry, rows, y, groups=np.minimum(np.arange(408), 400))
    fitted.save(tmp_path)
    text = "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    assert "131.25" not in text
    assert "leprosy" not in text
    again = FittedModel.load(tmp_path)
    np.testing.assert_array_equal(again.logits(rows)["event"], fitted.logits(rows)["event"])
    np.testing.assert_array_equal(*(each.contributions(X, "event")[1] for each in (again, fitted)))
