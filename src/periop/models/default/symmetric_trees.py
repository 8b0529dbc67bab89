"""Symmetric trees, or decision tables: they ask one question a level, so that answers index a cell.

Their SHAP values depend only on the cell, so they are worked out once, at the end of training.
The saved model is those values, and a prediction is their sum.
"""

from dataclasses import dataclass
from functools import cached_property
from math import factorial
from typing import Self

import numpy as np
from numba import njit

_ROWS_IN_CACHE = 2048


@dataclass(frozen=True)
class SymmetricTrees:
    """questions (bags, tables, depth, 3): is a column's code between a low and a high, inclusive?

    effects (bags, tables, cells, depth): in each cell, the SHAP value of each level's predictor.
    They average to zero over the background rows.
    """

    questions: np.ndarray
    effects: np.ndarray

    @classmethod
    def explained(
        cls, questions: np.ndarray, values: np.ndarray, owners: np.ndarray, background: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Trees from their cells' values, and each bag's mean logit over the background codes."""
        depth = questions.shape[2]
        coalition_weights = np.zeros((depth + 1, depth + 2))
        for players in range(1, depth + 1):
            for size in range(1, players + 1):
                ways = factorial(size - 1) * factorial(players - size)
                coalition_weights[players, size] = ways / factorial(players)
        effects = np.zeros((*values.shape, depth), np.float32)
        means = [
            _shapley(asked, cells, owners, background, coalition_weights, out)
            for asked, cells, out in zip(questions, values, effects, strict=True)
        ]
        return cls(questions, effects), np.array(means)

    @cached_property
    def _values(self) -> np.ndarray:
        return self.effects.sum(axis=3, dtype=np.float64)

    def logits(self, codes: np.ndarray) -> np.ndarray:
        """Each bag's departure from its mean logit: (bags, rows)."""
        return _summed(self.questions, self._values, codes)

    def add_contributions(self, codes: np.ndarray, owners: np.ndarray, out: np.ndarray) -> None:
        """Add the bags' summed SHAP values to `out` (predictors, rows)."""
        _attributed(self.questions, self.effects, codes, owners, out)


@njit(cache=True, nogil=True)
def find_cells(
    questions: np.ndarray, codes: np.ndarray, start: int | np.int64, cells: np.ndarray
) -> None:
    """Fill `cells` for the rows from `start` on. Byte arithmetic, so 32 rows an instruction."""
    for row in range(len(cells)):
        cells[row] = 0
    for level in range(len(questions)):
        column = codes[questions[level, 0]][start : start + len(cells)]
        low = np.uint8(questions[level, 1])
        width = np.uint8(questions[level, 2] - questions[level, 1])
        bit = np.uint8(1 << level)
        for row in range(len(cells)):
            cells[row] |= bit if np.uint8(column[row] - low) <= width else np.uint8(0)


@njit(cache=True, nogil=True)
def _summed(questions: np.ndarray, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    rows = codes.shape[1]
    logits = np.zeros((len(questions), rows))
    for start in range(0, rows, _ROWS_IN_CACHE):
        cells = np.empty(min(_ROWS_IN_CACHE, rows - start), np.uint8)
        for bag in range(len(questions)):
            out = logits[bag][start:]
            for table in range(questions.shape[1]):
                find_cells(questions[bag, table], codes, start, cells)
                value = values[bag, table]
                for row in range(len(cells)):
                    out[row] += value[cells[row]]
    return logits


@njit(cache=True, nogil=True)
def _attributed(
    questions: np.ndarray,
    effects: np.ndarray,
    codes: np.ndarray,
    owners: np.ndarray,
    out: np.ndarray,
) -> None:
    rows = codes.shape[1]
    for start in range(0, rows, _ROWS_IN_CACHE):
        cells = np.empty(min(_ROWS_IN_CACHE, rows - start), np.uint8)
        for bag in range(len(questions)):
            for table in range(questions.shape[1]):
                asked, effect = questions[bag, table], effects[bag, table]
                find_cells(asked, codes, start, cells)
                for level in range(len(asked)):
                    total = out[owners[asked[level, 0]]][start:]
                    for row in range(len(cells)):
                        total[row] += effect[cells[row], level]


@njit(cache=True, nogil=True)
def _shapley(
    questions: np.ndarray,
    values: np.ndarray,
    owners: np.ndarray,
    background: np.ndarray,
    coalition_weights: np.ndarray,
    effects: np.ndarray,
) -> float:
    """Exact interventional Shapley values, by going through every coalition of a table's players.

    A player is a predictor; its levels are the bits of `masks[level]`, kept at the first of them.
    """
    depth, size = questions.shape[1], values.shape[1]
    cells = np.empty(background.shape[1], np.uint8)
    mean = 0.0
    for table in range(len(questions)):
        asked, value = questions[table], values[table]
        find_cells(asked, background, np.int64(0), cells)
        shares = np.zeros(size)
        for found in cells:
            shares[found] += 1 / len(cells)
        masks = np.zeros(depth, np.int64)
        players = 0
        for level in range(depth):
            first = 0
            while owners[asked[first, 0]] != owners[asked[level, 0]]:
                first += 1
            masks[first] |= 1 << level
            players += first == level
        summed = np.zeros((depth, size))
        absent_shares, worth = np.empty(size), np.empty(size)
        for coalition in range(size):
            members, whole = 0, True
            for mask in masks:
                members += (coalition & mask) != 0
                whole &= (coalition & mask) == 0 or (coalition & mask) == mask
            if not whole:
                continue
            for cell in range(size):
                absent_shares[cell] = worth[cell] = 0.0
            for cell in range(size):
                absent_shares[cell & ~coalition] += shares[cell]
            for cell in range(size):
                worth[cell & coalition] += absent_shares[cell & ~coalition] * value[cell]
            for cell in range(size - 1, -1, -1):
                worth[cell] = worth[cell & coalition]
            if coalition == 0:
                mean += worth[0]
            for level in range(depth):
                if masks[level]:
                    inside = (coalition & masks[level]) != 0
                    weight = coalition_weights[players, members + (not inside)]
                    for cell in range(size):
                        summed[level, cell] += (weight if inside else -weight) * worth[cell]
        for cell in range(size):
            for level in range(depth):
                effects[table, cell, level] = summed[level, cell]
    return mean
