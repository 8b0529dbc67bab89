"""Small made-up flat cohorts, and the studies that run on them."""

import numpy as np
import polars as pl
from scipy.special import expit

QUICK_MODEL = {"logistic": {"knots": 0}}


def flat_cohort(rows=600, seed=0, shift=0.0):
    """Each patient has two operations, and `event` depends on age, ASA class and urgency."""
    random = np.random.default_rng(seed)
    age, asa = random.normal(60, 15, rows).clip(18, 95).round(), random.integers(1, 5, rows)
    urgency = random.choice(["elective", "urgent"], rows)
    risk = expit(-2 + shift + 0.05 * (age - 60) + 0.6 * (asa - 2.5) + (urgency == "urgent"))
    start = np.datetime64("2020-01-01T08:00", "us") + random.integers(
        0, 700, rows
    ) * np.timedelta64(1, "D")
    return pl.DataFrame(
        {
            "case_id": [f"case-{number:05}" for number in range(rows)],
            "patient_id": [f"patient-{number // 2:05}" for number in range(rows)],
            "start": start,
            "end": start + np.timedelta64(2, "h"),
            "discharged": start + np.timedelta64(20, "D"),
            "site": random.choice(["north", "south", "west"], rows),
            "age": age,
            "asa": asa,
            "urgency": urgency,
            "noise": random.normal(size=rows).round(3),
            "event": (random.random(rows) < risk).astype(int),
        }
    )


def flat_study(data, **keys):
    return {
        "data": data,
        "outcomes": {"bad": {"column": "event"}},
        "predictors": ["age", "asa", "urgency", "noise"],
        "models": [QUICK_MODEL],
        "validation": {"test_fraction": 0.3},
    } | keys


def developed(study, fit_cache=None, scheduler=None):
    """A run's fits without its report, which takes most of the time."""
    from periop.dataset.building import build_analysis
    from periop.evaluation.fitting.development import develop
    from periop.study.loading import load_study

    loaded = load_study(study)
    analysis = build_analysis(loaded, scheduler)
    return develop(loaded, analysis, fit_cache, scheduler, provenance={}, synthetic=False)
