"""Published risk scores, as functions and as comparators."""

from periop.scores.comorbidity import charlson
from periop.scores.formulas import (
    ariscat,
    ariscat_risk,
    asa,
    pospom,
    pospom_risk,
    rcri,
    rcri_risk,
    smpm,
    sort,
    surgical_apgar,
)
from periop.scores.lookups import highest_score, rqi, rsi

__all__ = [
    "ariscat", "ariscat_risk", "asa", "charlson", "highest_score", "pospom", "pospom_risk", "rcri",
    "rcri_risk", "rqi", "rsi", "smpm", "sort", "surgical_apgar",
]  # fmt: skip
