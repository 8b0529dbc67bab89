"""A plug-in, a scikit-learn estimator and a feature function, behind the server."""

import os
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier

import periop
from periop.commands.serve import load_scorers
from periop.core.errors import InputError
from periop.models.fitted import FittedModel
from periop.server.cds_hooks import _templates
from periop.server.form import case_fields
from periop.server.uploads import json_frames
from tests.pipeline.support import cases, model_of, served, study
from tests.server.records import bundle, fhir_resources, tables_of
from tests.server.support import Server
from tests.server.test_scoring import assessments, rest
from tests.server.training import train
from tests.test_extending import command, install_clinic


def highest_pulse(vitals):
    return max(vitals[vitals.signal == "heart_rate"].value)


def hours_waited(case):
    return case["admitted"] and (case["start"] - case["admitted"]).total_seconds() / 3600


def dialyzed(events):
    return (events.event == "dialysis").any()


@pytest.fixture(scope="module")
def surgery(tmp_path_factory):
    return {
        "data": periop.simulate(300, tmp_path_factory.mktemp("own") / "extract"),
        "outcomes": {"aki": {"kind": "aki"}},
        "predictors": ["age", "asa"],
        "models": ["logistic"],
    }


def test_a_plug_in_and_an_estimator_are_served(surgery, monkeypatch):
    folder = surgery["data"].parent
    install_clinic(folder / "site")
    monkeypatch.syspath_prepend(folder / "site")
    monkeypatch.setenv("PYTHONPATH", str(folder / "site"), prepend=os.pathsep)
    own = {"features": ["lab_count", "fastest_pulse"], "models": ["linear_score"]}
    forest = {"features": [], "models": [RandomForestClassifier(10, min_samples_leaf=5)]}
    # In another process, so that this one never imports the plug-in.
    (folder / "own.yaml").write_text(str(surgery | own | {"data": "extract"}))
    assert command(folder, "run", "own.yaml", "-o", "own").returncode == 0
    assert command(folder, "predict", "own", "extract", "-o", "own.csv").returncode == 0
    train(surgery | forest, folder / "forest")
    expected = {
        "own": pl.read_csv(folder / "own.csv"),
        "forest": periop.predict(folder / "forest", surgery["data"]),
    }
    tables = tables_of(folder / "own", "P000000002", "patients", "cases", "labs", "vitals")
    with Server(folder, folder / "own", folder / "forest") as server:
        for name, all_risks in expected.items():
            risks = all_risks.filter(patient_id="P000000002")["risk"].to_list()
            answers = rest(server, name, tables)
            assert [each.risk for each in answers] == pytest.approx(risks, abs=1e-3)
            assert all(each.factors for each in answers)
            fhir = assessments(server, name, bundle(fhir_resources(tables)))
            percents = [float(each.prediction[0].probabilityDecimal) for each in fhir]
            assert percents == pytest.approx([100 * each.risk for each in answers])


def test_a_function_that_needs_rows_refuses_only_cases_without_them(surgery, capsys):
    vitals = pl.read_parquet(surgery["data"] / "vitals").filter(signal="heart_rate")
    frames = {name: pl.read_parquet(surgery["data"] / name) for name in ("cases", "patients")}
    frames["cases"] = frames["cases"].join(vitals, "case_id", "semi")
    keys = study(frames | {"vitals": vitals}, predictors=["age"], features=[highest_pulse])
    keys["outcomes"] = {"sick": {"where": "asa > 2"}}
    folder = train(keys, surgery["data"].parent / "pulse")
    with pytest.raises(InputError, match=r"functions=\[highest_pulse\]"):
        load_scorers([folder])
    (scorer,) = load_scorers([periop.load_model(folder, functions=[highest_pulse])])
    assert "cannot score its made-up example" in capsys.readouterr().err
    tables = tables_of(folder, "P000000002", "patients", "cases", "vitals")
    assert 0 < scorer.score(json_frames(tables))[0]["risk"] < 1
    with pytest.raises(InputError, match="`highest_pulse` failed for case"):
        scorer.score(json_frames(tables | {"vitals": []}))


def test_the_times_that_a_function_reads_are_asked_for_and_derived(tmp_path):
    start = pl.datetime(2024, 3, 4, 8)
    data = cases().with_columns(start=start, arrived=start - pl.col("days") * timedelta(hours=1))
    keys = study(data, derive={"admitted": "arrived"}, features=[hours_waited], predict_at="start")
    model = periop.load_model(train(keys, tmp_path / "model"), functions=[hours_waited])
    (scorer,) = load_scorers([model])
    assert {"arrived", "start"} <= {field["name"] for field in case_fields(scorer)}
    long_wait = data.filter(pl.col("days") > 6).head(1)
    assert scorer.score({"cases": long_wait})[0]["risk"] > 0.9


def test_cds_hooks_fetches_the_procedures_that_events_come_from(lab_model):
    data = {
        name: pl.read_parquet(lab_model.parent / "extract" / name) for name in ("labs", "patients")
    }
    data["events"] = data["labs"].select("patient_id", "time", event=pl.lit("dialysis"))[::200]
    keys = study(data, predict_at="lab_day", predictors=["age"], features=[dialyzed])
    keys |= {"outcomes": {"death": {"kind": "death", "within": "30d"}}, "thresholds": ["youden"]}
    keys |= {"cohort": {"lab_days": {"part_days": False}}, "comparators": []}
    model = periop.load_model(train(keys, lab_model.parent / "events"), functions=[dialyzed])
    assert "Procedure" in _templates(*load_scorers([model]))


def test_nan_is_never_given_as_a_risk(tmp_path, monkeypatch):
    model = model_of(tmp_path, cases())

    def failing(self, inputs):
        return {"long_stay": np.where(inputs["age"].is_null(), np.nan, 0.0)}

    monkeypatch.setattr(FittedModel, "logits", failing)
    case = cases(2).head(1).with_columns(age=None)
    for route in (served, periop.predict):
        with pytest.raises(InputError, match="gave NaN for case 'case-0-0'"):
            route(model, case)
