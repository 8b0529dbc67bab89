"""The default model's members, how they are blended, and how the blend answers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np

from periop.core.parallel import threads
from periop.models.base import Arrays, RiskModel
from periop.models.calibration import fit_blend
from periop.models.default.additive import Curves, fit_additive
from periop.models.default.bins import Bins
from periop.models.default.boosting import Style, boost
from periop.models.default.symmetric_trees import SymmetricTrees
from periop.models.default.training import BAGS, Training
from periop.models.default.uncertainty import Uncertainty

STYLES = {
    "randomized": Style(head_start=0.5, depth=5, thresholds=1, columns=2.5, focus=0.65, rate=0.04),
    "greedy": Style(head_start=0.0, depth=6, thresholds=48, columns=2.0, focus=0.5, rate=0.06),
}
_BACKGROUND_ROWS = 5000
_ROWS_A_JOB = 8192


class DefaultModel(RiskModel):
    """Needs no tuning. Its logit is a sum of parts, so its SHAP values are exact.

    Args:
        random_state: The seed of its inner folds and its trees.

    Example:
        >>> import numpy as np, polars as pl
        >>> from periop.models.default import DefaultModel
        >>> random = np.random.default_rng(0)
        >>> age = random.integers(20, 90, 300)
        >>> died = random.random(300) < (age / 110) ** 3
        >>> model = DefaultModel().fit(pl.DataFrame({"age": age}), died)
        >>> young, old = model.predict_proba(pl.DataFrame({"age": [30, 85]}))[:, 1]
        >>> bool(young < 0.1 < old)
        True
    """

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
        matrix = self._encoded(X)
        return self.uncertainty_.range(self._in_blocks(self._bag_logits, matrix))

    def _fit(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        level_counts, seed = self.encoder_.level_counts, self.random_state
        self.bins_ = Bins.fit(matrix, level_counts, labels, weights)
        with ThreadPoolExecutor(threads()) as pool:
            training = Training.of(self.bins_, matrix, labels, patients, weights, seed, pool)
            curves, additive_logits = fit_additive(training, matrix, level_counts > 0)
            # Every member is a base for each bag, plus a share of the curves, plus its trees.
            bases, boosted = [np.full(BAGS, training.base_logit)], []
            for place, style in enumerate(STYLES.values()):
                start = style.head_start * (additive_logits - training.base_logit)
                bases.append(training.base_logit + training.shifts(training.base_logit + start))
                boosted.append(boost(training, style, seed + place, bases[-1][:, None] + start))
        held_out = np.array(
            [training.held_out(additive_logits), *(member.held_out_logits for member in boosted)]
        )
        intercept, slopes = fit_blend(held_out, labels, weights)
        self.held_out_logits_ = intercept + np.einsum("m,mr->r", slopes, held_out)
        self.uncertainty_ = Uncertainty.of(self.held_out_logits_, labels, patients)
        self.blend_ = dict(zip(["additive", *STYLES], slopes.tolist(), strict=True))

        owners, stride = self.bins_.owners, -(-len(labels) // _BACKGROUND_ROWS)
        background = np.ascontiguousarray(training.codes[: len(owners), ::stride])
        curve_slope = slopes @ [1, *(style.head_start for style in STYLES.values())]
        self.curves_, means = curves.centered(curve_slope, background)
        self.bag_bases_ = intercept + slopes @ bases + means
        self.trees_, self.gains_ = [], np.zeros(matrix.shape[1])
        for slope, member in zip(slopes[1:], boosted, strict=True):
            if slope > 0:
                values = slope * member.values
                trees, means = SymmetricTrees.explained(
                    member.questions, values, owners, background
                )
                self.trees_.append(trees)
                self.bag_bases_ += means
                self.gains_ += slope * np.bincount(owners, member.gains)

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        return self._in_blocks(self._bag_logits, matrix).mean(axis=1)

    def _contributions(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.full(len(matrix), self.bag_bases_.mean()), self._in_blocks(self._shap, matrix)

    def _in_blocks(self, job: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray) -> np.ndarray:
        if len(matrix) <= _ROWS_A_JOB:
            return job(matrix)
        blocks = np.split(matrix, range(_ROWS_A_JOB, len(matrix), _ROWS_A_JOB))
        with ThreadPoolExecutor(threads()) as pool:
            return np.concatenate(list(pool.map(job, blocks)))

    def _bag_logits(self, matrix: np.ndarray) -> np.ndarray:
        """(rows, bags)"""
        codes = self.bins_.transform(matrix)
        logits = self.curves_.logits(codes)
        for trees in self.trees_:
            logits += trees.logits(codes)
        return logits.T + self.bag_bases_

    def _shap(self, matrix: np.ndarray) -> np.ndarray:
        codes = self.bins_.transform(matrix)
        summed = self.curves_.contributions(codes)
        for trees in self.trees_:
            trees.add_contributions(codes, self.bins_.owners, summed)
        return summed.T / len(self.bag_bases_)

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {"bag_bases": self.bag_bases_, "gains": self.gains_}
        parts: list[Any] = [
            ("bins", self.bins_),
            ("curves", self.curves_),
            *enumerate(self.trees_),
        ]
        for prefix, part in parts:
            arrays |= {f"{prefix}.{name}": array for name, array in asdict(part).items()}
        state = {
            "blend": self.blend_,
            "doubt": asdict(self.uncertainty_),
            "tables": len(self.trees_),
        }
        return state, arrays

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        def part(prefix: str) -> Arrays:
            return {
                name.removeprefix(prefix): array
                for name, array in arrays.items()
                if name.startswith(prefix)
            }

        self.blend_, self.uncertainty_ = state["blend"], Uncertainty(**state["doubt"])
        self.bag_bases_, self.gains_ = arrays["bag_bases"], arrays["gains"]
        self.bins_, self.curves_ = Bins(**part("bins.")), Curves(**part("curves."))
        self.trees_ = [SymmetricTrees(**part(f"{place}.")) for place in range(state["tables"])]
