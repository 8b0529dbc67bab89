"""What a check noticed, and what to do about it."""

from dataclasses import dataclass
from typing import Literal

from periop.core.exhibits import Exhibit

Action = Literal["Check the data", "Retrain", "Recalibrate", "Validate again"]

# In standard errors. Many checks run every month, and a false alarm costs someone's trust.
SURE = 3.0
SURE_AMONG_MANY = 4.0


@dataclass(frozen=True)
class Notice:
    """`action` is None for a change that is worth knowing and asks for nothing."""

    check: str
    subject: str
    text: str
    action: Action | None = None


@dataclass(frozen=True)
class Checked:
    """One section of the report."""

    title: str
    notices: list[Notice]
    exhibits: list[Exhibit]


def share_change(now: float, patients: int, then: float, patients_then: int) -> float:
    """The difference between two shares, in standard errors."""
    pooled = (now * patients + then * patients_then) / (patients + patients_then)
    variance = pooled * (1 - pooled) * (1 / patients + 1 / patients_then)
    return (now - then) / variance**0.5 if variance > 0 else 0.0
