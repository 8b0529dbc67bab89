"""How often a patient's range from the default model holds their true risk, on simulated adults."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

import periop
from benchmarks.measure import Result
from periop.models.default import DefaultModel

OUTCOMES = ("aki", "reintubation", "death", "infectious")
PREDICTORS = ["age", "sex", "asa", "emergency", "procedure", "weight", "height", "spo2_preop"]
TRAINING_CASES = (1_000, 4_000, 16_000)
TEST_CASES = 4_000
HIGH_RISK = 0.1


def hospital(cases: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every default feature, and the truth about the same cases."""
    with tempfile.TemporaryDirectory() as name:
        folder = periop.simulate(cases, Path(name) / "extract", population="adults", seed=seed)
        study = {"data": folder, "outcomes": {"death": {"kind": "death"}}, "predictors": PREDICTORS}
        table, truth = periop.table(study), pl.read_parquet(folder / "truth/cases")
    features = table.sort("case_id").drop("case_id", "patient_id", "predicted_at", "death")
    return features, truth.sort("case_id")


def coverage(
    training: pl.DataFrame, labels: pl.DataFrame, test: pl.DataFrame, truth: pl.DataFrame, name: str
) -> Result:
    known = labels[name].is_not_null()
    labels, shared = labels.filter(known), [each for each in training.columns if each in test]
    model = DefaultModel().fit(
        training.filter(known)[:, shared], labels[name], labels["patient_id"]
    )
    scored = truth[f"{name}_risk"].is_not_null()
    test, true_risks = test.filter(scored), truth[f"{name}_risk"].filter(scored).to_numpy()
    low, high = model.logit_range(test)
    covered = (expit(low) <= true_risks) & (true_risks <= expit(high))
    logits = model.decision_function(test)
    highest = logits >= np.quantile(logits, 1 - HIGH_RISK)
    factor = np.exp(np.median(high - low) / 2)
    return Result(
        f"Coverage of the true risk, simulated: {name}, {training.height:,} cases",
        100 * covered.mean(),
        unit="%",
        target="about 95",
        remark=f"{labels[name].sum()} events; {100 * covered[highest].mean():.0f}% in the tenth at "
        f"highest risk; median range: odds times or divided by {factor:.1f}",
    )


def measure() -> list[Result]:
    test = hospital(TEST_CASES, seed=100)
    results = []
    for seed, cases in enumerate(TRAINING_CASES, 101):
        training = hospital(cases, seed)
        results += [coverage(*training, *test, outcome) for outcome in OUTCOMES]
    return results


if __name__ == "__main__":
    for result in measure():
        print(f"{result.work}: {result.ours:.0f}%; {result.remark}")
