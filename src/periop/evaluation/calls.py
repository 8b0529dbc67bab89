"""What a replay of held-out patients counted: calls, patients caught and lead time."""

from dataclasses import dataclass

import polars as pl

LIST = "Critical value list"
BOTH = "List and model together"


@dataclass(frozen=True)
class Calls:
    """For one outcome. The counts are exact, so whoever shows them hides the small ones.

    Attributes:
        noun: What the schedule calls a case.
        of_death: Whether the outcome is death.
        cases: How many were replayed.
        events: How many of their patients had the outcome.
        cases_a_day: In the whole cohort; None without true dates.
        callers: caller, calls, calls_a_day, true_calls, caught, the `share` caught with its `low`
            and `high`, and the median lead_hours. The rule that the feed uses comes first.
        thresholds: The calls and caught of each threshold, from the highest down.
        leads: caller, hours, and how many were caught at least so long before.
    """

    noun: str
    of_death: bool
    cases: int
    events: int
    cases_a_day: float | None
    callers: pl.DataFrame
    thresholds: pl.DataFrame
    leads: pl.DataFrame
