"""Table 1, and the other tables that set two groups of cases side by side."""

from typing import Any

import polars as pl

from periop.evaluation.statistics import OutcomeStatistics, Statistics
from periop.report import wording
from periop.report.blocks import Table
from periop.report.wording import HIDING, count

_MOST_UNFOLDED = 100


def blocks(statistics: Statistics) -> list[Table]:
    return [
        table
        for place, found in enumerate(statistics.outcomes.values())
        for table in _table_one(found, folded=place > 0)
    ]


def _table_one(found: OutcomeStatistics, folded: bool) -> list[Table]:
    counts = found.labeled
    groups = {
        "all": ("All", counts.cases),
        "without": ("Without the outcome", counts.cases - counts.events),
        "with": ("With the outcome", counts.events),
    }
    title = f"Table 1. Characteristics by {found.name}"
    tables = compared_groups(f"{found.name}_table_1", title, found.table_one, groups, folded)
    if not found.trained:
        return tables
    tested = next(iter(found.held_out.values()))
    parts = {"without": ("Training", found.trained.cases), "with": ("Test", tested.cases)}
    title = f"Training against test cases: {found.name}"
    return tables + compared_groups(f"{found.name}_parts", title, found.sides, parts, True)


def compared_groups(
    name: str, title: str, data: pl.DataFrame, groups: dict[str, tuple[str, int]], folded: bool
) -> list[Table]:
    groups = {group: each for group, each in groups.items() if f"{group}_count" in data}
    rows = [
        [record["variable"], *(_median(record, group) for group in groups), *_tests(record)]
        if record["level"] is None
        else ["\u2003" + record["level"], *(_count(record, group) for group in groups), "", "", ""]
        for record in data.to_dicts()
    ]
    header = ["Characteristic", *(f"{label}\nn = {count(size)}" for label, size in groups.values())]
    header += ["SMD", "p", "Bonferroni p"]
    caption = (
        "Median [quartiles] or count (%). SMD: standardized difference, unsigned for categories. "
        "p: Mann-Whitney, chi-square or, for sparse 2 × 2 tables, Fisher's test, on known values "
        f"and taking cases as independent. Rare levels are pooled. {HIDING}"
    )
    folded = folded or len(rows) > _MOST_UNFOLDED
    return [Table(name, title, caption, header, rows, data=data, folded=folded)] if groups else []


def _median(record: dict[str, Any], group: str) -> str:
    if record[f"{group}_median"] is None:
        return ""
    middle, low, high = (
        wording.significant(record[f"{group}_{key}"]) for key in ("median", "q1", "q3")
    )
    return f"{middle} [{low}, {high}]"


def _count(record: dict[str, Any], group: str) -> str:
    cases = record[f"{group}_count"]
    return wording.HIDDEN if cases is None else f"{cases:,} ({record[f'{group}_percent']:.1f})"


def _tests(record: dict[str, Any]) -> list[str]:
    difference = wording.fixed(record["standardized_difference"], "standardized_difference")
    return [difference, wording.p_value(record["p"]), wording.p_value(record["p_bonferroni"])]
