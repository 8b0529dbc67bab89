"""Platt scaling: the straight line that turns scores on any scale into calibrated logits."""

import numpy as np

# In logits per SD of the scores. A slope above zero keeps every ranking, and with it the AUROC.
_LEAST_SLOPE = 1e-3
_SLOPE_SD = 2.0


def fit_line(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Intercept and slope. A weak prior keeps the slope finite under separation."""
    from periop.models.calibration import fit_blend

    center, spread = scores.mean(), scores.std()
    # Scores that hardly differ here must not magnify the differences of later rows.
    spread = spread if spread > 1e-6 else 1.0
    standard = (scores - center) / spread
    intercept, slopes = fit_blend(standard[None], labels, np.ones(len(labels)), _SLOPE_SD)
    slope = max(slopes[0], _LEAST_SLOPE) / spread
    return float(intercept - slope * center), float(slope)
