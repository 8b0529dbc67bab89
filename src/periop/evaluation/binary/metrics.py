"""Performance measures of arrays: 0/1 labels beside scores or risks. NaN means undefined."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from periop.evaluation.binary.calibration import fit_curve, fit_intercept, fit_slope, logits
from periop.evaluation.ranking import Ranking
from periop.task.targets.binary import BINARY


def auroc(label: ArrayLike, score: ArrayLike) -> float:
    """The chance that an event scores above a non-event, a tie counting half."""
    return Ranking(np.asarray(label), np.asarray(score)).auroc


def auprc(label: ArrayLike, score: ArrayLike) -> float:
    """Average precision, without interpolation."""
    return Ranking(np.asarray(label), np.asarray(score)).auprc


def squared_errors(label: ArrayLike, risk: ArrayLike) -> np.ndarray:
    return (np.asarray(risk, float) - np.asarray(label, float)) ** 2


def log_losses(label: ArrayLike, risk: ArrayLike) -> np.ndarray:
    return BINARY.losses(np.asarray(label), np.asarray(risk, float))


def brier(label: ArrayLike, risk: ArrayLike) -> float:
    return _mean(squared_errors(label, risk))


def log_loss(label: ArrayLike, risk: ArrayLike) -> float:
    return _mean(log_losses(label, risk))


def calibration_slope(label: ArrayLike, risk: ArrayLike) -> float:
    """The slope of the unpenalized logistic fit of the label on the risk's logit."""
    return float(fit_slope(np.asarray(label, float), logits(risk))[1])


def calibration_intercept(label: ArrayLike, risk: ArrayLike) -> float:
    """The intercept of that fit with the slope held at 1."""
    return fit_intercept(np.asarray(label, float), logits(risk))


def oe_ratio(label: ArrayLike, risk: ArrayLike) -> float:
    """Observed over expected events."""
    expected = np.asarray(risk, float).sum()
    return float(np.asarray(label, float).sum() / expected) if expected > 0 else np.nan


def ici(label: ArrayLike, risk: ArrayLike) -> float:
    """The integrated calibration index: the mean gap between a risk and the smoothed curve."""
    logit = logits(risk)
    curve = fit_curve(np.asarray(label, float), logit)
    return np.nan if curve is None else _mean(np.abs(curve(logit) - np.asarray(risk, float)))


def net_benefit(label: ArrayLike, risk: ArrayLike, thresholds: ArrayLike) -> np.ndarray:
    """True positives less weighted false positives per case, acting at each threshold or above."""
    event, risk, cuts = np.asarray(label, bool), np.asarray(risk, float), np.asarray(thresholds)
    true, false = (
        len(risks) - np.searchsorted(np.sort(risks), cuts) for risks in (risk[event], risk[~event])
    )
    return (true - false * cuts / (1 - cuts)) / len(event)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan


# By their names in metrics.csv. The first two take a score, the rest a risk.
METRICS: dict[str, Callable[[ArrayLike, ArrayLike], float]] = {
    function.__name__: function
    for function in (
        auroc, auprc, brier, log_loss, calibration_slope, calibration_intercept, oe_ratio, ici,
    )
}  # fmt: skip
RANK_METRICS = ("auroc", "auprc")
HEADLINE = ("auroc", "auprc", "brier", "calibration_slope", "oe_ratio")


def error(metric: str, label: np.ndarray, risk: np.ndarray) -> float:
    """The metric on the labeled rows, signed so that more is worse."""
    seen = ~np.isnan(label)
    return METRICS[metric](label[seen], risk[seen]) * (-1 if metric in RANK_METRICS else 1)
