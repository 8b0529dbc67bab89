import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from periop.dataset.building import open_study, prepared
from periop.dataset.reuse import reused_analysis
from periop.evaluation.fitting.development import develop
from periop.evaluation.targets import assess
from periop.report.writing import write_report
from periop.study.loading import load_study
from tests.report.awkward import FORMULA, MARKUP, MATH, RARE_LEVEL


def _cases(rows=700):
    random = np.random.default_rng(0)
    age, asa = random.normal(60, 14, rows).round(), random.integers(1, 5, rows)
    ward = random.choice([MARKUP, FORMULA, "plain"], rows).astype(object)
    ward[:3] = RARE_LEVEL
    logit = -2.2 + 0.06 * (age - 60) + 0.7 * (asa - 2.5) + 1.2 * (ward == MARKUP)
    first, second = (random.random(rows) < expit(logit + shift) for shift in (0, 0.5))
    return pl.DataFrame({
        "case_id": [f"CASE-{index:04}" for index in range(rows)],
        "patient_id": [f"MRN-{index:04}" for index in random.integers(500, size=rows)],
        "age": age,
        "asa": [None if index % 9 == 0 else int(grade) for index, grade in enumerate(asa)],
        "ward": ward.tolist(),
        MATH: random.normal(size=rows) + 0.5 * first,
        "alarm": (logit + random.normal(0, 1.5, rows) > -1).astype(int),
        "clinic": np.where(~first & (random.random(rows) < 0.1), "day", "main"),
        "first": first,
        "second": [None if index % 4 == 0 else bool(label) for index, label in enumerate(second)],
    })  # fmt: skip


@pytest.fixture(scope="package")
def evidence():
    study = load_study({
        "data": {"cases": _cases()},
        "cohort": {"where": "age >= 25"},
        "outcomes": {"icu": {"column": "first"}, "aki": {"column": "second"}},
        "predictors": ["age", "asa", "ward", MATH],
        "models": ["logistic"],
        "comparators": ["asa", "alarm"],
        "validation": {"folds": 3, "repeats": 2},
        "subgroups": ["ward", "clinic"],
        "explain": {"permutation": "auroc"},
    })  # fmt: skip
    extract = open_study(study)
    study = prepared(study, extract)
    analysis = reused_analysis(study, extract, None)
    about = {"study": f"# {MARKUP}", "seed": 0, "versions": {"periop": "0.1.0"}}
    return develop(study, analysis, None, None, provenance=about, synthetic=True).evidence


@pytest.fixture(scope="package")
def statistics(evidence):
    return assess(evidence)


@pytest.fixture(scope="package")
def folder(evidence, statistics, tmp_path_factory):
    written = tmp_path_factory.mktemp("report")
    write_report(evidence, statistics, written)
    return written
