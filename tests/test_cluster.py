"""A real scheduler and two worker processes, on loopback."""

import os
import signal
from contextlib import contextmanager, suppress

import polars as pl
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import periop
from periop.cli import app
from periop.core.errors import InputError
from periop.core.parallel import run_jobs
from periop.core.yaml_text import parse_yaml
from periop.extract.sharding import shards, storage
from tests.cohorts import QUICK_MODEL

STUDY = f"""
data: extract
outcomes: {{aki: {{kind: aki}}}}
predictors: [age, asa]
features: [{{labs: {{tests: [creatinine]}}}}, {{vitals: {{signals: [map], statistics: [min]}}}}]
models: [{QUICK_MODEL}]
validation: {{folds: 2, repeats: 1}}
"""


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    periop.simulate(500, folder / "extract")
    (folder / "study.yaml").write_text(STUDY)
    return folder / "study.yaml"


@pytest.fixture(scope="module")
def local_run(study):
    # As a dict the study has no cache, which would spare the cluster its work.
    periop.run(parse_yaml(STUDY) | {"data": study.parent / "extract"}, study.parent / "local")
    return study.parent / "local"


@pytest.fixture
def small_shards(monkeypatch):
    """Several shards, whose rows the client first regroups into files that the workers read."""
    monkeypatch.setattr(shards, "SHARD_ROWS", 40_000)
    monkeypatch.setattr(storage, "MEMORY_ROWS", 50_000)
    monkeypatch.setattr(storage, "_REREAD", 0)


class DieAtAJob(WorkerPlugin):
    """Kills the worker that finishes the second job, which in a run of one shard is a fit."""

    def __init__(self, folder):
        self.folder = folder

    def first_to_mark(self, name):
        with suppress(FileExistsError):
            (self.folder / name).touch(exist_ok=False)
            return True
        return False

    def transition(self, key, start, finish, **_):
        done = key.startswith("_as_job") and (start, finish) == ("executing", "memory")
        if done and not self.first_to_mark("spared") and self.first_to_mark("killed"):
            os.kill(os.getpid(), signal.SIGKILL)


@contextmanager
def losing_a_worker(cluster, folder):
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        client.register_plugin(DieAtAJob(folder), name="death")
        yield
        assert (folder / "killed").exists()


def command(cluster, *words):
    words = [*map(str, words), "--scheduler", cluster.scheduler_address]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_table_is_the_local_one_though_a_worker_is_killed(cluster, study, tmp_path, small_shards):
    with losing_a_worker(cluster, tmp_path):
        command(cluster, "table", study, "-o", tmp_path / "table.parquet")
    remote = pl.read_parquet(tmp_path / "table.parquet")
    assert_frame_equal(remote, periop.table(study), check_exact=True)


def test_run_is_the_local_one_though_a_worker_is_killed(cluster, study, local_run, tmp_path):
    with losing_a_worker(cluster, tmp_path):
        command(cluster, "run", study, "-o", tmp_path / "run")
    remote, local = (
        pl.read_parquet(run / "private" / "predictions.parquet")
        for run in (tmp_path / "run", local_run)
    )
    assert_frame_equal(remote, local, check_exact=True)


def test_predict_gives_the_local_risks(cluster, study, local_run, tmp_path, small_shards):
    command(cluster, "predict", local_run / "model", study, "-o", tmp_path / "risks.parquet")
    remote = pl.read_parquet(tmp_path / "risks.parquet")
    assert_frame_equal(remote, periop.predict(local_run / "model", study), check_exact=True)


def test_a_workers_refusal_reaches_the_user(cluster):
    def refuse(item):
        raise InputError(f"Fix {item}.")

    with pytest.raises(InputError, match="Fix this"):
        run_jobs(refuse, ["this"], "Refusing", scheduler=cluster.scheduler_address)


def test_tls_without_certificates_is_explained(cluster):
    address = cluster.scheduler_address.replace("tcp://", "tls://")
    with pytest.raises(InputError, match="needs certificates"):
        run_jobs(abs, [1], "Connecting", scheduler=address)
