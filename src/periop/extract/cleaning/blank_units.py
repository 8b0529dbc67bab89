"""What a blank unit means, where a test's other results state theirs."""

import math

import polars as pl

from periop.extract.columns import NAME
from periop.extract.options import ReadingOptions
from periop.extract.terms.terminology import terminology
from periop.extract.terms.units import normalize_unit


def blank_units(
    table: str, frame: pl.LazyFrame | pl.DataFrame, options: ReadingOptions
) -> dict[str, str]:
    """By test or signal: of periop's unit and those stated, the one in which its results fit best.

    A bilirubin of 17 with no unit, among others in µmol/L, is not 17 mg/dL.
    """
    if table not in ("labs", "vitals") or not {"unit", "value"} <= set(frame.collect_schema()):
        return {}
    rows, unit = frame.lazy(), pl.col("unit")
    if isinstance(frame, pl.DataFrame) and frame["unit"].null_count() in (0, len(frame)):
        return {}
    if not rows.select(unit.is_null().any() & unit.is_not_null().any()).collect().item():
        return {}
    value = pl.col("value").cast(pl.String).str.replace(",", ".", literal=True)
    is_number = frame.collect_schema()["value"].is_numeric()
    value = (pl.col("value") if is_number else value).cast(pl.Float64, strict=False)
    groups = (
        rows.select(pl.col(NAME[table], "unit").cast(pl.String), value)
        .filter(pl.col("value").is_between(0, 9999, "none"))
        .group_by(NAME[table], "unit")
        .agg(pl.col("value").log().mean().exp(), pl.len())
        .sort("len", NAME[table], "unit")
    )
    terms = terminology(table, options)
    typical: dict[str, dict[str | None, float]] = {}  # by test and unit, the commonest unit last
    for given, spelling, size, _ in groups.collect(engine="streaming").iter_rows():
        units, written = typical.setdefault(terms.find(given or ""), {}), normalize_unit(spelling)
        units.pop(written, None)
        units[written] = size

    def logarithm(name: str, unit: str | None, size: float) -> float:
        rule = terms.rule(name, unit)
        converted = size * rule.factor + rule.offset
        return math.log(converted) if converted > 0 else math.inf

    found = {}
    for name, sizes in typical.items():
        stated = [unit for unit in sizes if unit and logarithm(name, unit, sizes[unit]) < math.inf]
        if None in sizes and stated:
            usual = logarithm(name, stated[-1], sizes[stated[-1]])
            gaps = {
                unit: abs(logarithm(name, unit, sizes[None]) - usual) for unit in (None, *stated)
            }
            if best := min(gaps, key=gaps.__getitem__):
                found[name] = best
    return found
