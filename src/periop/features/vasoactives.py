"""The factors that add vasoactive drugs up, each with the unit of the rate that it multiplies.

Norepinephrine equivalents: Goradia et al., J Crit Care 2021, or Kotani et al., Crit Care 2023.
Vasoactive-inotropic score: Gaies et al., Pediatr Crit Care Med 2010. Neither counts boluses.
"""

RATE = "ug/kg/min"
_CATECHOLAMINES = {
    "norepinephrine": (1.0, RATE),
    "epinephrine": (1.0, RATE),
    "dopamine": (0.01, RATE),
}
EQUIVALENTS = {
    "goradia": {
        **_CATECHOLAMINES,
        "phenylephrine": (0.1, RATE),
        "vasopressin": (2.5, "U/min"),
        "metaraminol": (0.125, RATE),
        "angiotensin_ii": (10.0, RATE),
    },
    "kotani": {
        **_CATECHOLAMINES,
        "phenylephrine": (0.06, RATE),
        "vasopressin": (2.5, "U/min"),
        "angiotensin_ii": (0.0025, "ng/kg/min"),
    },
}
VASOACTIVE_INOTROPIC = {
    "norepinephrine": (100.0, RATE),
    "epinephrine": (100.0, RATE),
    "dopamine": (1.0, RATE),
    "dobutamine": (1.0, RATE),
    "milrinone": (10.0, RATE),
    "vasopressin": (10_000.0, "U/kg/min"),
}
VASOACTIVE = VASOACTIVE_INOTROPIC | EQUIVALENTS["goradia"]
