"""Alert thresholds, chosen on training rows. A row is flagged at or above its threshold."""

import numpy as np

from periop.study.validation import ThresholdRule


def choose_threshold(rule: ThresholdRule, label: np.ndarray, score: np.ndarray) -> float | None:
    """The threshold that meets the rule, or None where none does."""
    order = np.argsort(-score, kind="stable")
    ranked = score[order]
    last_of_tie = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    events = int(label.sum())
    if events in (0, len(label)):
        return None
    flagged = last_of_tie + 1
    caught = np.cumsum(label[order], dtype=np.int64)[last_of_tie]
    sensitivity = caught / events
    specificity = (len(label) - events - (flagged - caught)) / (len(label) - events)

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
    return float(ranked[last_of_tie[candidates[-1]]]) if len(candidates) else None
