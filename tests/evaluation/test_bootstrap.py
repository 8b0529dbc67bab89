import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as reference
from statsmodels.stats.proportion import proportion_confint

from periop.evaluation import bootstrap
from periop.evaluation.binary import metrics
from periop.evaluation.binary.performance import Performance
from periop.evaluation.bootstrap import Resamples, with_patient_numbers
from periop.evaluation.intervals import proportion
from tests.evaluation.samples import predictions, resampled_rows


@pytest.mark.parametrize("patients", [1, 7, 256, 700])
def test_each_resample_draws_as_many_patients_as_there_are(patients):
    assert (Resamples(patients, 0).block(0).sum(axis=0) == patients).all()


def test_draws_are_uniform_and_multinomial():
    weights = np.hstack([Resamples(700, 3).block(index) for index in range(8)])
    assert stats.chisquare(weights.sum(axis=1)).pvalue > 0.001
    expected = stats.binom.pmf(range(5), 700, 1 / 700)
    assert np.bincount(weights.ravel())[:5] / weights.size == pytest.approx(expected, abs=0.002)
    assert weights[:256].sum(axis=0).var() == pytest.approx(256 * (1 - 256 / 700), rel=0.15)


def test_blocks_drawn_again_are_the_same(monkeypatch):
    kept = Performance.of(predictions()).draws("auroc")
    monkeypatch.setattr(bootstrap, "_KEPT_BYTES", 0)
    assert (Performance.of(predictions()).draws("auroc") == kept).all()
    assert (Performance.of(predictions(), seed=1).draws("auroc") != kept).any()


def test_patients_are_numbered_by_first_appearance():
    frame = with_patient_numbers(pl.DataFrame({"patient_id": ["z", "a", "z", "m", "a"]}))
    assert frame["patient"].to_list() == [0, 1, 0, 2, 1]


@pytest.mark.parametrize("tied", [False, True])
def test_every_draw_is_the_metric_of_its_resample(tied):
    performance = Performance.of(predictions(tied=tied, patients=300))
    for resample in (0, 127, 128, 999):
        rows = resampled_rows(performance, resample)
        label, risk = performance.label[rows], performance.risk[rows]
        for metric, function in {
            "auroc": reference.roc_auc_score,
            "auprc": reference.average_precision_score,
            "brier": reference.brier_score_loss,
            "log_loss": reference.log_loss,
            "oe_ratio": metrics.oe_ratio,
        }.items():
            assert performance.draws(metric)[resample] == pytest.approx(function(label, risk))
        for metric in ("calibration_slope", "calibration_intercept"):  # fitted on narrow bins
            expected = metrics.METRICS[metric](label, risk)
            assert performance.draws(metric)[resample] == pytest.approx(expected, abs=0.02)


def test_false_alarms_in_a_resample_match_a_search():
    performance = Performance.of(predictions(patients=300))
    flag = predictions(seed=5)["risk"].to_numpy() > 0.3
    drawn = performance.resamples.false_alarms(performance.patient, performance.ranking, flag)
    for resample in (0, 500):
        rows = resampled_rows(performance, resample)
        event, risk = performance.label[rows] == 1, performance.risk[rows]
        threshold = np.sort(risk[event])[-(flag[rows] & event).sum()]
        assert drawn[resample] == (risk[~event] >= threshold).sum()


def test_copies_of_a_patient_do_not_narrow_an_interval():
    once = Performance.of(predictions())
    fourfold = Performance.of(pl.concat([predictions()] * 4))
    for metric in ("auroc", "brier", "oe_ratio"):
        assert fourfold.estimate(metric)[:3] == pytest.approx(once.estimate(metric)[:3])


def test_with_many_events_the_interval_is_the_percentile_one():
    performance = Performance.of(predictions(8000))
    for metric in ("auroc", "auprc", "brier", "calibration_slope"):
        low, high = np.quantile(performance.draws(metric), [0.025, 0.975])
        assert performance.estimate(metric)[1:3] == pytest.approx(
            (low, high), abs=0.08 * (high - low)
        )


def test_cross_validation_widens_intervals_most_where_events_are_few():
    def widening(rows):
        plain, folded = (Performance.of(predictions(rows), 0, flag) for flag in (False, True))
        return np.ptp(folded.estimate("auroc")[1:3]) / np.ptp(plain.estimate("auroc")[1:3])

    assert 1 < widening(8000) < 1.1 < widening(200) < 2**0.5


def test_a_perfect_ranking_is_not_called_certain():
    frame = predictions(60).with_columns(score=pl.col("label").cast(pl.Float64))
    value, low, high, _ = Performance.of(frame).estimate("auroc")
    assert low < 0.9 < value == high == 1


@pytest.mark.parametrize("events", [0, 1, 2])
def test_very_few_events_give_reasons_and_no_errors(events):
    frame = predictions(80).with_columns(label=(pl.int_range(80) < events).cast(pl.Int8))
    found = {metric: Performance.of(frame).estimate(metric) for metric in metrics.METRICS}
    assert (
        found["auroc"].note == ["undefined: no events", "no interval: too few events", None][events]
    )
    assert found["brier"].value > 0


@pytest.mark.parametrize(("hits", "trials"), [(0, 20), (7, 20), (20, 20)])
def test_a_proportion_has_wilsons_interval(hits, trials):
    found = proportion(np.array([hits]), np.array([trials]))
    assert found[1:3] == pytest.approx(proportion_confint(hits, trials, method="wilson"), abs=1e-12)
