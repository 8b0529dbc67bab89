"""Riley's minimum sample sizes for a model of a binary outcome.

Development: Riley et al., Stat Med 2019;38:1276-96. Validation: Riley et al., Stat Med
2021;40:4230-51. Both were derived for regression, so they are a floor for flexible models.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit, ndtri

from periop.core.errors import InputError

_Z = 1.96
_SHRINKAGE = 0.9
_MARGIN = 0.05  # both for optimism in Nagelkerke's R² and for the overall risk
_CAUTIOUS_SHARE = 0.15  # of the largest possible R², when no earlier model says what to expect


@dataclass(frozen=True)
class DevelopmentSize:
    """The rows that each criterion asks for, at the Cox-Snell `r2` that was assumed."""

    shrinkage: int
    optimism: int
    overall_risk: int
    r2: float

    @property
    def needed(self) -> int:
        return max(self.shrinkage, self.optimism, self.overall_risk)


@dataclass(frozen=True)
class ValidationSize:
    """The rows that each measure needs for its 95% interval to be as narrow as was asked."""

    oe_ratio: int
    calibration_slope: int
    auroc: int

    @property
    def needed(self) -> int:
        return max(self.oe_ratio, self.calibration_slope, self.auroc)


def development_size(
    parameters: int, prevalence: float, *, r2: float | None = None, auroc: float | None = None
) -> DevelopmentSize:
    """How many rows are needed to develop a model.

    Args:
        parameters: How many candidate parameters it has.
        prevalence: The share of rows with the outcome.
        r2: The Cox-Snell R² that is expected. By default it is 15% of the largest possible.
        auroc: The AUROC that is expected, in place of `r2`.

    Example:
        >>> from periop.evaluation.sample_size import development_size
        >>> development_size(24, prevalence=0.174, r2=0.288).needed
        662
    """
    _require_between("prevalence", prevalence, 0, 1)
    _require_between("parameters", parameters, 0, math.inf)
    if r2 is not None and auroc is not None:
        raise InputError("Give the expected r2 or the expected auroc, not both.")
    largest = 1 - math.exp(-2 * _entropy(prevalence))
    if auroc is not None:
        logit, weight = _logits(prevalence, auroc)
        explained = _entropy(prevalence) - weight @ _entropy(expit(logit))
        r2 = 1 - math.exp(-2 * explained)
    expected = _CAUTIOUS_SHARE * largest if r2 is None else r2
    _require_between("r2", expected, 0, largest)

    def rows(shrinkage: float) -> int:
        return math.ceil(parameters / ((shrinkage - 1) * math.log(1 - expected / shrinkage)))

    return DevelopmentSize(
        shrinkage=rows(_SHRINKAGE),
        optimism=rows(expected / (expected + _MARGIN * largest)),
        overall_risk=math.ceil((_Z / _MARGIN) ** 2 * prevalence * (1 - prevalence)),
        r2=expected,
    )


def validation_size(
    prevalence: float,
    auroc: float,
    *,
    oe_width: float = 0.2,
    slope_width: float = 0.2,
    auroc_width: float = 0.1,
) -> ValidationSize:
    """How many rows are needed to validate a calibrated model.

    Args:
        prevalence: The share of rows with the outcome.
        auroc: The AUROC that is expected.
        oe_width: The whole width of the 95% interval wanted for observed over expected events.
        slope_width: The same for the calibration slope.
        auroc_width: The same for the AUROC.

    Example:
        >>> from periop.evaluation.sample_size import validation_size
        >>> validation_size(prevalence=0.1, auroc=0.8).needed
        4196
    """
    _require_between("prevalence", prevalence, 0, 1)
    for width in (oe_width, slope_width, auroc_width):
        _require_between("an interval's width", width, 0, math.inf)
    log_oe_error = math.asinh(oe_width / 2) / _Z

    logit, weight = _logits(prevalence, auroc)
    variance = weight * expit(logit) * expit(-logit)
    i0, i1, i2 = (variance @ logit**power for power in range(3))

    # The variance of the AUROC is (linear * n + constant) / n², a quadratic in n.
    spread = auroc * (1 - auroc) / (prevalence * (1 - prevalence))
    pairs = (1 - auroc) / (2 - auroc) + auroc / (1 + auroc)
    linear, constant = spread * pairs / 2, spread * (1 - pairs)
    target = (auroc_width / (2 * _Z)) ** 2
    return ValidationSize(
        oe_ratio=math.ceil((1 - prevalence) / (prevalence * log_oe_error**2)),
        calibration_slope=math.ceil(i0 / ((slope_width / (2 * _Z)) ** 2 * (i0 * i2 - i1**2))),
        auroc=math.ceil((linear + math.sqrt(linear**2 + 4 * target * constant)) / (2 * target)),
    )


def _logits(prevalence: float, auroc: float) -> tuple[np.ndarray, np.ndarray]:
    """Quadrature points and weights for true logits, normal among events and among the rest."""
    _require_between("auroc", auroc, 0.5, 1)
    gap = math.sqrt(2) * ndtri(auroc)
    points, weights = np.polynomial.hermite_e.hermegauss(120)
    score = np.concatenate([points + gap, points])
    weight = np.concatenate([prevalence * weights, (1 - prevalence) * weights]) / weights.sum()
    return math.log(prevalence / (1 - prevalence)) + gap * (score - gap / 2), weight


def _entropy(risk: np.ndarray | float) -> np.ndarray:
    return entr(risk) + entr(1 - risk)


def _require_between(name: str, value: float, low: float, high: float) -> None:
    if not low < value < high:
        raise InputError(f"{name} must be above {low:g} and below {high:.3g}, not {value:g}.")
