"""The one restricted cubic spline basis, for the logistic model and for calibration curves."""

import numpy as np


def spline_term(
    values: np.ndarray, knot: np.ndarray, first: np.ndarray, before: np.ndarray, last: np.ndarray
) -> np.ndarray:
    """Harrell's term for `knot`, given the first, last but one and last knot. All broadcast."""

    def cube(start: np.ndarray) -> np.ndarray:
        beyond = np.maximum(values - start, 0)
        return beyond * beyond * beyond

    tail = (cube(last) * (before - knot) - cube(before) * (last - knot)) / (last - before)
    return (cube(knot) + tail) / (last - first) ** 2
