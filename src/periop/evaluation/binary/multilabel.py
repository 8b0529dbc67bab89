"""Several outcomes at once: averages over them, "any outcome", and how their risks agree."""

from functools import reduce
from itertools import combinations
from operator import add

import numpy as np
import polars as pl

from periop.evaluation.binary.classification import AVERAGED, Confusion, averages, flags
from periop.evaluation.binary.metrics import RANK_METRICS
from periop.evaluation.binary.performance import Performance
from periop.evaluation.intervals import Estimate, interval, proportion, standard_error, undefined
from periop.evaluation.statistics import Agreement


def over_outcomes(each: list[Performance]) -> dict[str, Estimate]:
    """One model's averages. Each outcome gives its own labeled rows; resamples are shared."""
    stacked = pl.concat(part.frame.with_columns(score="risk") for part in each)
    micro = Performance(stacked, each[0].resamples, each[0].cross_validated)
    events = micro.rarer_patients
    found = {}
    for metric in RANK_METRICS:
        value = float(np.mean([part.value(metric) for part in each]))
        drawn = np.mean([part.draws(metric) for part in each], axis=0)
        error = standard_error(drawn) * np.mean([part.inflation(metric) for part in each]) ** 0.5
        found[f"macro_{metric}"] = (
            undefined("an outcome has no events")
            if np.isnan(value)
            else interval(value, error, min(part.rarer_patients for part in each), "logit")
        )
        found[f"micro_{metric}"] = micro.estimate(metric)
    flagged = [flags(part) for part in each]
    for rule in (rule for rule in flagged[0] if all(rule in others for others in flagged)):
        calls = [by_rule[rule] for by_rule in flagged]
        confusions = [Confusion.of(*pair) for pair in zip(each, calls, strict=True)]
        total = reduce(add, confusions)
        at_rule = {"accuracy": total.estimate("accuracy")}
        at_rule["exact_match"] = _exact_match(micro, np.concatenate(calls), len(each))
        at_rule |= {f"micro_{name}": total.estimate(metric) for name, metric in AVERAGED.items()}
        at_rule |= averages(confusions, events)
        found |= {f"{name}_at_{rule}": estimate for name, estimate in at_rule.items()}
    return found


def _exact_match(stacked: Performance, flag: np.ndarray, outcomes: int) -> Estimate:
    cases = (
        stacked.frame.with_columns(right=pl.Series(flag == stacked.label))
        .group_by("prediction_id")
        .agg(pl.first("patient"), pl.col("right").all(), pl.len())
        .filter(pl.col("len") == outcomes)
    )
    right = cases["right"].to_numpy()
    wrong_draws, right_draws = stacked.resamples.counts(cases["patient"].to_numpy(), right, 2)
    trials = np.append(len(right), right_draws + wrong_draws)
    return proportion(np.append(right.sum(), right_draws), trials)


def any_outcome(
    scored: pl.DataFrame, outcomes: int, seed: int, cross_validated: bool
) -> dict[str, Estimate]:
    """The mean of a case's risks against having any of the outcomes, where all are known."""
    cases = (
        scored.group_by("prediction_id", maintain_order=True)
        .agg(
            pl.first("patient_id"),
            pl.mean("risk"),
            pl.max("label"),
            known=pl.count("label"),
        )
        .filter(known=outcomes)
    )
    performance = Performance.of(cases.with_columns(score="risk"), seed, cross_validated)
    return {f"any_outcome_{metric}": performance.estimate(metric) for metric in RANK_METRICS}


def agreements(scored: pl.DataFrame, outcomes: list[str]) -> list[Agreement]:
    wide = scored.select("prediction_id", "risk", outcome="risk of " + pl.col("outcome"))
    wide = wide.pivot("outcome", index="prediction_id", values="risk")
    found = []
    for pair in combinations(outcomes, 2):
        names = [f"risk of {outcome}" for outcome in pair]
        both = pl.DataFrame({"x": wide[names[0]], "y": wide[names[1]]}).drop_nulls()
        if len(both) >= 20:
            ranked = pl.corr("x", "y", method="spearman")
            found.append(
                Agreement(pair, both.to_numpy(), *both.select(pl.corr("x", "y"), y=ranked).row(0))
            )
    return found
