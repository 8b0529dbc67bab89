"""What was read, and what was dropped, blanked or doubted."""

from collections import Counter
from dataclasses import replace

from periop.core.disclosure import is_small
from periop.core.problems import Problem, worst_first
from periop.evaluation.evidence import Evidence
from periop.extract.quality import Quality
from periop.report import wording
from periop.report.blocks import Block, Paragraph, Table
from periop.report.sections.cohort import safe_total
from periop.report.wording import count, counted

_MOST_NAMES = 100
_ACTIONS = {
    "unread": "column not read",
    "dropped": "row dropped",
    "missing": "value set to missing",
    "kept": "kept",
}
_RARE_NAME = "(a rare name)"


def unread_files(quality: Quality) -> int:
    """How many. A file's name may be a patient's, so a report never shows one."""
    return len(
        {name for table, name, _, action in quality.issues if not table and action == "unread"}
    )


def shareable_problems(quality: Quality) -> list[Problem]:
    """What was counted, worst first, without files and without text that few rows have."""
    rows: Counter[Problem] = Counter()
    for each in quality.problems():
        if each.effect == "stops" or not each.table:
            continue
        column, issue = each.column, each.issue
        if each.effect != "unread":
            if is_small(quality.unmapped_rows[each.table, column]):
                column = _RARE_NAME
            if is_small(each.rows):
                issue, _ = wording.issue_and_unit(each)
        rows[replace(each, column=column, issue=issue, rows=0)] += each.rows
    return worst_first(replace(each, rows=number) for each, number in rows.items())


def blocks(evidence: Evidence) -> list[Block]:
    found = evidence.analysis.quality
    read = [
        (safe_total(evidence, rows, "row") if table == "cases" else counted(rows, "row"))
        + f" of {table}"
        for table, rows in found.rows_read.items()
    ]
    issues = [
        [
            each.table,
            each.column,
            each.issue,
            _ACTIONS[each.effect],
            wording.DASH if each.effect == "unread" else count(each.rows),
        ]
        for each in shareable_problems(found)
    ]
    files = unread_files(found)
    rest = "" if issues else " No row or value needed cleaning."
    if files:
        rest = f" Files or sheets that were not read: {files:,}. `periop check` names them."
    blocks: list[Block] = [Paragraph(f"Read: {wording.listed(read)}.{rest}")]
    if issues:
        header = ["Table", "Column", "Finding", "Action", "Rows"]
        blocks.append(
            Table(
                "data_quality",
                "Data unread, dropped, blanked or doubted",
                "The worst first.",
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
