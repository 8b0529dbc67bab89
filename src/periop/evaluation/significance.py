"""Classical tests and standardized differences. `counts` is (values or levels, two groups)."""

import numpy as np
from scipy.special import bdtr, chdtrc, ndtr

from periop.evaluation.ranking import Ranking


def _two_sided(difference: float, variance: float) -> float:
    if variance <= 0:
        return float(difference == 0)
    return float(2 * ndtr(-abs(difference) / np.sqrt(variance)))


def delong(first: Ranking, second: Ranking, label: np.ndarray) -> float:
    """The p value for equal AUROCs on the same rows."""
    if min(first.events, first.others) < 2:
        return np.nan
    gaps = first.placements - second.placements
    variance = sum(side.var(ddof=1) / len(side) for side in (gaps[label == 1], gaps[label == 0]))
    return _two_sided(first.auroc - second.auroc, variance)


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> float:
    """The exact p value for equal accuracy on the same rows."""
    only = int((first_right & ~second_right).sum()), int((second_right & ~first_right).sum())
    return min(1.0, 2 * float(bdtr(min(only), sum(only), 0.5)))


def fisher(counts: np.ndarray) -> float:
    from scipy.stats import fisher_exact

    return float(fisher_exact(counts).pvalue)


def independence(counts: np.ndarray) -> tuple[str, float]:
    """Pearson's chi-square, or Fisher's test for a 2 x 2 table that expects a cell under 5."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    if len(counts) == 2 and expected.min() < 5:
        return "Fisher", fisher(counts)
    return "chi-square", float(chdtrc(len(counts) - 1, ((counts - expected) ** 2 / expected).sum()))


def mann_whitney(counts: np.ndarray) -> float:
    """The normal approximation, corrected for ties and continuity; rows are in rising order."""
    first, second = counts.T.astype(float)
    ties, pairs = first + second, first.sum() * second.sum()
    total = ties.sum()
    excess = abs(second @ (np.cumsum(first) - first / 2) - pairs / 2)
    variance = pairs / 12 * (total + 1 - (ties**3 - ties).sum() / (total * (total - 1)))
    return _two_sided(max(excess - 0.5, 0), variance)


def mean_difference(values: np.ndarray, counts: np.ndarray) -> float:
    sizes = counts.sum(axis=0)
    means = values @ counts / sizes
    variance = (((values[:, None] - means) ** 2 * counts).sum(axis=0) / (sizes - 1)).mean()
    return float((means[1] - means[0]) / np.sqrt(variance)) if variance > 0 else np.nan


def share_difference(counts: np.ndarray) -> float:
    """The Mahalanobis distance between two groups' shares; it has no sign."""
    shares = (counts / counts.sum(axis=0)).T
    covariance = sum(np.diag(share) - np.outer(share, share) for share in shares) / 2
    gap = shares[1] - shares[0]
    if not (shares[0] * shares[1]).any():
        return np.nan  # no level in common: infinitely far apart
    return float(np.sqrt(max(gap @ np.linalg.pinv(covariance, 1e-12) @ gap, 0)))
