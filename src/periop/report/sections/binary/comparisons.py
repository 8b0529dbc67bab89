"""Models against comparators and each other, on the same cases."""

from functools import partial

import polars as pl

from periop.evaluation.binary.comparisons import COMPARED
from periop.evaluation.binary.measuring import BinaryStatistics
from periop.report import charts, wording
from periop.report.blocks import Block, Figure, Table
from periop.report.tabulate import RULE, Column, counts, estimates_table, records_table, text
from periop.report.wording import fixed, p_value

_PAIR = [text("Model", "model"), text("Against", "other")]
_KEYS = ["model", "other"]
_MOST_UNFOLDED = 12


def blocks(found: BinaryStatistics) -> list[Block]:
    if found.differences.is_empty():
        return []
    name = found.name
    tests: list[Column] = [
        *_PAIR,
        RULE,
        ("Its accuracy", lambda row: fixed(row["model_accuracy"], "accuracy")),
        ("The other's", lambda row: fixed(row["other_accuracy"], "accuracy")),
        ("McNemar p", lambda row: p_value(row["p_mcnemar"])),
        ("Fisher p", lambda row: p_value(row["p_fisher"])),
    ]
    return [
        *_auroc_table(
            f"{name}_auroc_differences", f"Differences in AUROC: {name}", found.differences
        ),
        *estimates_table(
            f"{name}_false_alarms",
            f"False alarms at the flag's own sensitivity: {name}",
            "The model's threshold is set on the test cases so that it catches as many events as "
            "the flag. Rates are shares of the cases without the outcome. A ratio of 2 means that "
            "the flag raises twice as many false alarms as the model.",
            found.false_alarms,
            _KEYS,
            _PAIR,
            ["flag_sensitivity", "flag_false_alarm_rate", "false_alarm_rate", "false_alarm_ratio"],
            text_columns=2,
        ),
        *_auroc_table(
            f"{name}_added_value",
            f"What the predictors add to a comparator: {name}",
            found.added_value,
        ),
        *estimates_table(
            f"{name}_differences",
            f"Differences in every measure: {name}",
            "The model minus the other, on the cases that both have. For the Brier score and log "
            "loss, a negative difference favors the model.",
            pl.concat([found.differences, found.added_value], how="diagonal_relaxed"),
            _KEYS,
            _PAIR,
            COMPARED,
            signed=True,
            text_columns=2,
            folded=True,
        ),
        *records_table(
            f"{name}_accuracy_tests",
            f"Tests of right against wrong calls: {name}",
            "Both tests are exact and take cases as independent; Fisher's also ignores the "
            "pairing. With rare events, accuracy favors whichever flags least.",
            found.accuracy_tests,
            tests,
            text_columns=3,
            folded=True,
        ),
        *_error_bars(found),
    ]


def _auroc_table(name: str, title: str, differences: pl.DataFrame) -> list[Table]:
    if differences.is_empty():
        return []
    data = differences.filter(metric="auroc")
    columns: list[Column] = [
        *_PAIR,
        counts("Cases", "cases"),
        ("Its AUROC", lambda row: fixed(row["model_value"])),
        ("The other's", lambda row: fixed(row["other_value"])),
        ("Difference", lambda row: wording.estimate(row, signed=True)),
        ("Bootstrap p", lambda row: p_value(row["p"])),
        ("DeLong p", lambda row: p_value(row["p_delong"])),
    ]
    caption = (
        "On the cases that both have, and the same resamples of patients. DeLong's test takes "
        "cases as independent. p values are not adjusted for the number of comparisons."
    )
    return records_table(
        name, title, caption, data, columns, text_columns=2, folded=len(data) > _MOST_UNFOLDED
    )


def _error_bars(found: BinaryStatistics) -> list[Figure]:
    measured = found.metrics.filter(
        pl.col("low").is_not_null(), pl.col("metric").is_in(["auroc", "auprc"])
    )
    if measured.is_empty():
        return []
    rows = measured.sort("metric", descending=True, maintain_order=True).rename({"model": "label"})
    panels = {
        wording.metric_name(key[0]): part
        for key, part in rows.partition_by("metric", as_dict=True).items()
    }
    return [
        Figure(
            f"{found.name}_error_bars",
            f"AUROC and AUPRC with 95% intervals: {found.name}",
            "Intervals that overlap may still differ: the paired differences decide.",
            partial(charts.forests, panels=panels),
        )
    ]
