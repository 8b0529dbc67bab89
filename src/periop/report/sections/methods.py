"""A methods text, made from what ran."""

from collections import Counter
from importlib.metadata import version

import polars as pl

from periop.evaluation.evidence import Evidence
from periop.evaluation.findings import Findings
from periop.evaluation.fitting.packaging import months_of
from periop.evaluation.performance import FOLD_DEPENDENCE
from periop.report import wording
from periop.report.blocks import Block, Paragraph
from periop.report.sections.cohort import cohort_size, has_patients
from periop.report.tabulate import frame_table
from periop.report.wording import listed, with_full_stop
from periop.study.validation import rule_name

_MOST_NAMED, _MOST_LISTED = 30, 80


def blocks(evidence: Evidence, findings: Findings) -> list[Block]:
    study = evidence.study
    defined = {comparator.name: comparator.definition() for comparator in study.comparators}
    parts = {
        "Participants": [_participants(evidence)],
        **{f"Outcome: {name}": [study.outcomes[name].definition()] for name in findings.outcomes},
        "Predictors": _predictors(evidence),
        "Missing data": [
            "A case with an unknown outcome was left out for that outcome alone, and never counted "
            "as negative. No case was left out for a missing predictor"
        ],
        "Sample size": _sample_size(evidence, findings),
        **{f"Model: {name}": [evidence.methods[name]] for name in evidence.models},
        "Comparators": _comparators(evidence, defined),
        "Validation": [
            evidence.methods["validation"],
            *map("Further: {}".format, evidence.further),
        ],
        "Thresholds": _thresholds(evidence),
        "Statistical analysis": _statistics(evidence, findings),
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
            f"Predictions were made at {_moment(evidence)}, and features drew only on records "
            "known by then"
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


def _moment(evidence: Evidence) -> str:
    return evidence.analysis.plan.schedule.in_words()


def _sample_size(evidence: Evidence, findings: Findings) -> list[str]:
    sizes = {name: found.size for name, found in findings.outcomes.items() if found.size}
    basis = (
        "The minimum for development follows Riley et al. (Stat Med 2019;38:1276-96), assuming a "
        "Cox-Snell R² of 15% of its maximum; it is meant for regression, and is a floor for "
        "flexible models"
        if evidence.kind == "development"
        else "The minimum for validation follows Riley et al. (Stat Med 2021;40:4230-51), for 95% "
        "intervals 0.1 wide for the AUROC and 0.2 wide for the slope and observed / expected"
    )
    learned_from = " to learn from" * (evidence.kind == "development")
    needs = [
        f"For {name}, about {size.needed_events:,} events were needed"
        f"{f' for {size.parameters:,} parameters' if size.parameters else ''}, and there were "
        f"{wording.count(size.events)}{learned_from}"
        for name, size in sizes.items()
    ]
    return ["All eligible cases were used", *([basis, *needs] if needs else [])]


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
    if evidence.replays and evidence.kind == "development":
        sentences.append(
            "Models also learned from part-days, the moments before a lab day's last result"
        )
    if evidence.replays:
        sentences.append(
            "Calls were counted by replaying held-out patients' results in time order; every other "
            "result counts a lab day once, at its last result"
        )
    return sentences


def _statistics(evidence: Evidence, findings: Findings) -> list[str]:
    outcomes = findings.outcomes.values()
    sentences = [
        "Characteristics were compared by Mann-Whitney, chi-square or Fisher's tests, with "
        "Bonferroni's correction, and by standardized differences",
        "Discrimination was measured by the areas under the ROC curve (AUROC) and the "
        "precision-recall curve (AUPRC, as average precision), and overall error by the Brier "
        "score and log loss",
        "Calibration was measured by the slope, the intercept with the slope fixed at 1, the ratio "
        "of observed to expected events and the integrated calibration index (ICI) of a restricted "
        "cubic spline in the logit of the risk; clinical use by net benefit",
        "95% intervals used the standard error from 1,000 bootstrap resamples of patients, on the "
        "logit or log scale where the measure is bounded, with Student's t for the number of "
        "patients with the event; proportions had Wilson intervals, widened for repeated patients",
    ]
    if len(evidence.splits) > 1:
        factors = listed([f"{c} ({wording.metric_name(m)})" for m, c in FOLD_DEPENDENCE.items()])
        sentences.append(
            "Held-out predictions were pooled over folds. Since folds share training rows, "
            "variances were multiplied by 1 + c / √events (counting at least 16), with c set by "
            f"simulation at {factors}"
        )
    if any(found.stability for found in outcomes):
        sentences.append(
            "Estimates are from the first repeat of cross-validation, and the variance between "
            "repeats was added to theirs"
        )
    if any(len(found.differences) for found in outcomes):
        sentences.append(
            "Models were compared on the same cases by paired bootstrap differences, with "
            "DeLong's, McNemar's and Fisher's tests beside them, unadjusted for multiplicity"
        )
    if any(len(found.added_value) for found in outcomes):
        sentences.append(
            "What the predictors add to a comparator was measured by joining it with the "
            f"{evidence.models[0]} model on the logit scale, with weights from training rows"
        )
    if any(len(found.unknown_as_negative) for found in outcomes):
        sentences.append("A sensitivity analysis took every unlabeled case as negative")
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
        f"The {each.model} model was explained by {kind} SHAP values on the log-odds scale, for "
        "a sample of held-out cases"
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
