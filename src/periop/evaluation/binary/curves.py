"""The points of the ROC, precision-recall, calibration and decision curves."""

import numpy as np
import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.evaluation.binary.metrics import net_benefit
from periop.evaluation.binary.performance import Performance
from periop.evaluation.intervals import proportion

TREAT_ALL = "act on every case"
_SCHEMA = dict.fromkeys(("curve", "model"), pl.String()) | dict.fromkeys(
    ("x", "y", "low", "high"), pl.Float64()
)


def curves(performances: dict[str, Performance]) -> pl.DataFrame:
    """Columns curve, model, x, y, low, high. The first model sets the decision curve's range."""
    parts = [pl.DataFrame(schema=_SCHEMA)]

    def add(curve: str, model: str, points: pl.DataFrame | dict[str, np.ndarray] | None) -> None:
        if points is not None:
            parts.append(
                pl.DataFrame(points).with_columns(curve=pl.lit(curve), model=pl.lit(model))
            )

    name, first = next(iter(performances.items()))
    if first.missing_class:
        return parts[0]
    thresholds = _useful_thresholds(first)
    for model, performance in performances.items():
        if performance.missing_class:
            continue
        false_rate, sensitivity, precision = performance.ranking.curve()
        add("roc", model, {"x": np.append(0, false_rate), "y": np.append(0, sensitivity)})
        add("precision_recall", model, {"x": sensitivity, "y": precision})
        add("calibration", model, performance.calibration_curve())
        # Net benefit is per case of the cohort: where a score is missing, nothing is done.
        benefit = net_benefit(performance.label, performance.risk, thresholds)
        add(
            "decision",
            model,
            {"x": thresholds, "y": benefit * len(performance.label) / len(first.label)},
        )
    everyone = net_benefit(first.label, np.ones(len(first.label)), thresholds)
    add("decision", TREAT_ALL, {"x": thresholds, "y": everyone})
    add("calibration_groups", name, _risk_groups(first))
    lowest, highest = _round_range(first.risk)
    for curve, spaced in (("distribution", np.linspace), ("log_distribution", np.geomspace)):
        sizes, edges = np.histogram(first.risk, spaced(lowest, highest, 41))
        add(
            curve,
            name,
            {
                "x": edges,
                "y": np.append(sizes * (sizes >= SMALLEST_SHOWN_COUNT), 0) / len(first.risk),
            },
        )
    return pl.concat(parts, how="diagonal")


def _round_range(risk: np.ndarray) -> tuple[float, float]:
    """Widened to one significant digit, because the lowest and highest risk are two patients'."""
    ends = np.clip([risk.min() / 1.01, risk.max() * 1.01], 1e-6, 1)
    units = 10.0 ** np.floor(np.log10(ends))
    low, high = ends / units
    return np.floor(low) * units[0], np.ceil(high) * units[1]


def _useful_thresholds(performance: Performance) -> np.ndarray:
    highest = np.clip(
        max(np.quantile(performance.risk, 0.99), 3 * performance.label.mean()), 0.05, 0.8
    )
    return np.linspace(0, np.ceil(highest * 20) / 20, 51)[1:]


def _risk_groups(performance: Performance) -> pl.DataFrame | None:
    """Observed risk in up to ten groups, placed so that each expects several events."""
    count = min(performance.rarer_patients // 10, 10)
    if count < 2:
        return None
    ordered = np.sort(performance.risk)
    weight = np.cumsum(np.sqrt(ordered * (1 - ordered)))
    edges = ordered[np.searchsorted(weight, np.arange(1, count) / count * weight[-1])]
    group = np.searchsorted(edges, performance.risk)
    sizes, events, expected = (
        np.bincount(group, w) for w in (None, performance.label, performance.risk)
    )
    points = [
        (risk / size, *proportion(np.array([hits]), np.array([size]))[:3])
        for size, hits, risk in zip(sizes, events, expected, strict=True)
        if size >= 10
    ]
    return pl.DataFrame(points, dict.fromkeys(("x", "y", "low", "high"), pl.Float64), orient="row")
