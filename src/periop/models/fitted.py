"""A model entry after fitting: its prepared columns, and a calibrated estimator per outcome."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from periop.core.errors import InputError
from periop.core.exhibits import Exhibit
from periop.models.preparation.columns import ColumnStep, Transform
from periop.models.preparation.registry import dump_step, parse_step
from periop.models.registry import kind_named
from periop.task.targets.base import Target
from periop.task.targets.binary import BINARY
from periop.task.targets.registry import TARGETS

if TYPE_CHECKING:
    from periop.models.base import RiskModel


@dataclass(frozen=True)
class Head:
    """An outcome's score is `intercept + slope *` one output of one estimator."""

    estimator: int
    output: int = 0
    intercept: float = 0.0
    slope: float = 1.0
    target: str = BINARY.kind

    def pick(self, outputs: np.ndarray, axes: int = 1) -> np.ndarray:
        """This outcome's part, from an estimator that adds a last axis if it serves several."""
        return outputs[..., self.output] if outputs.ndim > axes else outputs

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * self.pick(outputs)


@dataclass
class FittedModel:
    """`inner_logits` are calibrated logits of training rows, from fits that did not see them."""

    kind: str
    columns: list[str]
    transforms: list[tuple[ColumnStep, Transform]]
    estimators: "list[RiskModel]"
    heads: dict[str, Head]
    inner_logits: dict[str, np.ndarray] = field(default_factory=dict)
    fitting_exhibits: dict[str, list[Exhibit]] = field(default_factory=dict)

    @property
    def outcomes(self) -> list[str]:
        return list(self.heads)

    @property
    def exact(self) -> bool:
        """Whether contributions are exact. Sampled ones take a prediction per feature and draw."""
        return self.estimators[0].exact_contributions

    def estimator(self, outcome: str) -> "RiskModel":
        return self.estimators[self.heads[outcome].estimator]

    def target(self, outcome: str) -> Target:
        return TARGETS[self.heads[outcome].target]

    def predict(self, X: pl.DataFrame) -> dict[str, np.ndarray]:
        """By outcome, what its target predicts: for yes or no, a risk."""
        return {name: self.target(name).predict(each) for name, each in self.logits(X).items()}

    def logits(self, X: pl.DataFrame) -> dict[str, np.ndarray]:
        if not X.height:
            return {outcome: np.empty(0) for outcome in self.heads}
        prepared = self._prepared(X)
        outputs = [estimator.decision_function(prepared) for estimator in self.estimators]
        return {name: head.logits(outputs[head.estimator]) for name, head in self.heads.items()}

    def contributions(self, X: pl.DataFrame, outcome: str) -> tuple[np.ndarray, np.ndarray]:
        """SHAP base values, and values for each of X's columns: 0 for those not used."""
        values = np.zeros(X.shape)
        if not X.height:
            return np.empty(0), values
        head, prepared = self.heads[outcome], self._prepared(X)
        base, used = self.estimator(outcome).contributions(prepared)
        position = {name: index for index, name in enumerate(X.columns)}
        values[:, [position[name] for name in prepared.columns]] = head.slope * head.pick(used, 2)
        return head.logits(base), values

    def logit_range(self, X: pl.DataFrame, outcome: str) -> tuple[np.ndarray, np.ndarray] | None:
        ends = self.estimator(outcome).logit_range(self._prepared(X))
        head = self.heads[outcome]
        return None if ends is None else (head.logits(ends[0]), head.logits(ends[1]))

    def exhibits(self, outcome: str) -> list[Exhibit]:
        return [*self.estimator(outcome).exhibits(), *self.fitting_exhibits.get(outcome, [])]

    def gain(self, outcome: str) -> dict[str, float] | None:
        return self.estimator(outcome).gain()

    @cached_property
    def why_not_saved(self) -> str | None:
        return next(filter(None, (each.why_not_saved() for each in self.estimators)), None)

    def save(self, folder: Path) -> None:
        if not kind_named(self.kind).deployable:
            raise InputError(f"The model '{self.kind}' is for comparison only and cannot be saved.")
        if self.why_not_saved:
            raise InputError(f"The model cannot be saved, because {self.why_not_saved}.")
        folder.mkdir(parents=True, exist_ok=True)
        document = {
            "kind": self.kind,
            "columns": self.columns,
            "steps": [dump_step(step) for step, _ in self.transforms],
            "estimators": len(self.estimators),
            "heads": {outcome: vars(head) for outcome, head in self.heads.items()},
        }
        (folder / "fitted.json").write_text(json.dumps(document, indent=1))
        for number, (_, transform) in enumerate(self.transforms):
            (folder / f"step{number}").mkdir(exist_ok=True)
            transform.save(folder / f"step{number}")
        for number, estimator in enumerate(self.estimators):
            estimator.save(folder / f"estimator{number}")

    @classmethod
    def load(cls, folder: Path) -> Self:
        document = json.loads((folder / "fitted.json").read_text())
        steps: list[Any] = [parse_step(step) for step in document["steps"]]
        load = kind_named(document["kind"]).estimator().load
        return cls(
            document["kind"],
            document["columns"],
            [(step, step.load(folder / f"step{number}")) for number, step in enumerate(steps)],
            [load(folder / f"estimator{number}") for number in range(document["estimators"])],
            {outcome: Head(**head) for outcome, head in document["heads"].items()},
        )

    def _prepared(self, X: pl.DataFrame) -> pl.DataFrame:
        if X.columns != self.columns:
            given = set(X.columns)
            if absent := [name for name in self.columns if name not in given]:
                raise InputError(f"The column '{absent[0]}' is missing, and the model needs it.")
            X = X[:, self.columns]
        for _, transform in self.transforms:
            X = transform.apply(X)
        return X
