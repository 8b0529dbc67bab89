"""The usual fix for a common issue, where whoever counted it gave none."""

import json
from dataclasses import replace

from periop.core.problems import Problem
from periop.extract import quality as issues
from periop.extract.columns import NAME
from periop.extract.terms.meanings import meanings
from periop.report.wording import issue_and_unit

_KEYS = "If they belong to these cases, export the identifiers the same way in each table."
_FIXES = {
    issues.OUT_OF_RANGE: "Check their unit, and correct or blank them.",
    issues.UNKNOWN_UNIT: "Correct their unit.",
    issues.NOT_A_NUMBER: "Correct any that were meant as numbers.",
    "blank or not a number": "Correct any that were meant as numbers.",
    issues.NOT_A_TIME: "Write times like 2021-03-04 14:30.",
    issues.DATE_ONLY: "Export the time of day too, if it was recorded.",
    issues.UNKNOWN_CASE: _KEYS,
    issues.UNKNOWN_PATIENT: _KEYS,
    "one of several units, not converted": "If the study uses it, export it in one unit.",
    issues.BLANK: "Fill it in, or delete the rows.",
}


def advised(problem: Problem) -> Problem:
    if problem.effect == "stops" or problem.fix or problem.setting:
        return problem
    issue, unit = issue_and_unit(problem)
    entry = {
        issues.OUT_OF_RANGE: "range: [LOW, HIGH]",
        issues.UNKNOWN_UNIT: f"convert: {{{json.dumps(unit, ensure_ascii=False)}: FACTOR}}",
    }.get(issue)
    table, name = problem.table, problem.column
    setting = ""
    if entry and table in NAME and name not in meanings(table):
        setting = f"terminology: {{{table}: {{{name}: {{{entry}}}}}}}"
        if unit == "none given":
            setting = f"units: {{{name}: UNIT}}"
    return replace(problem, fix=_FIXES.get(issue, ""), setting=setting)
