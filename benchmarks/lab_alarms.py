"""False alarms at the critical value list's own sensitivity: PhysioNet 2012, set a to set b."""

import tempfile
from pathlib import Path

import polars as pl

import periop
from benchmarks.measure import Result
from periop.core.yaml_text import parse_yaml

EXAMPLE = Path(__file__).parent.parent / "examples/recipes/physionet_lab_day.yaml"
RECIPES = {
    "lab-day": ({}, "2.5 times fewer"),
    "lab-mortality": ({"also_validate": []}, ""),  # the set has no dates
}


def alarms(recipe: str, folder: Path) -> Result:
    keys, target = RECIPES[recipe]
    run = periop.run(parse_yaml(EXAMPLE.read_text()) | keys | {"recipe": recipe}, folder)
    found = pl.read_csv(folder / "tables/death7_false_alarms.csv")
    rates = found.rows_by_key("metric", named=True, unique=True)
    ratio, auroc = rates["false_alarm_ratio"], run.metrics.filter(metric="auroc")["value"][0]
    return Result(
        f"False alarms for death within 7 days, PhysioNet 2012, recipe {recipe}",
        100 * rates["false_alarm_rate"]["value"],
        "critical value list",
        100 * rates["flag_false_alarm_rate"]["value"],
        unit="%",
        target=target,
        remark=f"{ratio['value']:.3f} times fewer ({ratio['low']:.2f} to {ratio['high']:.2f}) at "
        f"sensitivity {rates['flag_sensitivity']['value']:.3f}; AUROC {auroc:.3f}",
    )


def measure() -> list[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        return [alarms(recipe, Path(scratch, recipe)) for recipe in RECIPES]
