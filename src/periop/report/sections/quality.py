"""What was read, and what was dropped, blanked or doubted."""

from periop.disclosure import is_small
from periop.evaluation.evidence import Evidence
from periop.report import wording
from periop.report.blocks import Block, Paragraph, Table
from periop.report.sections.cohort import safe_total
from periop.report.wording import count, counted

_MOST_NAMES = 100


def blocks(evidence: Evidence) -> list[Block]:
    found = evidence.analysis.quality
    read = [
        (safe_total(evidence, rows, "row") if table == "cases" else counted(rows, "row"))
        + f" of {table}"
        for table, rows in found.rows_read.items()
    ]
    actions = {"dropped": "row dropped", "missing": "value set to missing", "kept": "kept"}
    issues = [
        [table, column, issue, actions[action], count(rows)]
        for table, column, issue, action, rows in found.frame().rows()
    ]
    blocks: list[Block] = [
        Paragraph(
            f"Read: {wording.listed(read)}.{'' if issues else ' No row or value needed cleaning.'}"
        )
    ]
    if issues:
        header = ["Table", "Column", "Finding", "Action", "Rows"]
        blocks.append(
            Table(
                "data_quality",
                "Rows dropped, blanked or doubted",
                "",
                header,
                issues,
                4,
                folded=len(issues) > 12,
            )
        )
    names = [
        [table, name, count(rows)]
        for table, by_name in found.unmapped.items()
        for name, rows in list(by_name.items())[:_MOST_NAMES]
        if not is_small(rows)
    ]
    if names:
        caption = (
            f"Used as they are, with no unit or range check. The {_MOST_NAMES} most common "
            "at most; rare ones are left out."
        )
        blocks.append(
            Table(
                "unmapped_names",
                "Names outside the terminology",
                caption,
                ["Table", "Name", "Rows"],
                names,
                2,
                folded=True,
            )
        )
    return blocks
