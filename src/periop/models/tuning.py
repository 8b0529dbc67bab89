"""Searching a model's settings by cross-validation inside the training rows."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from periop.core.errors import import_extra
from periop.core.options import Duration, Options, format_duration
from periop.core.parallel import run_jobs
from periop.core.progress import now_at
from periop.models.fitting import DivergedError, Learner, too_few_events
from periop.models.holdout import has_both_classes, inner_folds
from periop.models.recalibration import fit_line
from periop.models.rows import Rows

Settings = dict[str, Any]
_USUAL_TRIALS = 20


class Range(Options):
    """Whole numbers if both ends are written as whole numbers."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("`low` must be under `high`, and above 0 when `log` is set")
        return self

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def draw(self, random: np.random.Generator) -> float:
        ends = np.array([self.low, self.high + self.whole])
        value = math.exp(random.uniform(*np.log(ends))) if self.log else random.uniform(*ends)
        return int(value) if self.whole else float(f"{value:.4g}")


Space = dict[str, Range | Annotated[list[Any], Field(min_length=1)]]


def _logs(low: float, high: float) -> Range:
    return Range(low=low, high=high, log=True)


def usual_space(kind: str) -> Space:
    boosting: Space = {"learning_rate": _logs(0.01, 0.3)}
    fraction = Range(low=0.5, high=1.0)
    net: Space = {"learning_rate": _logs(3e-4, 1e-2), "weight_decay": _logs(1e-5, 0.1)}
    layered: Space = {**net, "layers": [1, 2, 3], "width": [32, 64, 128], "dropout": [0, 0.1, 0.3]}
    spaces: dict[str, Space] = {
        "logistic": {"C": _logs(1e-3, 100.0)},
        "knn": {"n_neighbors": _logs(5, 500)},
        "svm": {"C": _logs(1e-3, 10.0), "gamma": _logs(0.03, 3.0)},
        "tree": {"max_depth": Range(low=2, high=10), "min_samples_leaf": _logs(5, 200)},
        "random_forest": {"max_features": _logs(0.03, 0.6), "min_samples_leaf": _logs(5, 100)},
        "xgboost": {
            **boosting, "n_estimators": _logs(50, 500), "max_depth": Range(low=2, high=8),
            "min_child_weight": _logs(1, 20), "subsample": fraction, "colsample_bytree": fraction,
        },
        "lightgbm": {
            **boosting, "n_estimators": _logs(50, 500), "num_leaves": _logs(4, 64),
            "min_child_samples": _logs(10, 200), "colsample_bytree": fraction,
        },
        "catboost": {**boosting, "depth": Range(low=3, high=8), "l2_leaf_reg": _logs(1.0, 30.0)},
        **dict.fromkeys(["mlp", "multitask", "snn", "tabm"], layered),
        **dict.fromkeys(["node", "grownet", "tabnet", "transformer"], net),
    }  # fmt: skip
    return spaces.get(kind, {})


class Tuning(Options):
    """The search ends after `trials` settings or after `time`, whichever comes first."""

    method: Literal["random", "optuna"] = "random"
    trials: Annotated[int, Field(ge=1, le=100_000)] | None = None
    time: Duration | None = None
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    metric: Literal["auroc", "auprc", "log_loss"] = "auroc"
    space: Space = Field(default_factory=dict)

    @property
    def most_trials(self) -> int:
        return self.trials or (_USUAL_TRIALS if self.time is None else 100_000)

    @property
    def metric_label(self) -> str:
        return {"auroc": "AUROC", "auprc": "average precision", "log_loss": "log loss"}[self.metric]

    def describe(self) -> str:
        budget = [f"up to {self.most_trials} trials"] if self.trials or self.time is None else []
        budget += [] if self.time is None else [f"at most {format_duration(self.time)}"]
        search = "random search" if self.method == "random" else "Optuna's TPE search"
        return (
            f"Settings were chosen by {search} ({', '.join(budget)}) for the best "
            f"{self.metric_label} in {self.folds}-fold cross-validation by patient inside the "
            "training rows."
        )

    def search(self, learner: Learner, space: Space, rows: Rows) -> list[tuple[Settings, float]]:
        """Each setting tried, with its score; the best comes first."""
        folds = inner_folds(rows.labels, rows.groups, self.folds, learner.seed)
        held = [
            part
            for part in (folds == fold for fold in range(self.folds))
            if has_both_classes(rows.labels[part]) and has_both_classes(rows.labels[~part])
        ]
        if not held:
            raise too_few_events(rows)
        sign = 1 if self.metric == "log_loss" else -1
        tried: dict[str, tuple[Settings, float]] = {}

        def loss(settings: Settings) -> float:
            if repr(settings) not in tried:
                candidate = learner.changed(settings)
                try:
                    scores = run_jobs(partial(self._score, candidate, rows), held, "Tuning")
                except DivergedError:
                    scores = [math.inf if self.metric == "log_loss" else 0.0]
                tried[repr(settings)] = settings, float(np.mean(scores))
            return sign * tried[repr(settings)][1]

        deadline = math.inf if self.time is None else time.monotonic() + self.time.total_seconds()
        trials = _random_trials if self.method == "random" else _optuna_trials
        for done, _ in enumerate(trials(space, loss, learner.seed), 1):
            if done == self.most_trials or time.monotonic() >= deadline:
                break
            now_at(f"at trial {done + 1}" + f" of {self.most_trials}" * (self.time is None))
        return sorted(tried.values(), key=lambda trial: sign * trial[1])

    def _score(self, learner: Learner, rows: Rows, held: np.ndarray) -> float:
        from sklearn.metrics import average_precision_score, roc_auc_score

        measure = {"auroc": roc_auc_score, "auprc": average_precision_score}.get(
            self.metric, _calibrated_log_loss
        )
        scores = learner.score(rows.take(np.flatnonzero(~held)), rows.X[np.flatnonzero(held)])
        each = zip(rows.labels[held].T, scores.T, rows.counted[held].T, strict=True)
        known = (np.array(columns)[:, ~np.isnan(columns[0])] for columns in each)
        return float(np.mean([measure(y, s, sample_weight=w) for y, s, w in known]))


def _calibrated_log_loss(
    labels: np.ndarray, scores: np.ndarray, sample_weight: np.ndarray
) -> float:
    intercept, slope = fit_line(scores, labels, sample_weight)
    logits = intercept + slope * scores
    return float(np.average(np.logaddexp(0, logits) - labels * logits, weights=sample_weight))


def random_settings(space: Space, seed: int) -> Iterator[Settings]:
    random = np.random.default_rng(seed)
    while True:
        yield {
            name: one.draw(random) if isinstance(one, Range) else one[random.integers(len(one))]
            for name, one in space.items()
        }


def _random_trials(space: Space, loss: Callable[[Settings], float], seed: int) -> Iterator[float]:
    return map(loss, random_settings(space, seed))


def _optuna_trials(space: Space, loss: Callable[[Settings], float], seed: int) -> Iterator[float]:
    optuna = import_extra("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    while True:
        trial, settings = study.ask(), {}
        for name, one in space.items():
            if isinstance(one, Range):
                suggest = trial.suggest_int if one.whole else trial.suggest_float
                settings[name] = suggest(name, one.low, one.high, log=one.log)
            else:
                settings[name] = one[trial.suggest_categorical(name, range(len(one)))]
        yield study.tell(trial, loss(settings)).value
