import zipfile

import numpy as np
import polars as pl
import pytest
import skops.io
from scipy.special import expit
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import periop
from periop.core.errors import InputError
from periop.models.entry import parse_model
from periop.models.fitted import FittedModel
from periop.models.trees import DecisionTree
from tests.models.samples import fit_entry, mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = mixed_table()
NEW, NEW_Y = mixed_table(seed=1)
ODD = pl.DataFrame({"age": None, "lab": None, "ward": ["new", None], "smoker": None, "visits": 1})


def by_name(text=("ward",)):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, ["age", "lab"]), (OneHotEncoder(), text))
    return make_pipeline(columns, LogisticRegression())


SAVED = {
    "bare": LogisticRegression(),
    "by name": by_name(),
    "by type": by_name(make_column_selector(dtype_include=object)),
    "scaled": make_pipeline(StandardScaler(), MLPClassifier(8, learning_rate_init=0.02)),
    "forest": ensemble.RandomForestClassifier(20, oob_score=True, class_weight="balanced"),
    "boosted": ensemble.GradientBoostingClassifier(n_estimators=10),
    "binned": ensemble.HistGradientBoostingClassifier(max_iter=10),
    "bagged": ensemble.BaggingClassifier(GaussianNB(), 3),
    "voting": ensemble.VotingClassifier(
        [("a", GaussianNB()), ("b", LogisticRegression())], voting="soft"
    ),
    "margin": LinearSVC(),
    "calibrated": CalibratedClassifierCV(LinearSVC(), cv=2),
    "searched": GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=GroupKFold(2)),
}


@pytest.mark.parametrize("name", SAVED)
def test_learns_takes_gaps_and_new_levels_and_is_saved_without_rows(name, tmp_path):
    fitted = fit_entry(SAVED[name], X, Y)
    logits = fitted.logits(NEW)["event"]
    assert roc_auc_score(NEW_Y, logits) > 0.7
    assert expit(logits).mean() == pytest.approx(NEW_Y.mean(), abs=0.06)
    assert not hasattr(SAVED[name], "classes_")
    fitted.save(tmp_path)
    opened = FittedModel.load(tmp_path)
    np.testing.assert_array_equal(opened.logits(NEW)["event"], logits)
    assert np.isfinite(opened.logits(ODD)["event"]).all()
    base, values = opened.contributions(NEW[:2], "event")
    np.testing.assert_allclose(base + values.sum(axis=1), logits[:2], atol=1e-6)
    with zipfile.ZipFile(tmp_path / "estimator0/estimator.skops") as file:
        arrays = [np.load(file.open(each)) for each in file.namelist() if each.endswith(".npy")]
    assert all(X.height not in array.shape for array in arrays)


def test_a_pipeline_gives_the_risks_that_it_gives_by_itself():
    expected = by_name(["ward"]).fit(X.to_pandas(), Y).predict_proba(NEW.to_pandas())[:, 1]
    risks = expit(fit_entry(by_name(["ward"]), X, Y).logits(NEW)["event"])
    np.testing.assert_allclose(risks, expected, atol=1e-5)


def test_an_estimator_that_only_says_yes_or_no_gives_each_answers_event_rate():
    fitted = fit_entry(ensemble.VotingClassifier([("a", GaussianNB())]), X, Y)
    risks = expit(fitted.logits(NEW)["event"])
    assert len(set(risks)) == 2
    for risk in set(risks):
        assert NEW_Y[risks == risk].mean() == pytest.approx(risk, abs=0.12)


def test_the_seed_fills_only_an_open_random_state():
    def logits(seed, own=None):
        forest = make_pipeline(ensemble.ExtraTreesClassifier(3, random_state=own))
        return fit_entry(forest, X, Y, seed=seed).logits(NEW)["event"].tolist()

    assert logits(1) == logits(1) == logits(2, own=1) != logits(2)


@pytest.mark.parametrize("estimator", [by_name(), KNeighborsClassifier(25)])
def test_weights_count_with_or_without_sample_weight(estimator):
    labels, weights = pl.DataFrame({"event": Y}), 1 + 9.0 * Y
    fitted = parse_model(estimator).fit(X, labels, np.arange(len(Y)), 0, weights)
    assert expit(fitted.logits(NEW)["event"]).mean() > Y.mean() + 0.2


def test_the_usual_settings_of_an_entry():
    tune = {"trials": 4, "folds": 2, "space": {"C": [1e-9, 1.0]}}
    given = {"estimator": LinearSVC(), "without": ["visits"], "prepare": ["zscore"], "tune": tune}
    entry = parse_model({"mine": given})
    entry.check_installed()
    assert entry == parse_model({"name": "mine", **given})
    assert "Platt" in entry.describe() and "LinearSVC" in entry.model_dump_json()
    fitted = fit_entry(entry, X, Y)
    assert "visits" not in fitted.columns and fitted.estimator("event").fitted_.C == 1
    own = parse_model(DecisionTree(max_depth=2))
    assert (own.kind, own.settings["max_depth"]) == ("tree", 2)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (LinearSVC, r"write LinearSVC\(\)"),
        (LinearRegression(), "not a scikit-learn classifier"),
        ({"estimator": LinearSVC(), "los": "hinge"}, "Did you mean 'loss'"),
        ({"sklearn": {"estimator": "sklearn.svm.SVC"}}, "in a Python study"),
        (by_name(["absent"]), "could not be fitted"),
    ],
)
def test_a_wrong_estimator_is_explained(given, message):
    with pytest.raises(InputError, match=message):
        parse_model(given).check_installed()
        fit_entry(given, X, Y)


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (SVC(), "SVC may keep"),
        (ensemble.BaggingClassifier(KNeighborsClassifier(), 2), "KNeighborsClassifier may keep"),
        (make_pipeline(KNNImputer(), GaussianNB()), "KNNImputer may keep"),
        (make_pipeline(FunctionTransformer(lambda x: x), GaussianNB()), "plain data"),
    ],
)
def test_training_rows_and_code_are_never_saved(estimator, reason, tmp_path):
    with pytest.raises(InputError, match=reason):
        fit_entry(estimator, X, Y).save(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_file_with_other_code_or_of_another_release_is_refused(tmp_path):
    fit_entry(GaussianNB(), X, Y).save(tmp_path)
    skops.io.dump(FunctionTransformer(mixed_table), tmp_path / "estimator0/estimator.skops")
    with pytest.raises(InputError, match="will not open"):
        FittedModel.load(tmp_path)
    (tmp_path / "estimator0/library.json").write_text('{"scikit-learn": "0.24.1"}')
    with pytest.raises(InputError, match=r"needs scikit-learn 0\.24\.1"):
        FittedModel.load(tmp_path)


def test_small_leaves_are_pointed_out():
    for leaf in (1, 5):
        fitted = fit_entry(ensemble.RandomForestClassifier(2, min_samples_leaf=leaf), X, Y)
        assert bool(fitted.estimator("event").sharing_warning()) == (leaf == 1)


def test_a_run_whose_only_model_cannot_be_saved_still_reports(tmp_path):
    study = {
        "data": X.with_columns(event=Y),
        "outcomes": {"event": {"column": "event"}},
        "predictors": X.columns,
        "models": [KNeighborsClassifier(20)],
    }
    run = periop.run(study, tmp_path / "run")
    assert not run.model.exists()
    for text in (str(run), run.report.read_text(encoding="utf-8")):
        assert "No model was saved, because KNeighborsClassifier may keep" in text
