"""Stages of acute kidney injury from creatinine in mg/dL.

KDIGO: Kidney Int Suppl 2012;2:1-138. AKIN: Mehta et al., Crit Care 2007;11:R31.
"""

import polars as pl

MICROMOLES_PER_MG_DL = 88.4
# Far below what an assay reports, and above the error of 32-bit storage: 1.4 - 1.1 is a 0.3 rise.
_TOLERANCE = 1e-5


def at_least(value: pl.Expr, bound: pl.Expr | float) -> pl.Expr:
    return (value >= bound - _TOLERANCE).fill_null(False)


def _above(value: pl.Expr, bound: pl.Expr) -> pl.Expr:
    return (value > bound + _TOLERANCE).fill_null(False)


def _in_unit(molar: pl.Expr, micromoles: float, mg_dl: float) -> pl.Expr:
    """The guidelines round their limits in each unit, so each unit has its own."""
    return pl.when(molar).then(micromoles / MICROMOLES_PER_MG_DL).otherwise(mg_dl)


def kdigo_stage(value: pl.Expr, recent: pl.Expr, baseline: pl.Expr, molar: pl.Expr) -> pl.Expr:
    """Rises are from `recent`, null once 48 hours have passed; ratios are to `baseline`.

    Stage 3 by level depends on the whole episode: see `kdigo_level`.
    """
    rose = at_least(value - recent, _in_unit(molar, 26.5, 0.3))
    return (
        pl.when(at_least(value, 3 * baseline))
        .then(3)
        .when(at_least(value, 2 * baseline))
        .then(2)
        .when(rose | at_least(value, 1.5 * baseline))
        .then(1)
        .otherwise(0)
    )


def kdigo_level(value: pl.Expr) -> pl.Expr:
    """Stage 3, but only in a patient who has met the definition. 4 mg/dL is 353.6 µmol/L."""
    return at_least(value, 4.0)


def akin_stage(value: pl.Expr, baseline: pl.Expr, molar: pl.Expr) -> pl.Expr:
    rise = value - baseline
    high = at_least(value, _in_unit(molar, 354, 4.0)) & at_least(rise, _in_unit(molar, 44, 0.5))
    return (
        pl.when(high | _above(value, 3 * baseline))
        .then(3)
        .when(_above(value, 2 * baseline))
        .then(2)
        .when(at_least(rise, _in_unit(molar, 26.4, 0.3)) | at_least(value, 1.5 * baseline))
        .then(1)
        .otherwise(0)
    )
