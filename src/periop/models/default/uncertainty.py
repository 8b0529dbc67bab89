"""How far a patient's true logit may lie from the model's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# Chosen on simulated cohorts with known risks; benchmarks/risk_range.py checks them on others.
_JACKKNIFE_SHARE = 0.5
_FLOOR, _A_VARIANCE, _A_SQUARED_DISTANCE = 1.6, 1.3, 0.5


@dataclass(frozen=True)
class Uncertainty:
    """The bags' disagreement shows the noise of a fit, but not the shrinkage that they all share.

    That error is larger with few events, with strong predictors, and far from the typical patient.
    """

    center: float
    floor: float
    growth: float

    @classmethod
    def of(cls, held_out_logits: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> Self:
        events = min(len(np.unique(patients[labels == side])) for side in (0, 1))
        floor = _FLOOR + _A_VARIANCE * float(held_out_logits.var())
        center = float(held_out_logits.mean())
        return cls(center, floor / events**0.5, _A_SQUARED_DISTANCE / events**0.5)

    def range(self, bag_logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends of a 95% range, from logits (rows, bags)."""
        logits = bag_logits.mean(axis=1)
        jackknife = (bag_logits.shape[1] - 1) * bag_logits.var(axis=1)
        shared = self.floor + self.growth * (logits - self.center) ** 2
        margin = 1.96 * np.sqrt(_JACKKNIFE_SHARE * jackknife + shared)
        return logits - margin, logits + margin
