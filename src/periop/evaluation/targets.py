"""How each kind of target is judged, and the statistics of a whole run."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from periop.evaluation.binary import calibration, measuring, metrics
from periop.evaluation.evidence import Evidence
from periop.evaluation.pooled import PooledPredictions
from periop.evaluation.statistics import Statistics


@dataclass(frozen=True)
class Evaluation:
    """The metrics of one kind of target.

    Args:
        measure: The statistics of the outcomes named, which are all of this kind.
        error: From a metric's name, labels and predictions, a number of which more is worse.
        update: From an outcome's name, labels and a frozen model's scores on new data, the
            intercept and slope that recalibrate those scores.
        update_in_words: What `update` does, for the methods.
    """

    measure: Callable[[PooledPredictions, list[str]], Statistics]
    error: Callable[[str, np.ndarray, np.ndarray], float]
    update: Callable[[str, np.ndarray, np.ndarray], tuple[float, float]]
    update_in_words: str


EVALUATIONS = {
    "binary": Evaluation(
        measuring.measure, metrics.error, calibration.fit_update, calibration.UPDATE_IN_WORDS
    ),
}


def assess(evidence: Evidence) -> Statistics:
    """Estimates are of cross-validation's first repeat; later ones widen their intervals."""
    pooled = PooledPredictions(evidence)
    kinds = {name: evidence.study.outcomes[name].target.kind for name in evidence.analysis.labels}
    each = {
        kind: EVALUATIONS[kind].measure(pooled, [name for name in kinds if kinds[name] == kind])
        for kind in dict.fromkeys(kinds.values())
    }
    return Statistics(
        pl.concat(found.metrics for found in each.values()),
        {name: each[kind].outcomes[name] for name, kind in kinds.items()},
        [name for found in each.values() for name in found.combined],
        [pair for found in each.values() for pair in found.agreements],
    )
