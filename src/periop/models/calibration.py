"""Calibrate one model's logits, or blend several, from rows that they did not see."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

# Prior standard deviations: of the overall slope around 1, and of a member's share around equal.
_SLOPE_SD = 0.25
_SHARE_SD = 0.2


def total_log_loss(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    against = np.where(labels, -logits, logits)
    return float((weights * (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against))))).sum())


def fit_blend(
    logits: np.ndarray, labels: np.ndarray, weights: np.ndarray, slope_sd: float = _SLOPE_SD
) -> tuple[float, np.ndarray]:
    """An intercept, and a slope of at least 0 for each row of `logits` (members, rows).

    With few events the answer stays near the plain average; with many, the data decide.
    """
    members = len(logits)
    centers = np.average(logits, axis=1, weights=weights)
    centered = logits - centers[:, None]
    together = np.full((members, members), 1 / members)
    precision = members * together / slope_sd**2 + (np.eye(members) - together) / _SHARE_SD**2

    # einsum, because a threaded BLAS would make the last digits depend on the thread count.
    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        blended = parameters[0] + np.einsum("m,mr->r", parameters[1:], centered)
        residuals = weights * (expit(blended) - labels)
        departure = parameters[1:] - 1 / members
        pull = precision @ departure
        return (
            total_log_loss(blended, labels, weights) + departure @ pull / 2,
            np.r_[residuals.sum(), np.einsum("mr,r->m", centered, residuals) + pull],
        )

    start = np.r_[centers.mean(), np.full(members, 1 / members)]
    bounds = [(None, None)] + [(0, None)] * members
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(best[0] - best[1:] @ centers), best[1:]
