import numpy as np
import polars as pl

import periop
from periop.core.disclosure import pooled
from periop.evaluation.subgroups import groups


def test_minus_zero_is_the_level_zero():
    values = pl.Series([-0.0, 0.0, 1.0, -1.0] * 10)
    assert pooled(values, pl.Series(range(40)), 5).to_list() == ["0", "0", "1", "-1"] * 10


def test_no_third_begins_at_minus_zero():
    values = pl.Series([-0.0] * 30 + [-0.5, 0.5, 1.5])
    assert set(groups(values, pl.Series(range(33)))) == {"up to 0", "over 0"}


def test_a_derived_minus_zero_can_predict_and_divide(tmp_path):
    random = np.random.default_rng(0)
    cases = pl.DataFrame({"z": random.uniform(-1.4, 1.4, 300), "y": random.integers(0, 2, 300)})
    study = {
        "data": cases,
        "derive": {"grade": "round(z)"},
        "outcomes": {"y": {"column": "y"}},
        "predictors": ["grade"],
        "subgroups": ["grade"],
        "models": ["logistic"],
        "validation": {"leave_out": "grade"},
    }
    run = periop.run(study, tmp_path / "run")
    cells = {
        cell
        for path in run.folder.rglob("*.csv")
        for line in path.read_text().splitlines()
        for cell in line.replace("'", "").split(",")
    }
    assert "-0" not in cells
