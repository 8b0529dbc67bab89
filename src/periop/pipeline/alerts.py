"""When a flagged moment becomes a call. The live feed and the replay of a study share this rule."""

from datetime import timedelta
from typing import Any

import numpy as np

ALERT_PAUSE = timedelta(days=7)


def pause_is_over(moment: Any, last_alert: Any) -> Any:
    """For datetimes, or arrays of them. A flag during the pause does not prolong it."""
    return moment - last_alert >= ALERT_PAUSE


def alerts(patients: np.ndarray, moments: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """Which rows raise an alert. They are in order of patient, then of time."""
    raised, waiting = np.zeros(len(flagged), bool), np.flatnonzero(flagged)
    while len(waiting):
        is_first = np.append(True, patients[waiting[1:]] != patients[waiting[:-1]])
        raised[waiting[is_first]] = True
        last_alert = moments[waiting[is_first]][np.cumsum(is_first) - 1]
        waiting = waiting[pause_is_over(moments[waiting], last_alert)]
    return raised
