"""Changes in what the hospital's systems send: units, and names that come or go."""

import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.core.exhibits import Exhibit
from periop.monitoring.notices import Checked, Notice
from periop.monitoring.observing import Observed
from periop.monitoring.periods import FEWEST_SHOWN_PATIENTS, Period
from periop.pipeline.mismatch import FAR
from periop.pipeline.model import Model

# In development at most a tenth of values lay beyond a decile, let alone far beyond it.
FAR_SHARE = 0.25
VANISHED_SHARE = 0.05  # of those expected
FEWEST_EXPECTED = 30
NEW_SHARE = 0.05  # of the commonest name
_NOUNS = {"labs": "test", "vitals": "signal", "drugs": "drug"}


def check_feeds(model: Model, observed: Observed, recent: Period) -> Checked:
    faults = [
        Notice("reading", "", str(problem), "Check the data")
        for problem in observed.quality.stopping()
    ]
    units = _unit_changes(model, observed.levels, recent)
    names = [
        notice
        for table in model.manifest.names
        for notice in _name_changes(model, table, observed.names.filter(table=table), recent)
    ]
    return Checked(
        "Units and names",
        faults + units + names,
        [_far_exhibit(model, observed.levels, units), _names_exhibit(observed.names, names)],
    )


def _unit_changes(model: Model, levels: pl.DataFrame, recent: Period) -> list[Notice]:
    found: list[tuple[float, Notice]] = []
    # A change may have begun in any month, and should be caught before it fills the period.
    for first in recent.of(levels)["month"].unique().sort():
        period = Period(first, recent.last) if recent.first else recent
        totals = period.of(levels).drop("month").group_by("feature", maintain_order=True).sum()
        for row in totals.filter(pl.col("patients") >= FEWEST_SHOWN_PATIENTS).iter_rows(named=True):
            name, side = row["feature"], max("far_below", "far_above", key=row.__getitem__)
            share = row[side] / row["recorded"]
            if share < FAR_SHARE or share * row["patients"] < FEWEST_SHOWN_PATIENTS / 2:
                continue
            feature, edges = model.features[name], model.manifest.profile[name].edges
            usual = f"{edges[0]:g} to {edges[-1]:g} {feature.unit}".rstrip()
            text = (
                f"{feature.label} may have changed units: in {period}, {share:.0%} of values lie "
                f"{side.replace('_', ' ')} the usual {usual}."
            )
            excess = row[side] - FAR_SHARE * row["recorded"]  # largest from the month it began
            found.append((excess, Notice("units", name, text, "Check the data")))
    clearest = {each.subject: each for _, each in sorted(found, key=lambda pair: pair[0])}
    return [clearest[name] for name in sorted(clearest)]


def _name_changes(model: Model, table: str, counts: pl.DataFrame, recent: Period) -> list[Notice]:
    noun, then = _NOUNS[table], model.manifest.names[table]
    now = dict(recent.of(counts).group_by("name").agg(pl.col("keys").sum()).iter_rows())
    if not (most := max(now.values(), default=0)):
        text = f"The table {table} has no rows in {recent}."
        return [Notice("vanished", table, text, "Check the data")] if then else []
    found = []
    for name, share in then.items():
        if share * most >= FEWEST_EXPECTED and now.get(name, 0) <= VANISHED_SHARE * share * most:
            used = any(feature.startswith(f"{name}_") for feature in model.manifest.profile)
            text = f"The {noun} '{name}' has all but vanished in {recent}."
            if used:
                text += " The model uses it: if it was renamed, map the new name; else retrain."
            found.append(Notice("vanished", name, text, "Check the data" if used else None))
    return found + [
        Notice("new", name, f"The {noun} '{name}' is new since development; the model ignores it.")
        for name, keys in sorted(now.items())
        if name not in then and keys >= max(NEW_SHARE * most, FEWEST_SHOWN_PATIENTS)
    ]


def _unless_small(count: pl.Expr, shown: pl.Expr) -> pl.Expr:
    return pl.when(~count.is_between(1, SMALLEST_SHOWN_COUNT - 1)).then(shown)


def _far_exhibit(model: Model, levels: pl.DataFrame, notices: list[Notice]) -> Exhibit:
    labels = {each.subject: model.features[each.subject].label for each in notices}
    table = levels.drop_nulls("month").filter(
        pl.col("feature").is_in(list(labels)), pl.col("patients") >= FEWEST_SHOWN_PATIENTS
    )
    far = pl.col("far_below") + pl.col("far_above")
    table = table.sort("month", "feature").select(
        pl.col("feature").replace(labels).alias("Variable"),
        pl.col("month").dt.to_string("%Y-%m").alias("Month"),
        _unless_small(far, (100 * far / pl.col("recorded")).round(1)).alias("Far values, %"),
    )
    caption = f"A value is far when it lies {FAR} times beyond development's outer deciles."
    title = "Likely changes of units"
    return Exhibit("units", title, caption, table, "line", "Month", "Far values, %", "Variable")


def _names_exhibit(counts: pl.DataFrame, notices: list[Notice]) -> Exhibit:
    counts = counts.drop_nulls("month")
    changed = counts.filter(pl.col("name").is_in([each.subject for each in notices]))
    grid = counts[:, ["month"]].unique().join(changed[:, ["name"]].unique(), how="cross")
    keys = pl.col("keys").fill_null(0)
    table = (
        grid.join(changed, ["month", "name"], "left")
        .sort("month", "name")
        .select(
            Name="name",
            Month=pl.col("month").dt.to_string("%Y-%m"),
            Patients=_unless_small(keys, keys),
        )
    )
    title = "New and vanished names"
    caption = "Patients with each test, or cases with each signal or drug. Small counts are hidden."
    return Exhibit("names", title, caption, table, "line", "Month", "Patients", "Name")
