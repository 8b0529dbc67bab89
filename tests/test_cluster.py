"""A real scheduler and two worker processes, on loopback."""

import os
import signal
import threading
import time

import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import periop
from periop.extract import shards
from tests.cohorts import QUICK_MODEL, developed


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return {
        "data": periop.simulate(500, tmp_path_factory.mktemp("cluster") / "extract"),
        "outcomes": {"aki": {"kind": "aki"}},
        "predictors": ["age", "asa"],
        "features": [{"labs": {"tests": ["creatinine"]}}, {"vitals": {"signals": ["map"]}}],
        "models": [QUICK_MODEL],
        "validation": {"folds": 5, "repeats": 1},
    }


def test_a_killed_worker_changes_no_result(cluster, study):
    killed = []

    def kill_a_busy_worker(client):
        processes = client.run(os.getpid)
        for _ in range(6000):
            if busy := [worker for worker, tasks in client.processing().items() if tasks]:
                os.kill(processes[busy[0]], signal.SIGKILL)
                killed.append(busy[0])
                return
            time.sleep(0.01)

    with Client(cluster, set_as_default=False) as client:
        killer = threading.Thread(target=kill_a_busy_worker, args=[client])
        killer.start()
        remote = developed(study, scheduler=cluster.scheduler_address).evidence
        killer.join()
    assert killed
    assert_frame_equal(remote.predictions, developed(study).evidence.predictions, check_exact=True)


def test_many_shards_on_a_cluster_give_the_local_table(cluster, study, monkeypatch):
    local = periop.table(study)
    monkeypatch.setattr(shards, "SHARD_ROWS", 20_000)
    assert_frame_equal(
        periop.table(study, scheduler=cluster.scheduler_address), local, check_exact=True
    )
