"""Which sections tell the results of each kind of target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from periop.evaluation.evidence import Evidence
from periop.report.blocks import Block, Card, Paragraph
from periop.report.sections.binary import concerns, methods, results, summary
from periop.report.sections.checks import Check


@dataclass(frozen=True)
class TargetSections:
    """Each is given the target's own subclass of `OutcomeStatistics`, or a list of them.

    Args:
        results: An outcome's own section.
        card: Its headline on the first screen.
        plain_words: What that means, for a clinician.
        unlabeled: How much its unknown labels could matter.
        checks: What the first screen should warn of.
        sample_size: Sentences on how many cases were needed.
        methods: Sentences on how the results were measured.
    """

    results: Callable[[Evidence, Any], list[Block]]
    card: Callable[[Evidence, Any], Card]
    plain_words: Callable[[Evidence, Any], list[Paragraph]]
    unlabeled: Callable[[Any], Sequence[Block]]
    checks: Callable[[Evidence, list[Any]], list[Check]]
    sample_size: Callable[[Evidence, list[Any]], list[str]]
    methods: Callable[[Evidence, list[Any]], list[str]]


SECTIONS = {
    "binary": TargetSections(
        results=results.blocks,
        card=summary.card,
        plain_words=summary.plain_words,
        unlabeled=results.unknown_as_negative,
        checks=concerns.checks,
        sample_size=methods.sample_size,
        methods=methods.analysis,
    ),
}
