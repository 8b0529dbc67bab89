"""One outcome's results: discrimination, calibration, alerts, comparisons and subgroups."""

import polars as pl

from periop.evaluation.binary.groups import REPORTED
from periop.evaluation.binary.measuring import BinaryStatistics
from periop.evaluation.binary.metrics import HEADLINE
from periop.evaluation.evidence import Evidence
from periop.report import wording
from periop.report.blocks import Block, Heading, Paragraph, Table
from periop.report.sections.binary import comparisons, result_figures
from periop.report.tabulate import RULE, Column, counts, estimates_table, records_table, text
from periop.report.wording import count, fixed

_MODEL = text("Model", "model")
_SIZES = [counts("Cases", "cases"), counts("Events", "events")]
_INTERVALS = "In brackets: 95% intervals from 1,000 resamples of patients."


def blocks(evidence: Evidence, found: BinaryStatistics) -> list[Block]:
    parts: dict[str, list] = {
        "Discrimination and calibration": [
            *_performance(found),
            *result_figures.curves(evidence, found),
        ],
        "Alerts": _alerts(evidence, found),
        "Comparisons": comparisons.blocks(found),
        "Subgroups": _groups(found, found.subgroups, "subgroups", evidence.models[0]),
        "Stability": _stability(evidence, found),
        "Further validation": _further(found),
    }
    definition = evidence.study.outcomes[found.name].definition()
    return [
        Paragraph(wording.with_full_stop(definition), "Outcome."),
        *(block for title, part in parts.items() if part for block in (Heading(title), *part)),
    ]


def _performance(found: BinaryStatistics) -> list[Table]:
    sizes: list[Column] = [
        ("Cases", lambda record: count(found.held_out[record["model"]].cases)),
        ("Events", lambda record: count(found.held_out[record["model"]].events)),
    ]
    return estimates_table(
        f"{found.name}_performance",
        f"Discrimination and overall error: {found.name}",
        f"{_INTERVALS} Higher is better for AUROC and AUPRC, lower for the Brier score and log "
        "loss. A comparator is judged on the cases that have it.",
        found.metrics,
        ["model"],
        [_MODEL, *sizes],
        ["auroc", "auprc", "brier", "log_loss"],
    ) + estimates_table(
        f"{found.name}_calibration",
        f"Calibration: {found.name}",
        "Ideal: slope 1, intercept 0, observed / expected 1, ICI 0. A slope under 1 means that "
        "risks are too extreme, and an intercept under 0 that they are too high. The ICI is the "
        "mean gap between predicted and observed risk.",
        found.metrics,
        ["model"],
        [_MODEL],
        ["calibration_slope", "calibration_intercept", "oe_ratio", "ici"],
    )


def _alerts(evidence: Evidence, found: BinaryStatistics) -> list[Table]:
    def threshold(record: dict) -> str:
        if record["threshold"] is None:
            return wording.DASH
        is_risk = record["model"] in evidence.models
        return (
            wording.percent(record["threshold"])
            if is_risk
            else wording.significant(record["threshold"])
        )

    cells = ["true_positives", "false_positives", "false_negatives", "true_negatives"]
    confusion: list[Column] = [
        (wording.metric_name(cell), lambda record, cell=cell: f"{record[cell]:,}")  # type: ignore[misc]
        for cell in cells
    ]
    keys = ["rule", "model"]
    return [
        *estimates_table(
            f"{found.name}_alerts",
            f"Performance at each threshold: {found.name}",
            "Thresholds were chosen on training rows only. PPV is the share of flagged cases that "
            "had the outcome, and NPV the share of unflagged ones that did not.",
            found.classification,
            keys,
            [_MODEL, RULE],
            ["sensitivity", "specificity", "ppv", "npv", "f1", "accuracy"],
            text_columns=2,
            folded=len(found.confusion) > 12,
        ),
        *records_table(
            f"{found.name}_confusion",
            f"Thresholds and confusion counts: {found.name}",
            "In cross-validation each fold chose its own threshold, and the one shown is from a "
            "fit on all cases, where there was one. A comparator's threshold is in its own units, "
            "negated if a lower score is worse.",
            found.confusion,
            [_MODEL, RULE, ("Threshold", threshold), *confusion],
            text_columns=2,
            folded=True,
        ),
        *estimates_table(
            f"{found.name}_class_averages",
            f"Alert rate, and averages over the two classes: {found.name}",
            "Macro averages weigh the two classes equally. Micro precision, recall and F1 all "
            "equal accuracy.",
            found.classification,
            keys,
            [_MODEL, RULE],
            ["alert_rate", "macro_precision", "macro_recall", "macro_f1", "micro_f1"],
            text_columns=2,
            folded=True,
        ),
    ]


def _groups(
    found: BinaryStatistics, data: pl.DataFrame, kind: str, model: str, drawn: bool = True
) -> list[Block]:
    if data.is_empty():
        return []
    tables = estimates_table(
        f"{found.name}_{kind}",
        f"The {model} model in each {kind.removesuffix('s')}: {found.name}",
        f"{_INTERVALS} Observed / expected over 1 means that the group's risks are too low.",
        data,
        ["variable", "level"],
        [text("Variable", "variable"), text("Level", "level"), *_SIZES],
        REPORTED,
        text_columns=2,
        folded=not drawn,
    )
    return [*tables, *(result_figures.groups(found, data, kind, model) if drawn else [])]


def _stability(evidence: Evidence, found: BinaryStatistics) -> list[Block]:
    saved, by_site = evidence.models[0], bool(evidence.study.validation.leave_out)
    blocks: list[Block] = []
    if len(data := found.metrics.filter(pl.col("folds_defined").is_not_null())):

        def spread(part: str) -> Column:
            return (
                f"Mean (SD) over {part}s",
                lambda row: (
                    f"{fixed(row[f'{part}_mean'], row['metric'])} "
                    f"({fixed(row[f'{part}_sd'], row['metric'])})"
                ),
            )

        columns: list[Column] = [
            _MODEL,
            ("Measure", lambda row: wording.metric_name(row["metric"])),
            ("Pooled", lambda row: fixed(row["value"], row["metric"])),
            spread("fold"),
            ("Folds where defined", lambda row: str(row["folds_defined"])),
            *([spread("repeat")] if found.stability else []),
        ]
        caption = "Pooled figures take the held-out cases of all folds together."
        if found.stability:
            caption += " They, and the folds, are of the first repeat."
        title = f"Mean and SD over folds: {found.name}"
        blocks += records_table(
            f"{found.name}_spread", title, caption, data, columns, text_columns=2, folded=True
        )
    blocks += _groups(found, found.folds, "left-out groups" if by_site else "folds", saved, by_site)
    return blocks + result_figures.stability(found, saved)


def _further(found: BinaryStatistics) -> list[Table]:
    return estimates_table(
        f"{found.name}_further_validation",
        f"Other ways of holding cases out: {found.name}",
        f"Each model was fitted anew for each split. {_INTERVALS}",
        found.further,
        ["validation", "model"],
        [text("Validation", "validation"), _MODEL, *_SIZES],
        HEADLINE,
        text_columns=2,
    )


def unknown_as_negative(found: BinaryStatistics) -> list[Table]:
    return estimates_table(
        f"{found.name}_unknown_as_negative",
        f"If every unlabeled case is taken as negative: {found.name}",
        "The same models and risks, judged on labeled and unlabeled cases together. If the "
        "untested were mostly well, the truth lies near these figures.",
        found.unknown_as_negative,
        ["model"],
        [_MODEL],
        HEADLINE,
        folded=True,
    )
