"""Made-up cases, and small models of them."""

import numpy as np
import polars as pl

import periop
from periop.commands.serve import load_scorers
from periop.server.uploads import json_frames
from tests.server.training import train

LB = 0.45359237


def cases(count=600, seed=0):
    """Weights in kg and heights in cm."""
    draw = np.random.default_rng(seed)
    weight, age = draw.lognormal(np.log(80), 0.2, count).round(1), draw.integers(25, 90, count)
    return pl.DataFrame(
        {
            "case_id": [f"case-{seed}-{number}" for number in range(count)],
            "patient_id": [f"{700_000 + number}" for number in range(count)],
            "nhs": 4_000_000 + 17 * np.arange(count),
            "age": age,
            "weight": weight,
            "height": draw.normal(170, 9, count).round(),
            "grade": draw.choice(["I", "II", "III"], count),
            "procedure": ["face transplant", *draw.choice(["hip", "knee"], count - 1)],
            "emergency": draw.choice(["yes", "no"], count, p=[0.2, 0.8]),
            "days": draw.poisson(np.exp(weight / 60 + age / 100 - 1)),
        }
    )


def in_pounds(frame):
    return frame.with_columns(pl.col("weight") / LB)


def study(data, **keys):
    return {
        "data": data,
        "outcomes": {"long_stay": {"where": "days > 3"}},
        "predictors": ["age", "weight"],
        "models": ["logistic"],
    } | keys


def model_of(folder, data, **keys):
    return periop.load_model(train(study(data, **keys), folder / "model"))


def served(model, frame, **stated):
    (scorer,) = load_scorers([model])
    return scorer.score(json_frames({"cases": frame.to_dicts()}), stated)


def risks(answers):
    return [each["risk"] for each in answers]
