"""What `periop check` found, and how it reads in a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import polars as pl

from periop.core.errors import count_of
from periop.core.problems import Problem, raise_all
from periop.dataset.coverage import NEARBY, gaps
from periop.extract.quality import Quality
from periop.extract.records import TABLES
from periop.report.terminal import text_table
from periop.report.wording import printable
from periop.review.grouping import EFFECTS, Group, grouped
from periop.task.cohort import FlowStep

ASSUMED_AUROC = 0.8

_WIDTH = 100
_LONGEST_LIST = 15
_MOST_MONTHS = 60
_MOST_SITES = 20
_MOST_SETTINGS = 3


@dataclass(frozen=True)
class Check:
    """Printed, it is a summary with long lists cut short; its fields hold everything."""

    synthetic: bool = False
    # rows_read, unmapped, and frame(): all that was dropped, blanked or doubted
    quality: Quality = field(default_factory=Quality)
    # table, month, site, cases, covered
    coverage: pl.DataFrame = field(default_factory=pl.DataFrame)
    # kind (cases, feature, comparator), column, missing, rows
    missing: pl.DataFrame = field(default_factory=pl.DataFrame)
    flow: list[FlowStep] = field(default_factory=list)
    # outcome, known, events, unknown, died_first, needed_to_develop, needed_to_validate
    outcomes: pl.DataFrame = field(default_factory=pl.DataFrame)
    unknowns: dict[str, dict[str, int]] = field(default_factory=dict)  # by outcome and reason
    definitions: dict[str, str] = field(default_factory=dict)
    parameters: int = 0
    all_problems: list[Problem] = field(default_factory=list)  # worst first
    waiting: list[str] = field(default_factory=list)  # entries that a problem left untried
    page: Path | None = None  # the review page, if one was written

    @property
    def problems(self) -> list[Problem]:
        """Those that would stop a run."""
        return [each for each in self.all_problems if each.effect == "stops"]

    def raise_problems(self) -> None:
        raise_all(self.problems)

    def __str__(self) -> str:
        sections: dict[str, Iterable[str]] = {
            EFFECTS[effect]: ["\n".join(map(_item, groups))]
            for effect, groups in groupby(grouped(self.all_problems), lambda group: group.effect)
        }
        sections |= {
            "Not checked until the problems above are fixed": [_paragraph("; ".join(self.waiting))],
            "Rows": self._rows(),
            "Names that the terminology lacks (used as they are)": self._unmapped(),
            "Coverage": self._coverage(),
            "Missing values": self._missing(),
            "Cohort": self._cohort(),
            "Outcomes": self._outcomes(),
            "Sample size": self._sample_size(),
        }
        parts = ["SYNTHETIC data"] * self.synthetic
        for title, blocks in sections.items():
            if body := "\n\n".join(filter(None, blocks)):
                parts.append(f"{title}\n{textwrap.indent(body, '  ')}")
        return "\n\n".join([*parts, "\n".join(self._verdict())])

    def _verdict(self) -> Iterator[str]:
        if count := len(self.problems):
            yield f"{count_of(count, 'problem')} would stop a run."
        else:
            yield "No problem that would stop a run was found."
        if any(each.effect in ("unread", "dropped", "missing") for each in self.all_problems):
            yield "Some data is not used: see the lists at the top."
        if self.page:
            yield f"Review page (private: it holds patients' values): {self.page}"

    def _rows(self) -> Iterator[str]:
        dropped, read = self.quality.frame().filter(action="dropped"), self.quality.rows_read
        yield text_table(
            ["Table", "Read", "Dropped"],
            [(t, read[t], dropped.filter(table=t)["rows"].sum()) for t in TABLES if t in read],
        )

    def _unmapped(self) -> Iterator[str]:
        for table, names in self.quality.unmapped.items():
            yield _shortened([f"In {table}", "Rows"], list(names.items()))

    def _coverage(self) -> Iterator[str]:
        counts = self.coverage
        if counts.is_empty():
            return
        unit = "cases" if "cases" in self.quality.rows_read else "patients with labs in a month"
        yield _paragraph(
            f"The share of {unit} with any row in each table; for labs and events, within "
            f"{NEARBY.days} days."
        )
        yield _shares(counts, "", pl.lit("All"))
        if counts["month"].count():
            monthly = counts["month"].n_unique() <= _MOST_MONTHS
            period = pl.col("month").dt.to_string("%Y-%m" if monthly else "%Y")
            if counts.select(period.n_unique()).item() <= _MOST_MONTHS:
                yield _shares(counts, "Month" if monthly else "Year", period)
        if counts["site"].count() and counts["site"].n_unique() <= _MOST_SITES:
            yield _shares(counts, "Site", pl.col("site"))
        thin = gaps(counts).with_columns(pl.col("month").dt.to_string("%Y-%m"))
        thin = thin.drop(name for name in ("month", "site") if not counts[name].count())
        headers = ["Under half its usual share", *map(str.title, thin.columns[1:])]
        yield _shortened(headers, thin.rows())

    def _missing(self) -> Iterator[str]:
        if self.missing.is_empty():
            return
        titles = {"cases": "Column of cases", "feature": "Feature", "comparator": "Comparator"}
        worst_first = self.missing.filter(pl.col("missing") > 0).sort(-pl.col("missing"), "column")
        for kind, title in titles.items():
            rows = worst_first.filter(kind=kind).drop("kind").rows()
            if kind == "feature" and (empty := sum(n == of for _, n, of in rows)):
                yield f"Features that are empty in every row: {empty:,}. Of the rest:"
                rows = rows[empty:]
            yield _shortened(
                [title, "Missing", "Share"], [(name, n, n / of) for name, n, of in rows]
            )

    def _cohort(self) -> Iterator[str]:
        steps = [(step.label, step.excluded, step.remaining) for step in self.flow]
        yield text_table(["Step", "Left out", "Remaining"], steps)

    def _outcomes(self) -> Iterator[str]:
        yield text_table(
            ["Outcome", "Known", "Events", "Rate", "Unknown", "Died before its window closed"],
            [
                (name, known, events, events / known if known else None, unknown, died)
                for name, known, events, unknown, died, *_ in self.outcomes.iter_rows()
            ],
        )
        yield text_table(
            ["Outcome", "Why unknown", "Rows"],
            [(name, *each) for name, reasons in self.unknowns.items() for each in reasons.items()],
        )
        for name, definition in self.definitions.items():
            yield _paragraph(f"{name}: {definition}")

    def _sample_size(self) -> Iterator[str]:
        rows = [
            (name, known, develop, "enough" if known >= develop else "too few", validate)
            for name, known, *_, develop, validate in self.outcomes.iter_rows()
            if develop
        ]
        if rows:
            yield text_table(
                ["Outcome", "Known", "Needed to develop", "", "Needed to validate"], rows
            )
            yield _paragraph(
                f"Riley's minimum rows: to develop a regression with {self.parameters:,} candidate "
                "parameters that reaches 15% of the largest possible R², and to validate a model "
                f"with an AUROC of {ASSUMED_AUROC}. They are a floor for flexible models. Fewer "
                "features need fewer rows."
            )


def _item(group: Group) -> str:
    """A line to paste is never wrapped. Whatever is unread is named in full."""
    text = group.sentence(None if group.effect == "unread" else _LONGEST_LIST)
    lines = [_paragraph(line, "  " if n else "- ") for n, line in enumerate(text.splitlines())]
    lines += [_paragraph(f"Fix: {fix}", "  ") for fix in group.fixes[:_MOST_SETTINGS]]
    if group.settings:
        lines.append("  Or, in the study:" if group.fixes else "  In the study:")
        lines += [textwrap.indent(printable(x), "    ") for x in group.settings[:_MOST_SETTINGS]]
    return "\n".join(lines)


def _shares(counts: pl.DataFrame, title: str, group: pl.Expr) -> str:
    sums = counts.group_by("table", group=group).agg(pl.col("cases", "covered").sum())
    shares = sums.with_columns(share=pl.col("covered") / pl.col("cases")).pivot(
        "table", index=["group", "cases"], values="share"
    )
    tables = [table for table in TABLES[1:] if table in shares]
    rows = shares.select("group", "cases", *tables).sort("group", nulls_last=True).rows()
    return text_table([title, "Count", *tables], rows)


def _paragraph(text: str, lead: str = "") -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH - 2,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
    )


def _shortened(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    more = len(rows) - _LONGEST_LIST
    return text_table(headers, rows[:_LONGEST_LIST]) + (
        f"\n... and {more:,} more" if more > 0 else ""
    )
