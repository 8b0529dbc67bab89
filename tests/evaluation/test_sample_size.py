import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import norm

from periop.core.errors import InputError
from periop.evaluation.sample_size import development_size, validation_size


@pytest.mark.parametrize(
    ("parameters", "prevalence", "r2", "sizes", "needed"),
    [
        (24, 0.174, 0.288, (623, 662, 221), 662),
        (36, 0.174, 0.288, (934, 992, 221), 992),
        (24, 0.25, 0.288, (623, 590, 289), 623),
        (46, 0.0079, None, (31098, 10351, 13), 31098),
    ],
)
def test_worked_examples(parameters, prevalence, r2, sizes, needed):
    size = development_size(parameters, prevalence, r2=r2)
    assert (size.shrinkage, size.optimism, size.overall_risk) == sizes
    assert size.needed == needed


@pytest.fixture(scope="module")
def fitted():
    """A logistic fit to simulated scores with an AUROC of 0.8 at 10% prevalence."""
    rng = np.random.default_rng(0)
    label = np.arange(200_000) % 10 == 0
    score = rng.normal(label * np.sqrt(2) * norm.ppf(0.8))
    return sm.Logit(label, sm.add_constant(score)).fit(disp=0)


def test_r2_from_an_auroc_agrees_with_simulation(fitted):
    simulated = 1 - np.exp(-fitted.llr / fitted.nobs)
    assert development_size(10, 0.1, auroc=0.8).r2 == pytest.approx(simulated, rel=0.03)


def test_validation_sizes_give_the_widths_asked_for(fitted):
    size = validation_size(0.1, 0.8)
    slope_error = fitted.bse[1] / fitted.params[1] * np.sqrt(fitted.nobs / size.calibration_slope)
    assert 2 * 1.96 * slope_error == pytest.approx(0.2, rel=0.02)

    log_error = np.sqrt(0.9 / (0.1 * size.oe_ratio))
    assert np.exp(1.96 * log_error) - np.exp(-1.96 * log_error) == pytest.approx(0.2, rel=1e-3)

    def auroc_width(n, c=0.8):
        inner = 1 + (n / 2 - 1) * (1 - c) / (2 - c) + (n / 2 - 1) * c / (1 + c)
        return 2 * 1.96 * np.sqrt(c * (1 - c) * inner / (n**2 * 0.1 * 0.9))

    assert auroc_width(size.auroc) <= 0.1 < auroc_width(size.auroc - 1)
    assert size.needed == size.calibration_slope > size.oe_ratio


def test_an_impossible_r2_is_refused():
    with pytest.raises(InputError, match=r"r2 must be above 0 and below 0\.603"):
        development_size(24, 0.174, r2=0.7)
