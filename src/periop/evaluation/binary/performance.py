"""One model's held-out predictions for one outcome, and its measures with intervals."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import expit

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.evaluation.binary import calibration, metrics
from periop.evaluation.bootstrap import Resamples, with_patient_numbers
from periop.evaluation.intervals import (
    Estimate,
    Scale,
    critical_value,
    interval,
    standard_error,
    undefined,
)
from periop.evaluation.ranking import Ranking

_CURVE_POINTS = 50
_SCALES: dict[str, Scale] = {
    "auroc": "logit", "auprc": "logit", "brier": "log", "log_loss": "log", "oe_ratio": "log",
}  # fmt: skip
# Folds train on each other's test rows, so their errors agree in a way that resampling the
# predictions cannot see. These sizes were set by simulation (benchmarks/interval_coverage.py).
FOLD_DEPENDENCE = {"auroc": 4, "auprc": 3, "calibration_slope": 8, "alerts": 3}


@dataclass(frozen=True)
class Performance:
    """`frame` has patient, label, risk and score. Those that share `resamples` are paired."""

    frame: pl.DataFrame
    resamples: Resamples
    cross_validated: bool = False
    # By metric: the variance between repeats of cross-validation, which no resample can see.
    split_variance: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: pl.DataFrame, seed: int = 0, cross_validated: bool = False) -> "Performance":
        """From patient_id, label, risk and score, with resamples of just these patients."""
        frame = with_patient_numbers(frame)
        return cls(frame, Resamples(frame["patient"].n_unique(), seed), cross_validated)

    def among(self, other: "Performance") -> "Performance":
        """On the cases that `other` has too."""
        if self.frame["prediction_id"].equals(other.frame["prediction_id"]):
            return self
        shared = self.frame.join(other.frame, "prediction_id", "semi", maintain_order="left")
        return self if len(shared) == len(self.frame) else replace(self, frame=shared)

    @cached_property
    def label(self) -> np.ndarray:
        return self.frame["label"].to_numpy().astype(float)

    @cached_property
    def risk(self) -> np.ndarray:
        return self.frame["risk"].to_numpy().astype(float)

    @cached_property
    def patient(self) -> np.ndarray:
        return self.frame["patient"].to_numpy()

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.label, self.frame["score"].to_numpy())

    @cached_property
    def rarer_patients(self) -> int:
        return min(
            int(np.count_nonzero(np.bincount(self.patient[self.label == side]))) for side in (0, 1)
        )

    @property
    def missing_class(self) -> str | None:
        if self.frame.is_empty():
            return "no cases"
        if self.ranking.events == 0:
            return "no events"
        return "every case had the event" if self.ranking.others == 0 else None

    def value(self, metric: str) -> float:
        if metric in metrics.RANK_METRICS:
            return getattr(self.ranking, metric)
        if metric == "calibration_slope":
            return float(self._line[1])
        if metric == "ici":
            curve = self._curve
            return float(np.abs(curve(self._logit) - self.risk).mean()) if curve else np.nan
        return metrics.METRICS[metric](self.label, self.risk)

    def draws(self, metric: str) -> np.ndarray:
        """The metric in each resample; for every metric but the ICI."""
        if metric in metrics.RANK_METRICS:
            return self._areas[metrics.RANK_METRICS.index(metric)]
        if metric in self._means:
            return self._means[metric]
        centers, rows, events = self._bins
        if metric == "calibration_slope":
            design = calibration.line(centers)
            return calibration.fit_logistic(design, 0.0, rows, events, self._line)[:, 1]
        constant, start = np.ones((len(centers), 1)), np.array([self.value(metric)])
        return calibration.fit_logistic(constant, centers, rows, events, start)[:, 0]

    def estimate(self, metric: str) -> Estimate:
        value = self.value(metric)
        if np.isnan(value):
            flat = "the risks are all equal, or separate the outcomes completely"
            return undefined(self.missing_class or flat)
        if metric == "ici":
            return self._ici(value)
        error = self.widened(standard_error(self.draws(metric)), metric)
        return interval(value, error, self.rarer_patients, _SCALES.get(metric, "plain"))

    def inflation(self, metric: str) -> float:
        """How many times the bootstrap's variance the estimate's own variance is."""
        if not self.cross_validated:
            return 1.0
        return 1 + FOLD_DEPENDENCE.get(metric, 0) / max(self.rarer_patients, 16) ** 0.5

    def widened(self, error: float, metric: str) -> float:
        variance = error**2 * self.inflation(metric) + self.split_variance.get(metric, 0)
        return float(np.sqrt(variance))

    def calibration_curve(self) -> pl.DataFrame | None:
        """Predicted risk (x) and observed risk (y, low, high), short of the most extreme cases."""
        if self._curve is None or len(self._curve_draws) < 2 or len(self.label) < 20:
            return None
        tail = max(0.001, SMALLEST_SHOWN_COUNT / len(self.label))
        start, end = np.quantile(self._logit, [tail, 1 - tail]).round(1)
        grid = np.linspace(start, end, _CURVE_POINTS)
        design = calibration.spline(grid, self._curve.knots)
        middle = grid + design @ self._curve.coefficients
        reach = critical_value(self.rarer_patients) * (self._curve_draws @ design.T).std(axis=0)
        bounds = {"y": middle, "low": middle - reach, "high": middle + reach}
        return pl.DataFrame({"x": expit(grid)} | {k: expit(v) for k, v in bounds.items()})

    def _ici(self, value: float) -> Estimate:
        # Noise only ever adds to an absolute gap, so resampled ICIs never reach down to a true 0.
        # The ICI is off by at most the curve's own mean error, which resamples do measure.
        assert self._curve is not None
        if len(self._curve_draws) < 2 or self.rarer_patients < 2:
            return interval(value, np.nan, self.rarer_patients)
        centers, rows, _ = self._bins
        curves = expit(
            centers + self._curve_draws @ calibration.spline(centers, self._curve.knots).T
        )
        errors = np.abs(curves - self._curve(centers)) @ rows.mean(axis=0) / len(self.label)
        reach = float(np.quantile(errors, 0.95))
        return Estimate(value, max(value - reach, 0), min(value + reach, 1))

    @cached_property
    def _logit(self) -> np.ndarray:
        return calibration.logits(self.risk)

    @cached_property
    def _line(self) -> np.ndarray:
        return calibration.fit_slope(self.label, self._logit)

    @cached_property
    def _curve(self) -> calibration.Curve | None:
        return calibration.fit_curve(self.label, self._logit)

    @cached_property
    def _curve_draws(self) -> np.ndarray:
        assert self._curve is not None
        centers, rows, events = self._bins
        start = self._curve.coefficients
        design, ridge = (
            calibration.spline(centers, self._curve.knots),
            calibration.curve_ridge(len(start)),
        )
        fits = calibration.fit_logistic(design, centers, rows, events, start, ridge)
        return fits[np.isfinite(fits).all(axis=1)]

    @cached_property
    def _areas(self) -> np.ndarray:
        return self.resamples.areas(self.patient, self.ranking)

    @cached_property
    def _means(self) -> dict[str, np.ndarray]:
        losses = (f(self.label, self.risk) for f in (metrics.squared_errors, metrics.log_losses))
        rows, events, expected, squared, logged = self.resamples.sums(
            self.patient, np.ones(len(self.label)), self.label, self.risk, *losses
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "brier": squared / rows,
                "log_loss": logged / rows,
                "oe_ratio": events / expected,
            }

    @cached_property
    def _bins(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Narrow bins' mean logits, with their rows and events (resamples, bins)."""
        bins, centers = calibration.narrow_bins(self._logit)
        counts = self.resamples.counts(self.patient, 2 * bins + self.label, 2 * len(centers))
        others, events = (np.ascontiguousarray(counts[side::2].T, float) for side in (0, 1))
        return centers, others + events, events
