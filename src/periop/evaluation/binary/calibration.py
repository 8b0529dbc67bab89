"""Logistic fits of labels on a risk's logit: of single rows, or of many resamples at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from periop.core.errors import InputError
from periop.models.holdout import has_both_classes
from periop.models.likelihood import fit_logistic
from periop.models.splines import spline_term

_EDGES = 40
# Harrell's knot quantiles, for few events and for many.
_FEW_KNOTS, _MANY_KNOTS, _MANY_EVENTS = (0.1, 0.5, 0.9), (0.05, 0.35, 0.65, 0.95), 100
# Keeps the curve finite over a stretch without events; too weak to move it elsewhere.
_CURVE_RIDGE = 0.01
_EVENTS_FOR_A_SLOPE = 100  # with fewer, a new slope is mostly noise
UPDATE_IN_WORDS = (
    f"The frozen model's intercept was refitted, and with {_EVENTS_FOR_A_SLOPE} events or more its "
    "slope too."
)


def logits(risk: ArrayLike) -> np.ndarray:
    tiny = np.finfo(float).eps
    return logit(np.clip(np.asarray(risk, float), tiny, 1 - tiny))


def _fit_rows(
    design: np.ndarray, offset: np.ndarray, label: np.ndarray, ridge: np.ndarray | float = 0.0
) -> np.ndarray:
    start = np.zeros(design.shape[1])
    return fit_logistic(design, offset, np.ones((1, len(label))), label[None], start, ridge)[0]


def line(values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(values)), values])


def fit_intercept(label: np.ndarray, values: np.ndarray) -> float:
    if not has_both_classes(label):
        return np.nan
    return float(_fit_rows(np.ones((len(label), 1)), values, label)[0])


def fit_slope(label: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Intercept and slope; NaN if the logits are all equal or separate the labels."""
    with_event, without = values[label == 1], values[label == 0]
    if (
        not has_both_classes(label)
        or with_event.min() >= without.max()
        or without.min() >= with_event.max()
    ):
        return np.full(2, np.nan)
    return _fit_rows(line(values), values, label) + np.array([0, 1])


def fit_update(outcome: str, label: np.ndarray, frozen: np.ndarray) -> tuple[float, float]:
    """The intercept and slope that recalibrate a frozen model's logits."""
    if not has_both_classes(label):
        raise InputError(f"'{outcome}' has too few events here to recalibrate on.")
    enough = min(label.sum(), len(label) - label.sum()) >= _EVENTS_FOR_A_SLOPE
    slope = float(fit_slope(label, logits(expit(frozen)))[1]) if enough else 1.0
    if not slope > 0:
        raise InputError(
            f"The model does not rank '{outcome}' here (calibration slope {slope:.2f}), so "
            "recalibrating cannot fix it. Train a new model."
        )
    return fit_intercept(label, logits(expit(slope * frozen))), slope


def spline(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A restricted cubic spline's design, with a constant; a line with fewer than three knots."""
    if len(knots) < 3:
        return line(values)[:, : len(knots)]
    bends = spline_term(values[:, None], knots[:-2], knots[0], knots[-2], knots[-1])
    return np.column_stack([line(values), bends])


@dataclass(frozen=True)
class Curve:
    """Observed risk as a smooth function of the predicted logit. Zero coefficients are ideal."""

    knots: np.ndarray
    coefficients: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return expit(values + spline(values, self.knots) @ self.coefficients)


def curve_ridge(terms: int) -> np.ndarray:
    return np.where(np.arange(terms) > 0, _CURVE_RIDGE, 0)


def fit_curve(label: np.ndarray, values: np.ndarray) -> Curve | None:
    if not has_both_classes(label):
        return None
    rarer = min(label.sum(), len(label) - label.sum())
    # Knots follow the information, p(1 - p): rare events lie far above the median risk.
    ordered = np.sort(values)
    information = np.cumsum(expit(ordered) * expit(-ordered))
    shares = np.array(_MANY_KNOTS if rarer >= _MANY_EVENTS else _FEW_KNOTS)
    knots = np.unique(ordered[np.searchsorted(information, shares * information[-1])])
    design = spline(values, knots)
    return Curve(knots, _fit_rows(design, values, label, curve_ridge(design.shape[1])))


def narrow_bins(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each logit's bin and the bins' means: resamples are fitted on these, not on rows."""
    even = np.linspace(values.min(), values.max(), _EDGES)
    edges = np.union1d(even, np.quantile(values, np.linspace(0, 1, _EDGES // 2)))
    raw = np.searchsorted(edges, values)
    bins = (np.cumsum(np.bincount(raw) > 0) - 1)[raw]
    return bins, np.bincount(bins, values) / np.bincount(bins)
