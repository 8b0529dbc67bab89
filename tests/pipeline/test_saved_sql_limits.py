"""The SQL that a saved model carries runs on reused connections, for every request."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl
import pytest

from periop.core.errors import InputError
from periop.extract import sql
from periop.server.scoring import Scorer
from tests.pipeline.support import cases, model_of

CASE = cases(2, seed=1).head(1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sql")
    return model_of(folder, cases(), derive={"x": "weight / height"}, predictors=["x"])


def risk(model, text=None, case=CASE):
    """With `text` in place of the model's own SQL, as in a model that someone altered."""
    derive = model.manifest.derive
    column = derive.columns["x"].model_copy(update={"sql": text} if text else {})
    changed = {"derive": derive.model_copy(update={"columns": {"x": column}})}
    model = replace(model, manifest=model.manifest.model_copy(update=changed))
    return Scorer("model", model).score({"cases": case})[0]["risk"]


@pytest.mark.parametrize("source", ["read_csv('{}')", "read_text('{}')", "'{}'", "glob('{}')"])
def test_it_reads_no_file(model, tmp_path, source):
    (file := tmp_path / "own.csv").write_text("a\n1\n")
    with pytest.raises(InputError, match=r"disabled|does not exist|own tables only"):
        risk(model, f"(SELECT count(*) FROM {source.format(file)})")


def test_it_is_stopped_soon_and_the_next_request_is_unharmed(model, monkeypatch):
    assert sql.EXPRESSION_SECONDS <= 10
    usual, started = risk(model), time.monotonic()
    with monkeypatch.context() as patch, pytest.raises(InputError, match="was stopped after"):
        patch.setattr(sql, "EXPRESSION_SECONDS", 0.3)
        risk(model, "(SELECT sum(1) FROM range(1000000000000000))")
    assert time.monotonic() - started < 60
    assert risk(model) == usual


@pytest.mark.parametrize(
    "call",
    ["txid_current()", "current_query_id()", "SetSeed(0.5)", "write_log('a')",
     "epoch(get_current_timestamp())", "epoch(current_localtimestamp())"],
)  # fmt: skip
def test_it_cannot_use_what_a_connection_remembers_or_the_clock(model, call):
    with pytest.raises(InputError, match="another result on each run"):
        risk(model, f"weight + {call}")


def test_no_case_stays_on_a_connection(model):
    risk(model)
    with pytest.raises(InputError, match="Conversion"):
        risk(model, "('kg' || weight)::DOUBLE")
    risk(model)
    for connection, _ in sql._idle:
        assert connection.sql("SHOW ALL TABLES").fetchall() == []


def test_a_broken_connection_fails_only_one_request(model):
    usual = risk(model)
    sql._idle[-1][0].close()
    with pytest.raises(InputError):
        risk(model)
    assert risk(model) == usual


def test_requests_at_once_get_their_own_risks(model):
    each = [CASE.with_columns(weight=pl.lit(weight)) for weight in range(55, 115, 3)]
    alone = [risk(model, case=case) for case in each]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda case: risk(model, case=case), each)) == alone
    assert len(set(alone)) == len(each)
