"""Classical tests and standardized differences. `counts` is (values or levels, two groups)."""

import numpy as np
from scipy import stats

from periop.evaluation.ranking import Ranking


def delong(first: Ranking, second: Ranking, label: np.ndarray) -> float:
    """The p value for equal AUROCs on the same rows."""
    if min(first.events, first.others) < 2:
        return np.nan
    gaps = first.placements - second.placements
    variance = sum(side.var(ddof=1) / len(side) for side in (gaps[label == 1], gaps[label == 0]))
    gap = abs(first.auroc - second.auroc)
    return float(2 * stats.norm.sf(gap / np.sqrt(variance)) if variance > 0 else gap == 0)


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> float:
    """The exact p value for equal accuracy on the same rows."""
    only = int((first_right & ~second_right).sum()), int((second_right & ~first_right).sum())
    return float(stats.binomtest(only[0], sum(only)).pvalue) if any(only) else 1.0


def fisher(counts: np.ndarray) -> float:
    return float(stats.fisher_exact(counts).pvalue)


def independence(counts: np.ndarray) -> tuple[str, float]:
    """Pearson's chi-square, or Fisher's test for a 2 x 2 table that expects a cell under 5."""
    test = stats.chi2_contingency(counts, correction=False)
    if len(counts) == 2 and test.expected_freq.min() < 5:
        return "Fisher", fisher(counts)
    return "chi-square", float(test.pvalue)


def mann_whitney(counts: np.ndarray) -> float:
    """The normal approximation, corrected for ties and continuity; rows are in rising order."""
    if counts.any(axis=1).sum() < 2:
        return 1.0
    first, second = (np.repeat(np.arange(len(counts), dtype=float), each) for each in counts.T)
    return float(stats.mannwhitneyu(first, second, method="asymptotic").pvalue)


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
