"""The terms of the equation: values, restricted cubic splines, levels and missing flags."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.models.encoding import Encoder
from periop.models.splines import spline_term

VALUE, SPLINE, MISSING, LEVEL = range(4)
# The share of values below the first knot and above the last, by the number of knots.
_OUTER_SHARE = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}
_FEWEST_VALUES_FOR_A_SPLINE = 10


@dataclass(frozen=True)
class Terms:
    """One entry a term, in the order of their predictors (`owners`).

    `numbers` (terms, 4) holds a spline term's own, first, last but one and last knot, or a level's
    code. `fills` holds what stands in for each predictor's missing values: its median, or the
    code of its commonest level, which is the reference.
    """

    owners: np.ndarray
    kinds: np.ndarray
    numbers: np.ndarray
    fills: np.ndarray

    @classmethod
    def fit(cls, matrix: np.ndarray, level_counts: np.ndarray, knots: int) -> Self:
        terms: list[tuple[float, ...]] = []
        fills = np.zeros(matrix.shape[1])
        flagged = set()
        for owner, column in enumerate(matrix.T):
            gaps = np.isnan(column)
            known = column[~gaps].astype(np.float64)
            if not len(known):
                continue
            values, counts = np.unique(known, return_counts=True)
            if level_counts[owner]:
                common = values[(counts >= SMALLEST_SHOWN_COUNT) & (values > 0)]
                terms += [(owner, LEVEL, level, 0, 0, 0) for level in common]
            elif len(known) >= SMALLEST_SHOWN_COUNT and len(values) > 1:
                fills[owner] = np.median(known)
                terms.append((owner, VALUE, 0, 0, 0, 0))
                if knots and len(values) >= _FEWEST_VALUES_FOR_A_SPLINE:
                    outer = _OUTER_SHARE[knots]
                    at = np.unique(np.quantile(known, np.linspace(outer, 1 - outer, knots)))
                    terms += [(owner, SPLINE, knot, at[0], at[-2], at[-1]) for knot in at[:-2]]
            # The summaries of one test are missing together; one flag serves them all.
            pattern = np.packbits(gaps).tobytes()
            if min(gaps.sum(), len(known)) >= SMALLEST_SHOWN_COUNT and pattern not in flagged:
                flagged.add(pattern)
                terms.append((owner, MISSING, 0, 0, 0, 0))
        table = np.array(terms, np.float64).reshape(-1, 6)
        return cls(table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2:], fills)

    def design(self, matrix: np.ndarray) -> np.ndarray:
        """The terms' values: (rows, terms)."""
        design = matrix.T[self.owners].astype(np.float64)
        gaps = np.isnan(design)
        np.copyto(design, self.fills[self.owners, None], where=gaps)
        flags, levels, splines = (self.kinds == kind for kind in (MISSING, LEVEL, SPLINE))
        design[flags] = gaps[flags]
        design[levels] = design[levels] == self.numbers[levels, :1]
        design[splines] = spline_term(design[splines], *self.numbers[splines].T[:, :, None])
        return design.T

    def formulas(self, encoder: Encoder) -> list[str]:
        """Each term as a reader would compute it from the predictor's value, x."""
        return [
            _formula(kind, numbers, encoder.levels.get(encoder.columns[owner], []))
            for owner, kind, numbers in zip(self.owners, self.kinds, self.numbers, strict=True)
        ]


def level_name(levels: list[str], code: float) -> str:
    return levels[int(code)] if code < len(levels) else "a rare or new level"


def _formula(kind: int, numbers: np.ndarray, levels: list[str]) -> str:
    if kind == LEVEL:
        return f"1 if {level_name(levels, numbers[0])}"
    if kind != SPLINE:
        return "x" if kind == VALUE else "1 if missing"
    knot, first, before, last = numbers

    def cube(start: float) -> str:
        return f"max(x {'-' if start >= 0 else '+'} {abs(start):.7g}, 0)^3"

    return (
        f"({cube(knot)} - {(last - knot) / (last - before):.9g} * {cube(before)} + "
        f"{(before - knot) / (last - before):.9g} * {cube(last)}) / {(last - first) ** 2:.9g}"
    )
