"""The monitor's report."""

from pathlib import Path

from periop.monitoring.review import ADVICE, Review
from periop.pipeline.model import Model
from periop.report.blocks import Block, Concerns, Heading, Page, Paragraph, Section
from periop.report.page import write_page
from periop.report.sections import exhibits


def write_review(model: Model, review: Review, synthetic: bool, path: Path) -> None:
    summary: list[Block] = [Paragraph("", review.verdict)]
    for action in review.actions:
        items = [Paragraph(each.text) for each in review.notices if each.action == action]
        summary += [Concerns(action, items), Paragraph(ADVICE[action])]
    if notes := [Paragraph(each.text) for each in review.notices if each.action is None]:
        summary += [Heading("Also worth knowing"), *notes]
    page = Page(
        f"Monitoring: {model.manifest.name}",
        f"Model version {model.version}, compared with the data that it was developed on.",
        synthetic,
        [
            Section("Summary", summary),
            *(Section(each.title, exhibits.blocks(each.exhibits)) for each in review.sections),
        ],
    )
    write_page(page, path)
