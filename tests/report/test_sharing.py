"""A whole run and its validation, on data whose every name is awkward or private."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import periop
from periop.pipeline.profile import Summary
from tests.report.awkward import FORMULA, MARKUP, MATH, page_text, word_text

OUTCOME, COLUMN, SCORE = f"={MARKUP} ../died", f"@{MARKUP}", f"+{MATH}"
ONE_PATIENTS = "Roe wing"  # a level of many rows, all of one patient


def cases(seed, rows=500):
    random = np.random.default_rng(seed)
    age, score = random.normal(60, 14, rows).round(), random.integers(1, 5, rows)
    patient = random.integers(400, size=rows)
    ward, site = (random.choice([MARKUP, FORMULA], rows).astype(object) for _ in range(2))
    patient[:12], ward[:12], site[:12] = 999, ONE_PATIENTS, ONE_PATIENTS
    age[20:22] = np.nan
    return pl.DataFrame({
        "case_id": [f"CASE-{index:04}" for index in range(rows)],
        "patient_id": [f"MRN-{index:04}" for index in patient],
        "age": pl.Series(age).fill_nan(None),
        COLUMN: ward.tolist(),
        SCORE: score,
        "site": site.tolist(),
        "died": random.random(rows) < expit(-3.5 + 0.8 * score + 0.8 * (ward == MARKUP)),
    })  # fmt: skip


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    home = tmp_path_factory.mktemp("sharing")
    common = {"outcomes": {OUTCOME: {"column": "died"}}, "comparators": [SCORE]}
    own = {
        "predictors": ["age", COLUMN, SCORE],
        "models": ["logistic"],
        "validation": {"leave_out": "site"},
    }
    run = periop.run({"data": cases(0), "subgroups": [COLUMN]} | common | own, home / "run")
    other = periop.validate(
        run.model, {"data": cases(1)} | common, home / "other", recalibrate=True
    )
    return [run.folder, other.folder]


def shared(folders, pattern):
    paths = [path for folder in folders for path in folder.rglob(pattern) if path.is_file()]
    assert paths
    return [path for path in paths if path.parent.name != "private"]


def test_no_identifier_or_one_patients_level_is_shared(folders):
    for path in shared(folders, "*"):
        content = word_text(path).encode() if path.suffix == ".docx" else path.read_bytes()
        assert not re.search(f"CASE-0|MRN-0|(?i:{ONE_PATIENTS})".encode(), content), path


def test_the_models_profile_gives_no_small_count_away(folders):
    manifest = json.loads((folders[0] / "model" / "manifest.json").read_text())
    assert manifest["profile"]["age"]["missing"] * manifest["rows"] == pytest.approx(5, abs=0.1)
    rare_dose = Summary.of(pl.Series([0.0] * 99 + [37.5]), np.arange(100))
    assert (rare_dose.mean, rare_dose.high) == (0, 0)


def test_names_stay_text(folders):
    for folder in folders:
        assert "<img src=x>" not in (folder / "report.html").read_text()
        for text in (page_text(folder / "report.html"), word_text(folder / "report.docx")):
            assert all(name in text for name in (OUTCOME, SCORE, FORMULA))
    for path in shared(folders, "*.svg"):
        assert not [tag for tag in ElementTree.parse(path).iter() if tag.tag.endswith("img")]
    for path in shared(folders, "*.csv"):
        cells = pl.read_csv(path, has_header=False, infer_schema=False).unpivot()["value"]
        assert not cells.str.contains(r"^\s*([=@]|[+-][a-z])").any(), path


def test_a_validation_says_what_changed(folders):
    text = page_text(folders[1] / "report.html")
    assert "In development its AUROC was 0.7" in text
    assert "On cases that the update did not see, observed / expected goes from" in text
    assert text.index("Development and validation data compared") < text.index("ROC curves")
