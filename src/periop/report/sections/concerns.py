"""What a reader should be warned of, read off the statistics."""

from dataclasses import dataclass

from periop.core.disclosure import is_small
from periop.evaluation.evidence import Evidence
from periop.evaluation.statistics import OutcomeStatistics, Statistics
from periop.report.blocks import Paragraph
from periop.report.sections.checks import Check
from periop.report.sections.cohort import has_patients
from periop.report.sections.data_concerns import data_concerns
from periop.report.sections.targets import SECTIONS
from periop.report.wording import capitalized, percent

_MANY_UNKNOWN = 0.1


@dataclass(frozen=True)
class Worries:
    grave: list[Paragraph]  # shown before any result
    other: list[Paragraph]


def concerns(evidence: Evidence, statistics: Statistics) -> Worries:
    developed, outcomes = evidence.kind == "development", list(statistics.outcomes.values())
    checks = [
        (check, own)
        for kind, own in statistics.by_target().items()
        for check in SECTIONS[kind].checks(evidence, own)
    ]
    why = "They are left out, and may differ from the rest."
    checks.append((Check("Many cases have no label.", _unlabeled, why), outcomes))
    grave, other = data_concerns(evidence), [Paragraph(warning) for warning in evidence.warnings]
    for check, own in checks:
        said = {found.name: check.test(found, evidence.models[0]) for found in own}
        parts = [
            f"{text} ({name})" if len(outcomes) > 1 else text for name, text in said.items() if text
        ]
        if parts:
            paragraph = Paragraph(f"{capitalized('; '.join(parts))}. {check.why}", check.lead)
            (grave if check.grave else other).append(paragraph)
    if developed and not has_patients(evidence):
        other.append(
            Paragraph(
                "Each case counts as a new patient. If some are the same person, the results may "
                "look better than they are: name the column as patient_id under `columns`.",
                "No patient identifier.",
            )
        )
    other.append(
        Paragraph(
            "Models often do worse at another hospital or in a later year. Validate there first.",
            "Tested only on this study's data.",
        )
        if developed
        else Paragraph(
            "Case mix and practice drift, so keep monitoring.",
            "This holds for one setting and period.",
        )
    )
    return Worries(grave, other)


def _unlabeled(found: OutcomeStatistics, model: str) -> str | None:
    unknown = sum(found.unknown_reasons.values())
    part = unknown / (unknown + found.labeled.cases)
    return f"{percent(part)} of them" if part > _MANY_UNKNOWN and not is_small(unknown) else None
