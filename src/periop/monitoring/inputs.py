"""Drift in the predictors and the most important features, and in how often they are missing."""

import numpy as np
import polars as pl
from scipy.special import chdtrc, ndtr

from periop.core.disclosure import shown_percent
from periop.core.exhibits import Exhibit
from periop.monitoring.notices import SURE_AMONG_MANY, Action, Checked, Notice, share_change
from periop.monitoring.observing import Observed
from periop.monitoring.periods import FEWEST_SHOWN_PATIENTS, Period, shown_months
from periop.pipeline.model import Model
from periop.pipeline.profile import Summary, as_numbers

NOTABLE_DRIFT, LARGE_DRIFT = 0.1, 0.25  # the customary limits for the population stability index
CHANGE_IN_MISSING = 0.15
_DRAWN = 4
_COLUMNS = pl.Schema(
    {"Variable": pl.String, "Month": pl.String, "Drift": pl.Float64, "Missing, %": pl.Float64}
)


def stability_index(
    then: Summary, column: pl.Series, patients: float, patients_then: float
) -> tuple[float, float]:
    """The population stability index, less what chance alone adds to it; and its p-value."""
    recorded = patients * column.count() / len(column)
    recorded_then = patients_then * (1 - then.missing)
    if not then.shares or min(recorded, recorded_then) < FEWEST_SHOWN_PATIENTS:
        return np.nan, 1.0
    old, new = np.array(then.shares), then.counts(column) / column.count()
    used = (old > 0) | (new > 0)
    # Half a patient in each bin, on the smaller side's scale, keeps an empty bin finite.
    floor = 0.5 / min(recorded, recorded_then)
    old, new = ((each[used] + floor) / (1 + floor * used.sum()) for each in (old, new))
    index, noise = float((new - old) @ np.log(new / old)), 1 / recorded + 1 / recorded_then
    freedom = max(int(used.sum()) - 1, 1)
    return max(index - freedom * noise, 0.0), float(chdtrc(freedom, index / noise))


def check_inputs(model: Model, observed: Observed, recent: Period) -> Checked:
    inside = recent.holds(observed.rows["month"])
    patients = observed.rows["patient_id"].filter(inside).n_unique()
    # One patient's rows are alike, so it is patients that set the precision.
    patients_then = round(model.manifest.rows * patients / inside.sum()) or 1
    notices, drifts, changes = [], {}, {}
    action: Action | None
    for column in observed.inputs.filter(inside):
        then, label = model.manifest.profile[column.name], model.features[column.name].label
        drift, p_value = stability_index(then, column, patients, patients_then)
        if drift >= NOTABLE_DRIFT and p_value < 2 * ndtr(-SURE_AMONG_MANY):
            size = f"stability index {drift:.2f}{_means(then, column)}"
            action = "Validate again" if drift >= LARGE_DRIFT else None
            notices.append(Notice("drift", column.name, f"{label} has drifted ({size}).", action))
        missing = column.null_count() / len(column)
        change = share_change(missing, patients, then.missing, patients_then)
        if abs(missing - then.missing) >= CHANGE_IN_MISSING and abs(change) >= SURE_AMONG_MANY:
            text = f"{label} is missing for {missing:.0%}, against {then.missing:.0%} before."
            action = "Check the data" if change > 0 else "Validate again"
            notices.append(Notice("missing", column.name, text, action))
        drifts[label], changes[label] = np.nan_to_num(drift), abs(missing - then.missing)
    table = _by_month(model, observed, patients_then)
    return Checked(
        "Inputs",
        notices,
        [
            Exhibit(
                "drift", "Drift by month",
                "The population stability index against development, less what chance adds, for "
                f"the variables that moved most. {NOTABLE_DRIFT} is notable, {LARGE_DRIFT} large, "
                "if it lasts: a month of few patients can reach either by chance.",
                _largest(table, drifts).drop("Missing, %"), "line", "Month", "Drift", "Variable",
            ),
            Exhibit(
                "missing", "Missing values by month", "For the variables that moved most.",
                _largest(table, changes).drop("Drift"), "line", "Month", "Missing, %", "Variable",
            ),
            Exhibit(
                "inputs", "Every watched variable by month",
                "The predictors and the most important features. A dash hides a small count.",
                table,
            ),
        ],
    )  # fmt: skip


def _means(then: Summary, column: pl.Series) -> str:
    if then.mean is None:
        return ""
    return f"; mean {np.nanmean(as_numbers(column)):.3g}, was {then.mean:.3g}"


def _by_month(model: Model, observed: Observed, patients_then: int) -> pl.DataFrame:
    rows = []
    for month, places, patients in shown_months(observed.rows):
        for column in observed.inputs[places]:
            then = model.manifest.profile[column.name]
            rows.append(
                (
                    model.features[column.name].label,
                    month,
                    round(stability_index(then, column, patients, patients_then)[0], 3),
                    shown_percent(column.null_count(), len(column)),
                )
            )
    return pl.DataFrame(rows, _COLUMNS, orient="row").fill_nan(None)


def _largest(table: pl.DataFrame, sizes: dict[str, float]) -> pl.DataFrame:
    labels = sorted(sizes, key=lambda label: -sizes[label])[:_DRAWN]
    return table.filter(pl.col("Variable").is_in(labels))
