"""A deployable model: from canonical records to risks, by the path that training took."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import expit

from periop.core.errors import InputError
from periop.core.options import parse_options
from periop.extract.cleaning.missing_codes import LARGE, NEGATIVE
from periop.extract.options import ReadingOptions
from periop.extract.records import Records
from periop.features.base import Feature
from periop.models.fitted import FittedModel
from periop.pipeline.manifest import Manifest
from periop.pipeline.steps import step_features, step_inputs

MAIN_FACTORS = 5
FACTORS = pl.List(pl.Struct({"feature": pl.String, "text": pl.String, "log_odds": pl.Float64}))


@dataclass(frozen=True)
class Model:
    """`version` is a hash of the saved files."""

    manifest: Manifest
    fitted: FittedModel
    version: str = ""

    @cached_property
    def features(self) -> dict[str, Feature]:
        plan = self.manifest.plan
        return {f.name: f for f in plan.features() + step_features(plan, self.manifest.steps)}

    @cached_property
    def reading(self) -> ReadingOptions:
        """How the development data was named, typed and measured."""
        reading = parse_options(ReadingOptions, self.manifest.reading)
        # Where training had values as far out as the usual codes for missing, those are values.
        far_reaching: dict[str, list[str]] = {
            name: []
            for name in self.manifest.plan.predictors
            if (then := self.manifest.profile.get(name)) and then.levels is None
            if (then.low or 0) < max(NEGATIVE) / 2 or (then.high or 0) > min(LARGE) / 2
        }
        return reading.model_copy(update={"missing": far_reaching | reading.missing})

    def check_tables(self, given: Collection[str]) -> None:
        if absent := sorted(self.manifest.plan.tables - set(given)):
            raise InputError(
                f"The model uses the table '{absent[0]}', which is not there. Give it, even if it "
                "is empty."
            )

    def inputs(self, records: Records, rows: pl.DataFrame) -> pl.DataFrame:
        """The model's inputs for `rows`, which are some of `manifest.plan.rows(records)`."""
        plan = self.manifest.plan
        known = plan.known(records, rows)
        return self.with_steps(plan.inputs(known), plan.collect(known), rows["prediction_id"])

    def with_steps(
        self, inputs: pl.DataFrame, collected: dict[str, pl.DataFrame], case_ids: pl.Series
    ) -> pl.DataFrame:
        learned = step_inputs(self.manifest.plan, self.manifest.steps, collected, case_ids)
        return inputs.hstack(learned) if learned.width else inputs

    def predict(self, records: Records, explain: bool = False) -> pl.DataFrame:
        """Score every case in the records; see `score`."""
        self.check_tables([name for name, table in vars(records).items() if table is not None])
        rows = self.manifest.plan.rows(records)
        return self.score(rows, self.inputs(records, rows), explain)

    def score(self, rows: pl.DataFrame, inputs: pl.DataFrame, explain: bool) -> pl.DataFrame:
        """case_id, patient_id, outcome, risk, flagged and warnings, one outcome after another.

        `explain` adds low, high and factors.
        """
        manifest = self.manifest
        warnings = manifest.familiarity.warnings(inputs, manifest.profile, self.features)
        frames = []
        for outcome, logits in self.fitted.logits(inputs).items():
            risk, threshold = expit(logits), manifest.outcomes[outcome].threshold
            columns = {
                "case_id": rows["case_id"],
                "patient_id": rows["patient_id"],
                "outcome": pl.Series([outcome]).new_from_index(0, rows.height),
                "risk": risk,
                "flagged": risk >= (np.inf if threshold is None else threshold),
                "warnings": warnings,
            }
            frames.append(
                pl.DataFrame(columns | (self._explained(inputs, outcome) if explain else {}))
            )
        return frames[0] if len(frames) == 1 else pl.concat(frames)

    def _explained(self, inputs: pl.DataFrame, outcome: str) -> dict[str, pl.Series]:
        ends = self.fitted.logit_range(inputs, outcome) if inputs.height else None
        low, high = expit(ends) if ends else np.full((2, inputs.height), np.nan)
        values = self.fitted.contributions(inputs, outcome)[1]
        main = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :MAIN_FACTORS]
        used = {place: inputs.to_series(place) for place in np.unique(main).tolist()}
        factors = [
            [
                {
                    "feature": used[place].name,
                    "text": self.features[used[place].name].phrase(used[place][row]),
                    "log_odds": values[row, place],
                }
                for place in places
                if values[row, place]
            ]
            for row, places in enumerate(main.tolist())
        ]
        return {
            "low": pl.Series(low, nan_to_null=True),
            "high": pl.Series(high, nan_to_null=True),
            "factors": pl.Series(factors, dtype=FACTORS),
        }
