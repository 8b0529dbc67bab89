"""Table 1: the cases' characteristics, in two groups."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from periop.core.disclosure import (
    MISSING,
    SMALLEST_SHOWN_COUNT,
    hidden_cells,
    is_measurement,
    is_small,
    pooled,
)
from periop.dataset.result import Analysis
from periop.evaluation import significance
from periop.evaluation.records import Record, tidy
from periop.features.base import YES_NO, Feature

GROUPS = ("all", "without", "with")
_ALWAYS = {"age": "Age (years)", "sex": "Sex", "asa": "ASA physical status"}
# Of many derived features, those that a clinical reader looks for first.
_CUSTOMARY = (
    "charlson", "creatinine_last", "bun_last", "hemoglobin_last", "platelets_last", "wbc_last",
    "albumin_last", "sodium_last", "potassium_last", "glucose_last", "lactate_last", "map_mean",
    "map_minutes_below_65", "heart_rate_mean", "spo2_mean", "temperature_mean", "blood_loss_total",
    "crystalloid_total",
)  # fmt: skip
_MOST_FEATURES, _MOST_LEVELS = 20, 12


@dataclass(frozen=True)
class Variable:
    """`codes` index `levels` (text, or sorted numbers); the code after the last is missing."""

    label: str
    codes: np.ndarray
    levels: list[str] | np.ndarray

    @classmethod
    def of(
        cls, label: str, values: pl.Series, patients: pl.Series, measured: bool = False
    ) -> "Variable":
        """`measured` keeps numbers as numbers, however few distinct ones there are."""
        if is_measurement(values) or (measured and values.dtype.is_numeric()):
            numbers = values.drop_nulls().unique().sort().to_numpy().astype(float)
            return cls(
                label, (values.rank("dense") - 1).fill_null(len(numbers)).to_numpy(), numbers
            )
        named = pooled(values, patients, _MOST_LEVELS)
        levels = named.dtype.categories.to_list()  # type: ignore[attr-defined]
        return cls(label, named.to_physical().fill_null(len(levels)).to_numpy(), levels)


def as_described(feature: Feature, values: pl.Series) -> pl.Series:
    return values.cast(pl.Boolean) if feature.unit == YES_NO else values


def variables(analysis: Analysis) -> list[Variable]:
    """Age, sex, ASA, the predictors and some features, all chosen without seeing a label."""
    rows, inputs = analysis.rows, analysis.inputs
    predictors = [f for f in analysis.features if f.source == "cases" and f.name not in _ALWAYS]
    derived = [f for f in analysis.features if f.source != "cases" and f.name not in _ALWAYS]
    if len(derived) > _MOST_FEATURES:
        derived = _chosen(derived, inputs)
    columns = [(Feature(name, label), rows) for name, label in _ALWAYS.items() if name in rows]
    columns += [(feature, inputs) for feature in predictors + derived]
    patients = rows["patient_id"].rank("dense")
    return [
        Variable.of(f.label_with_unit, values, patients, measured=bool(f.unit))
        for f, frame in columns
        if (values := as_described(f, frame[f.name])).count() and not values.dtype.is_temporal()
    ]


def _chosen(derived: list[Feature], inputs: pl.DataFrame) -> list[Feature]:
    """The customary ones, then the most complete of the latest lab results, or else of any."""
    by_name = {feature.name: feature for feature in derived}
    customary = [by_name.pop(name) for name in _CUSTOMARY if name in by_name]
    # Only a test's own latest value has a first beside it; the time since it has none.
    latest = [
        f
        for name, f in by_name.items()
        if f.source == "labs" and f"{name.removesuffix('_last')}_first" in by_name
    ]
    rest = latest if customary or latest else derived
    return (customary + sorted(rest, key=lambda f: inputs[f.name].null_count()))[:_MOST_FEATURES]


def describe(described: list[Variable], group: pl.Series) -> pl.DataFrame:
    """Compare group 1 ("with") with group 0 ("without"); rows in neither are left out.

    A count is null where hidden. The tests and the standardized difference skip missing values.
    """
    side = group.cast(pl.Int64).fill_null(2).to_numpy()
    if is_small(np.bincount(side, minlength=2)[:2].min()):
        # The larger group's counts and shares would give the smaller one's away.
        whole = describe(described, group.cast(pl.Int64) * 0)
        return whole.select(pl.exclude("^(with|without)_.*$"))
    records: list[Record] = []
    for variable in described:
        cells = 3 * (len(variable.levels) + 1)
        counts = np.bincount(variable.codes.astype(int) * 3 + side, minlength=cells).reshape(-1, 3)
        rows = _measurement if isinstance(variable.levels, np.ndarray) else _categories
        records += rows(variable, counts[:, :2])
    columns = [f"{g}_{s}" for g in GROUPS for s in ("count", "percent", "median", "q1", "q3")]
    blank = dict.fromkeys(["variable", "level", *columns, "standardized_difference", "test", "p"])
    tests = sum(np.isfinite(record.get("p", np.nan)) for record in records)
    return tidy(
        blank | record | {"p_bonferroni": np.minimum(record.get("p", np.nan) * tests, 1)}
        for record in records
    )


def _measurement(variable: Variable, counts: np.ndarray) -> Iterator[Record]:
    values, known = np.asarray(variable.levels), counts[:-1]
    record: Record = {"variable": variable.label}
    for group, weights in zip(GROUPS, (known.sum(axis=1), *known.T), strict=True):
        if weights.sum() >= SMALLEST_SHOWN_COUNT:
            quartiles = _quantiles(values, weights, np.array([0.5, 0.25, 0.75]))
            for name, value in zip(("median", "q1", "q3"), quartiles, strict=True):
                record[f"{group}_{name}"] = float(f"{value:.4g}")
    if known.sum(axis=0).min() >= SMALLEST_SHOWN_COUNT:
        record |= {"test": "Mann-Whitney", "p": significance.mann_whitney(known)}
        record["standardized_difference"] = significance.mean_difference(values, known)
    yield record
    if counts[-1].any():
        table = np.array([known.sum(axis=0), counts[-1]])
        yield _level_records(variable.label, ["", MISSING], table)[1]


def _categories(variable: Variable, counts: np.ndarray) -> Iterator[Record]:
    record: Record = {"variable": variable.label}
    known = counts[:-1][counts[:-1].any(axis=1)]
    if len(known) > 1 and known.sum(axis=0).min() >= SMALLEST_SHOWN_COUNT:
        record["test"], record["p"] = significance.independence(known)
        record["standardized_difference"] = significance.share_difference(known)
    yield record
    levels = _level_records(variable.label, [*variable.levels, MISSING], counts)
    yield from (level for level, cells in zip(levels, counts, strict=True) if cells.any())


def _level_records(label: str, levels: list[str], counts: np.ndarray) -> list[Record]:
    table = np.column_stack([counts.sum(axis=1), counts])
    hidden, sizes = hidden_cells(table), table.sum(axis=0)
    records: list[Record] = [{"variable": label, "level": level} for level in levels]
    for row, column in np.argwhere(~hidden & (sizes > 0)):
        count, group = int(table[row, column]), GROUPS[column]
        records[row] |= {f"{group}_count": count, f"{group}_percent": 100 * count / sizes[column]}
    return records


def _quantiles(values: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    ends = np.cumsum(weights)
    position = shares * (ends[-1] - 1)
    below, above = (
        values[np.searchsorted(ends, f(position), "right")] for f in (np.floor, np.ceil)
    )
    return below + (above - below) * (position % 1)
