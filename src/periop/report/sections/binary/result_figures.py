"""The figures of one outcome's results."""

from functools import partial

import polars as pl
from matplotlib.figure import Figure as Canvas

from periop.core.disclosure import is_small
from periop.evaluation.binary.curves import TREAT_ALL
from periop.evaluation.binary.measuring import BinaryStatistics
from periop.evaluation.evidence import Evidence
from periop.evaluation.records import first
from periop.report import charts, wording
from periop.report.blocks import Block, Figure
from periop.report.canvas import COLORS, GRAY, INK, line_style
from periop.report.charts import GUIDE, Line, Scale

_UNIT = (-0.01, 1.01)
_RARE = 0.05  # below this rate most risks would crowd into a corner of a linear scale
_MOST_CALIBRATED = 4


def _guide(x: tuple[float, float], y: tuple[float, float], label: str = "") -> Line:
    return Line(label, pl.DataFrame({"x": x, "y": y}, strict=False), GUIDE)


def _series(found: BinaryStatistics, curve: str, metric: str = "") -> list[Line]:
    series = []
    for index, model in enumerate(found.held_out):
        if len(
            points := found.curves.filter(curve=curve, model=model).select("x", "y", "low", "high")
        ):
            record = first(found.metrics, model=model, metric=metric)
            label = f"{model}: {wording.estimate(record, ' ')}" if record else model
            style = line_style(index)
            if curve == "precision_recall":
                # In steps, as average precision takes it: a slope between ties would flatter.
                points = pl.concat([points.head(1).with_columns(x=0.0), points])
                style["drawstyle"] = "steps-pre"
            series.append(Line(label, points, style, curve == "calibration" and not index))
    return series


def curves(evidence: Evidence, found: BinaryStatistics) -> list[Figure]:
    saved = found.held_out[evidence.models[0]]
    if found.curves.is_empty() or is_small(saved.events):
        return []
    rate, name = saved.events / saved.cases, found.name
    decisions = _series(found, "decision")
    incomplete = any(each.cases < saved.cases for each in found.held_out.values())
    top, last = max(rate, 1e-4), decisions[0].points["x"][-1]
    everyone = found.curves.filter(model=TREAT_ALL, curve="decision").select("x", "y")
    figures = [
        Figure(
            f"{name}_roc",
            f"ROC curves: {name}",
            "Events caught against false alarms, at every threshold; toward the top left is "
            "better. The legend gives the AUROC.",
            partial(
                charts.lines,
                series=[*_series(found, "roc", "auroc"), _guide((0, 1), (0, 1))],
                x=Scale("1 − specificity", _UNIT),
                y=Scale("Sensitivity", _UNIT),
            ),
        ),
        Figure(
            f"{name}_precision_recall",
            f"Precision-recall curves: {name}",
            "The share of alerts that are right against the share of events caught. The level line "
            f"is the event rate, {wording.percent(rate)}. The legend gives the AUPRC.",
            partial(
                charts.lines,
                series=[*_series(found, "precision_recall", "auprc"), _guide((0, 1), (rate, rate))],
                x=Scale("Sensitivity (recall)", _UNIT),
                y=Scale("Positive predictive value (precision)", _UNIT),
            ),
        ),
        Figure(
            f"{name}_decision_curve",
            f"Decision curves: {name}",
            "Events caught per case, net of false alarms weighted by the threshold. A model is of "
            "use at thresholds where its curve is the highest."
            + " A comparator acts on no case that lacks it."
            * incomplete,
            partial(
                charts.lines,
                series=[
                    *decisions,
                    Line(TREAT_ALL, everyone, {"color": GRAY, "linewidth": 0.8, "linestyle": "-"}),
                    _guide((0, last), (0, 0), "act on none"),
                ],
                x=Scale("Risk at which one would act", (0, last), percent=True),
                y=Scale("Net benefit", (-0.12 * top, 1.05 * top), percent=True),
            ),
        ),
    ]
    if smooth := [line for line in _series(found, "calibration") if line.label in evidence.models]:
        grouped = "calibration_groups" in found.curves["curve"]
        dots = ", groups of similar risk (dots)" * grouped
        caption = (
            f"Smoothed observed risk; on the diagonal is ideal. For the {evidence.models[0]} "
            f"model: a 95% band{dots} and how its risks are spread (gray)."
        )
        draw = partial(
            _draw_calibration, found=found, smooth=smooth[:_MOST_CALIBRATED], log=rate < _RARE
        )
        figures.insert(2, Figure(f"{name}_calibration", f"Calibration: {name}", caption, draw))
    return figures


def _draw_calibration(
    canvas: Canvas, found: BinaryStatistics, smooth: list[Line], log: bool
) -> None:
    groups = found.curves.filter(curve="calibration_groups").select("x", "y", "low", "high")
    main = smooth[0].points
    high = min(1.1 * max(main["x"][-1], *main["y"], *groups["high"]), 1)
    low = min(max(main["x"][0], high / 3000), high / 10) if log else 0
    dots = {"color": COLORS[0], "linestyle": "none", "marker": "o", "markersize": 2.6}
    note = " (log scale)" if log else ""
    axes = charts.lines(
        canvas,
        [*smooth, Line("", groups, dots, band=True), _guide((low, high), (low, high))],
        Scale(f"Predicted risk{note}", (low, high), percent=True, log=log),
        Scale(f"Observed risk{note}", (low, high), percent=True, log=log),
    )
    spread = found.curves.filter(curve="log_distribution" if log else "distribution")
    heights = 0.14 * spread["y"].to_numpy() / max(*spread["y"], 1e-9)
    beneath = axes.get_xaxis_transform()
    axes.fill_between(
        spread["x"], heights, step="post", transform=beneath, color=INK, alpha=0.2, linewidth=0
    )


def groups(found: BinaryStatistics, data: pl.DataFrame, kind: str, model: str) -> list[Block]:
    overall = first(found.metrics, model=model, metric="auroc")
    rows = data.filter(pl.col("low").is_not_null(), metric="auroc")
    if rows.is_empty() or not overall:
        return []
    rows = rows.with_columns(label=pl.format("{}: {}", "variable", "level")).head(40)
    return [
        Figure(
            f"{found.name}_{kind}",
            f"AUROC in each {kind.removesuffix('s')}: {found.name}",
            f"The {model} model, with 95% intervals. The dashed line is its AUROC in all cases.",
            partial(charts.forest, rows=rows, x=Scale("AUROC"), guide=overall["value"]),
        )
    ]


def stability(found: BinaryStatistics, model: str) -> list[Block]:
    if (moves := found.stability) is None:
        return []
    caption = (
        f"Each case was scored by {moves.repeats} fits of the {model} model that had not seen it. "
        f"Its highest and lowest risks lie {100 * moves.median_range:.1f} percentage points apart "
        f"for the median case, and over {100 * moves.wide_range:.1f} for 1 case in 20. The fits "
        "share most of their training cases, so a new sample would move risks further."
    )
    draw = partial(
        charts.risk_against_risk,
        risks=moves.risks,
        x_label="A case's mean risk",
        y_label="Its risk from one fit",
    )
    return [
        Figure(
            f"{found.name}_stability",
            f"How one patient's risk moves between refits: {found.name}",
            caption,
            draw,
        )
    ]
