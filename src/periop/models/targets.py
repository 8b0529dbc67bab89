"""How the scores of each kind of target are calibrated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from periop.models.calibration import fit_blend
from periop.models.recalibration import fit_line


@dataclass(frozen=True)
class Calibration:
    """Fits on rows that the scores' own models did not see.

    Args:
        line: From scores on any scale and labels, the intercept and slope that calibrate them.
        blend: From several calibrated scores (members, rows), labels and weights, the intercept
            and slopes that join them.
    """

    line: Callable[[np.ndarray, np.ndarray], tuple[float, float]]
    blend: Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[float, np.ndarray]]


CALIBRATIONS = {"binary": Calibration(fit_line, fit_blend)}
