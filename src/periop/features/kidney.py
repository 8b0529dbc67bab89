"""Estimated glomerular filtration rate, in mL/min/1.73 m².

Adults: CKD-EPI 2021 (Inker et al., N Engl J Med 2021). Ages 1 to 17: bedside Schwartz (Schwartz
et al., J Am Soc Nephrol 2009). Neither holds for infants.
"""

import numpy as np
from numpy.typing import ArrayLike

_HEIGHT_CM = (30, 250)


def egfr(
    creatinine: ArrayLike, age: ArrayLike, sex: ArrayLike, height: ArrayLike | None = None
) -> np.ndarray:
    """From mg/dL, years, "female" or "male", and for children cm. NaN where it cannot be had."""
    level, years = np.asarray(creatinine, float), np.asarray(age, float)
    centimeters = np.asarray(height, float)
    female, male = np.asarray(sex) == "female", np.asarray(sex) == "male"
    level = np.where(level > 0, level, np.nan)
    ratio = level / np.where(female, 0.7, 0.9)
    power = np.where(ratio > 1, -1.2, np.where(female, -0.241, -0.302))
    adult = 142 * ratio**power * 0.9938**years * np.where(female, 1.012, np.where(male, 1, np.nan))
    child = (years >= 1) & (centimeters >= _HEIGHT_CM[0]) & (centimeters <= _HEIGHT_CM[1])
    return np.where(years >= 18, adult, np.where(child, 0.413 * centimeters / level, np.nan))
