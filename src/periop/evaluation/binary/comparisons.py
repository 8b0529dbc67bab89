"""Two models on the same cases and the same resamples of patients."""

import numpy as np

from periop.evaluation import significance
from periop.evaluation.binary.classification import AS_GIVEN, Confusion, flags
from periop.evaluation.binary.performance import Performance
from periop.evaluation.intervals import (
    Estimate,
    interval,
    p_value,
    proportion,
    standard_error,
    undefined,
)
from periop.evaluation.records import Record

COMPARED = ("auroc", "auprc", "brier", "log_loss")


def difference(model: Performance, other: Performance, metric: str) -> Record:
    """`model` minus `other`, which have the same rows."""
    values = model.value(metric), other.value(metric)
    record: Record = {"metric": metric, "model_value": values[0], "other_value": values[1]}
    if reason := model.missing_class:
        return record | undefined(reason)._asdict() | {"p": np.nan, "p_delong": np.nan}
    error = standard_error(model.draws(metric) - other.draws(metric))
    error = float(
        np.hypot(model.widened(error, metric), other.split_variance.get(metric, 0) ** 0.5)
    )
    gap, events = values[0] - values[1], model.rarer_patients
    delong = np.nan
    if metric == "auroc":
        delong = significance.delong(model.ranking, other.ranking, model.label)
    tests = {"p": p_value(gap, error, events), "p_delong": delong}
    return record | interval(gap, error, events)._asdict() | tests


def accuracy_tests(model: Performance, other: Performance) -> list[Record]:
    """McNemar's and Fisher's tests of right against wrong calls, under each threshold rule."""
    records, theirs = [], flags(other)
    for rule, flag in flags(model).items():
        if (their_flag := theirs.get(rule, theirs.get(AS_GIVEN))) is None or not len(flag):
            continue
        right = np.array([flag == model.label, their_flag == model.label])
        records.append({
            "rule": rule,
            "model_accuracy": right[0].mean(),
            "other_accuracy": right[1].mean(),
            "p_mcnemar": significance.mcnemar(*right),
            "p_fisher": significance.fisher(np.array([right.sum(axis=1), (~right).sum(axis=1)])),
        })  # fmt: skip
    return records


def at_equal_sensitivity(model: Performance, flag: np.ndarray) -> dict[str, Estimate]:
    """False alarms of a 0/1 flag, and of the model where it catches as many events."""
    confusion = Confusion.of(model, flag)
    caught, theirs = confusion.observed()["true_positives"], confusion.counts[1]
    if model.missing_class or not caught:
        return {}
    drawn = model.resamples.false_alarms(model.patient, model.ranking, flag)
    ours = np.append(model.ranking.false_alarms_at(caught), drawn)
    others = confusion.counts[0] + theirs
    ratio = undefined("one of the two raised no false alarm")
    if ours[0] and theirs[0]:
        value = float(theirs[0] / ours[0])
        error = standard_error(np.log((theirs[1:] + 0.5) / (ours[1:] + 0.5)))
        ratio = interval(
            value, value * error * confusion.inflation**0.5, model.rarer_patients, "log"
        )
    return {
        "flag_sensitivity": confusion.estimate("sensitivity"),
        "flag_false_alarm_rate": proportion(theirs, others),
        "false_alarm_rate": proportion(ours, others, confusion.inflation),
        "false_alarm_ratio": ratio,
    }
