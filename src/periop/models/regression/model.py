"""The estimator: which fit to use, its predictions, and its tables for the report."""

from dataclasses import asdict
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl

from periop.core.errors import InputError
from periop.core.exhibits import Exhibit
from periop.models.base import Arrays, RiskModel
from periop.models.regression import solvers
from periop.models.regression.terms import LEVEL, MISSING, SPLINE, VALUE, Terms, level_name

_EVENTS_A_TERM = 10
_MOST_TERMS = 1500
_VALUES_AT_ONCE = 1_000_000


class Logistic(RiskModel):
    """Logistic regression with median imputation, missing flags and restricted cubic splines.

    `method="auto"` is Firth's fit given ten events a term, and ridge otherwise. `C` fixes the
    ridge's inverse strength on standardized terms. `knots="auto"` is as many, of 4 or 3, as leave
    ten events a term, and otherwise 0: straight lines.
    """

    exact_contributions: ClassVar[bool] = True

    def __init__(
        self,
        method: Literal["auto", "firth", "ridge"] = "auto",
        C: float | None = None,
        knots: Literal["auto", 0, 3, 4, 5, 6, 7] = "auto",
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.C = C
        self.knots = knots
        self.random_state = random_state

    def describe(self) -> str:
        firth = "Firth's penalty and an intercept refitted to the event rate"
        ridge = f"a ridge penalty (C = {self.C})" if self.C else "an empirical-Bayes ridge penalty"
        either = f"{firth} given {_EVENTS_A_TERM} events a term, and otherwise {ridge}"
        method = getattr(self, "method_", "ridge" if self.C else self.method)
        knots = getattr(self, "knots_", self.knots)
        shapes: dict[Any, str] = {
            0: "straight lines",
            "auto": "restricted cubic splines where the events allowed",
        }
        return (
            f"Logistic regression with { {'firth': firth, 'ridge': ridge}.get(method, either) }. "
            "Continuous predictors entered as "
            f"{shapes.get(knots, f'restricted cubic splines with {knots} knots')}; missing values "
            "took the median, with a flag."
        )

    def exhibits(self) -> list[Exhibit]:
        return [self._odds_ratios(), self._equation()]

    def _fit(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        if self.C is not None and (self.C <= 0 or self.method == "firth"):
            raise InputError("logistic: C must be above 0, and goes with the method 'ridge'.")
        events = min(labels.sum(), len(labels) - labels.sum())
        affordable = min(events / _EVENTS_A_TERM, _MOST_TERMS)
        for knots in (4, 3, 0) if self.knots == "auto" else (self.knots,):
            self.knots_ = knots
            self.terms_ = Terms.fit(matrix, self.encoder_.level_counts, self.knots_)
            if (count := len(self.terms_.owners)) <= affordable:
                break
        plenty = count <= affordable and self.C is None
        self.method_ = self.method if self.method != "auto" else "firth" if plenty else "ridge"
        if self.method_ == "firth" and count >= min(len(labels), _MOST_TERMS):
            raise InputError(f"logistic: {count} terms are too many for 'firth'. Use 'ridge'.")

        design = np.ones((len(labels), count + 1), order="F")
        for rows in self._blocks(matrix):
            design[rows, 1:] = self.terms_.design(matrix[rows])
        terms = design[:, 1:]
        self.means_ = weights @ terms / weights.sum()
        terms -= self.means_
        deviations = np.sqrt(np.einsum("rt,rt,r->t", terms, terms, weights) / weights.sum())
        # Flags share one scale, or the rarest would be the least penalized.
        scales = np.where(np.isin(self.terms_.kinds, (LEVEL, MISSING)), 0.5, deviations)
        scales[scales < 1e-30] = 1
        terms /= scales
        coefficients, covariance = self._solve(design, labels, weights)
        self.coefficients_ = coefficients[1:] / scales
        self.base_ = float(coefficients[0])
        self.contrasts_ = self._contrasts(matrix, scales, covariance)

    def _solve(
        self, design: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        size = design.shape[1]
        if self.method_ == "firth":
            kept = solvers.independent_columns(design)
            solution = solvers.fit_firth(design[:, kept], labels, weights)
            coefficients, covariance = np.zeros(size), np.zeros((size, size))
            coefficients[kept] = solution.coefficients
            covariance[np.ix_(kept, kept)] = solution.covariance
            return coefficients, covariance[1:, 1:]
        ridge = 1 / self.C if self.C else None
        if size <= _MOST_TERMS + 1:
            solution = solvers.fit_ridge(design, labels, weights, ridge)
            return solution.coefficients, solution.covariance[1:, 1:]

        from sklearn.utils.extmath import randomized_svd

        # The cost is cubic in the terms, and a ridge all but drops the minor directions anyway.
        *_, axes = randomized_svd(
            design[:, 1:], _MOST_TERMS // 2, n_iter=2, random_state=self.random_state
        )
        reduced = np.column_stack([design[:, 0], design[:, 1:] @ axes.T])
        fitted = solvers.fit_ridge(reduced, labels, weights, ridge).coefficients
        return np.r_[fitted[0], fitted[1:] @ axes], None

    def _contrasts(
        self, matrix: np.ndarray, scales: np.ndarray, covariance: np.ndarray | None
    ) -> list[dict[str, Any]]:
        """Log odds ratios with their errors: each flag, and each number across its quartiles."""
        terms, names = self.terms_, self.encoder_.columns
        ends = np.zeros((2, len(names)))
        for owner in terms.owners[terms.kinds == VALUE]:
            for tail in (0.25, 0.05):
                ends[:, owner] = np.nanquantile(
                    matrix[:, owner], [tail, 1 - tail], method="nearest"
                )
                if ends[0, owner] < ends[1, owner]:
                    break
            else:
                ends[1, owner] += 1
        change = np.diff(terms.design(ends), axis=0)[0]
        contrasts = []
        for place, (owner, kind) in enumerate(zip(terms.owners, terms.kinds, strict=True)):
            levels = self.encoder_.levels.get(names[owner])
            involved, amounts = np.array([place]), np.ones(1)
            if kind == SPLINE:
                continue
            if kind == VALUE:
                involved = np.flatnonzero((terms.owners == owner) & (terms.kinds != MISSING))
                amounts = change[involved]
                compared = f"{ends[1, owner]:.4g} against {ends[0, owner]:.4g}"
            else:
                subject = (
                    level_name(levels or [], terms.numbers[place, 0])
                    if kind == LEVEL
                    else "missing"
                )
                compared = f"{subject} against {self._fill(owner)}"
            error = None
            if covariance is not None:
                scaled = amounts / scales[involved]
                error = float(np.sqrt(scaled @ covariance[np.ix_(involved, involved)] @ scaled))
            estimate = float(amounts @ self.coefficients_[involved]) if error != 0 else None
            contrasts.append(
                {"name": names[owner], "compared": compared, "log": estimate, "error": error}
            )
        return contrasts

    def _fill(self, owner: int) -> str:
        levels = self.encoder_.levels.get(self.encoder_.columns[owner])
        return f"{self.terms_.fills[owner]:.7g}" if levels is None else level_name(levels, 0)

    def _odds_ratios(self) -> Exhibit:
        schema = {"name": pl.String, "compared": pl.String, "log": pl.Float64, "error": pl.Float64}
        log, margin = pl.col("log"), 1.959964 * pl.col("error")
        table = pl.DataFrame(self.contrasts_, schema).select(
            pl.col("name").alias("Predictor"),
            pl.col("compared").alias("Comparison"),
            log.exp().alias("Odds ratio"),
            (log - margin).exp().alias("low"),
            (log + margin).exp().alias("high"),
        )
        intervals = {
            "firth": "95% Wald intervals; a term that others add up to has no estimate.",
            "ridge": "The ridge shrinks them toward 1; the intervals are 95% credible intervals.",
        }
        caption = (
            "Adjusted odds ratios, not causal effects. Numbers compare their upper and lower "
            f"quartile where those differ. {intervals[self.method_]} Rows count as independent."
        )
        return Exhibit("odds_ratios", "Odds ratios", caption, table)

    def _equation(self) -> Exhibit:
        owners = self.terms_.owners
        table = pl.DataFrame(
            {
                "Predictor": ["(intercept)", *(self.encoder_.columns[owner] for owner in owners)],
                "Term": ["1", *self.terms_.formulas(self.encoder_)],
                # As text, so that no later rounding can spoil the equation.
                "Coefficient": [
                    f"{value:.9g}"
                    for value in (
                        self.base_ - self.means_ @ self.coefficients_,
                        *self.coefficients_,
                    )
                ],
                "If missing, take": [None, *map(self._fill, owners)],
            }
        )
        caption = (
            f"{self.describe()} Multiply each term by its coefficient and add them up; the risk "
            "is 1 / (1 + exp(-sum)). x is the predictor's value."
        )
        return Exhibit("equation", "The full equation", caption, table)

    def _blocks(self, matrix: np.ndarray) -> list[slice]:
        step = _VALUES_AT_ONCE // (len(self.terms_.owners) + 1) + 1
        return [slice(start, start + step) for start in range(0, len(matrix), step)]

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        base, values = self._contributions(matrix)
        return base + values.sum(axis=1)

    def _contributions(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = np.zeros(matrix.shape)
        owners, firsts = np.unique(self.terms_.owners, return_index=True)
        for rows in self._blocks(matrix):
            parts = (self.terms_.design(matrix[rows]) - self.means_) * self.coefficients_
            values[rows, owners] = np.add.reduceat(parts, firsts, axis=1)
        return np.full(len(matrix), self.base_), values

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        names = ("base", "method", "knots", "contrasts")
        state = {name: getattr(self, f"{name}_") for name in names}
        return state, {
            "means": self.means_,
            "coefficients": self.coefficients_,
            **asdict(self.terms_),
        }

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        self.base_, self.method_ = state["base"], state["method"]
        self.knots_, self.contrasts_ = state["knots"], state["contrasts"]
        self.means_, self.coefficients_ = arrays.pop("means"), arrays.pop("coefficients")
        self.terms_ = Terms(**arrays)
