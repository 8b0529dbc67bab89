"""A fixed window as a view of when the event happened and how long the patient was watched."""

from collections.abc import Sequence

import polars as pl

from periop.extract.records import TIME
from periop.task.outcomes.timeline import MOMENT

# Why a label is unknown, with the condition under which it is. The first that holds is reported.
Unknown = tuple[str, pl.Expr]

DIED = "died before it could be assessed"
NOT_DISCHARGED = "no discharge time"
PAST_FOLLOW_UP = "window runs past the end of follow-up"

_NO_TIME, _NO = pl.lit(None, TIME), pl.lit(False)


def fixed_window(
    frame: pl.DataFrame,
    closes: pl.Expr,
    unknown: Sequence[Unknown],
    *,
    event_at: pl.Expr = _NO_TIME,
    happened: pl.Expr = _NO,
    died_first: pl.Expr = _NO,
    watched_until: pl.Expr | None = None,
) -> pl.DataFrame:
    """What `Outcome.label` returns: whether the event had happened when the window closed.

    Args:
        frame: What `timeline` gave, with any columns that the other arguments read.
        closes: The last instant of each row's window, which is included.
        unknown: The reasons for which a row has no label. Most start with `outside_window`.
        event_at: When the event first happened after the moment, or null.
        happened: Where the event is known to lie in the window, even if it has no time.
        died_first: Where the patient died of something else before the window closed.
        watched_until: By default the window's close, or the end of follow-up if that cut it short.
            A row that was not at risk, or could not be assessed, was not watched at all.
    """
    event = ((event_at <= closes) | happened).fill_null(False)
    if watched_until is None:
        obstacle = _first([each for each in unknown if each[0] != PAST_FOLLOW_UP])
        cut_short = _first([each for each in unknown if each[0] == PAST_FOLLOW_UP]).is_not_null()
        # An event that has no time may have come before follow-up ended, or after.
        followed = (pl.col("followed_until") >= MOMENT) & ~(event & event_at.is_null())
        watched_until = pl.when(obstacle.is_null() | ((obstacle == DIED) & died_first)).then(
            pl.when(~cut_short).then(closes).when(followed).then("followed_until")
        )
    frame = frame.with_columns(
        unknown_reason=_first(unknown),
        matures_at=closes,
        died_first=died_first.fill_null(False),
        event=event,
        event_at=event_at,
        watched_until=watched_until,
    )
    known = pl.col("unknown_reason").is_null()
    seen = (known & pl.col("event")) | (pl.col("event_at") <= pl.col("watched_until"))
    return frame.select(
        pl.when(known).then("event").cast(pl.Int8).alias("label"),
        "unknown_reason",
        "matures_at",
        "died_first",
        pl.when(seen).then("event_at").alias("event_at"),
        "watched_until",
        pl.when("died_first").then(time_of_death(pl.col("matures_at"))).alias("died_at"),
    )


def _first(unknown: Sequence[Unknown]) -> pl.Expr:
    reasons = [pl.when(condition).then(pl.lit(text)) for text, condition in unknown]
    return pl.coalesce(*reasons, pl.lit(None, pl.String))


def outside_window(closes: pl.Expr) -> list[Unknown]:
    """The reasons for which no outcome with a window can be known, whatever happened in it."""
    # A bare date of death leaves the whole day open: the patient may still have been alive.
    already_dead = (pl.col("dead_from") <= MOMENT) & (
        (pl.col("dead_by") < MOMENT) | (pl.col("dead_from") == pl.col("dead_by"))
    )
    return [
        ("died before the moment", already_dead),
        ("window closed before the moment", closes < MOMENT),
        (PAST_FOLLOW_UP, closes > pl.col("followed_until")),
    ]


def time_of_death(closes: pl.Expr) -> pl.Expr:
    """Of a death known to lie in the window: the earliest that it can have been, within it."""
    dead_from = pl.col("dead_from")
    inside = pl.min_horizontal(pl.max_horizontal(dead_from, MOMENT), closes)
    return pl.when(dead_from.is_not_null()).then(inside)


def died_by(closes: pl.Expr) -> pl.Expr:
    """Died after the moment and before the window closed."""
    return ((pl.col("dead_from") <= closes) & (pl.col("dead_by") > MOMENT)).fill_null(False)


def died_in_stay() -> pl.Expr:
    return died_by(pl.col("stay_ends")) | pl.col("died_in_hospital").fill_null(False)
