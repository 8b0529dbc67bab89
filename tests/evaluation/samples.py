import numpy as np
import polars as pl
from scipy.special import expit


def predictions(rows=600, seed=0, rate=-1.5, tied=False, patients=None):
    """Overconfident risks, so that calibration has something to find."""
    random = np.random.default_rng(seed)
    logit = random.normal(rate, 1.2, rows)
    label = (random.random(rows) < expit(logit)).astype(np.int8)
    logit = 1.2 * logit + random.normal(0.3, 0.5, rows)
    risk = expit(logit.round() if tied else logit)
    patient = random.integers(patients, size=rows) if patients else np.arange(rows)
    columns = {"prediction_id": np.arange(rows), "patient_id": patient, "label": label}
    return pl.DataFrame(columns | {"risk": risk, "score": risk})


def resampled_rows(performance, resample):
    """The rows of one resample, written out."""
    weights = performance.resamples.block(resample // 128)[:, resample % 128]
    return np.repeat(np.arange(len(performance.label)), weights[performance.patient])
