"""A methods text, made from what ran."""

from collections import Counter
from importlib.metadata import version

import polars as pl

from periop.evaluation.evidence import Evidence
from periop.evaluation.fitting.packaging import months_of
from periop.evaluation.statistics import Statistics
from periop.report import wording
from periop.report.blocks import Block, Paragraph
from periop.report.sections.cohort import cohort_size, has_patients
from periop.report.sections.targets import SECTIONS
from periop.report.tabulate import frame_table
from periop.report.wording import listed, with_full_stop
from periop.study.validation import rule_name

_MOST_NAMED, _MOST_LISTED = 30, 80


def blocks(evidence: Evidence, statistics: Statistics) -> list[Block]:
    study = evidence.study
    defined = {comparator.name: comparator.definition() for comparator in study.comparators}
    parts = {
        "Participants": [_participants(evidence)],
        **{f"Outcome: {name}": [study.outcomes[name].definition()] for name in statistics.outcomes},
        "Predictors": _predictors(evidence),
        "Missing data": [
            "A case with an unknown outcome was left out for that outcome alone, and never counted "
            "as negative. No case was left out for a missing predictor"
        ],
        "Sample size": ["All eligible cases were used"]
        + [
            text
            for kind, own in statistics.by_target().items()
            for text in SECTIONS[kind].sample_size(evidence, own)
        ],
        **{f"Model: {name}": [evidence.methods[name]] for name in evidence.models},
        "Comparators": _comparators(evidence, defined),
        "Validation": [
            evidence.methods["validation"],
            *map("Further: {}".format, evidence.further),
        ],
        "Thresholds": _thresholds(evidence),
        "Statistical analysis": _statistics(evidence, statistics),
        "Explanation": _explanation(evidence) + _importance(evidence),
    }
    inputs = pl.DataFrame(
        [(f.label, f.name, f.unit or "", f.source) for f in evidence.analysis.features],
        dict.fromkeys(["Input", "Column", "Unit", "From"], pl.String),
        orient="row",
    )
    return [
        *(
            Paragraph(" ".join(map(with_full_stop, texts)), f"{lead}.")
            for lead, texts in parts.items()
            if texts
        ),
        *(
            [
                frame_table(
                    "inputs", "The model's inputs", "", inputs, folded=True, most_rows=_MOST_LISTED
                )
            ]
            if len(inputs)
            else []
        ),
    ]


def _participants(evidence: Evidence) -> str:
    text = f"The cohort had {cohort_size(evidence)}"
    if not has_patients(evidence):
        text += ", each taken as a different patient"
    months = months_of(evidence.analysis)
    if months and months[0] != months[1]:
        text += f", with recorded dates from {months[0]:%B %Y} to {months[1]:%B %Y}"
    if not evidence.analysis.dated:
        text += ", with no calendar dates on record"
    if evidence.synthetic:
        text += ", all synthetic"
    excluded = [
        f"{step.label} ({wording.count(step.excluded)})"
        for step in evidence.analysis.flow
        if step.excluded
    ]
    return f"{text}. Excluded were: {'; '.join(excluded)}" if excluded else text


def _predictors(evidence: Evidence) -> list[str]:
    analysis = evidence.analysis
    sentences = []
    if analysis.rows["predicted_at"].count():
        sentences.append(
            f"Predictions were made at {analysis.plan.schedule.in_words()}, and features drew "
            "only on records known by then"
        )
    if columns := [feature.label for feature in analysis.features if feature.source == "cases"]:
        named = f": {listed(columns)}" if len(columns) <= _MOST_NAMED else ""
        sentences.append(
            f"The study declared {len(columns)} of the cases' columns to be known at the moment "
            f"of prediction{named}"
        )
    sources = Counter(feature.source for feature in analysis.features if feature.source != "cases")
    if sources:
        sentences.append(
            f"Features were derived from {listed([f'{name} ({n})' for name, n in sources.items()])}"
        )
    if analysis.collected:
        sentences.append(
            "Further features were learned from training rows only, by "
            f"{listed(list(analysis.collected))}"
        )
    return sentences


def _comparators(evidence: Evidence, defined: dict[str, str]) -> list[str]:
    if not evidence.comparators:
        return []
    texts = [
        f"{name}: {text}"
        for name in evidence.comparators
        if (text := evidence.methods.get(name) or defined.get(name))
    ]
    return [
        *texts,
        "A comparator's discrimination was measured on its raw values, in the cases that had it; "
        "unless published, its risks came from a one-variable logistic fit on other patients",
    ]


def _thresholds(evidence: Evidence) -> list[str]:
    rules = [rule_name(rule) for rule in evidence.thresholds["rule"].unique(maintain_order=True)]
    sentences = ["The models give a probability"]
    if rules:
        sentences.append(f"Alert thresholds were chosen on training rows, by {listed(rules)}")
    schedule = evidence.analysis.plan.schedule
    if evidence.replays and evidence.kind == "development" and schedule.interim_in_words:
        sentences.append(f"Models also learned from {schedule.interim_in_words}")
    if evidence.replays:
        sentences.append(
            "Calls were counted by replaying held-out patients' results in time order; every other "
            f"result counts {schedule.counted_in_words}"
        )
    return sentences


def _statistics(evidence: Evidence, statistics: Statistics) -> list[str]:
    sentences = [
        "Characteristics were compared by Mann-Whitney, chi-square or Fisher's tests, with "
        "Bonferroni's correction, and by standardized differences",
    ]
    for kind, own in statistics.by_target().items():
        sentences += SECTIONS[kind].methods(evidence, own)
    if evidence.study.subgroups:
        sentences.append(f"Subgroups were defined by {listed(list(evidence.study.subgroups))}")
    return [
        *sentences,
        f"The analysis was done with periop {version('periop')} and seed {evidence.study.seed}",
    ]


def _explanation(evidence: Evidence) -> list[str]:
    if not evidence.explanations:
        return []
    each = next(iter(evidence.explanations.values()))
    kind = "exact" if each.exact else "sampled"
    return [
        f"The {each.model} model was explained by {kind} SHAP values on the "
        f"{each.target.scale.replace(' ', '-')} scale, for a sample of held-out cases"
    ]


def _importance(evidence: Evidence) -> list[str]:
    if evidence.importance is None:
        return []
    ways = {"permutation": "shuffling each input", "refit": "refitting without each top input"}
    return [
        f"Importance was also measured as the held-out loss in {wording.metric_name(metric)} "
        f"after {ways[method]}"
        for method, metric in evidence.importance.select("method", "metric")
        .unique(maintain_order=True)
        .rows()
        if method in ways
    ]
