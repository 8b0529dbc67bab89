"""The first screen: how good, against what, how sure, and what to worry about."""

from periop.evaluation.evidence import Evidence
from periop.evaluation.statistics import Statistics
from periop.report.blocks import Block, Concerns, Heading
from periop.report.sections.cohort import cohort_size, has_patients
from periop.report.sections.concerns import concerns
from periop.report.sections.targets import SECTIONS
from periop.report.wording import listed


def title(evidence: Evidence) -> str:
    names = list(evidence.analysis.labels)
    subject = listed(names) if len(names) <= 4 else f"{len(names)} outcomes"
    if evidence.kind == "validation":
        return f"External validation of a model for {subject}"
    return f"Predicting {subject}"


def subtitle(evidence: Evidence) -> str:
    name, size = evidence.provenance.get("title", "study"), cohort_size(evidence)
    opening = size if name == "study" else f"Study {name}: {size}"
    if evidence.kind == "validation":
        return f"{opening}, scored by a frozen model."
    unseen = "patients whom" if has_patients(evidence) else "cases that"
    return f"{opening}. Every result comes from {unseen} the model had not seen."


def blocks(evidence: Evidence, statistics: Statistics) -> list[Block]:
    outcomes = statistics.outcomes.values()
    worries = concerns(evidence, statistics)
    found: list[Block] = [Concerns("Read this first", worries.grave)] if worries.grave else []
    found += [SECTIONS[each.target.kind].card(evidence, each) for each in outcomes]
    words = [SECTIONS[each.target.kind].plain_words(evidence, each) for each in outcomes]
    worry = Concerns("What to worry about", worries.other)
    if len(words) == 1:
        return [*found, *words[0], worry]
    found.append(worry)
    for outcome, paragraphs in zip(outcomes, words, strict=True):
        found += [Heading(f"In plain words: {outcome.name}"), *paragraphs] if paragraphs else []
    return found
