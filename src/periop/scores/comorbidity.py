"""The Charlson index, as a comparator and as a function of one patient's codes."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from periop.extract.options import ReadingOptions
from periop.scores.arguments import band
from periop.scores.base import PublishedScore
from periop.task.cut import Known, Lookback
from periop.task.outcomes.base import require_columns, require_table

if TYPE_CHECKING:
    from periop.extract.reading import Extract
    from periop.task.schedules.base import Schedule


class Charlson(PublishedScore):
    kind, title = "charlson", "The Charlson index"
    source = "Charlson et al., J Chronic Dis 1987; codes of Quan et al., Med Care 2005"
    tables = ("diagnoses",)

    weights: Literal[1987, 2011] = 1987
    age_points: bool = False

    def _check_inputs(self, extract: "Extract", schedule: "Schedule") -> None:
        require_table(extract, "diagnoses", self.title)
        require_columns(extract.cases, ["age"] * self.age_points, self.title)

    def _inputs_in_words(self) -> str:
        return (
            f"From the diagnoses known by the moment, with the {self.weights} weights and "
            f"{'with' if self.age_points else 'no'} age points. Missing where none is known."
        )

    def _compute(self, known: Known, rows: pl.DataFrame) -> np.ndarray:
        from periop.features.diagnoses import Diagnoses

        indices = Diagnoses(indices=("charlson",), conditions=False).compute(known)
        index = indices["charlson" if self.weights == 1987 else "charlson_2011"].to_numpy()
        if not self.age_points:
            return index
        return index + band(known.numbers("age"), (50, 60, 70, 80), range(5), edge_goes_up=True)


def charlson(
    codes: Iterable[str], *, weights: Literal[1987, 2011] = 1987, age: float | None = None
) -> float:
    """One patient's Charlson index, from ICD-9 or ICD-10 codes.

    Args:
        codes: The patient's diagnoses, with or without their dots.
        weights: The year of the weights: Charlson's of 1987, or Quan's of 2011.
        age: In years. If it is given, the points for age are added.

    Example:
        >>> periop.scores.charlson(["I50.0", "C78.7"], age=72)
        10.0
    """
    from periop.extract.reading import read_records
    from periop.task.schedules.moments import Moment

    listed = pl.Series([codes] if isinstance(codes, str) else list(codes), dtype=pl.String)
    frames = {
        "cases": pl.DataFrame({"case_id": "1", "patient_id": "1", "age": age}),
        "diagnoses": pl.DataFrame({"patient_id": ["1"] * len(listed), "code": listed}),
    }
    records, _ = read_records(frames, ReadingOptions())
    rows = Moment().rows(records)
    known = Known(records, rows, Lookback(undated_diagnoses=True))
    score = Charlson(weights=weights, age_points=age is not None).score(known, rows)["score"]
    return float(score.to_numpy()[0])
