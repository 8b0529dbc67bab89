"""The TRIPOD+AI checklist, with what the report answers and what only authors can."""

import csv
from pathlib import Path

from periop.evaluation.evidence import Evidence
from periop.report.blocks import Block, Paragraph, Table

OPEN = "Open: for the authors"
# Item, topic, the kind of run that it is for (empty: both), and where the report answers it.
_ITEMS = Path(__file__).with_suffix(".csv")


def blocks(evidence: Evidence) -> list[Block]:
    study = evidence.study
    by_center = "Results, Subgroups" if "site" in study.subgroups else OPEN
    if evidence.kind == "development" and study.validation.leave_out:
        by_center = "Results, Stability"
    depends = {"centers": by_center, "subgroups": "Results, Subgroups" if study.subgroups else OPEN}
    depends["parts"] = "Methods, Validation; " + (
        "Table 1" if evidence.kind == "development" else "Case mix"
    )
    _, *items = csv.reader(_ITEMS.read_text(encoding="utf-8").splitlines())
    rows = [
        [
            item,
            topic,
            depends.get(where, where) if kind in ("", evidence.kind) else "Does not apply",
        ]
        for item, topic, kind, where in items
    ]
    left = sum(row[2].startswith(OPEN) for row in rows)
    caption = (
        "Topics are shortened; see Collins GS et al., BMJ 2024;385:e078378 for the full wording."
    )
    return [
        Paragraph(
            f"{left} of the {len(rows)} items can be answered only by the study's authors, and "
            "are left open."
        ),
        Table(
            "tripod_ai_checklist",
            "Where each item is reported",
            caption,
            ["Item", "Topic", "Where"],
            rows,
            3,
            folded=True,
        ),
    ]
