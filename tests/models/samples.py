"""Small simulated tables for the tests of model entries."""

import numpy as np
import polars as pl

from periop.models.entry import parse_model
from periop.models.registry import KINDS


def mixed_table(rows=400, seed=0):
    """Numbers with gaps, text and a flag; the label depends on `age`, `lab` and `ward`."""
    random = np.random.default_rng(seed)
    age, lab = random.normal(60, 12, rows), random.normal(size=rows)
    ward = random.choice(["general", "cardiac", "vascular"], rows)
    logit = (age - 60) / 8 + lab + 1.5 * (ward == "cardiac") - 2
    X = pl.DataFrame(
        {
            "age": age,
            "lab": pl.Series(np.where(random.random(rows) < 0.2, np.nan, lab), nan_to_null=True),
            "ward": ward,
            "smoker": random.random(rows) < 0.3,
            "visits": random.integers(0, 6, rows),
        }
    )
    return X, (logit + random.logistic(size=rows) > 0).astype(np.int8)


def fit_entry(entry, X, y, groups=None, seed=0):
    labels = y if isinstance(y, pl.DataFrame) else pl.DataFrame({"event": y})
    groups = np.arange(X.height) if groups is None else groups
    return parse_model(entry).fit(X, labels, groups, seed)


QUICK = {
    "logistic": {},
    "lightgbm": {"n_estimators": 8, "learning_rate": 0.5, "min_child_samples": 3},
    "naive_bayes": {},
    "knn": {},
    "svm": {"landmarks": 40},
    "tree": {"max_depth": 3, "min_samples_leaf": 5, "smoothing": 5},
    "random_forest": {"n_estimators": 5, "min_samples_leaf": 3},
    "xgboost": {"n_estimators": 8, "learning_rate": 0.5},
    "catboost": {"n_estimators": 8, "learning_rate": 0.5},
    "mlp": {"epochs": 2, "learning_rate": 0.02},
    "multitask": {"epochs": 2, "learning_rate": 0.02},
    "snn": {"epochs": 2},
    "tabm": {"epochs": 2, "members": 3, "learning_rate": 0.02},
    "node": {"epochs": 2, "trees": 8, "depth": 2, "learning_rate": 0.2},
    "grownet": {"epochs": 2, "learning_rate": 0.02},
    "tabnet": {"epochs": 2, "steps": 1, "learning_rate": 0.03},
    "transformer": {"epochs": 2, "width": 16, "learning_rate": 0.02},
}
NETS = [kind for kind in QUICK if KINDS[kind].extra == "neural"]
