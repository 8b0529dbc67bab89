"""Platt scaling: the straight line that turns scores on any scale into calibrated logits."""

import numpy as np

# A slope above zero keeps every ranking, and with it the AUROC.
LEAST_SLOPE = 1e-3
_SLOPE_SD = 2.0  # in logits per SD of the scores


def fit_line(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
) -> tuple[float, float]:
    """Intercept and slope. A weak prior keeps the slope finite under separation."""
    from periop.models.calibration import fit_blend

    center, spread = scores.mean(), scores.std()
    # Scores that hardly differ here must not magnify the differences of later rows.
    spread = spread if spread > 1e-6 else 1.0
    standard = (scores - center) / spread
    weights = np.ones(len(labels)) if weights is None else weights
    intercept, slopes = fit_blend(standard[None], labels, weights, _SLOPE_SD)
    slope = max(slopes[0], LEAST_SLOPE) / spread
    return float(intercept - slope * center), float(slope)
