"""Units of doses: an amount, perhaps per kg, perhaps per time."""

import re
from functools import lru_cache
from typing import NamedTuple

from periop.core.errors import InputError
from periop.extract.terms.units import normalize_unit

# What is measured by its volume.
FLUIDS = (
    "crystalloid", "colloid", "red_cells", "plasma", "platelets", "cryoprecipitate", "cell_saver",
    "whole_blood",
)  # fmt: skip
LOSSES = ("blood_loss", "urine")

# Each in the first unit of its kind. Any other amount is a kind of its own.
AMOUNTS = {
    "mg": ("mg", 1.0), "g": ("mg", 1e3), "ug": ("mg", 1e-3), "ng": ("mg", 1e-6),
    "mL": ("mL", 1.0), "L": ("mL", 1e3), "dL": ("mL", 100.0),
    "U": ("U", 1.0), "mU": ("U", 1e-3),
    "mmol": ("mmol", 1.0), "umol": ("mmol", 1e-3),
}  # fmt: skip
_MINUTES = {"s": 1 / 60, "min": 1.0, "h": 60.0, "d": 1440.0}
_LEVEL = re.compile(r"(?i)/mL$|^(%|ppm|mac)$")


class DoseUnit(NamedTuple):
    amount: str  # as written: ug
    kind: str  # mg
    size: float  # of one such amount in `kind`, and for a rate per minute
    per_kg: bool
    rate: bool
    level: bool  # a concentration, such as 2% of an inhaled agent: it lasts, but has no total

    @property
    def form(self) -> tuple[str, bool, bool]:
        """The same for units that differ only in size."""
        return self.kind, self.per_kg, self.rate

    @property
    def lasts(self) -> bool:
        """Whether a dose in it holds until it is changed."""
        return self.rate or self.level


@lru_cache(maxsize=1024)
def parse_unit(unit: str) -> DoseUnit:
    parts = (normalize_unit(unit) or "").split("/")
    times = [part for part in parts[1:] if part in _MINUTES]
    amount = "/".join(parts[:1] + [part for part in parts[1:] if part not in ("kg", *_MINUTES)])
    kind, size = AMOUNTS.get(amount, (amount, 1.0))
    level = not times and _LEVEL.search(amount) is not None
    per_minute = size / _MINUTES[times[0]] if times else size
    return DoseUnit(amount, kind, per_minute, "kg" in parts[1:], bool(times), level)


def is_dose_unit(text: str) -> bool:
    """Whether the text is an amount, perhaps per kg or per time, and nothing else."""
    return parse_unit(text).amount in AMOUNTS


def parse_concentration(text: str) -> tuple[str, str, float]:
    """`10 mg/mL` is ("mg", "mL", 10): that much of the first kind in one of the second."""
    match = re.fullmatch(r"([0-9]*\.?[0-9]+) *([^/]+)/([^/]+)", text.strip())
    if not match or not float(match[1]):
        raise InputError(f"'{text}' is not a concentration. Write it like 16 ug/mL or 300 mL/U.")
    above, below = parse_unit(match[2]), parse_unit(match[3])
    return above.kind, below.kind, float(match[1]) * above.size / below.size


def conversion(
    given: str | None, wanted: str, concentration: str | None
) -> tuple[float, int] | None:
    """The factor, and the power of body weight, from one unit to another; None if there is none.

    A rate becomes the amount that it gives in one minute.
    """
    if not given:
        return None
    source, target = parse_unit(given), parse_unit(wanted)
    bridges = {(source.kind, source.kind): 1.0}
    if concentration:
        above, below, ratio = parse_concentration(concentration)
        bridges = {(below, above): ratio, (above, below): 1 / ratio} | bridges
    if (source.kind, target.kind) not in bridges:
        return None
    factor = bridges[source.kind, target.kind] * source.size / target.size
    return factor, source.per_kg - target.per_kg
