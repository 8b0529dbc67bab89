"""Events that have only a date. Reading places them at the last instant of their day."""

from datetime import timedelta

import polars as pl

from periop.task.outcomes.timeline import local_date, start_of_day

_time, _event, _dated = pl.col("time"), pl.col("event"), pl.col("dated")
_DAY = ["patient_id", "day"]


def is_dated(time: pl.Expr) -> pl.Expr:
    return time.dt.microsecond() == 999_999


def earliest(time: pl.Expr, zone: str | None) -> pl.Expr:
    """The first instant at which an event can have happened."""
    return pl.when(is_dated(time)).then(start_of_day(time, zone)).otherwise(time)


def place_airway_dates(
    airway: pl.DataFrame, anesthetics: pl.DataFrame, margin: timedelta, zone: str | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Put dated airway events in order where that can be done.

    A tube dated on the day of an anesthetic is that anesthetic's, unless it already has one.

    Args:
        airway: patient_id, time and event.
        anesthetics: patient_id, start and end.
        margin: How long before `start` an induction can be.
        zone: Where days begin and end.

    Returns:
        The events; and patient_id and time of the start of each day on which a tube came out and
        another went in, in an order that is not known.
    """
    airway = airway.with_columns(dated=is_dated(_time))
    if not airway["dated"].any():
        return airway.drop("dated"), airway.select("patient_id", "time").clear()
    days = anesthetics.group_by("patient_id", day=local_date(pl.col("start"), zone)).agg(
        pl.col("start").min(), pl.col("end").max()
    )
    airway = airway.with_columns(day=local_date(_time, zone)).join(days, _DAY, "left")
    is_in, is_out = _event == "intubation", _event == "extubation"
    during = (~_dated & _time.is_between(pl.col("start") - margin, "end")).fill_null(False)
    induced = _dated & is_in & pl.col("start").is_not_null() & ~(is_in & during).any().over(_DAY)
    airway = airway.with_columns(
        time=pl.when(induced).then("start").otherwise(_time),
        dated=_dated & ~induced,
        new=_event.is_in(["intubation", "tracheostomy"]) & ~induced & ~during,
    )
    # On the day of an extubation, a ventilator row is most likely from before it.
    airway = airway.filter(~(_dated & (_event == "ventilator") & is_out.any().over(_DAY)))
    new = pl.col("new")
    doubtful = new & is_out.any().over(_DAY) & (_dated | (is_out & _dated).any().over(_DAY))
    unordered = airway.filter(doubtful).select("patient_id", time=start_of_day(_time, zone))
    return airway.select("patient_id", "time", "event"), unordered
