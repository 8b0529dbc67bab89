"""SHAP values for any model, sampled against made-up reference rows."""

from collections.abc import Callable

import numpy as np

_REFERENCES = 8
_CELLS_AT_ONCE = 4_000_000


def reference_rows(matrix: np.ndarray, seed: int) -> np.ndarray:
    """Evenly spaced quantiles of each column, shuffled apart so that no row is a patient's."""
    ranks = ((np.arange(_REFERENCES) + 0.5) / _REFERENCES * len(matrix)).astype(int)
    return np.random.default_rng(seed).permuted(np.sort(matrix, axis=0)[ranks], axis=0)


def sampled_contributions(
    logits: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray, references: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Walk from each reference to the row, a column at a time, in one order and in its reverse.

    The steps add up to the logit, and are exact for interactions of two columns. The orders are
    fixed, so a row is explained alike whatever rows come with it. Further axes of `logits`
    follow the columns' axis.
    """
    count, columns = matrix.shape
    starts = logits(references)
    values = np.zeros((count, columns, *starts.shape[1:]))
    random = np.random.default_rng(0)
    batch = max(1, _CELLS_AT_ONCE // columns**2)
    for reference, start in zip(references, starts, strict=True):
        shuffled = random.permutation(columns)
        differs = (matrix != reference) & ~(np.isnan(matrix) & np.isnan(reference))
        for order in (shuffled, shuffled[::-1]):
            turn = np.argsort(order)
            for first in range(0, count, batch):
                rows, steps = np.nonzero(differs[first : first + batch, order])
                if not len(rows):
                    continue
                rows += first
                after = logits(np.where(turn <= steps[:, None], matrix[rows], reference))
                before = np.roll(after, 1, axis=0)
                before[np.diff(rows, prepend=-1) > 0] = start
                values[rows, order[steps]] += after - before
    base = np.repeat(starts.mean(axis=0)[None], count, axis=0)
    return base, values / (2 * len(references))
