"""Problems that differ only in their column, gathered so that real data stays readable."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from math import inf
from typing import Any

import yaml

from periop.core.errors import count_of
from periop.core.problems import Effect, Problem, worst_first
from periop.report.wording import issue_and_unit

EFFECTS: dict[Effect, str] = {
    "stops": "Would stop a run",
    "unread": "Not read",
    "dropped": "Rows dropped",
    "missing": "Values left missing",
    "kept": "Used, but worth knowing",
}
_BLANK_TO_FILL = re.compile(r"\b(LOW|HIGH|FACTOR|UNIT|ITS_NAME)\b")
_MOST_EXAMPLES = 2


@dataclass(frozen=True)
class Group:
    """One issue of one table, in one column or several; the most rows come first."""

    table: str
    issue: str
    effect: Effect
    problems: list[Problem]

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self.problems)

    @property
    def fixes(self) -> list[str]:
        return list(dict.fromkeys(each.fix for each in self.problems if each.fix))

    @property
    def settings(self) -> list[str]:
        """Lines to paste. A study can have each key once, so those of one key are joined."""
        lines = list(dict.fromkeys(each.setting for each in self.problems if each.setting))
        if len(lines) > 1 and _BLANK_TO_FILL.search(lines[0]):
            lines = lines[:_MOST_EXAMPLES]
        if len(lines) > 1:
            with suppress(yaml.YAMLError, AttributeError):  # a setting that is not a mapping
                whole = reduce(_merged, map(yaml.safe_load, lines))
                caveat = "".join(lines[0].partition("  # ")[1:])
                return [f"{key}: {_in_one_line(value)}{caveat}" for key, value in whole.items()]
        return lines

    def sentence(self, most: int | None = None) -> str:
        """What happened and where, naming at `most` so many columns."""
        first, several = self.problems[0], len(self.problems) > 1
        if self.effect == "stops":
            return "\n".join(each.issue for each in self.problems)
        unread = self.effect == "unread"
        names = [
            each.column if unread else f"{subject(each)} {each.rows:,}"
            for each in self.problems[:most]
        ]
        rest = len(self.problems) - len(names)
        listed = ", ".join(names) + f" and {rest:,} more" * bool(rest)
        if unread:
            what = count_of(len(self.problems), "column" if self.table else "file")
            return f"{self.table}: " * bool(self.table) + f"{what} unread ({self.issue}): {listed}."
        if several:
            return f"{self.table}: {self.rows:,} {self.effect} ({self.issue}): {listed}."
        return replace(first, fix="").without_setting


def subject(problem: Problem) -> str:
    """What tells a problem from the others of its group."""
    _, unit = issue_and_unit(problem)
    return (problem.column or "whole rows") + f" ({unit})" * bool(unit)


def _merged(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: _merged(first.get(key), value) for key, value in second.items()}
    if isinstance(first, list) and isinstance(second, list):
        return first + [item for item in second if item not in first]
    return second


def _in_one_line(value: Any) -> str:
    style = {"default_flow_style": True, "width": inf, "allow_unicode": True, "sort_keys": False}
    return str(yaml.safe_dump([value], **style)).strip()[1:-1]  # type: ignore[call-overload]


def grouped(problems: Iterable[Problem]) -> list[Group]:
    """Worst first: by effect, unread files before unread columns, and then by rows."""
    gathered: dict[object, Group] = {}
    for each in worst_first(problems):
        issue, _ = issue_and_unit(each)
        key: object = each.table, issue, each.effect
        if each.effect == "stops":  # those that one line settles are shown with it once
            key = (each.table, each.fix, each.setting) if each.setting else each
        gathered.setdefault(key, Group(each.table, issue, each.effect, [])).problems.append(each)
    effects = list(EFFECTS)
    return sorted(
        gathered.values(),
        key=lambda group: (
            effects.index(group.effect),
            group.effect == "unread" and bool(group.table),
            -group.rows,
        ),
    )
