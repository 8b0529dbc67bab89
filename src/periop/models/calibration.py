"""Calibrate one model's logits, or blend several, from rows that they did not see."""

from itertools import product

import numpy as np
from scipy.linalg import block_diag

from periop.models.likelihood import Likelihood, log_loss

# Prior standard deviations: of the overall slope around 1, and of a member's share around equal.
_SLOPE_SD = 0.25
_SHARE_SD = 0.2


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

    design = np.vstack([np.ones(len(labels)), centered]).T
    counts, penalty = (weights[None], (weights * labels)[None]), block_diag(0, precision)
    plain = np.r_[centers.mean(), np.full(members, 1 / members)]
    best, least = plain, np.inf
    # Where a slope comes out below 0, each choice of slopes to hold at 0 is tried.
    for free in map(np.array, product([True], *[[True, False]] * members)):
        # The prior's mean, given the slopes that are held.
        mean, own = plain * free, penalty[np.ix_(free, free)]
        mean[free] += np.linalg.pinv(own) @ penalty[free] @ (plain - mean)
        fit = Likelihood(design[:, free], *counts, own, np.einsum("rt,t->r", design, mean))
        found = mean.copy()
        found[free] += fit.maximize(np.zeros(free.sum()))[0]
        if (found[1:] >= 0).all():
            if free.all():
                best = found
                break
            blended = np.einsum("rt,t->r", design, found)
            loss = log_loss(blended, *counts)[0] + (found - plain) @ penalty @ (found - plain) / 2
            if loss < least:
                best, least = found, loss
    return float(best[0] - best[1:] @ centers), best[1:]
