"""Averages over several outcomes, and how their risks agree."""

from functools import partial

import polars as pl

from periop.evaluation.statistics import ALL_OUTCOMES, Statistics
from periop.report import charts, wording
from periop.report.blocks import Block, Figure, Paragraph
from periop.report.tabulate import RULE, estimates_table, frame_table, text

_MOST_DRAWN = 6


def blocks(statistics: Statistics) -> list[Block]:
    if not statistics.combined:
        return []
    data = (
        statistics.metrics.filter(outcome=ALL_OUTCOMES)
        .select(
            "model",
            "value",
            "low",
            "high",
            "note",
            parts=pl.col("metric").str.splitn("_at_", 2).struct.rename_fields(["metric", "rule"]),
        )
        .unnest("parts")
    )
    found: list[Block] = [
        Paragraph(
            f"These figures cover {wording.listed(statistics.combined)}. A macro average counts "
            "each outcome once; a micro average counts each prediction once."
        ),
        *estimates_table(
            "all_outcomes_discrimination",
            "Discrimination over all outcomes",
            "“Any outcome” ranks the cases whose outcomes are all known by the mean of their "
            "predicted risks. That mean is a score, not a probability.",
            data,
            ["model"],
            [text("Model", "model")],
            [
                f"{kind}_{metric}"
                for metric in ("auroc", "auprc")
                for kind in ("macro", "micro", "any_outcome")
            ],
        ),
        *estimates_table(
            "all_outcomes_alerts",
            "Alerts over all outcomes",
            "Accuracy is the share of all calls that are right. An exact match is a case with "
            "every outcome known and called right.",
            data,
            ["rule", "model"],
            [text("Model", "model"), RULE],
            [
                "accuracy",
                "exact_match",
                *(
                    f"{kind}_{metric}"
                    for kind in ("micro", "macro")
                    for metric in ("precision", "recall", "f1")
                ),
            ],
            text_columns=2,
            folded=True,
        ),
    ]
    if not statistics.agreements:
        return found
    rows = [(*each.outcomes, each.pearson, each.spearman) for each in statistics.agreements]
    table = pl.DataFrame(rows, ["Outcome", "Other outcome", "Pearson", "Spearman"], orient="row")
    title = "Correlation between outcomes' predicted risks"
    found.append(
        frame_table(
            "risk_correlations",
            title,
            "For the first model.",
            table.with_columns(pl.col(pl.Float64).round(2)),
        )
    )
    for each in statistics.agreements[:_MOST_DRAWN]:
        x, y = each.outcomes
        draw = partial(
            charts.risk_against_risk,
            risks=each.risks,
            x_label=f"Risk of {x}",
            y_label=f"Risk of {y}",
        )
        caption = f"Each dot is a case, on log scales. Pearson's r is {each.pearson:.2f}."
        found.append(Figure(f"risks_{x}_{y}", f"Predicted risks: {y} against {x}", caption, draw))
    return found
