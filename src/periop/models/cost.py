"""About how many CPU seconds a model entry takes, so that a long run can say so beforehand."""

import math
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from periop.core.parallel import threads
from periop.models.entry import ModelEntry
from periop.models.fitting import ENOUGH_OF_A_CLASS
from periop.models.holdout import INNER_FOLDS
from periop.models.preparation.columns import Impute
from periop.models.registry import kind_named
from periop.models.rows import Rows
from periop.models.tuning import random_settings


class Cost(NamedTuple):
    """Seconds to fit, seconds to score one row, and the cores that one fit can use: 0 on a GPU."""

    fitting: float
    scoring: float
    cores: float


class _Rate(NamedTuple):
    """One fit with default settings takes `a_row + a_cell * features ** power` µs a row.

    It also takes `a_fit` seconds however few the rows, which rules a search on a small cohort.
    """

    a_row: float
    a_cell: float
    power: float = 1.0
    threaded: bool = True
    a_fit: float = 0.0


# From timings of 2,000 to 64,000 rows and 18 to 700 features. Networks time themselves.
_RATES = {
    "default": _Rate(18, 1.6),
    "logistic": _Rate(2, 0.25, threaded=False),
    "lightgbm": _Rate(2, 1.4, a_fit=0.03),
    "naive_bayes": _Rate(1, 0.17, threaded=False),
    "knn": _Rate(1, 0.1, threaded=False),
    "svm": _Rate(40, 0.15, threaded=False),
    "tree": _Rate(0, 0.4, threaded=False),
    "random_forest": _Rate(0, 36, power=0.55, a_fit=0.3),
    "xgboost": _Rate(15, 2, a_fit=0.25),
    "catboost": _Rate(110, 2.8),
}
_SCORING_A_ROW, _SCORING_A_CELL = 2e-6, 5e-8
_NEIGHBORS_A_PAIR, _NEIGHBORS_A_PAIR_AND_FEATURE = 3e-9, 3e-11
_IMPUTING_A_FEATURE = 0.1
_SETTINGS_TIMED = 4


def cost_of(entry: ModelEntry, labels: pl.DataFrame, features: int, seed: int) -> Cost:
    """Of `entry.fit`, for these labels of the training rows."""
    timed = min(entry.tune.most_trials, _SETTINGS_TIMED) if entry.tune else 1
    drawn = islice(random_settings(entry.space, seed), timed)
    estimator = kind_named(entry.kind).estimator()
    models = [estimator(**entry.checked(entry.settings | settings)) for settings in drawn]
    each = [
        _of_estimator(entry, models, labels[:, outcomes], features)
        for outcomes in entry.fitted_together(labels.columns)
    ]
    fitting, scoring, cores = zip(*each, strict=True)
    imputing = _IMPUTING_A_FEATURE * features * (Impute(method="forest") in entry.prepare)
    return Cost(sum(fitting) + imputing, sum(scoring), max(cores))


def _of_estimator(entry: ModelEntry, models: list[Any], given: pl.DataFrame, features: int) -> Cost:
    labels = given.cast(pl.Float64).to_numpy()
    labels = labels[~np.isnan(labels).all(axis=1)]
    rarest = min((labels == side).sum(axis=0).min() for side in (0, 1))
    if not rarest:
        return Cost(0, 0, 1)
    rows = Rows(pl.DataFrame(), labels, np.arange(len(labels)), tuple(given.columns))
    grown = int(len(rows) * math.prod(step.growth(rows) for step in entry.row_steps))
    one, scoring, cores = np.mean([_once(entry.kind, each, grown, features) for each in models], 0)
    seconds, scoring_all = one, len(rows) * scoring
    if not getattr(models[0], "stops_early", entry.kind == "default" and not entry.row_steps):
        folds = min(INNER_FOLDS, math.ceil(INNER_FOLDS * ENOUGH_OF_A_CLASS / rarest))
        seconds += folds / INNER_FOLDS * ((INNER_FOLDS - 1) * one + scoring_all)
    if tune := entry.tune:
        search = tune.most_trials * ((tune.folds - 1) * one + scoring_all)
        cores *= tune.folds
        if tune.time:
            search = min(search, tune.time.total_seconds() * max(1, min(cores, threads())))
        seconds += search
    return Cost(seconds, scoring, cores)


def _once(kind: str, model: Any, rows: int, features: int) -> Cost:
    if kind not in _RATES:
        return Cost(*model.cost(rows, features))
    rate = _RATES[kind]
    a_row = 1e-6 * (rate.a_row + rate.a_cell * features**rate.power)
    fitting = (rate.a_fit + rows * a_row) * getattr(model, "effort", 1)
    scoring = _SCORING_A_ROW + _SCORING_A_CELL * features
    if kind == "knn":
        scoring += rows * (_NEIGHBORS_A_PAIR + _NEIGHBORS_A_PAIR_AND_FEATURE * features)
    return Cost(fitting, scoring, math.inf if rate.threaded else 1)
