"""Fitted trees as plain arrays: their mean prediction, and its exact SHAP values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba import njit

from periop.core.errors import InputError


@dataclass(frozen=True)
class Forest:
    """Tree t is the nodes from `roots[t]` to `roots[t + 1]`; parents come before children.

    `children` is (nodes, 2), and -1 at leaves. `share` is a node's part of its parent's rows.
    """

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    share: np.ndarray
    value: np.ndarray

    @classmethod
    def of_trees(cls, trees: Sequence[Any], values: Callable[[Any], np.ndarray]) -> Self:
        """From scikit-learn's `tree_` objects, with `values` giving each one's node values."""
        roots = np.cumsum([0, *(tree.node_count for tree in trees)])
        pairs = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
        children = np.concatenate(
            [np.where(pair < 0, -1, pair + root) for pair, root in zip(pairs, roots, strict=False)]
        )
        cover = np.concatenate([tree.weighted_n_node_samples for tree in trees])
        share, splits = np.ones(len(cover)), children[:, 0] >= 0
        share[children[splits]] = cover[children[splits]] / cover[splits, None]
        return cls(
            roots,
            children,
            np.concatenate([tree.feature for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            share,
            np.concatenate([values(tree) for tree in trees]),
        )

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}.{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], prefix: str, features: int) -> Self:
        """The kernels do not check bounds, so a file's links are checked here."""
        forest = cls(*(arrays[f"{prefix}.{name}"] for name in cls.__dataclass_fields__))
        if not forest._is_sound(features):
            raise InputError("The saved trees are damaged. Copy the model's folder again.")
        return forest

    def _is_sound(self, features: int) -> bool:
        nodes, sizes = len(self.value), np.diff(self.roots)
        shapes = {part.shape for part in (self.feature, self.threshold, self.share, self.value)}
        if shapes != {(nodes,)} or self.children.shape != (nodes, 2) or not len(sizes):
            return False
        if self.roots[0] or self.roots[-1] != nodes or sizes.min() < 1:
            return False
        splits = np.flatnonzero(self.children[:, 0] >= 0)
        below, ends = self.children[splits].T, np.repeat(self.roots[1:], sizes)[splits]
        linked = np.sort(np.append(below, self.roots[:-1]))
        return bool(
            ((below > splits) & (below < ends)).all()
            and np.array_equal(linked, np.arange(nodes))
            and np.isin(self.feature[splits], np.arange(features)).all()
        )

    def predict(self, points: np.ndarray) -> np.ndarray:
        return _predict(points, self.roots, self.children, self.feature, self.threshold, self.value)

    def shap(self, points: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Path-dependent tree SHAP, in which the features of one owner act as one."""
        parent, earlier, kept, base, players = _paths(
            self.children, self.feature, self.share, self.value, owners
        )
        at, weights = np.polynomial.legendre.leggauss(players // 2 + 1)
        values = _shap(
            points, owners, self.roots, self.children, self.feature, self.threshold, self.value,
            parent, earlier, kept, (at + 1) / 2, weights / 2,
        )  # fmt: skip
        trees = len(self.roots) - 1
        return np.full(len(points), base / trees), values / trees


@njit(cache=True, nogil=True)
def _predict(
    points: np.ndarray, roots: np.ndarray, children: np.ndarray, feature: np.ndarray,
    threshold: np.ndarray, value: np.ndarray,
) -> np.ndarray:  # fmt: skip
    total = np.zeros(len(points))
    for first in range(0, len(points), 256):
        for root in roots[:-1]:
            for row in range(first, min(first + 256, len(points))):
                node = root
                while children[node, 0] >= 0:
                    node = children[node, int(points[row, feature[node]] > threshold[node])]
                total[row] += value[node]
    return total / (len(roots) - 1)


@njit(cache=True, nogil=True)
def _paths(
    children: np.ndarray, feature: np.ndarray, share: np.ndarray, value: np.ndarray,
    owners: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, int]:  # fmt: skip
    """For each node: its parent, the nearest node above that the same owner's split led to, and
    the share of rows that this owner's splits let through. Then the sum of the trees' means, and
    the most owners on a path."""
    nodes = len(value)
    parent, earlier = np.full(nodes, -1), np.full(nodes, -1)
    kept, reach, players = share.copy(), share.copy(), np.zeros(nodes, np.int64)
    base = 0.0
    for node in range(nodes):
        if children[node, 0] < 0:
            base += reach[node] * value[node]
            continue
        above = node
        while parent[above] >= 0 and owners[feature[parent[above]]] != owners[feature[node]]:
            above = parent[above]
        for child in children[node]:
            parent[child] = node
            reach[child] *= reach[node]
            players[child] = players[node] + (parent[above] < 0)
            if parent[above] >= 0:
                earlier[child] = above
                kept[child] *= kept[above]
    return parent, earlier, kept, base, players.max()


@njit(cache=True, nogil=True)
def _shap(
    points: np.ndarray, owners: np.ndarray, roots: np.ndarray, children: np.ndarray,
    feature: np.ndarray, threshold: np.ndarray, value: np.ndarray, parent: np.ndarray,
    earlier: np.ndarray, kept: np.ndarray, at: np.ndarray, weights: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """A Shapley value is the integral over t of an owner's effect when each other is known with
    chance t. That is a polynomial in t, which Gauss quadrature at `at` integrates exactly."""
    values = np.zeros((len(points), owners[-1] + 1))
    for tree in range(len(roots) - 1):
        root, size = roots[tree], roots[tree + 1] - roots[tree]
        # Indexed by node, then whether the row passes this owner's splits so far, then t.
        factor, effect = np.ones((size, 2, len(at))), np.zeros((size, 2, len(at)))
        for node in range(1, size):
            for passes in range(2):
                factor[node, passes] = kept[root + node] * (1 - at) + passes * at
                effect[node, passes] = weights * (passes - kept[root + node]) / factor[node, passes]
        inverse = 1 / factor
        passed, mass = np.ones(size, np.int64), np.ones((size, len(at)))
        for row in range(len(points)):
            mass[0] = 1
            for node in range(1, size):
                up, before = parent[root + node], max(earlier[root + node] - root, 0)
                taken = children[up, int(points[row, feature[up]] > threshold[up])]
                now = passed[node] = passed[before] * (taken == root + node)
                for t in range(len(at)):
                    step = factor[node, now, t] * inverse[before, passed[before], t]
                    mass[node, t] = mass[up - root, t] * step
            for node in range(size - 1, 0, -1):
                left, right = children[root + node, 0] - root, children[root + node, 1] - root
                before, total = max(earlier[root + node] - root, 0), 0.0
                for t in range(len(at)):
                    if left < 0:
                        mass[node, t] *= value[root + node]
                    else:
                        mass[node, t] = mass[left, t] + mass[right, t]
                    change = effect[node, passed[node], t] - effect[before, passed[before], t]
                    total += mass[node, t] * change
                values[row, owners[feature[parent[root + node]]]] += total
    return values
