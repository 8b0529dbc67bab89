"""A lab-day model in use: on the server's store, and on extracts that callbacks have changed."""

from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import periop
from periop.commands.serve import load_scorers, open_worklist
from periop.server.feed.history import load_history
from tests.cohorts import QUICK_MODEL
from tests.server.conftest import Feed
from tests.server.support import adt, oru
from tests.server.training import train

STUDY = {
    "predict_at": "lab_day",
    "followed_until": "2030-01-01",
    "outcomes": {"death7": {"kind": "death", "within": "7d"}},
}


def laboratory(size, seed, shift=0.0):
    """Sodium, then ten days later the urea that decides who dies within the next two."""
    random = np.random.default_rng(seed)
    severity, days = random.normal(size=size), random.integers(0, 88, size)
    time = pl.Series([datetime(2024, 4, 5, 8) + timedelta(days=int(day)) for day in days])
    dies = pl.Series(random.random(size) < expit(1.5 * severity - 2 + shift))
    people = pl.DataFrame({"patient_id": [f"P{number}" for number in range(size)], "time": time})
    urea = pl.Series(20 * np.exp(severity / 2)).round(1)
    sodium = pl.Series(random.normal(140, 3, size)).round()
    earlier = people.with_columns(time=time - timedelta(days=10))
    labs = pl.concat([
        earlier.with_columns(test=pl.lit("Sodium"), value=sodium, unit=pl.lit("mmol/L")),
        people.with_columns(test=pl.lit("BUN"), value=urea, unit=pl.lit("mg/dL")),
    ])  # fmt: skip
    died = pl.when(dies).then(pl.col("time") + timedelta(days=2))
    return {"labs": labs, "patients": people.select("patient_id", died=died)}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    features = [{"labs": {"statistics": ["last"]}}]
    study = STUDY | {"data": laboratory(3000, 0), "features": features, "models": [QUICK_MODEL]}
    return train(study, tmp_path_factory.mktemp("laboratory") / "model")


@contextmanager
def live(model, folder, tables, history=None):
    """A running server's folder, once the tables have come in as messages."""
    folder.mkdir()
    with ExitStack() as held:
        feed = Feed(open_worklist(held, load_scorers([model]), folder))
        if history:
            load_history(feed.assessor.store, feed.assessor.scorer.model, history, None)
        for patient, time, *result in tables["labs"].iter_rows():
            feed.receiver.receive(oru(patient, result, time=f"{time:%Y%m%d%H%M}").encode())
        for patient, died in tables["patients"].drop_nulls().iter_rows():
            feed.receiver.receive(adt("A08", f"{patient}{'|' * 26}{died:%Y%m%d%H%M}").encode())
        yield folder


def about_results(result):
    return result.findings.filter(pl.col("check").is_in(["calibration", "discrimination"]))


@pytest.mark.parametrize(("shift", "words"), [(-9, "far less often"), (2, "times as often")])
def test_deaths_in_a_store_never_prompt_a_recalibration(model, tmp_path, shift, words):
    with live(model, tmp_path / "server", laboratory(400, 1, shift)) as folder:
        result = periop.monitor(model, folder, tmp_path / "out")
    assert not result.action_due
    [text] = about_results(result)["text"]
    assert words in text
    assert "misses deaths outside hospital" in text


@pytest.mark.parametrize(("shift", "actions"), [(0, []), (-2, [None]), (2, ["Recalibrate"])])
def test_in_an_extract_only_more_deaths_do(model, tmp_path, shift, actions):
    result = periop.monitor(model, STUDY | {"data": laboratory(1500, 1, shift)}, tmp_path / "out")
    assert about_results(result)["action"].to_list() == actions
    assert result.action_due == any(actions)


def test_a_unit_change_in_the_feed_is_found(model, tmp_path):
    tables = laboratory(150, 1)
    in_mmol = pl.when(test="BUN").then(pl.col("value") * 0.357).otherwise("value")
    tables["labs"] = tables["labs"].with_columns(value=in_mmol.round(1))
    with live(model, tmp_path / "server", tables) as folder:
        result = periop.monitor(model, folder / "store.sqlite", tmp_path / "out")
    assert result.findings.row(0)[:2] == ("units", "bun_last")


def test_history_is_looked_back_on_and_not_judged(model, tmp_path):
    tables, began = laboratory(150, 1), datetime(2024, 6, 1)
    history = tables | {"labs": tables["labs"].filter(pl.col("time") < began)}
    tables["labs"] = tables["labs"].filter(pl.col("time") >= began)
    with live(model, tmp_path / "server", tables, history) as folder:
        result = periop.monitor(model, folder, tmp_path / "out")
    inputs = pl.read_csv(result.folder / "tables" / "inputs.csv")
    assert set(inputs["Month"]) == {"2024-06"}
    assert inputs.filter(Variable="Latest sodium")["Missing, %"].to_list() == [0]


def test_a_few_patients_are_neither_judged_nor_shown(model, tmp_path):
    tables = laboratory(3, 1)
    with live(model, tmp_path / "server", tables | {"labs": tables["labs"].tail(3)}) as folder:
        result = periop.monitor(model, folder, tmp_path / "out")
    assert result.verdict == "Nothing was judged: there are fewer than 20 patients."
    assert result.findings.is_empty()
