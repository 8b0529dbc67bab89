"""Platt scaling: the straight line that turns a model's scores into calibrated logits."""

import numpy as np

# A slope above zero keeps every ranking, and with it the AUROC.
_LEAST_SLOPE = 1e-3


def fit_line(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Intercept and slope. Platt's softened targets keep both finite under separation."""
    from scipy.optimize import minimize
    from scipy.special import expit, logit

    events, others = (labels == 1).sum(), (labels == 0).sum()
    targets = np.where(labels == 1, (events + 1) / (events + 2), 1 / (others + 2))
    center, spread = scores.mean(), scores.std()
    # Scores that hardly differ here must not magnify the differences of later rows.
    spread = spread if spread > 1e-6 else 1.0
    standard = (scores - center) / spread

    def loss_and_gradient(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = line[0] + line[1] * standard
        errors = expit(logits) - targets
        loss = np.sum(np.logaddexp(0, logits) - targets * logits)
        return loss, np.array([errors.sum(), (errors * standard).sum()])

    start = [logit(targets.mean()), _LEAST_SLOPE]
    bounds = [(None, None), (_LEAST_SLOPE, None)]
    intercept, slope = minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-12).x
    return float(intercept - slope * center / spread), float(slope / spread)
