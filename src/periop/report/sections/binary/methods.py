"""How the results of yes-or-no outcomes were worked out, for the methods text."""

from periop.evaluation.binary.measuring import BinaryStatistics
from periop.evaluation.binary.performance import FOLD_DEPENDENCE
from periop.evaluation.evidence import Evidence
from periop.report import wording
from periop.report.wording import listed


def sample_size(evidence: Evidence, outcomes: list[BinaryStatistics]) -> list[str]:
    sizes = {found.name: found.size for found in outcomes if found.size}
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
    return [basis, *needs] if needs else []


def analysis(evidence: Evidence, outcomes: list[BinaryStatistics]) -> list[str]:
    sentences = [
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
    return sentences
