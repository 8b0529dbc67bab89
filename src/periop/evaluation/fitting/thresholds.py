"""Alert thresholds, chosen on training rows. A row is flagged at or above its threshold."""

import numpy as np

from periop.evaluation.ranking import Ranking
from periop.study.validation import ThresholdRule


def choose_threshold(rule: ThresholdRule, label: np.ndarray, score: np.ndarray) -> float | None:
    """The threshold that meets the rule, or None where none does."""
    ranking = Ranking(label, score)
    if not ranking.defined:
        return None
    flagged, caught, events = ranking.ends, ranking.true, ranking.events
    sensitivity, specificity = caught / events, (ranking.others - ranking.false) / ranking.others

    target = rule.target or 0.0
    match rule.rule:
        case "youden":
            candidates = np.argmax(sensitivity + specificity, keepdims=True)
        case "f1":
            candidates = np.argmax(caught / (flagged + events), keepdims=True)
        case "sensitivity":
            candidates = np.flatnonzero(sensitivity >= target)[:1]
        case "specificity":
            candidates = np.flatnonzero(specificity >= target)
        case "precision":
            candidates = np.flatnonzero(caught / flagged >= target)
        case _:
            candidates = np.flatnonzero(flagged / len(label) <= target)
    return float(score[ranking.order[flagged[candidates[-1]] - 1]]) if len(candidates) else None
