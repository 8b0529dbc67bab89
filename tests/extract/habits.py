"""Habits of hospitals' exports, each as a rewrite of a clean extract.

A habit takes the tables and the study, and changes them in place. Those in `STOPS` leave the data
ambiguous, and come with the words by which the stop must name them.
"""

import polars as pl

C = pl.col


def _edit(tables, name, *changes, **named):
    tables[name] = tables[name].with_columns(*changes, **named)


def _add(tables, name, rows):
    tables[name] = pl.concat([tables[name], rows], how="diagonal_relaxed")


def lost_zeros(tables, study):
    _edit(tables, "labs", C("patient_id").cast(pl.Int64))
    _edit(tables, "patients", C("patient_id").cast(pl.Float64))
    _edit(tables, "drugs", C("case_id").cast(pl.Float64))


def codes_for_missing(tables, study):
    _edit(tables, "cases", C("spo2_preop").fill_null(-99), C("asa").fill_null("-1"))
    sodium = tables["labs"].filter(test="sodium").head(5)
    _add(tables, "labs", sodium.with_columns(C("time") - pl.duration(days=2), value=-99))


def codes_that_the_study_names(tables, study):
    _edit(tables, "cases", C("height").cast(pl.String).fill_null("n.d."))
    study["missing"] = ["N.D."]


def placeholder_deaths(tables, study):
    _edit(tables, "patients", C("died").fill_null(pl.datetime(1900, 1, 1)))


def unknown_answers(tables, study):
    words = C("emergency").replace_strict({True: "Checked", False: "Unchecked"})
    _edit(tables, "cases", words.fill_null("Unknown"))


def spanish_sexes(tables, study):
    for name in ("cases", "patients"):
        _edit(tables, name, C("sex").replace({"M": "H", "F": "M"}))


def pounds(tables, study):
    tables["cases"] = tables["cases"].with_columns(C("weight") / 0.45359237)
    tables["cases"] = tables["cases"].rename({"weight": "Weight (lbs)"})


def urine_among_blood(tables, study):
    urine = (
        tables["labs"].filter(test="creatinine").with_columns(value=45, specimen=pl.lit("Urine"))
    )
    _edit(tables, "labs", specimen=pl.lit("Serum"))
    _add(tables, "labs", urine)


def product_names(tables, study):
    names = {"norepinephrine": "Norepinephrine (4/250)", "phenylephrine": "PHENYLEPHRINE HCL"}
    _edit(tables, "drugs", C("drug").replace(names))


def events_that_did_not_happen(tables, study):
    never = tables["events"].with_columns(
        C("time") + pl.duration(days=1), event=pl.lit("rrt"), value=0
    )
    _edit(tables, "events", value=1)
    _add(tables, "events", never)


def codes_in_one_cell(tables, study):
    others = [name for name in tables["diagnoses"].columns if name != "code"]
    tables["diagnoses"] = tables["diagnoses"].group_by(others).agg(C("code").str.join("; "))


def pressures_with_a_slash(tables, study):
    vitals = tables["vitals"]
    cuff = C("signal").is_in(["sbp_cuff", "dbp_cuff"])
    numbers = C("value").cast(pl.Int64).cast(pl.String).sort_by("signal", descending=True)
    pairs = vitals.filter(cuff).group_by("case_id", "time").agg(numbers.str.join("/"))
    tables["vitals"] = vitals.filter(~cuff)
    _add(tables, "vitals", pairs.with_columns(signal=pl.lit("NIBP")))


def a_column_for_each_test(tables, study):
    header = pl.format("{} ({})", "test", "unit").fill_null(C("test"))
    labs = tables["labs"].with_columns(test=header).drop("unit")
    tables["labs"] = labs.pivot("test", values="value", aggregate_function="last")


def minutes_from_the_start(tables, study):
    vitals = tables["vitals"].join(tables["cases"].select("case_id", "start"), "case_id")
    minutes = (C("time") - C("start")).dt.total_seconds() / 60
    tables["vitals"] = vitals.with_columns(minutes_from_start=minutes).drop("time", "start")


def dates_apart_from_times(tables, study):
    _edit(tables, "events", C("time").dt.time(), date=C("time").dt.date())
    _edit(tables, "cases", start_date=C("start").dt.date(), start_time=C("start").dt.time())
    tables["cases"] = tables["cases"].drop("start")


def names_of_time_zones(tables, study):
    zoned = C("time").dt.replace_time_zone("Europe/London", ambiguous="earliest")
    _edit(tables, "drugs", zoned.dt.to_string("%Y-%m-%d %H:%M:%S %Z"))


def day_first(tables, study):
    _edit(tables, "cases", pl.col(pl.Datetime).dt.to_string("%d.%m.%Y %H:%M"))


def labs_in_two_files(tables, study):
    labs = tables["labs"]
    tables["labs"], tables["labs_2"] = labs[: len(labs) // 2], labs[len(labs) // 2 :]


def a_row_of_totals(tables, study):
    totals = tables["cases"].select(C("age", "spo2_preop").sum(), procedure=pl.lit("Summe"))
    _add(tables, "cases", totals)


# In the order in which they can be applied.
HABITS = [
    codes_for_missing, codes_that_the_study_names, placeholder_deaths, unknown_answers,
    spanish_sexes, pounds, urine_among_blood, product_names, events_that_did_not_happen,
    codes_in_one_cell, pressures_with_a_slash, a_column_for_each_test, minutes_from_the_start,
    lost_zeros, dates_apart_from_times, names_of_time_zones, day_first, labs_in_two_files,
    a_row_of_totals,
]  # fmt: skip


def rounded_keys(tables, study):
    _edit(tables, "events", patient_id=pl.lit("1.23457E+11"))


def minutes_with_no_unit(tables, study):
    _edit(tables, "diagnoses", time=pl.int_range(pl.len()) * 100)


def another_zones_name(tables, study):
    _edit(tables, "events", C("time").dt.to_string("%Y-%m-%d %H:%M CST"))


def dutch_or_spanish_sexes(tables, study):
    _edit(tables, "patients", C("sex").replace({"F": "V"}))


STOPS = {
    rounded_keys: "has lost digits",
    minutes_with_no_unit: "offsets:",
    another_zones_name: "end in CST",
    dutch_or_spanish_sexes: "could be male or female",
}


def dates_as_midnight(tables, names):
    """The one habit that loses something: it may hide a fact, but never show one early."""
    for name in names:
        _edit(tables, name, pl.col(pl.Datetime).dt.truncate("1d"))
