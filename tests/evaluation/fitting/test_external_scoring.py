"""`validate` takes its risks from the one scoring pipeline."""

import numpy as np
import polars as pl

import periop
from periop.evaluation.fitting.external import validate_model
from periop.pipeline.model import Model
from periop.pipeline.new_data import analyze_for_model
from periop.study.loading import load_study


def test_a_change_to_the_pipelines_risks_reaches_validation(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    age = random.integers(20, 90, 200)
    cases = pl.DataFrame({"age": age, "died": random.random(200) < age / 200})
    study = {"data": {"cases": cases}, "outcomes": {"died": {"column": "died"}}}
    fitting = {"predictors": ["age"], "models": ["logistic"], "validation": {"test_fraction": 0.3}}
    model = periop.load_model(periop.run(study | fitting, tmp_path / "run").model)

    score = Model.score
    monkeypatch.setattr(
        Model, "score", lambda *a, **k: score(*a, **k).with_columns(pl.col("risk") / 2)
    )
    loaded, _, analysis = analyze_for_model(model, load_study(study))
    evidence, _ = validate_model(model, loaded, analysis, False, provenance={}, synthetic=True)
    halved = model.fitted.predict(analysis.inputs)["died"] / 2
    np.testing.assert_array_equal(evidence.predictions["risk"], halved)
