"""The default model's members, how they are blended, and how the blend answers."""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np

from periop.models.base import Arrays, RiskModel
from periop.models.calibration import fit_blend
from periop.models.default.additive import fit_additive
from periop.models.default.bins import Bins
from periop.models.default.boosting import Style, boost
from periop.models.default.tables import Tables
from periop.models.default.training import BAGS, Training
from periop.models.folds import patient_folds
from periop.parallel import threads

STYLES = {
    "randomized": Style(depth=4, thresholds=1, columns=2.0, rows=0.7, ridge=10.0, rate=0.08),
    "greedy": Style(depth=5, thresholds=32, columns=2.0, rows=0.7, ridge=5.0, rate=0.08),
}
_BACKGROUND_ROWS = 5000
_ROWS_A_JOB = 8192


class DefaultModel(RiskModel):
    """Needs no tuning. Its logit is a sum of parts, so its SHAP values are exact."""

    exact_contributions: ClassVar[bool] = True

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def describe(self) -> str:
        return (
            "A blend on the logit scale of an additive ridge model with a smooth curve for each "
            "predictor, and gradient-boosted symmetric trees with randomized and with greedy "
            f"splits. Each was averaged over {BAGS} patient-grouped inner folds, whose held-out "
            "predictions chose the ridge, the numbers of trees, the blend and its calibration."
        )

    def gain(self) -> dict[str, float]:
        shares = self.gains_ / (self.gains_.sum() or 1)
        return dict(zip(self.encoder_.columns, shares.tolist(), strict=True))

    def logit_range(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """A range meant to hold the logit of the true risk for about 95 patients in 100."""
        parts = self._parts(self._encoded(X))
        bags = parts.sum(axis=0) + self.bag_bases_[:, None]
        logits = bags.mean(axis=0)
        margin = 1.96 * np.sqrt((BAGS - 1) * bags.var(axis=0) + 0.1)
        return logits - margin, logits + margin

    def _fit(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        level_counts = self.encoder_.level_counts
        self.bins_ = Bins.fit(matrix, level_counts, labels, weights)
        seed = self.random_state
        with ThreadPoolExecutor(threads()) as pool:
            training = prepare(self.bins_, matrix, labels, patients, weights, seed, pool)
            additive = fit_additive(training, matrix, level_counts > 0)
            start = np.full((BAGS, len(labels)), training.base_logit)
            boosted = [
                boost(training, style, seed + place, start)
                for place, style in enumerate(STYLES.values())
            ]
        held_out = np.array(
            [training.held_out(additive.logits), *(member.held_out_logits for member in boosted)]
        )
        intercept, slopes = fit_blend(held_out, labels, weights)
        self.held_out_logits_ = intercept + np.einsum("m,mr->r", slopes, held_out)
        self.blend_ = dict(zip(["additive", *STYLES], slopes.tolist(), strict=True))

        stride = -(-len(labels) // _BACKGROUND_ROWS)
        background = np.ascontiguousarray(training.codes[: len(self.bins_.owners), ::stride])
        shares = np.array(
            [np.bincount(row, minlength=256) for row in background[: matrix.shape[1]]]
        )
        means = (additive.curves * shares).sum(axis=2, keepdims=True) / background.shape[1]
        self.curves_ = (slopes[0] * (additive.curves - means)).astype(np.float32)
        self.bag_bases_ = (
            intercept + slopes.sum() * training.base_logit + slopes[0] * means.sum(axis=(1, 2))
        )
        self.tables_, self.gains_ = [], np.zeros(matrix.shape[1])
        for slope, member in zip(slopes[1:], boosted, strict=True):
            if slope > 0:
                tables, bases = Tables.explained(
                    member.questions, slope * member.values, self.bins_.owners, background
                )
                self.tables_.append(tables)
                self.bag_bases_ += bases
                self.gains_ += slope * np.bincount(self.bins_.owners, member.gains)

    def _parts(self, matrix: np.ndarray) -> np.ndarray:
        """What each member of each bag adds to its base: (members, bags, rows)."""
        codes = self.bins_.transform(matrix)
        curves = self.curves_[:, np.arange(matrix.shape[1])[:, None], codes[: matrix.shape[1]]]
        return np.array(
            [
                curves.sum(axis=1, dtype=np.float64),
                *(tables.logits(codes) for tables in self.tables_),
            ]
        )

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        return self._parts(matrix).sum(axis=0).mean(axis=0) + self.bag_bases_.mean()

    def _contributions(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        codes = self.bins_.transform(matrix)
        curves = self.curves_[:, np.arange(matrix.shape[1])[:, None], codes[: matrix.shape[1]]]
        summed = np.ascontiguousarray(curves.sum(axis=0, dtype=np.float64))
        for tables in self.tables_:
            tables.add_contributions(codes, self.bins_.owners, summed)
        return np.full(len(matrix), self.bag_bases_.mean()), summed.T / BAGS

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {"curves": self.curves_, "bag_bases": self.bag_bases_, "gains": self.gains_}
        for prefix, part in [("bins", self.bins_), *enumerate(self.tables_)]:
            arrays |= {f"{prefix}.{name}": array for name, array in asdict(part).items()}
        return {"blend": self.blend_, "tables": len(self.tables_)}, arrays

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        def part(prefix: str) -> Arrays:
            return {
                name.removeprefix(prefix): array
                for name, array in arrays.items()
                if name.startswith(prefix)
            }

        self.blend_, self.bins_ = state["blend"], Bins(**part("bins."))
        self.tables_ = [Tables(**part(f"{place}.")) for place in range(state["tables"])]
        self.curves_, self.bag_bases_ = arrays["curves"], arrays["bag_bases"]
        self.gains_ = arrays["gains"]


def prepare(
    bins: Bins,
    matrix: np.ndarray,
    labels: np.ndarray,
    patients: np.ndarray,
    weights: np.ndarray,
    seed: int,
    pool: Executor,
) -> Training:
    folds = patient_folds(labels, patients, BAGS, seed)
    rates = [
        bins.honest_rates(matrix, labels, patients, weights, folds == bag, seed + bag)
        for bag in range(BAGS)
    ]
    views = np.tile(np.arange(len(bins.owners)), (BAGS, 1))
    views[:, matrix.shape[1] :] += len(rates[0]) * np.arange(1, BAGS + 1)[:, None]
    codes = np.concatenate([bins.transform(matrix), *rates])
    return Training(codes, views, bins.sizes, labels, weights, folds, pool)
