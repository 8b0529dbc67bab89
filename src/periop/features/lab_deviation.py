"""How far results lie from their tests' usual values, for any number of tests and no mapping.

A result's standard deviation level (SDL) is its distance from its test's mean, in SDs. The means
and SDs, the value summary list, come from training rows without their boxplot outliers.
"""

from typing import ClassVar

import numpy as np
import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.core.exhibits import Exhibit
from periop.features.base import Feature, State, Step
from periop.features.wording import analyte_words
from periop.task.arrays import floats, positions, ranges
from periop.task.cut import Known

_LEVELS = (2, 3)
_WHISKER = 1.5  # interquartile ranges
_SUMMARY = pl.Schema(
    {"test": pl.String, "mean": pl.Float64, "sd": pl.Float64, "patients": pl.Int64}
)


class LabDeviation(Step):
    """For a lab day, every result so far that day; for a case, the latest result of each test."""

    name: ClassVar[str] = "lab_deviation"
    tables: ClassVar[tuple[str, ...]] = ("labs",)

    def collect(self, known: Known) -> pl.DataFrame:
        # A list for each row: repeating its identifier would outweigh millions of results.
        if known.schedule.by_day:
            day = known.results_of_the_day()
            index, row = ranges(day.first, day.stop)
            results = day.labs[index, ["test", "value"]].with_columns(row=row)
        else:
            results = known.latest_results("value")
        lists = (
            results.drop_nulls("value").group_by("row", maintain_order=True).agg("test", "value")
        )
        return lists.drop("row").insert_column(0, known.rows["prediction_id"].gather(lists["row"]))

    def fit(self, collected: pl.DataFrame, training: pl.DataFrame, seed: int) -> State:
        patients = training.select("prediction_id", patient=pl.col("patient_id").rank("dense"))
        own = collected.join(patients, "prediction_id", maintain_order="left")
        results = own.drop("prediction_id").explode("test", "value")
        summaries = [
            (test, *summary)
            for (test,), each in results.partition_by("test", as_dict=True).items()
            if (summary := _summary(floats(each["value"]), each["patient"].to_numpy()))
        ]
        return pl.DataFrame(sorted(summaries), _SUMMARY, orient="row").to_dict(as_series=False)

    def apply(self, state: State, collected: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
        results = collected.drop("prediction_id").explode("test", "value")
        test = positions(results["test"], state["test"])
        owner = positions(collected["prediction_id"], ids)
        row = np.repeat(owner, collected["value"].list.len().to_numpy())
        used = (test >= 0) & (row >= 0)
        test, row = test[used], row[used]
        level = np.abs(floats(results["value"])[used] - np.array(state["mean"])[test])
        level /= np.array(state["sd"])[test]

        def total(weights: np.ndarray | None) -> np.ndarray:
            return np.bincount(row, weights, len(ids))

        scored = total(None)
        counts = [total(level >= limit) for limit in _LEVELS]
        shares = [each / np.maximum(scored, 1) for each in (*counts, total(level))]
        return pl.DataFrame(
            pl.Series(feature.name, np.where(scored, values, np.nan), nan_to_null=True)
            for feature, values in zip(self.features(state), counts + shares, strict=True)
        )

    def features(self, state: State) -> list[Feature]:
        described = [
            *((f"sdl_count_over_{n}", f"Results {n} SD or more from usual", "") for n in _LEVELS),
            *(
                (f"sdl_rate_over_{n}", f"Share of results {n} SD or more from usual", "")
                for n in _LEVELS
            ),
            ("sdl_mean", "Mean distance of results from usual", "SD"),
        ]
        return [Feature(*each, self.name) for each in described]

    def exhibits(
        self, state: State, collected: pl.DataFrame, rows: pl.DataFrame, labels: pl.DataFrame
    ) -> list[Exhibit]:
        summary = pl.DataFrame(state, _SUMMARY).sort("patients", "test", descending=[True, False])
        units = [analyte_words(test)[1] or "as given" for test in summary["test"]]
        table = summary.select(
            Test="test",
            Unit=pl.Series(units, dtype=pl.String),
            Mean="mean",
            SD="sd",
            Patients="patients",
        )
        caption = (
            "Each test's usual values in the saved model's training rows, without results more "
            f"than {_WHISKER:g} interquartile ranges outside the quartiles. A test is left out, "
            f"and its results add to no SDL, if those values are of under {SMALLEST_SHOWN_COUNT} "
            "patients or do not vary. Retraining refreshes the list."
        )
        return [Exhibit("value_summary_list", "Value summary list", caption, table)]


def _summary(values: np.ndarray, patients: np.ndarray) -> tuple[float, float, int] | None:
    """Mean, SD and patients; None where they would describe individuals or scale nothing."""
    low, high = np.quantile(values, [0.25, 0.75])
    reach = _WHISKER * (high - low)
    usual = (values >= low - reach) & (values <= high + reach)
    kept, count = np.sort(values[usual]), len(np.unique(patients[usual]))
    if count < SMALLEST_SHOWN_COUNT or kept[0] == kept[-1]:
        return None
    return float(kept.mean()), float(kept.std(ddof=1)), count
