"""A run's held-out predictions, arranged so that every statistic of them is paired."""

import polars as pl

from periop.evaluation.bootstrap import Resamples, with_patient_numbers
from periop.evaluation.description import variables
from periop.evaluation.evidence import Evidence


class PooledPredictions:
    """The predictions by outcome and model, in one order of cases, under one set of resamples."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.seed = evidence, evidence.study.seed
        rows = evidence.analysis.rows.select("prediction_id", "patient_id").with_row_index("row")
        tested = rows.join(evidence.predictions, "prediction_id", "semi", maintain_order="left")
        self._cases = with_patient_numbers(tested).drop("patient_id")
        self.resamples = Resamples(self._cases["patient"].n_unique(), self.seed)
        self.cross_validated = evidence.kind == "development" and len(evidence.splits) > 1
        frames = [evidence.predictions, evidence.added_value]
        every = pl.concat([frame for frame in frames if frame is not None], how="diagonal_relaxed")
        every = every.join(self._cases, "prediction_id").sort("row", "repeat")
        self.variables = variables(evidence.analysis)
        self._none = every.clear()
        self._frames = every.partition_by("outcome", "model", as_dict=True)

    def frame(self, outcome: str, model: str) -> pl.DataFrame:
        return self._frames.get((outcome, model), self._none)

    def with_unlabeled(self, outcome: str, model: str) -> pl.DataFrame:
        columns = ["prediction_id", "patient_id", "outcome", "risk", "score"]
        labeled = self.frame(outcome, model).filter(repeat=0).select(*columns, "label")
        unlabeled = self.evidence.unlabeled.filter(outcome=outcome, model=model).select(columns)
        return pl.concat([labeled, unlabeled], how="diagonal_relaxed")
