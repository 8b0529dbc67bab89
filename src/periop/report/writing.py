"""A run's report, in every form."""

import json
from pathlib import Path
from typing import Any

from periop.evaluation.evidence import Evidence
from periop.evaluation.statistics import Statistics
from periop.report import calls, trajectories
from periop.report.blocks import Concerns, Page, Section
from periop.report.page import text_columns, write_csv, write_page
from periop.report.run import FORMAT
from periop.report.sections import (
    characteristics,
    checklist,
    cohort,
    exhibits,
    explanations,
    methods,
    provenance,
    quality,
    summary,
    waterfalls,
)
from periop.report.sections.binary import outcomes_together
from periop.report.sections.targets import SECTIONS
from periop.report.word import write_word


def write_report(evidence: Evidence, statistics: Statistics, folder: Path) -> None:
    """Write the report, its figures and tables, and run.json, which lists them."""
    outcomes = statistics.outcomes.values()
    validated = evidence.kind == "validation"
    added = exhibits.blocks([trajectories.with_figure(each) for each in evidence.exhibits])
    page = Page(
        summary.title(evidence),
        summary.subtitle(evidence),
        evidence.synthetic,
        [
            Section("Summary", summary.blocks(evidence, statistics)),
            Section("Cohort", cohort.flow(evidence, statistics)),
            Section("Data quality", quality.blocks(evidence)),
            Section("Table 1", characteristics.blocks(statistics)),
            Section("Case mix", added if validated else []),
            *(
                Section(
                    f"Results: {found.name}", SECTIONS[found.target.kind].results(evidence, found)
                )
                for found in outcomes
            ),
            *(
                Section(f"Calls: {name}", calls.blocks(name, counted))
                for name, counted in evidence.replays.items()
            ),
            Section("Outcomes together", outcomes_together.blocks(statistics)),
            Section("Explanations", explanations.blocks(evidence)),
            Section("Further results", [] if validated else added),
            Section("Methods", methods.blocks(evidence, statistics), in_word=True),
            Section("TRIPOD+AI checklist", checklist.blocks(evidence)),
            Section("Provenance", provenance.blocks(evidence)),
        ],
    )
    write_csv(statistics.metrics, folder / "metrics.csv", evidence.synthetic)
    about: dict[str, Any] = write_page(page, folder / "report.html") | {
        "format": FORMAT,
        "title": page.title,
        "subtitle": page.subtitle,
        "warnings": evidence.warnings,
        "concerns": {
            box.title: [f"{item.lead} {item.text}".strip() for item in box.items]
            for box in page.blocks()
            if isinstance(box, Concerns)
        },
    }
    about["tables"]["metrics"] = {"title": "Every metric", "text": text_columns(statistics.metrics)}
    (folder / "run.json").write_text(json.dumps(about, indent=1), encoding="utf-8")
    write_word(page, folder / "report.docx")
    if evidence.explanations:
        (folder / "private").mkdir(mode=0o700, exist_ok=True)
        write_page(waterfalls.page(evidence), folder / "private" / "waterfalls.html")
