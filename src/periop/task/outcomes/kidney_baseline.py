"""Baseline creatinine, which the guidelines leave to the investigator."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Literal

import polars as pl

Baseline = Literal["latest", "lowest", "mean", "outpatient_mean", "admission_lowest", "estimated"]

BASELINE_IN_WORDS = {
    "latest": "the latest creatinine in the {lookback} before the anesthetic starts",
    "lowest": "the lowest creatinine in the {lookback} before the anesthetic starts",
    "mean": "the mean creatinine in the {lookback} before the anesthetic starts",
    "outpatient_mean": "the mean outpatient creatinine 7 to 365 days before the anesthetic",
    "admission_lowest": "the lowest creatinine between admission and the anesthetic",
    "estimated": "in adults, the creatinine that gives an MDRD eGFR of 75",
}


def baselines(
    cases: pl.DataFrame, results: pl.DataFrame, methods: Sequence[Baseline], lookback: timedelta
) -> pl.DataFrame:
    """`cases` with baseline and baseline_molar, by the first of the methods that gives one.

    `results` pairs each case (row, start, admitted) with its patient's creatinine results. One
    dated on the day of surgery with no time may be a later one, so it is no baseline.
    """
    time, start, value = pl.col("time"), pl.col("start"), pl.col("value")
    earlier = results.filter(pl.col("collected_by") <= start)
    recent = time >= start - lookback
    outpatient = (pl.col("location").str.to_lowercase() == "outpatient") & time.is_between(
        start - timedelta(days=365), start - timedelta(days=7)
    )
    measured = {
        "latest": (recent & (time == time.max().over("row")), value.mean()),
        "lowest": (recent, value.min()),
        "mean": (recent, value.mean()),
        "outpatient_mean": (outpatient, value.mean()),
        "admission_lowest": (time >= pl.col("admitted"), value.min()),
    }
    found = []
    for method in methods:
        if method == "estimated":
            values = cases.select("row", baseline=_estimated(), baseline_molar=False)
        else:
            chosen, summary = measured[method]
            values = (
                earlier.filter(chosen)
                .group_by("row")
                .agg(baseline=summary, baseline_molar=pl.col("molar").any())
            )
        found.append(values.drop_nulls("baseline"))
    first = pl.concat(found).unique("row", keep="first")
    return cases.join(first, on="row", how="left", maintain_order="left")


def _estimated() -> pl.Expr:
    sex = pl.col("sex").replace_strict({"female": 0.742, "male": 1.0}, default=None)
    adult_age = pl.when(pl.col("age") >= 18).then("age")
    return (75 / (186 * adult_age**-0.203 * sex)) ** (-1 / 1.154)
