"""What a reader should be warned of in the results of a yes-or-no outcome."""

from periop.evaluation.binary.measuring import BinaryStatistics
from periop.evaluation.evidence import Evidence
from periop.evaluation.records import first
from periop.report.sections.checks import Check
from periop.report.wording import counted, fixed

_FEW_TESTED_EVENTS = 100
_TOO_GOOD = 0.98
# Calibration draws a warning when it is both surely off and outside this range.
_TOLERATED = (0.85, 1.18)


def checks(evidence: Evidence, outcomes: list[BinaryStatistics]) -> list[Check]:
    parameters = max((each.size.parameters or 0 for each in outcomes if each.size), default=0)
    if evidence.kind == "development":
        lead = "Too few events for the number of predictors."
        why = (
            f"With {parameters:,} parameters a model may fit noise: use fewer predictors or more "
            "cases."
        )
        few = [
            Check("Few events to test on.", _few_tested, "Trust the intervals, not the estimates.")
        ]
    else:
        lead, why, few = "Too few events for a precise validation.", "Expect wide intervals.", []
    leak = "Check that no predictor was recorded after the outcome."
    fix = "Use the recalibrated model." if evidence.is_updated else "Recalibrate before use."
    return [
        Check(lead, _too_small, why, grave=True),
        Check("Suspiciously good.", _too_good, leak, grave=True),
        *few,
        Check("Risks are off.", _miscalibrated, fix),
        Check("Weaker in some groups.", _weak_groups, "Some such gaps arise by chance."),
    ]


def _too_small(found: BinaryStatistics, model: str) -> str | None:
    size = found.size
    if size is None or size.enough:
        return None
    return f"{counted(size.events, 'event')} of about {size.needed_events:,} needed"


def _too_good(found: BinaryStatistics, model: str) -> str | None:
    auroc = first(found.metrics, model=model, metric="auroc")
    return f"AUROC {fixed(auroc['value'])}" if auroc and (auroc["value"] or 0) > _TOO_GOOD else None


def _few_tested(found: BinaryStatistics, model: str) -> str | None:
    events = found.held_out[model].events
    return counted(events, "event") if events < _FEW_TESTED_EVENTS else None


def _miscalibrated(found: BinaryStatistics, model: str) -> str | None:
    problems = []
    for metric, name, below, above in (
        ("oe_ratio", "observed / expected", "too high", "too low"),
        ("calibration_slope", "slope", "too extreme", "too close together"),
    ):
        record = first(found.metrics, model=model, metric=metric)
        if record and record["low"] is not None and not record["low"] <= 1 <= record["high"]:
            value = record["value"]
            if not _TOLERATED[0] <= value <= _TOLERATED[1]:
                problems.append(f"{below if value < 1 else above} ({name} {fixed(value, metric)})")
    return " and ".join(problems)


def _weak_groups(found: BinaryStatistics, model: str) -> str | None:
    overall = first(found.metrics, model=model, metric="auroc")
    if not overall or overall["low"] is None:
        return None
    problems = []
    for row in found.subgroups.to_dicts():
        if row["low"] is None:
            continue
        group = f"where {row['variable']} is {row['level']}"
        if row["metric"] == "auroc" and row["high"] < overall["low"]:
            problems.append(f"AUROC {fixed(row['value'])} {group}")
        elif row["metric"] == "oe_ratio" and (
            row["high"] < _TOLERATED[0] or row["low"] > _TOLERATED[1]
        ):
            problems.append(f"observed / expected {fixed(row['value'], 'oe_ratio')} {group}")
    return ", ".join(problems[:3]) + (", and more" if len(problems) > 3 else "")
