"""What alerts at a threshold would have caught and missed."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from periop.evaluation.binary.performance import Performance
from periop.evaluation.intervals import Estimate, interval, proportion, standard_error, undefined

AS_GIVEN = "flagged"  # the rule of a comparator that is itself a 0/1 flag
CELLS = ("true_negatives", "false_positives", "false_negatives", "true_positives")


@dataclass(frozen=True)
class Confusion:
    """`counts` has a row for each of CELLS: the count as observed, then in each resample."""

    counts: np.ndarray
    inflation: float

    @classmethod
    def of(cls, performance: Performance, flag: np.ndarray) -> "Confusion":
        cell = 2 * performance.label.astype(int) + flag
        drawn = performance.resamples.counts(performance.patient, cell, 4)
        counts = np.column_stack([np.bincount(cell, minlength=4), drawn])
        return cls(counts, performance.inflation("alerts"))

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(self.counts + other.counts, min(self.inflation, other.inflation))

    def observed(self) -> dict[str, int]:
        return dict(zip(CELLS, self.counts[:, 0].tolist(), strict=True))

    def swapped(self) -> "Confusion":
        """With the non-events as the class of interest."""
        return Confusion(self.counts[::-1], self.inflation)

    def fraction(self, metric: str) -> tuple[np.ndarray, np.ndarray]:
        tn, fp, fn, tp = self.counts
        return {
            "sensitivity": (tp, tp + fn),
            "specificity": (tn, tn + fp),
            "ppv": (tp, tp + fp),
            "npv": (tn, tn + fn),
            "accuracy": (tp + tn, tp + tn + fp + fn),
            "alert_rate": (tp + fp, tp + tn + fp + fn),
            "f1": (2 * tp, 2 * tp + fp + fn),
        }[metric]

    def estimate(self, metric: str) -> Estimate:
        hits, trials = self.fraction(metric)
        if metric != "f1":
            return proportion(hits, trials, self.inflation)
        # F1 rises with the share of hits among hits, misses and false alarms: a true proportion.
        value, low, high, note = proportion(hits // 2, trials - hits // 2, self.inflation)
        return Estimate(2 * value / (1 + value), 2 * low / (1 + low), 2 * high / (1 + high), note)


def flags(performance: Performance) -> dict[str, np.ndarray]:
    """By rule. A rule that no threshold met in some training part is left out."""
    frame = performance.frame
    if is_flag(performance):
        return {AS_GIVEN: frame["score"].to_numpy() == 1}
    return {
        column.name.removeprefix("flag_"): column.to_numpy()
        for column in frame.select(pl.col("^flag_.*$"))
        if not column.has_nulls()
    }


def is_flag(performance: Performance) -> bool:
    frame = performance.frame
    return bool(frame["score"].is_in([0.0, 1.0]).all() and (frame["score"] != frame["risk"]).any())


def measures(confusion: Confusion, events: int) -> dict[str, Estimate]:
    """The usual measures, then their averages over the two classes."""
    names = ("sensitivity", "specificity", "ppv", "npv", "f1", "accuracy", "alert_rate")
    found = {name: confusion.estimate(name) for name in names}
    return (
        found | averages([confusion, confusion.swapped()], events) | {"micro_f1": found["accuracy"]}
    )


AVERAGED = {"precision": "ppv", "recall": "sensitivity", "f1": "f1"}


def averages(classes: list[Confusion], events: int) -> dict[str, Estimate]:
    """Macro averages: each class or outcome counts once."""
    found, widening = {}, max(each.inflation for each in classes) ** 0.5
    for name, metric in AVERAGED.items():
        with np.errstate(invalid="ignore"):
            mean = np.mean([np.divide(*each.fraction(metric)) for each in classes], axis=0)
        found[f"macro_{name}"] = (
            undefined("a class has no cases or no alerts")
            if np.isnan(mean[0])
            else interval(float(mean[0]), standard_error(mean[1:]) * widening, events, "logit")
        )
    return found
