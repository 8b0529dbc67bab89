"""What a reader should be warned of, read off the findings."""

from collections.abc import Callable
from dataclasses import dataclass

from periop.core.disclosure import is_small
from periop.evaluation.evidence import Evidence
from periop.evaluation.findings import Findings, OutcomeFindings
from periop.evaluation.records import first
from periop.report.blocks import Paragraph
from periop.report.sections.cohort import has_patients
from periop.report.sections.data_concerns import data_concerns
from periop.report.wording import capitalized, counted, fixed, percent

_FEW_TESTED_EVENTS = 100
_MANY_UNKNOWN = 0.1
_TOO_GOOD = 0.98
# Calibration draws a warning when it is both surely off and outside this range.
_TOLERATED = (0.85, 1.18)


@dataclass(frozen=True)
class Worries:
    grave: list[Paragraph]  # shown before any result
    other: list[Paragraph]


def concerns(evidence: Evidence, findings: Findings) -> Worries:
    def each(
        lead: str, check: Callable[[OutcomeFindings, str], str | None], why: str
    ) -> list[Paragraph]:
        said = {name: check(found, evidence.models[0]) for name, found in findings.outcomes.items()}
        parts = [
            f"{text} ({name})" if len(said) > 1 else text for name, text in said.items() if text
        ]
        return [Paragraph(f"{capitalized('; '.join(parts))}. {why}", lead)] if parts else []

    developed = evidence.kind == "development"
    sizes = [found.size for found in findings.outcomes.values() if found.size]
    parameters = max((size.parameters or 0 for size in sizes), default=0)
    grave = data_concerns(evidence)
    grave += each(
        "Too few events for the number of predictors."
        if developed
        else "Too few events for a precise validation.",
        _too_small,
        f"With {parameters:,} parameters a model may fit noise: use fewer predictors or more cases."
        if developed
        else "Expect wide intervals.",
    )
    grave += each(
        "Suspiciously good.", _too_good, "Check that no predictor was recorded after the outcome."
    )
    other = [Paragraph(warning) for warning in evidence.warnings]
    if developed:
        other += each(
            "Few events to test on.", _few_tested, "Trust the intervals, not the estimates."
        )
    fix = "Use the recalibrated model." if is_updated(evidence) else "Recalibrate before use."
    other += each("Risks are off.", _miscalibrated, fix)
    other += each("Weaker in some groups.", _weak_groups, "Some such gaps arise by chance.")
    other += each(
        "Many cases have no label.", _unlabeled, "They are left out, and may differ from the rest."
    )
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


def is_updated(evidence: Evidence) -> bool:
    """Whether the second model is the first, recalibrated."""
    return evidence.kind == "validation" and len(evidence.models) > 1


def _too_small(found: OutcomeFindings, model: str) -> str | None:
    size = found.size
    if size is None or size.enough:
        return None
    return f"{counted(size.events, 'event')} of about {size.needed_events:,} needed"


def _too_good(found: OutcomeFindings, model: str) -> str | None:
    auroc = first(found.metrics, model=model, metric="auroc")
    return f"AUROC {fixed(auroc['value'])}" if auroc and (auroc["value"] or 0) > _TOO_GOOD else None


def _few_tested(found: OutcomeFindings, model: str) -> str | None:
    events = found.held_out[model].events
    return counted(events, "event") if events < _FEW_TESTED_EVENTS else None


def _miscalibrated(found: OutcomeFindings, model: str) -> str | None:
    problems = []
    for metric, name, below, above in (
        ("oe_ratio", "observed / expected", "too high", "too low"),
        ("calibration_slope", "slope", "too extreme", "too close together"),
    ):
        record = first(found.metrics, model=model, metric=metric)
        if record and record["low"] is not None and not record["low"] <= 1 <= record["high"]:
            value = record["value"]
            if not _TOLERATED[0] <= value <= _TOLERATED[1]:
                problems.append(f"{below if value < 1 else above} ({name} {fixed(value, metric)})")
    return " and ".join(problems)


def _weak_groups(found: OutcomeFindings, model: str) -> str | None:
    overall = first(found.metrics, model=model, metric="auroc")
    if not overall or overall["low"] is None:
        return None
    problems = []
    for row in found.subgroups.to_dicts():
        if row["low"] is None:
            continue
        group = f"where {row['variable']} is {row['level']}"
        if row["metric"] == "auroc" and row["high"] < overall["low"]:
            problems.append(f"AUROC {fixed(row['value'])} {group}")
        elif row["metric"] == "oe_ratio" and (
            row["high"] < _TOLERATED[0] or row["low"] > _TOLERATED[1]
        ):
            problems.append(f"observed / expected {fixed(row['value'], 'oe_ratio')} {group}")
    return ", ".join(problems[:3]) + (", and more" if len(problems) > 3 else "")


def _unlabeled(found: OutcomeFindings, model: str) -> str | None:
    unknown = sum(found.unknown_reasons.values())
    part = unknown / (unknown + found.labeled.cases)
    return f"{percent(part)} of them" if part > _MANY_UNKNOWN and not is_small(unknown) else None
