"""A deployable model: from canonical records to risks, by the path that training took."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from periop.core.options import parse_options
from periop.extract.cleaning import body
from periop.extract.cleaning.missing_codes import LARGE, NEGATIVE
from periop.extract.columns import CANONICAL, find_column, loose
from periop.extract.options import ReadingOptions
from periop.extract.records import Records
from periop.extract.sql import columns_in
from periop.features.base import Feature
from periop.models.fitted import FittedModel
from periop.pipeline.derived import NotGiven
from periop.pipeline.manifest import Manifest
from periop.pipeline.row_checks import outside_cohort
from periop.pipeline.steps import step_features, step_inputs

MAIN_FACTORS = 5
FACTORS = pl.List(pl.Struct({"feature": pl.String, "text": pl.String, "log_odds": pl.Float64}))


@dataclass(frozen=True)
class Model:
    """A saved model, as `periop.load_model` gives it. Pass it to `periop.predict`.

    Attributes:
        manifest: What it says of itself: its outcomes, inputs, cohort and development data.
        fitted: The estimators.
        version: A hash of the saved files.
    """

    manifest: Manifest
    fitted: FittedModel
    version: str = ""

    @cached_property
    def features(self) -> dict[str, Feature]:
        plan, derive = self.manifest.plan, self.manifest.derive
        features = {f.name: f for f in plan.features() + step_features(plan, self.manifest.steps)}
        # A weight or height that may have been given in another unit says which one it is in now.
        for name in plan.predictors:
            if (quantity := loose(name)) in body.QUANTITIES:
                stated = body.stated_unit(quantity, name, self.reading)
                is_changed = name in derive.columns or name in derive.converted
                if stated or is_changed or quantity in derive.bare_units:
                    unit = derive.unit_after(name, stated) or features[name].unit
                    features[name] = replace(features[name], unit=unit)
        return features

    @cached_property
    def reading(self) -> ReadingOptions:
        """How the development data was named, typed and measured."""
        reading = parse_options(ReadingOptions, self.manifest.reading)
        # One new case cannot show what is a code for missing, but the training values can.
        profile, missing = self.manifest.profile, dict(reading.missing)
        summaries = [(name, profile.get(name)) for name in self.manifest.plan.predictors]
        for name, then in (*summaries, *self.manifest.derive.raw.items()):
            if not then or then.low is None or then.high is None or missing.get(name) == []:
                continue
            if then.low < max(NEGATIVE) / 2 or then.high > min(LARGE) / 2:
                missing.setdefault(name, [])
            elif then.high < 999 / 6:
                missing[name] = [*missing.get(name, []), "999"]
        return reading.model_copy(update={"missing": missing})

    @cached_property
    def case_columns(self) -> set[str]:
        """The columns of cases that features draw on."""
        return self.manifest.plan.case_columns

    @cached_property
    def readable_columns(self) -> list[str]:
        """The columns of cases that can change a risk or a warning, besides periop's own."""
        manifest = self.manifest
        checked = sorted(set().union(*map(columns_in, manifest.cohort.values())))
        derived = [*manifest.derive.columns, *manifest.derive.raw]
        return list(dict.fromkeys([*manifest.plan.readable_columns, *derived, *checked]))

    @cached_property
    def _loose_names(self) -> set[str]:
        return {*CANONICAL["cases"], *map(loose, self.readable_columns)}

    def reads(self, column: str) -> bool:
        """Whether it has a use for this column of cases, however that is spelled."""
        return loose(column) in self._loose_names

    def check_columns(self, given: Collection[str], needed: Iterable[str]) -> None:
        """Stop unless cases, once derived, has each `needed` column."""
        if absent := [name for name in needed if find_column(name, given) is None]:
            name, *others = absent
            sources = " and ".join(f"'{each}'" for each in self.manifest.derive.sources(name))
            instead = f" Or give {sources}, from which it is derived." * (sources != f"'{name}'")
            raise NotGiven(
                f"cases has no column '{name}', which the model needs. Give it, as null if it is "
                f"unknown.{instead}" + f" Also absent: {', '.join(others)}." * bool(others)
            )

    def check_tables(self, given: Collection[str]) -> None:
        """Stop unless each table that it uses is among those `given`."""
        if absent := sorted(self.manifest.plan.tables - set(given)):
            raise NotGiven(
                f"The model uses the table '{absent[0]}', which is not there. Give it, even if it "
                "is empty."
            )

    def inputs(self, records: Records, rows: pl.DataFrame) -> pl.DataFrame:
        """The model's inputs for `rows`, which are some of `manifest.plan.rows(records)`."""
        plan = self.manifest.plan
        known = plan.known(records, rows)
        return self.with_steps(plan.inputs(known), plan.collect(known), rows["prediction_id"])

    def with_steps(
        self, inputs: pl.DataFrame, collected: dict[str, pl.DataFrame], keys: pl.Series
    ) -> pl.DataFrame:
        """`inputs` with the features of the fitted steps, for these `prediction_id`s."""
        learned = step_inputs(self.manifest.plan, self.manifest.steps, collected, keys)
        return inputs.hstack(learned) if learned.width else inputs

    def score(self, rows: pl.DataFrame, inputs: pl.DataFrame, explain: bool) -> pl.DataFrame:
        """The keys, outcome, risk, flagged and warnings, one outcome after another.

        `explain` adds low, high and factors.
        """
        manifest = self.manifest
        outside = outside_cohort(rows, manifest.cohort)
        warnings = manifest.input_checks.warnings(inputs, manifest.profile, self.features, outside)
        frames = []
        for outcome, risk in self.fitted.predict(inputs).items():
            threshold = manifest.outcomes[outcome].threshold
            columns = {
                "case_id": rows["case_id"],
                "patient_id": rows["patient_id"],
                "predicted_at": rows["predicted_at"],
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
        predict = self.fitted.target(outcome).predict
        low, high = map(predict, ends) if ends else np.full((2, inputs.height), np.nan)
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
