"""What drives the model's risks: SHAP, and importance by shuffling, refitting or tree gain."""

from functools import partial

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from periop.core.disclosure import POOLED, SMALLEST_SHOWN_COUNT, is_measurement, pooled
from periop.evaluation.description import as_described
from periop.evaluation.evidence import Evidence, Explanation
from periop.report import charts, wording
from periop.report.blocks import Block, Figure, Heading, Paragraph
from periop.report.canvas import COLORS, GRAY, TOP, WIDTH, panel, wrapped
from periop.report.charts import GUIDE, Scale
from periop.report.tabulate import TOP_ROWS, frame_table

_TOP_FEATURES, _DEPENDENCE_PANELS, _MOST_LEVELS, _MOST_DOTS = 12, 4, 5, 2000
_MOST_COMPARED = 20
_SHADES = matplotlib.colormaps["viridis"](np.linspace(0, 0.9, 4))
_EFFECT = "Effect on the {}"
_SIZE = "Mean size of effect ({})"
_METHODS = {
    "permutation": (
        "Permutation importance",
        "Loss in {} when shuffled",
        "How much worse the model does on held-out cases when one input is shuffled. Inputs that "
        "stand in for each other each look unimportant.",
    ),
    "refit": (
        "Refitting without each input",
        "Loss in {} when left out",
        "How much worse the model does on held-out cases when fitted anew without one input.",
    ),
    "gain": (
        "Tree importance",
        "Gain",
        "How much the trees' splits on each input reduced the training loss.",
    ),
}


def blocks(evidence: Evidence) -> list[Block]:
    found: list[Block] = []
    for outcome in evidence.analysis.labels:
        explanation = evidence.explanations.get(outcome)
        part = [
            *(_shap(evidence, outcome, explanation) if explanation else []),
            *_importance(evidence, outcome),
        ]
        found += (
            [Heading(outcome), *sorted(part, key=lambda block: not isinstance(block, Figure))]
            if part
            else []
        )
    if len(evidence.explanations) > 1:
        found += [Heading("Across outcomes"), _across_outcomes(evidence.explanations)]
    if not found:
        return []
    introduction = (
        "These figures show what the model relies on, not what causes the outcome: changing an "
        "input need not change a patient's risk."
    )
    if evidence.explanations:
        introduction += (
            " Single patients are explained in private/waterfalls.html, which is not for sharing."
        )
    return [Paragraph(introduction), *found]


def _shap(evidence: Evidence, outcome: str, explanation: Explanation) -> list[Block]:
    order = explanation.ranking
    top = [index for index in order[:_TOP_FEATURES] if explanation.importance[index] > 0]
    if not top or len(explanation.rows) < 20:
        return []
    table = pl.DataFrame(
        {
            "Input": [feature.label for feature in explanation.features],
            "Column": [feature.name for feature in explanation.features],
            "Mean absolute SHAP value": explanation.importance,
        }
    )[order]
    basis = (
        f"{'Exact' if explanation.exact else 'Sampled'} SHAP values of the {explanation.model} "
        f"model for {len(explanation.rows):,} held-out cases."
    )
    patients = evidence.analysis.rows["patient_id"][explanation.rows]
    return [
        Figure(
            f"{outcome}_shap_importance",
            f"What matters most: {outcome}",
            basis,
            partial(
                charts.bars,
                labels=[explanation.features[index].label for index in top],
                series={"": pl.DataFrame({"value": explanation.importance[top]})},
                x=Scale(_SIZE.format(explanation.target.scale)),
            ),
        ),
        Figure(
            f"{outcome}_shap_beeswarm",
            f"Which way each input pushes: {outcome}",
            "Each dot is a case; to the right raises its risk. The arrow beside a category names "
            "the common level that raises it most.",
            partial(_draw_beeswarm, explanation=explanation, top=top, patients=patients),
        ),
        Figure(
            f"{outcome}_shap_dependence",
            f"Effect against value: {outcome}",
            "Each dot is a case; above the dashed line raises its risk. Missing numbers and the "
            "most extreme 1% at each end are left out, and rare levels are pooled."
            + " Each fold's model draws a strand of its own."
            * (len(evidence.splits) > 1),
            partial(
                _draw_dependence,
                explanation=explanation,
                top=top[:_DEPENDENCE_PANELS],
                patients=patients,
            ),
        ),
        frame_table(
            f"{outcome}_shap_importance",
            f"SHAP importance of each input: {outcome}",
            basis,
            table,
            folded=True,
            most_rows=TOP_ROWS,
        ),
    ]


def _swarm(values: np.ndarray, width: float) -> np.ndarray:
    """Offsets that spread dots in proportion to how crowded their stretch of the axis is."""
    stretch = ((values - values.min()) / width).astype(int)
    crowd = np.sqrt(np.bincount(stretch))
    return np.random.default_rng(0).uniform(-0.38, 0.38, len(values)) * crowd[stretch] / crowd.max()


def _row_label(explanation: Explanation, index: int, patients: pl.Series) -> str:
    feature = explanation.features[index]
    if _is_ordered(values := explanation.inputs[feature.name]):
        return feature.label
    levels = pooled(values, patients, _MOST_COMPARED)
    means = (
        pl.DataFrame({"level": levels, "effect": explanation.contributions[:, index]})
        .filter(pl.col("level") != POOLED)
        .group_by("level")
        .mean()
        .sort("effect", "level")
    )
    if len(means) < 2:
        return feature.label
    return f"{wrapped(feature.label, 24, 1)} → {wrapped(means['level'][-1], 22, 1)}"


def _is_ordered(values: pl.Series) -> bool:
    return values.dtype.is_numeric() or values.dtype == pl.Boolean


def _draw_beeswarm(
    canvas: Canvas, explanation: Explanation, top: list[int], patients: pl.Series
) -> None:
    features = [explanation.features[index] for index in top]
    key = {"low value": _SHADES[0], "high value": _SHADES[-1], "category or missing": GRAY}
    legend = [
        (label, {"color": color, "marker": "o", "markersize": 4, "linestyle": "none"})
        for label, color in key.items()
    ]
    labels = [_row_label(explanation, index, patients) for index in top]
    axes = charts.labeled_rows(
        canvas, labels, Scale(_EFFECT.format(explanation.target.scale)), legend
    )
    x = explanation.contributions[:_MOST_DOTS, top].T
    y = np.array([row + _swarm(effects, np.ptp(x) / 80 + 1e-12) for row, effects in enumerate(x)])
    shade = np.array(
        [_shades(explanation.inputs[feature.name].head(_MOST_DOTS)) for feature in features]
    )
    axes.axvline(0, **GUIDE)
    # In two rounds, so that no one color always lies on top.
    colors = list(enumerate([GRAY, *_SHADES], -1))
    for half, ordered in enumerate((colors, colors[::-1])):
        for index, color in ordered:
            chosen = (shade == index) & (np.arange(x.shape[1]) % 2 == half)
            charts.cloud(axes, x[chosen], y[chosen], color, 0.8)


def _shades(values: pl.Series) -> np.ndarray:
    if not _is_ordered(values) or not values.count():
        return np.full(len(values), -1)
    numbers = values.cast(pl.Float64).to_numpy()
    low, high = np.nanquantile(numbers, [0.05, 0.95])
    low, high = (low, high) if high > low else (np.nanmin(numbers), np.nanmax(numbers) + 1e-12)
    return np.nan_to_num(
        ((numbers - low) / (high - low)).clip(0, 0.999) * len(_SHADES), nan=-1
    ).astype(int)


def _draw_dependence(
    canvas: Canvas, explanation: Explanation, top: list[int], patients: pl.Series
) -> None:
    rows, step, effect = -(-len(top) // 2), 1.72, _EFFECT.format(explanation.target.scale)
    canvas.set_size_inches(WIDTH, rows * step + TOP - 0.08)
    for place, index in enumerate(top):
        feature, (row, column) = explanation.features[index], divmod(place, 2)
        box = (0.56 + 1.66 * column, 0.46 + step * (rows - 1 - row), 1.3, 1.18)
        axes = panel(canvas, box, feature.label_with_unit, "" if column else effect)
        axes.locator_params(nbins=3)
        values = as_described(feature, explanation.inputs[feature.name])
        effects = explanation.contributions[:, index]
        if is_measurement(values):
            x = values.cast(pl.Float64).to_numpy()
            tail = min(max(0.01, SMALLEST_SHOWN_COUNT / (len(values) - values.null_count())), 0.5)
            low, high = np.nanquantile(x, [tail, 1 - tail])
            x = np.where((x >= low) & (x <= high), x, np.nan)
        else:
            levels = pooled(values, patients, _MOST_LEVELS)
            names = levels.unique().sort(nulls_last=True).to_list()
            x = levels.rank("dense").fill_null(len(names)).cast(pl.Float64).to_numpy() - 1
            x += np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
            _name_levels(axes, [{POOLED: "pooled", None: "missing"}.get(n, n) for n in names])
        axes.axhline(0, **GUIDE)
        known = np.flatnonzero(np.isfinite(x))[:_MOST_DOTS]
        charts.cloud(axes, x[known], effects[known], COLORS[0], 0.45)


def _name_levels(axes: Axes, names: list[str]) -> None:
    """Under the axis where they fit, and otherwise upright beside their dots."""
    if all(len(name) <= 26 // len(names) for name in names):
        axes.set_xticks(range(len(names)), [wrapped(name, 26, 1) for name in names], size=6)
        return
    axes.set(xticks=[], xlim=(-0.85, len(names) - 0.6))
    axes.xaxis.set_label_coords(0.5, -0.05)
    for place, name in enumerate(names):
        if place % 2:
            axes.axvspan(place - 0.68, place + 0.32, color=GRAY, alpha=0.12, linewidth=0)
        axes.text(
            place - 0.28, 0.02, wrapped(name, 28, 1), size=5.5, rotation=90, ha="right",
            va="bottom", transform=axes.get_xaxis_transform(),
        )  # fmt: skip


def _importance(evidence: Evidence, outcome: str) -> list[Block]:
    if evidence.importance is None or evidence.importance.is_empty():
        return []
    explained = [feature for each in evidence.explanations.values() for feature in each.features]
    labels = {feature.name: feature.label for feature in evidence.analysis.features + explained}
    found: list[Block] = []
    parts = evidence.importance.filter(outcome=outcome).partition_by(
        "model", "method", "metric", as_dict=True
    )
    for (model, method, metric), part in parts.items():
        title, axis, caption = _METHODS[method]
        name, title, axis = (
            f"{outcome}_{model}_{method}",
            f"{title}, {model}: {outcome}",
            axis.format(wording.metric_name(metric or "")),
        )
        part = part.sort(
            "value", "feature", descending=[True, False], nulls_last=True
        ).with_columns(label=pl.col("feature").replace(labels))
        table = part.select(
            pl.col("label").alias("Input"),
            pl.col("feature").alias("Column"),
            pl.col("value").alias(axis),
            *[pl.col("sd").alias("SD")] * bool(part["sd"].count()),
        )
        found.append(frame_table(name, title, caption, table, folded=True, most_rows=TOP_ROWS))
        # SHAP already ranks the saved model's inputs, and better than gain does.
        if method != "gain" or outcome not in evidence.explanations:
            top = part.head(_TOP_FEATURES).select(
                "label",
                "value",
                low=pl.col("value") - pl.col("sd"),
                high=pl.col("value") + pl.col("sd"),
            )
            draw = partial(
                charts.bars, labels=top["label"].to_list(), series={"": top}, x=Scale(axis)
            )
            found.append(
                Figure(
                    name,
                    title,
                    caption + (" Whiskers: one SD." if part["sd"].count() else ""),
                    draw,
                )
            )
    return found


def _across_outcomes(explanations: dict[str, Explanation]) -> Figure:
    by_outcome = {
        outcome: dict(zip(each.features, each.importance, strict=True))
        for outcome, each in explanations.items()
    }
    features = dict.fromkeys(feature for each in by_outcome.values() for feature in each)
    top = sorted(features, key=lambda f: -sum(each.get(f, 0) for each in by_outcome.values()))[:15]
    series = {
        outcome: pl.DataFrame({"value": [float(each.get(feature, 0)) for feature in top]})
        for outcome, each in by_outcome.items()
    }
    scales = " or ".join(dict.fromkeys(each.target.scale for each in explanations.values()))
    x = Scale(_SIZE.format(scales))
    draw = partial(charts.bars, labels=[f.label for f in top], series=series, x=x)
    caption = (
        "Inputs in order of their mean SHAP importance over the outcomes. Bars follow the "
        "legend's order."
    )
    return Figure(
        "shap_importance_across_outcomes", "What matters most, across outcomes", caption, draw
    )
