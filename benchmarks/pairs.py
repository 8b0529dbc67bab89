"""Mining comorbidity pairs from all 151,551 discharges of the NHDS."""

from pathlib import Path

from benchmarks.measure import Result, best_seconds
from periop.dataset.building import build_analysis
from periop.study.loading import load_study

STUDY = Path(__file__).parents[1] / "examples/recipes/nhds_pairs.yaml"


def measure() -> list[Result]:
    analysis = build_analysis(load_study(STUDY))
    [step] = analysis.plan.steps
    codes, rows = analysis.collected[step.name], analysis.rows
    training = rows.select("prediction_id", "patient_id", death=analysis.labels["death"]["label"])

    def mine() -> None:
        step.apply(step.fit(codes, training, 0), codes, rows["prediction_id"])

    return [
        Result(
            f"Comorbidity pairs, {rows.height:,} discharges with {codes.height:,} codes",
            best_seconds(mine),
            target="under 2 s",
            remark="ranking every pair and making the top 60 columns; reading is not included",
        )
    ]


if __name__ == "__main__":
    for result in measure():
        print(result)
