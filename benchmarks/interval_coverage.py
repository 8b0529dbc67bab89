"""How often the 95% intervals hold the truth, on simulated patients.

A simulated hospital is the population. Each trial draws patients from it, with all their cases,
and validates a ridge logistic model. The truth is the performance, over the whole population, of
the model that would be saved: fitted on the training part, or after cross-validation on all rows.
"""

import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks.measure import Result
from periop.commands.simulate import simulate
from periop.evaluation.binary import variation
from periop.evaluation.binary.classification import Confusion
from periop.evaluation.binary.comparisons import difference
from periop.evaluation.binary.metrics import METRICS, auroc
from periop.evaluation.binary.performance import Performance
from periop.models.likelihood import fit_logistic

POPULATION, FOLDS = 30_000, 5


@dataclass(frozen=True)
class Design:
    outcome: str
    patients: int
    repeats: int = 0  # of cross-validation; with none, half the patients are held out


DESIGNS = {
    "test set, about 160 events": Design("complication", 1500),
    "test set, rare outcome, about 25 events": Design("cardiac", 4000),
    "cross-validation, about 210 events": Design("complication", 1000, repeats=1),
    "cross-validation, rare outcome, about 50 events": Design("cardiac", 4000, repeats=1),
    "repeated cross-validation, about 35 events": Design("death", 800, repeats=3),
    "cross-validation, about 110 events": Design("infectious", 2400, repeats=1),
}


class Population:
    def __init__(self, folder: Path) -> None:
        truth = pl.read_parquet(folder / "truth" / "cases").drop("patient_id")
        self.cases = pl.read_parquet(folder / "cases").join(truth, "case_id").sort("case_id")
        inputs = self.cases.select(
            pl.col("asa").str.head(1).cast(pl.Float64, strict=False),
            "age", "emergency", "weight", "height", "spo2_preop",
            minutes=(pl.col("end") - pl.col("start")).dt.total_minutes().log(),
            male=pl.col("sex") == "M",
            general=pl.col("anesthesia") == "general",
        ).cast(pl.Float64).fill_null(strategy="mean").to_numpy()  # fmt: skip
        self.asa = inputs[:, 0]
        self.design = np.column_stack(
            [np.ones(len(inputs)), (inputs - inputs.mean(0)) / inputs.std(0)]
        )
        self.patients = (
            self.cases.with_row_index().group_by("patient_id", maintain_order=True).agg("index")
        )

    def draw(self, patients: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and the number of each one's patient in this sample."""
        drawn = self.patients[random.integers(len(self.patients), size=patients)]
        rows = drawn.with_row_index("number").explode("index")
        return rows["index"].to_numpy(), rows["number"].to_numpy()

    def risks(self, label: np.ndarray, training: np.ndarray) -> np.ndarray:
        """Everyone's risk, by a model fitted on some rows."""
        design = self.design[training]
        ridge = np.where(np.arange(design.shape[1]) > 0, 2.0, 0)
        counts = np.ones((1, len(training))), label[training][None]
        return expit(
            self.design @ fit_logistic(design, 0.0, *counts, np.zeros(len(ridge)), ridge)[0]
        )


def trial(population: Population, design: Design, seed: int) -> dict[str, bool]:
    random = np.random.default_rng([seed, design.patients, design.repeats])
    label = population.cases[design.outcome].fill_null(0).cast(pl.Int8).to_numpy()
    rows, patient = population.draw(design.patients, random)
    by_events = np.bincount(patient, label[rows]) + random.random(
        (max(design.repeats, 1), design.patients)
    )
    parts = []
    for repeat, order in enumerate(by_events.argsort(axis=1).argsort(axis=1)):
        fold = order[patient] % (FOLDS if design.repeats else 2)
        for held_out in range(FOLDS if design.repeats else 1):
            saved, test = population.risks(label, rows[fold != held_out]), rows[fold == held_out]
            columns = {
                "patient_id": patient[fold == held_out],
                "label": label[test],
                "risk": saved[test],
                "score": saved[test],
                "asa": population.asa[test],
            }
            parts.append(pl.DataFrame(columns).with_columns(repeat=repeat))
    if design.repeats:
        saved = population.risks(label, rows)
    predictions = pl.concat(parts)
    variance = variation.variances(variation.in_each(predictions, "repeat"))
    first = Performance.of(predictions.filter(repeat=0), seed, design.repeats > 0)
    model = Performance(first.frame, first.resamples, first.cross_validated, variance)
    asa = Performance(first.frame.with_columns(score="asa"), first.resamples)

    found = {name: (model.estimate(name)[1:3], METRICS[name](label, saved)) for name in METRICS}
    gap = difference(model, asa, "auroc")
    true_gap = found["auroc"][1] - auroc(label, population.asa)
    found["auroc minus ASA's"] = (gap["low"], gap["high"]), true_gap
    alerts, flagged = Confusion.of(model, model.risk >= label.mean()), saved >= label.mean()
    found["sensitivity"] = alerts.estimate("sensitivity")[1:3], flagged[label == 1].mean()
    found["specificity"] = alerts.estimate("specificity")[1:3], 1 - flagged[label == 0].mean()
    found["ppv"] = alerts.estimate("ppv")[1:3], label[flagged].mean()
    return {name: bool(low <= truth <= high) for name, ((low, high), truth) in found.items()}


def coverage(population: Population, design: Design, trials: int) -> dict[str, float]:
    covered = defaultdict(list)
    for seed in range(trials):
        for name, held in trial(population, design, seed).items():
            covered[name].append(held)
    return {name: 100 * float(np.mean(held)) for name, held in covered.items()}


def measure(trials: int = 300) -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        population = Population(simulate(POPULATION, Path(folder) / "extract", population="adults"))
    results = []
    for name, design in DESIGNS.items():
        shares = coverage(population, design, trials)
        results.append(
            Result(
                f"Coverage of the AUROC's 95% interval, simulated: {name}",
                shares.pop("auroc"),
                unit="%",
                target="about 95",
                remark=f"{trials} trials; " + ", ".join(f"{k} {v:.0f}" for k, v in shares.items()),
            )
        )
    return results


if __name__ == "__main__":
    for result in measure():
        print(f"{result.work}: {result.ours:.0f}; {result.remark}")
