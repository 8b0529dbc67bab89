"""K-means on the rows of a soft-DTW matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from periop.features.soft_dtw import soft_dtw_matrix

_STARTS = 4
_MOST_TRIMS = 5


@dataclass(frozen=True)
class Partition:
    members: list[np.ndarray]
    silhouette: float
    left: float  # the within-cluster sum of squares, as a share of the total

    @property
    def merit(self) -> float:
        """The silhouette alone favors too few clusters, and the sum of squares too many."""
        return self.silhouette * (1 - self.left)


def distances(
    traces: Sequence[np.ndarray], others: Sequence[np.ndarray] | None, gamma: float
) -> np.ndarray:
    """The root of the divergence per point: in the signal's unit, and blind to a case's length."""
    down, across = ([len(x) for x in side] for side in (traces, others or traces))
    divergence = soft_dtw_matrix(traces, others, gamma, divergence=True)
    return np.sqrt(divergence.clip(0) / (np.add.outer(down, across) / 2))


def partitions(
    matrix: np.ndarray, counts: Sequence[int], smallest: int, seed: int
) -> list[Partition]:
    """One for each count that gives clusters of `smallest` members or more."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import euclidean_distances, silhouette_score

    if len(matrix) < counts[0] * smallest:
        return []
    points = matrix - matrix.mean(axis=0)
    apart, total = euclidean_distances(points), (points**2).sum()
    twin = np.unique(points, axis=0, return_inverse=True)[1]
    found = []
    # With several threads, k-means adds up in an order that changes from run to run.
    with threadpool_limits(1, "openmp"):
        for count in counts:
            kept = np.arange(len(points))
            for _ in range(_MOST_TRIMS):
                if len(kept) < count * smallest or len(set(twin[kept])) < count:
                    break
                means = KMeans(count, n_init=_STARTS, random_state=seed).fit(points[kept])
                sizes = np.bincount(means.labels_, minlength=count)
                if sizes.min() >= smallest:
                    members = [kept[means.labels_ == cluster] for cluster in range(count)]
                    silhouette = silhouette_score(
                        apart, means.predict(points), metric="precomputed"
                    )
                    left = -means.score(points) / total
                    found.append(Partition(members, round(silhouette, 4), round(float(left), 4)))
                    break
                # A few outliers would make a cluster whose average is close to one person's trace.
                kept = kept[sizes[means.labels_] >= smallest]
    return found
