"""What every kind of answer has. Code that fits, measures or reports asks this, not the labels."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import polars as pl


class Target(ABC):
    """The kind of answer that an outcome asks for, such as yes or no. It is `outcome.target`.

    A model gives a *score* on a scale where effects add up, and the target turns it into a
    *prediction*. In an array of labels, NaN is unknown.

    What needs a higher layer is looked up there by `kind`, in one table each: calibration in
    `models/targets.py`, metrics in `evaluation/targets.py`, and the report's sections in
    `report/sections/targets.py`.

    Attributes:
        kind: Its name in those tables, in `registry.TARGETS` and in a saved model.
        columns: The columns that hold a label, with their types. `label` is null where unknown.
        scale: What its scores are, to complete "Effect on the ...".
    """

    kind: ClassVar[str]
    columns: ClassVar[pl.Schema]
    scale: ClassVar[str]

    @abstractmethod
    def checked(self, labels: pl.DataFrame) -> pl.DataFrame:
        """The labels with `columns` in their types. Nothing later checks them again.

        Args:
            labels: What `Outcome.label` returned.

        Raises:
            InputError: If a value is no answer of this kind.
        """

    @abstractmethod
    def shortage(self, labels: pl.DataFrame) -> str | None:
        """Why no model can learn from a cohort, in words, or None if one can.

        Args:
            labels: The checked labels of the whole cohort.
        """

    @abstractmethod
    def can_fit(self, label: np.ndarray) -> bool:
        """Whether there is anything to learn from some rows, such as those of one fold.

        Args:
            label: Their labels.
        """

    @abstractmethod
    def had_event(self, label: pl.Series) -> pl.Series:
        """The rows that a report counts as events and Table 1 sets apart; null where unknown.

        Args:
            label: Their labels.
        """

    @abstractmethod
    def strata(self, labels: pl.DataFrame) -> np.ndarray:
        """Booleans (rows, strata) for the rows that a random split must spread evenly.

        Args:
            labels: The checked labels of the whole cohort.
        """

    @abstractmethod
    def predict(self, scores: np.ndarray) -> np.ndarray:
        """The link: the prediction for each score.

        Args:
            scores: A model's calibrated scores.
        """

    @abstractmethod
    def scores(self, predictions: np.ndarray) -> np.ndarray:
        """The inverse of `predict`.

        Args:
            predictions: What `predict` gave.
        """

    @abstractmethod
    def losses(self, label: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Each row's loss, whose mean is least for the true predictions.

        Args:
            label: Known labels.
            predictions: One for each label.
        """
