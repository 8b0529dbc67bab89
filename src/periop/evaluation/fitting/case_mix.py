"""How validation data differs from the data that a model was developed on."""

import math

import numpy as np
import polars as pl

from periop.core.disclosure import is_small, shown_percent
from periop.core.exhibits import Exhibit
from periop.dataset.result import Analysis
from periop.evaluation.fitting.packaging import definition_without_sql, months_of
from periop.pipeline.mismatch import mismatches, tally
from periop.pipeline.model import Model
from periop.pipeline.profile import Summary
from periop.pipeline.row_checks import outside_cohort, shares_outside
from periop.study.schema import Study

LARGE_DIFFERENCE = 0.5  # standardized
LARGE_RISE_IN_MISSING = 0.3
_LEVELS_SHOWN = 4
_COLUMNS = {
    "Variable": pl.String,
    "Development": pl.String,
    "Validation": pl.String,
    "Standardized difference": pl.Float64,
    "Missing in development, %": pl.Float64,
    "Missing in validation, %": pl.Float64,
}


def exhibit(model: Model, inputs: pl.DataFrame, labels: pl.DataFrame) -> Exhibit:
    rows = [
        (f"Outcome: {name}", *_shares(model.manifest.outcomes[name].prevalence, label), None, None)
        for name, label in labels.to_dict().items()
    ]
    return Exhibit(
        "case_mix",
        "Development and validation data compared",
        "Mean (SD) or share, for the predictors and the model's most important features. A "
        "standardized difference above 0.1 is usually worth noting. A dash hides a small count.",
        pl.DataFrame(rows + _rows(model, inputs), _COLUMNS, orient="row"),
    )


def warnings(model: Model, study: Study, analysis: Analysis, inputs: pl.DataFrame) -> list[str]:
    manifest, found = model.manifest, []
    moments = analysis.rows["predicted_at"]
    if manifest.period and months_of(analysis):
        first, last = manifest.period
        if inside := moments.dt.date().dt.month_start().is_between(first, last).sum():
            found.append(
                f"The dates overlap with development ({first:%B %Y} to {last:%B %Y}): "
                f"{inside / len(moments):.0%} of these rows fall in it. If they come from the same "
                "hospital, the model may have seen them, and these results are not external."
            )
    else:
        found.append("There are no dates to show whether these rows overlap with development.")
    for name, outcome in study.outcomes.items():
        if (was := manifest.outcomes[name].definition) != definition_without_sql(outcome):
            found.append(f"{name} is defined differently here. In development: {was}")
    outside = outside_cohort(analysis.rows, manifest.cohort)
    found += shares_outside({label: len(rows) for label, rows in outside.items()}, len(moments))
    tallied = tally(model, inputs, analysis.rows)
    found += [text for text, _ in mismatches(model, tallied, analysis.quality)]
    rows = _rows(model, inputs)
    if far := [row[0] for row in rows if abs(row[3] or 0) >= LARGE_DIFFERENCE]:
        found.append(f"The case mix differs widely from development in: {'; '.join(far[:5])}.")
    if gone := [row[0] for row in rows if (row[5] or 0) - row[4] >= 100 * LARGE_RISE_IN_MISSING]:
        found.append(f"Missing far more often than in development: {'; '.join(gone[:5])}.")
    return found


def _rows(model: Model, inputs: pl.DataFrame) -> list[tuple]:
    rows: list[tuple] = []
    for name in model.manifest.input_checks.watched:
        then, column, label = model.manifest.profile[name], inputs[name], model.features[name].label
        missing = round(100 * then.missing, 1), shown_percent(column.null_count(), len(column))
        if then.levels is not None:
            text = column.cast(pl.String).str.to_lowercase()
            rows += [
                (f"{label}: {level}", *_shares(share, text == level.lower()), *missing)
                for level, share in zip(then.levels[:_LEVELS_SHOWN], then.shares, strict=False)
            ]
        elif column.dtype == pl.Boolean and then.mean is not None:
            rows.append((label, *_shares(then.mean, column), *missing))
        else:
            rows.append(
                (label, *_means(then, Summary.of(column, np.arange(len(column)))), *missing)
            )
    return rows


def _shares(then: float, present: pl.Series) -> tuple[str, str | None, float | None]:
    count, total = int(present.sum()), present.count()
    if not total or is_small(count) or is_small(total - count):
        return f"{then:.1%}", None, None
    now = count / total
    difference = _standardized(now - then, then * (1 - then), now * (1 - now))
    return f"{then:.1%}", f"{now:.1%}", difference


def _means(then: Summary, now: Summary) -> tuple[str | None, str | None, float | None]:
    old, new = (None if s.mean is None else f"{s.mean:.3g} ({s.sd:.3g})" for s in (then, now))
    if then.mean is None or now.mean is None:
        return old, new, None
    return old, new, _standardized(now.mean - then.mean, (then.sd or 0) ** 2, (now.sd or 0) ** 2)


def _standardized(difference: float, *variances: float) -> float | None:
    return round(difference / math.sqrt(sum(variances) / 2), 2) if any(variances) else None
