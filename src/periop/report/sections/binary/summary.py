"""A yes-or-no outcome on the first screen: its card, and its results in plain words."""

from typing import Any

import polars as pl

from periop.evaluation.binary.measuring import BinaryStatistics
from periop.evaluation.evidence import Evidence
from periop.evaluation.records import first
from periop.report import wording
from periop.report.blocks import Bar, Card, Paragraph
from periop.report.wording import counted, fixed, listed, percent
from periop.study.validation import rule_name

_MOST_BARS = 6


def _rivals(evidence: Evidence, start: int) -> list[str]:
    """The models from `start` on. A recalibrated one ranks cases as the first does."""
    return evidence.models[start : 1 if evidence.is_updated else None]


def card(evidence: Evidence, found: BinaryStatistics) -> Card:
    saved = evidence.models[0]
    comparators = evidence.comparators[: _MOST_BARS - 1]
    names = _rivals(evidence, 0)[: _MOST_BARS - len(comparators)] + comparators
    bars = []
    for name in names:
        record = first(found.metrics, model=name, metric="auroc") or {}
        low, high, point = (
            None if record[key] is None else max(2 * record[key] - 1, 0)
            for key in ("low", "high", "value")
        )
        label = name if name in comparators else f"{name} model"
        style = "main" if name == saved else ""
        bars.append(Bar(label, wording.estimate(record), low, high, point, style))
    counts = found.held_out[saved]
    subtitle = (
        f"AUROC and 95% interval, from {counted(counts.events, 'event')} in "
        f"{counted(counts.cases, 'case')}"
    )
    return Card(found.name, subtitle, bars, ("0.5 chance", "1 perfect"), _verdict(evidence, found))


def _verdict(evidence: Evidence, found: BinaryStatistics) -> str:
    saved = evidence.models[0]
    auroc = first(found.metrics, model=saved, metric="auroc") or {}
    if auroc["value"] is None:
        return f"AUROC is {auroc['note']}."
    if auroc["low"] is None or auroc["low"] <= 0.5:
        return f"The {saved} model is not shown to rank patients better than chance."
    by_verdict: dict[str, list[str]] = {}
    for other in evidence.comparators:
        gap = first(found.differences, model=saved, other=other, metric="auroc")
        if gap and gap["low"] is not None:
            by_verdict.setdefault(_standing(gap), []).append(other)
    clauses = [f"{verdict} {listed(names)}" for verdict, names in by_verdict.items()]
    return f"The {saved} model {', and '.join(clauses) or 'ranks patients better than chance'}."


def _standing(gap: dict[str, Any]) -> str:
    if gap["low"] > 0:
        return "ranks patients better than"
    return "ranks patients worse than" if gap["high"] < 0 else "is not shown to differ from"


def plain_words(evidence: Evidence, found: BinaryStatistics) -> list[Paragraph]:
    saved = evidence.models[0]
    auroc = first(found.metrics, model=saved, metric="auroc") or {}
    ratio = first(found.metrics, model=saved, metric="oe_ratio") or {}
    if auroc["value"] is None:
        return []
    how_good = (
        "Given one case with the outcome and one without, the model gives the first the higher "
        f"risk {100 * auroc['value']:.0f} times in 100."
    )
    how_sure = ""
    if auroc["low"] is not None and ratio["low"] is not None:
        how_good += f" For every 100 events that it predicted, {100 * ratio['value']:.0f} happened."
        how_sure = (
            f"For cases like these, the true figures are likely {_in_100(auroc)} times in 100, "
            f"and {_in_100(ratio)} events for every 100 predicted."
        )
    alerts = first(found.confusion, model=saved)
    answers = {
        "How good?": how_good,
        "How sure?": how_sure,
        "Against what?": " ".join(_against(evidence, found)),
        "In practice?": _in_practice(found, alerts) if alerts else "",
        "After recalibration?": _updated(evidence, found) if evidence.is_updated else "",
    }
    return [Paragraph(answer, question) for question, answer in answers.items() if answer]


def _in_100(record: dict[str, Any]) -> str:
    return f"{100 * record['low']:.0f} to {100 * record['high']:.0f}"


def _updated(evidence: Evidence, found: BinaryStatistics) -> str:
    changes = []
    for metric, name in (("oe_ratio", "observed / expected"), ("calibration_slope", "the slope")):
        before, after = (
            first(found.metrics, model=m, metric=metric) or {} for m in evidence.models
        )
        changes.append(
            f"{name} goes from {fixed(before['value'], metric)} to {fixed(after['value'], metric)}"
        )
    return (
        f"On cases that the update did not see, {listed(changes)}; 1 is ideal. The ranking and "
        "the alerts stay the same. The updated model is saved beside this report."
    )


def _against(evidence: Evidence, found: BinaryStatistics) -> list[str]:
    saved, gaps, sentences = evidence.models[0], [], []
    for other in (evidence.comparators + _rivals(evidence, 1))[: _MOST_BARS - 1]:
        gap = first(found.differences, model=saved, other=other, metric="auroc")
        if gap and gap["value"] is not None:
            name = other if other in evidence.comparators else f"the {other} model"
            gaps.append(f"from {name} by {wording.estimate(gap, ' ', signed=True)}")
        rates = [
            first(found.false_alarms, model=saved, other=other, metric=metric)
            for metric in ("flag_sensitivity", "false_alarm_rate", "flag_false_alarm_rate")
        ]
        if all(rates):
            caught, ours, theirs = (percent(rate["value"]) for rate in rates if rate)
            sentences.append(
                f"Catching the same {caught} of events, it falsely alerts on {ours} of the other "
                f"cases, where {other} does on {theirs}."
            )
    if earlier := evidence.earlier_aurocs.get(found.name):
        sentences.append(f"In development its AUROC was {fixed(earlier)}.")
    return [f"On the same cases, its AUROC differs {listed(gaps)}."] * bool(gaps) + sentences


def _in_practice(found: BinaryStatistics, alerts: dict[str, Any]) -> str:
    rows = found.classification.filter(
        pl.col("value").is_not_null(), model=alerts["model"], rule=alerts["rule"]
    )
    rate = dict(rows.select("metric", "value").rows())
    where = f" at a risk of about {percent(alerts['threshold'])}" if alerts["threshold"] else ""
    text = (
        f"An alert{where} (chosen by {rule_name(alerts['rule'])}) would flag "
        f"{percent(rate['alert_rate'])} of cases and catch {percent(rate['sensitivity'])} of "
        "events."
    )
    if "ppv" not in rate:
        return text
    tested = found.held_out[alerts["model"]]
    return (
        f"{text} Of the flagged, {percent(rate['ppv'])} would have the outcome, against "
        f"{percent(tested.events / tested.cases)} of all cases."
    )
