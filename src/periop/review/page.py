"""`periop check -o`: one offline page on which a clinician can see wrong data at a glance."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import polars as pl

from periop.core.problems import Problem
from periop.dataset.coverage import NEARBY
from periop.dataset.examining import Examination
from periop.extract.records import TABLES
from periop.report.html import render
from periop.review.cards import Card, Cards
from periop.review.grouping import EFFECTS, grouped, subject
from periop.review.strips import Strip, Strips
from periop.review.tallies import by_group, tally
from periop.study.schema import Study

_SUBJECTS = {"labs": "Tests", "vitals": "Signals", "drugs": "Drugs and fluids", "events": "Events"}


@dataclass(frozen=True)
class Section:
    table: str
    rows: int
    strips: list[Strip]
    columns: list[Card]
    names: list[Card]
    more_names: int  # too rare to be drawn


def write_review(
    study: Study, found: Examination | None, problems: Sequence[Problem], path: Path
) -> None:
    """`found` is None where the data could not be opened at all."""
    sections = _sections(study, found, problems) if found else []
    anchors: dict[tuple[str, str], str] = {}
    for section in sections:
        for number, card in enumerate([*section.columns, *section.names]):
            card.anchor = f"{section.table}-{number}"
            anchors |= {(each.table, each.column): card.anchor for each, _ in card.problems}
    html = render(
        "review.html",
        title=study.title,
        synthetic=bool(found and found.extract.synthetic),
        dated=not found or found.extract.dated,
        effects=EFFECTS,
        problems=[(key, list(run)) for key, run in groupby(grouped(problems), lambda g: g.effect)],
        waiting=found.failures.waiting() if found else [],
        anchors=anchors,
        subject=subject,
        sections=sections,
        gaps=[(s.table, strip) for s in sections for strip in s.strips if strip.has_gaps],
        subjects=_SUBJECTS,
        nearby=NEARBY.days,
    )
    path.write_text(html, encoding="utf-8")


def _sections(study: Study, found: Examination, problems: Sequence[Problem]) -> list[Section]:
    extract, lost = found.extract, found.failures.lost_tables()
    tallies = tally(extract, found.shards)
    cards = Cards(study, found, tallies, problems)
    sections = []
    for table in (name for name in TABLES if name in extract.tables and name not in lost):
        names = cards.names(table)
        sections.append(
            Section(
                table,
                found.quality.rows_read[table],
                Strips(tallies.cases).caseload()
                if table == "cases"
                else _table_strips(found.coverage.filter(table=table)),
                cards.columns(table, extract.headers(table)),
                names,
                max(len(extract.names(table)) - len(names), 0) if names else 0,
            )
        )
    return sections


def _table_strips(coverage: pl.DataFrame) -> list[Strip]:
    counts = by_group(coverage, [], True, pl.col("cases", "covered").sum())
    return Strips(counts.select("by", "group", rows="cases")).of(
        counts.select("by", "group", "covered")
    )
