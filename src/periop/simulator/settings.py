"""What a simulation can be asked for."""

from datetime import date
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from periop.core.options import Options
from periop.simulator.frames import DAY

FIRST_DAY = date(2020, 1, 1)
LAST_DAY = date(2023, 12, 31)

Population = Literal["hospital", "adults", "gynecology", "children", "laboratory"]


def minutes(day: date) -> int:
    """The simulator's clock: minutes since 1970."""
    return (day - date(1970, 1, 1)).days * DAY


def since(day: date | None, times: np.ndarray) -> np.ndarray:
    return times >= (minutes(day) if day else np.inf)


FOLLOWED_UNTIL = minutes(LAST_DAY) + 90 * DAY
PERIOD_DAYS = (LAST_DAY - FIRST_DAY).days + 1


class Simulation(Options):
    cases: int = Field(ge=1, le=50_000_000)
    seed: int = Field(default=0, ge=0)
    population: Population = "hospital"
    drift_from: date | None = None
    unit_change_from: date | None = None

    @field_validator("drift_from", "unit_change_from")
    @classmethod
    def _within_period(cls, day: date | None) -> date | None:
        if day and not FIRST_DAY <= day <= LAST_DAY:
            raise ValueError(f"give a date from {FIRST_DAY} to {LAST_DAY}, the simulated years")
        return day
