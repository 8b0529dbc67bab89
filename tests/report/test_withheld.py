"""A study's SQL may name patients, and its functions may leak: neither passes in silence."""

import numpy as np
import polars as pl
import pytest

import periop
from periop.core.errors import InputError

RNG = np.random.default_rng(0)
CASES = pl.DataFrame({
    "case_id": [f"K{7000 + number}" for number in range(200)],
    "mrn": 55_000_000 + 7 * np.arange(200),
    "age": RNG.permutation(200) / 4 + 30,
    "y": RNG.random(200) < 0.3,
})  # fmt: skip
STUDY = {"outcomes": {"y": {"column": "y"}}, "predictors": ["age"], "models": ["logistic"]}


def test_patients_named_in_conditions_reach_no_shared_file(tmp_path):
    CASES.write_csv(tmp_path / "cases.csv")
    (tmp_path / "study.yaml").write_text("""
        data: cases.csv
        cohort: {where: ["case_id NOT IN ('K7001', 'K7002')", mrn <> 55000021, mrn <> 55000028]}
        outcomes: {y: {where: "y or case_id = 'K7009'"}}
        predictors: [age]
        models: [logistic]
        validation: {test: "age > 65 or case_id = 'K7011'"}
    """)
    run = periop.run(tmp_path / "study.yaml", tmp_path / "run")
    assert len(periop.table(tmp_path / "study.yaml")) == 196
    shared = [path for path in run.folder.rglob("*.*") if "private" not in path.parts]
    assert run.report in shared
    for secret in (b"K7001", b"K7009", b"K7011", b"55000021"):
        assert not [path.name for path in shared if secret in path.read_bytes()]


def test_a_function_that_gives_the_outcome_away_or_gives_nothing_stops_the_run(tmp_path):
    answers = dict(CASES.select("age", "y").rows())

    def peek(case):
        return float(answers[case["age"]])

    def nothing(case):
        return None

    for function, said in ((peek, "'peek' .* may not be known"), (nothing, "gave no value")):
        with pytest.raises(InputError, match=said):
            periop.run(STUDY | {"data": CASES, "features": [function]}, tmp_path / "run")
