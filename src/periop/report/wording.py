"""Numbers and names as a reader sees them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from periop.core.disclosure import SMALLEST_SHOWN_COUNT, is_small
from periop.core.problems import Problem

DASH = "–"
HIDDEN = "hidden"
HIDING = "Counts from 1 to 4 are hidden, with any that would give them away."
METRIC_NAMES = {
    "auroc": "AUROC", "auprc": "AUPRC", "brier": "Brier score", "log_loss": "Log loss",
    "calibration_slope": "Calibration slope", "calibration_intercept": "Calibration intercept",
    "oe_ratio": "Observed / expected", "ici": "ICI", "sensitivity": "Sensitivity",
    "specificity": "Specificity", "ppv": "PPV", "npv": "NPV", "f1": "F1", "accuracy": "Accuracy",
    "alert_rate": "Alert rate",
}  # fmt: skip
_FORMATS = {
    "brier": ".4f", "log_loss": ".4f", "ici": ".4f", "calibration_slope": ".2f",
    "calibration_intercept": ".2f", "standardized_difference": ".2f",
    "oe_ratio": ".2f", "false_alarm_ratio": ".2f",
} | dict.fromkeys(
    ("sensitivity", "specificity", "ppv", "npv", "accuracy", "alert_rate", "flag_sensitivity",
     "flag_false_alarm_rate", "false_alarm_rate"), ".1%",
)  # fmt: skip
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Without the control characters that SVG and Word refuse."""
    return _NOT_XML.sub("\ufffd", text)


def file_stem(name: str) -> str:
    """Names hold users' words, so they are cut down to what every file system takes."""
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[-100:] or "unnamed"


def metric_name(metric: str) -> str:
    words = [
        METRIC_NAMES[word] if word in ("auroc", "auprc", "f1") else word
        for word in metric.split("_")
    ]
    return METRIC_NAMES.get(metric) or capitalized(" ".join(words))


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def count(number: int | None) -> str:
    if number is None:
        return HIDDEN
    return f"<{SMALLEST_SHOWN_COUNT}" if is_small(number) else f"{number:,}"


def counted(number: int, noun: str) -> str:
    if is_small(number):
        return f"fewer than {SMALLEST_SHOWN_COUNT} {noun}s"
    return f"{number:,} {noun}s"


def share(part: int, whole: int) -> str:
    """A count with its percentage."""
    return count(part) if is_small(part) or not whole else f"{part:,} ({percent(part / whole)})"


def percent(fraction: float) -> str:
    if 0 < fraction < 0.0001:
        return "<0.01%"
    if 0.9995 <= fraction < 1:
        return ">99.9%"
    return f"{fraction:.{2 if 0 < fraction < 0.01 else 1}%}"


def fixed(value: float | None, metric: str = "", signed: bool = False) -> str:
    if value is None:
        return DASH
    style = _FORMATS.get(metric, ".3f")
    if style.endswith("%") and not signed:
        return percent(value)
    # A difference keeps its sign where it rounds to 0: that says whether an interval holds 0.
    return format(value, ("+" if signed and value else "z") + style).replace("-", "−")


def significant(value: float, zeros: bool = False) -> str:
    """To three significant digits, without an exponent where one can be avoided."""
    if not 1e-6 <= abs(value) < 1e12:
        text = f"{value:z.3g}"
    else:
        decimals = max(2 - math.floor(math.log10(abs(float(f"{value:.3g}")))), 0)
        text = f"{value:,.{decimals}f}"
        text = text if zeros or not decimals else text.rstrip("0").rstrip(".")
    return text.replace("-", "−")


def p_value(value: float | None) -> str:
    if value is None:
        return DASH
    return "<0.001" if value < 0.001 else f"{value:.{3 if value < 0.1 else 2}f}"


def bounds(record: Mapping[str, Any], signed: bool = False) -> str:
    if record["low"] is None:
        return "no interval"
    ends = (fixed(record[end], record["metric"], signed) for end in ("low", "high"))
    return " to ".join(end.removesuffix("%") for end in ends)


def estimate(record: Mapping[str, Any] | None, gap: str = "\n", signed: bool = False) -> str:
    """A record's value, then its interval."""
    if record is None:
        return DASH
    if record["value"] is None:
        return HIDDEN if (record.get("note") or "").startswith(HIDDEN) else "undefined"
    return f"{fixed(record['value'], record['metric'], signed)}{gap}({bounds(record, signed)})"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def issue_and_unit(problem: Problem) -> tuple[str, str]:
    """An issue about units ends with the unit as the file gave it, after a colon."""
    issue, _, unit = problem.issue.partition(": ")
    return (issue, unit) if "unit" in issue and problem.effect != "stops" else (problem.issue, "")


def with_full_stop(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."
