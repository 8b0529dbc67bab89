"""Worked by hand, to pin which form of each of SciPy's tests is used."""

from math import erfc, sqrt

import numpy as np
import pytest

from periop.evaluation import significance


def test_chi_square_has_no_continuity_correction():
    name, p = significance.independence(np.array([[20, 10], [10, 20]]))
    assert (name, p) == ("chi-square", pytest.approx(erfc(sqrt(4 * 25 / 15 / 2))))


def test_mann_whitney_is_corrected_for_ties_and_continuity():
    # U is 4 of 36 pairs, plus half of 16 ties: 6 from its mean, with two ties of six rows.
    variance = 36 / 12 * (13 - 2 * 210 / 132)
    p = significance.mann_whitney(np.array([[4, 2], [2, 4]]))
    assert p == pytest.approx(erfc(5.5 / sqrt(2 * variance)))
    assert significance.mann_whitney(np.array([[6, 7], [0, 0]])) == 1


def test_mcnemar_is_exact():
    first = np.array([True] * 5 + [False] + [True] * 10)
    second = np.array([False] * 5 + [True] + [True] * 10)
    assert significance.mcnemar(first, second) == pytest.approx(2 * 7 / 64)
    assert significance.mcnemar(first, first) == 1
