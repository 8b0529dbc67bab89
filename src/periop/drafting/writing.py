"""The commented study file."""

import re
from typing import Any

import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT, is_small, levels_as_text
from periop.core.errors import InputError, count_of
from periop.drafting.keys import KEYS
from periop.drafting.layout import Layout
from periop.drafting.presets import Preset, preset_for
from periop.drafting.quoting import comment, yaml_text, yaml_value
from periop.drafting.survey import Survey
from periop.drafting.vocabulary import is_preoperative, sounds_like_score
from periop.extract.columns import NAME
from periop.extract.reading import Extract
from periop.extract.terms.terminology import terminology
from periop.scores.registry import parse_comparator

_MOST_NAMES = 40
_COMMENT_COLUMN = 36


def study_text(settings: dict[str, Any], layout: Layout, extract: Extract, found: Survey) -> str:
    """`settings` are the first keys: where the data is, and how to read it."""
    preset = preset_for(layout.source)
    on = [column.name for column in found.columns if _is_predictor(column, found, preset)]
    sections = [
        _heading(extract, found),
        _reading(settings, layout),
        _unmapped(extract),
        [*_moment(found, settings), *_cohort(preset)],
        _outcomes(found),
        _predictors(found, on, layout, preset),
        _evaluation(extract, found, on, preset),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _line(code: str, remark: str) -> str:
    return f"{code:<{_COMMENT_COLUMN - 1}} {comment(remark)}"


def _count(count: int) -> str:
    return f"under {SMALLEST_SHOWN_COUNT}" if is_small(count) else f"{count:,}"


def _heading(extract: Extract, found: Survey) -> list[str]:
    sizes = ", ".join(f"{rows:,} of {table}" for table, rows in extract.quality.rows_read.items())
    lines = [
        "# Drafted by periop init. Read it through, then: periop run THIS_FILE -o run",
        comment(f"Rows: {sizes}."),
    ]
    if extract.synthetic:
        lines.append("# The data is SYNTHETIC.")
    return lines + [comment(f"FIX FIRST: {problem}") for problem in found.problems]


def _reading(settings: dict[str, Any], layout: Layout) -> list[str]:
    remarks = {
        "source": preset_for(layout.source).remark
        if layout.source
        else "CHECK: guessed from names and contents",
        "missing": "CHECK: these look like codes for missing; write [] where they are values",
        "followed_until": "CHECK: the last death on record; set the day follow-up ends",
    }
    lines = [
        _line(f"{key}: {yaml_value(value)}", remarks[key])
        if key in remarks
        else f"{key}: {yaml_value(value)}"
        for key, value in settings.items()
    ]
    if layout.columns:
        lines.append(_line("columns:", "CHECK: periop's name, then the file's"))
    for table, names in layout.columns.items():
        if table == "cases":
            lines += [f"  {yaml_text(new)}: {yaml_value(old)}" for new, old in names.items()]
        else:
            lines.append(f"  {table}: {yaml_value(names)}")
    if layout.unused:
        lines.append(comment(f"Not matched to a table, and not read: {', '.join(layout.unused)}"))
    return lines


def _unmapped(extract: Extract) -> list[str]:
    lines = []
    for table in NAME:
        known = terminology(table).terms
        counts = {name: n for name, n in extract.names(table).items() if name not in known}
        names = sorted(counts, key=lambda name: (-counts[name], name))
        owners = "patients" if table in ("labs", "events") else "cases"
        if names:
            lines.append(f"# {table}:")
        lines += [
            f"#   {comment(name)[2:80]} ({_count(counts[name])} {owners})"
            for name in names[:_MOST_NAMES]
        ]
        if len(names) > _MOST_NAMES:
            lines.append(f"#   and {len(names) - _MOST_NAMES:,} more")
    return lines and [
        "# CHECK: periop does not know the names below. They are used as they are, with no",
        "# change of unit and no range check. If one is something that periop knows, say so:",
        "# terminology: {labs: {creatinine: [its_name]}, vitals: {map: [its_name]}}",
        *lines,
    ]


def _moment(found: Survey, settings: dict[str, Any]) -> list[str]:
    if found.schedule.per_case:
        return [_line(f"predict_at: {found.schedule}", "start | end | lab_day | start + 48h")]
    lines = [_line("recipe: lab-day", "a risk at each result, for a callback worklist")]
    if "timezone" not in settings:
        lines.append(_line("# timezone: Europe/London", "CHECK: a live feed needs yours"))
    return lines


def _cohort(preset: Preset) -> list[str]:
    lines = ['# cohort: {where: "age >= 18"}']
    if preset.cohort:
        lines = ["cohort:", _line("  where:", "whom it leaves out: the condition to stay in")]
        lines += [f"    {yaml_text(k)}: {yaml_text(v)}" for k, v in preset.cohort.items()]
    if preset.lookback:
        lines.append(f"lookback: {yaml_value(preset.lookback)}")
    return lines


def _outcomes(found: Survey) -> list[str]:
    lines = ["outcomes:"]
    for name, outcome in found.outcomes.items():
        entry = f"  {'' if outcome.on else '# '}{yaml_text(name)}: {yaml_value(outcome.settings)}"
        counts = f"{_count(outcome.events)} of {_count(outcome.known)}"
        lines.append(_line(entry, counts if outcome.known else "CHECK: known for no row yet"))
    if not any(outcome.on for outcome in found.outcomes.values()):
        lines[0] = "# No outcome with events was found. Name one here:\noutcomes:"
        lines.append("  # my_outcome: {column: ITS_NAME}")
    return lines


def _is_predictor(column: pl.Series, found: Survey, preset: Preset) -> bool:
    usable = column.n_unique() > 1 and not column.dtype.is_temporal()
    known = re.compile(preset.predictors).fullmatch if preset.predictors else is_preoperative
    return usable and column.name not in found.barred and bool(known(column.name))


def _predictors(found: Survey, on: list[str], layout: Layout, preset: Preset) -> list[str]:
    def entries(names: list[str], prefix: str) -> list[str]:
        return [
            _line(
                f"  {prefix}- {yaml_text(name)}",
                _barred(name, found) or profile(found.columns[name]),
            )
            for name in names
        ]

    barred = [name for name in found.columns.columns if name in found.barred]
    rest = [name for name in found.columns.columns if name not in on and name not in barred]
    caution = [
        "# No statistic can tell when a column was known. Those whose names say `before surgery`",
        "# are on: check each.",
    ]
    lines = [
        *(caution if found.schedule.per_case and not preset.predictors else []),
        "predictors:" if on else "predictors: []  # remove the brackets to turn one on",
        *entries(on, ""),
    ]
    if rest:
        lines += [
            "  # Turn on only what is known at the moment of prediction:",
            *entries(rest, "# "),
        ]
    keys = [str(old) for new, old in layout.columns.get("cases", {}).items() if new in KEYS]
    if barred or keys:
        lines += ["  # Never predictors:", *entries(barred, "# ")]
        lines += [_line(f"  # - {yaml_text(name)}", "is an identifier") for name in keys]
    return lines


def _barred(name: str, found: Survey) -> str | None:
    reason = found.barred.get(name)
    return f"LEAK: {reason}" if reason and reason.startswith("gives") else reason


def profile(column: pl.Series) -> str:
    """One line that shows no rare level and no extreme value."""
    values = column.drop_nulls()
    if values.is_empty():
        return "empty"
    if column.dtype.is_temporal():
        shape = "times"
    elif column.dtype == pl.Boolean:
        shape = f"yes in {values.sum() / len(values):.1%}"
    elif column.dtype.is_numeric() and values.n_unique() > 2:
        quantiles = (values.quantile(share, "linear") or 0 for share in (0.05, 0.5, 0.95))
        low, middle, high = (f"{x:,.0f}" if abs(x) >= 100 else f"{x:z.3g}" for x in quantiles)
        shape = f"median {middle}, nine in ten from {low} to {high}"
        if low == middle and (usual := (values == values.median()).sum() / len(values)) > 0.5:
            shape = f"{middle} in {usual:.0%}, {values.n_unique():,} different values"
    else:
        counts = levels_as_text(values).alias("level").value_counts()
        counts = counts.sort("count", "level", descending=[True, False])
        common = counts.filter(pl.col("count") >= SMALLEST_SHOWN_COUNT).head(3).rows()
        shown = ", ".join(f"{level[:24]} {n / len(values):.0%}" for level, n in common)
        shape = count_of(len(counts), "level") + (f": {shown}" if shown else "")
    empty = column.null_count() / len(column)
    return f"{shape}; {max(empty, 0.001):.1%} empty" if empty else shape


def _evaluation(extract: Extract, found: Survey, on: list[str], preset: Preset) -> list[str]:
    def can_rank(name: str) -> bool:
        try:
            parse_comparator(name).prepare(extract, found.schedule)
        except InputError:
            return False
        return True

    graded = (c for c in found.columns if c.drop_nulls().n_unique() > 1 and c.dtype != pl.Boolean)
    scores = [c.name for c in graded if sounds_like_score(c.name) and c.name not in found.barred]
    scores = list(filter(can_rank, found.schedule.default_comparators or scores))
    risks = [
        {name: {"label": label, "is_risk": True}}
        for name, label in preset.risks.items()
        if found.columns[name].count()
    ]
    comparators = yaml_value(risks if preset.risks else scores)
    by_date = ", {test_after: 2021-01-01}" if extract.dated else ""
    groups = [name for name in on if name.lower() in ("sex", "gender", "site")]
    models = ["default"] if found.schedule.several_moments else ["default", "logistic"]
    return [
        _line(f"models: {yaml_value(models)}", "the first is the one saved"),
        _line(f"comparators: {comparators}", "scores or columns to beat"),
        _line("validation: {folds: 5}", "or {test_fraction: 0.3}" + by_date),
        f"subgroups: {yaml_value(groups)}",
        "seed: 0",
    ]
