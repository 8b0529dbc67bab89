from itertools import permutations

import numpy as np
import pytest
import shap
import xgboost
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from periop.core.errors import InputError
from periop.models.boosting import XGBoost
from periop.models.distances import NearestNeighbors, SupportVectors
from periop.models.forest import Forest
from periop.models.naive_bayes import NaiveBayes
from periop.models.sampled_shap import sampled_contributions
from periop.models.trees import DecisionTree
from tests.models.samples import mixed_table

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(300, 5)).astype(np.float32)
SIGNAL = POINTS[:, 0] * POINTS[:, 1] + POINTS[:, 2] + RANDOM.normal(size=300)
Y = (SIGNAL > 0.5).astype(int)


@pytest.fixture(scope="module")
def forests():
    grown = RandomForestRegressor(4, min_samples_leaf=2, random_state=0).fit(POINTS, SIGNAL)
    trees = [tree.tree_ for tree in grown.estimators_]
    return grown, Forest.of_trees(trees, lambda tree: tree.value[:, 0, 0])


def test_forest_agrees_with_scikit_learn_and_shap(forests):
    grown, forest = forests
    np.testing.assert_allclose(forest.predict(POINTS), grown.predict(POINTS), atol=1e-12)
    explainer = shap.TreeExplainer(grown)
    base, values = forest.shap(POINTS[:40], np.arange(5))
    np.testing.assert_allclose(values, explainer.shap_values(POINTS[:40]), atol=1e-9)
    np.testing.assert_allclose(base, explainer.expected_value[0])


def test_features_of_one_owner_act_as_one_player(forests):
    forest, owners, row = forests[1], np.array([0, 0, 1, 2, 2]), POINTS[7]

    def expected(node, known):
        children, feature = forest.children[node], forest.feature[node]
        if children[0] < 0:
            return forest.value[node]
        if owners[feature] in known:
            return expected(children[int(row[feature] > forest.threshold[node])], known)
        return sum(forest.share[child] * expected(child, known) for child in children)

    brute = np.zeros(3)
    for order in permutations(range(3)):
        path = [np.mean([expected(r, order[:n]) for r in forest.roots[:-1]]) for n in range(4)]
        brute[list(order)] += np.diff(path) / 6
    np.testing.assert_allclose(forest.shap(row[None], owners)[1][0], brute, atol=1e-10)


@pytest.mark.parametrize(("part", "value"), [("children", 0), ("feature", 99), ("roots", 1)])
def test_damaged_trees_are_refused(forests, part, value):
    arrays = {name: array.copy() for name, array in forests[1].arrays("f").items()}
    arrays[f"f.{part}"][0] = value
    with pytest.raises(InputError, match="damaged"):
        Forest.from_arrays(arrays, "f", 5)


def test_unsmoothed_tree_is_scikit_learns():
    size = {"max_depth": 3, "min_samples_leaf": 20, "criterion": "gini"}
    ours = DecisionTree(**size, smoothing=1e-9).fit(POINTS, Y).predict_proba(POINTS)
    theirs = DecisionTreeClassifier(**size).fit(POINTS, Y).predict_proba(POINTS)
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_naive_bayes_agrees_with_scikit_learn():
    ours = NaiveBayes(var_smoothing=1e-12).fit(POINTS, Y)
    points = ours.design_.dense(POINTS)
    theirs = GaussianNB().fit(points, Y).predict_proba(points)
    np.testing.assert_allclose(ours.predict_proba(POINTS), theirs, atol=1e-5)
    X, y = mixed_table()
    ours = NaiveBayes().fit(X[["ward"]], y)
    codes = ours.encoder_.transform(X)
    theirs = CategoricalNB(min_categories=4).fit(codes, y).predict_proba(codes)
    np.testing.assert_allclose(ours.predict_proba(X), theirs, atol=1e-6)


def test_neighbors_agree_with_scikit_learn_and_count_ties():
    ours = NearestNeighbors(n_neighbors=9).fit(POINTS[:200], Y[:200])
    points = ours.design_.dense(POINTS)
    votes = KNeighborsClassifier(9).fit(points[:200], Y[:200]).predict_proba(points[200:])[:, 1]
    expected = (9 * votes + Y[:200].mean()) / 10
    np.testing.assert_allclose(ours.predict_proba(POINTS[200:])[:, 1], expected)
    tied = NearestNeighbors(n_neighbors=2).fit(np.repeat([[0], [1]], 9, axis=0), [1] * 3 + [0] * 15)
    assert expit(tied.decision_function([[0]]))[0] == pytest.approx((3 + 1 / 6) / 10)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_svm_agrees_with_liblinear(kernel):
    ours = SupportVectors(kernel=kernel, C=1.0).fit(POINTS, Y)
    points = ours.design_.dense(POINTS).astype(float)
    if kernel == "rbf":
        strengths, directions = np.linalg.eigh(rbf_kernel(points, gamma=ours.gamma_))
        points = directions * np.sqrt(strengths.clip(0))
    theirs = LinearSVC(class_weight="balanced", intercept_scaling=100, dual=False, tol=1e-8)
    expected = theirs.fit(points, Y).decision_function(points)
    np.testing.assert_allclose(ours.decision_function(POINTS), expected, atol=0.03)


def test_xgboost_gains_and_early_stopping():
    ours = XGBoost(n_estimators=20).fit(POINTS, Y)
    theirs = xgboost.XGBClassifier(**ours.get_params(), importance_type="total_gain").fit(POINTS, Y)
    np.testing.assert_allclose(list(ours.gain().values()), theirs.feature_importances_, atol=1e-6)
    patients = np.arange(300) // 3
    stopped = XGBoost(learning_rate=0.3).fit(POINTS, Y, groups=patients)
    assert stopped.booster_.num_boosted_rounds() < 200
    watched = ~np.isnan(stopped.held_out_logits_)
    assert watched.sum() == 60
    assert not set(patients[watched]) & set(patients[~watched])


def test_sampled_shap_is_exact_for_pairwise_interactions():
    def logits(x):
        return 2 * x[:, 0] + x[:, 1] * x[:, 2] - np.abs(x[:, 3])

    references, rows = POINTS[:8].astype(float), POINTS[5:15].astype(float)
    brute = np.zeros(rows.shape)
    for order in permutations(range(5)):
        known = [np.isin(range(5), order[:n]) for n in range(6)]
        path = [[logits(np.where(k, row, references)).mean() for k in known] for row in rows]
        brute[:, order] += np.diff(path) / 120
    base, values = sampled_contributions(logits, rows, references)
    np.testing.assert_allclose(values, brute, atol=1e-9)
    np.testing.assert_allclose(base, logits(references).mean())
