"""The four real tasks in examples/, beside AutoGluon's `medium` preset on the same rows."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import log_loss, roc_auc_score

import periop
from benchmarks.measure import Result, best_seconds
from periop.core.yaml_text import parse_yaml
from periop.extract.columns import find_column
from periop.models.default import DefaultModel
from periop.pipeline.model import Model
from periop.study.loading import load_study

ROOT = Path(__file__).parent.parent
BATCH_ROWS = 100_000
SUMMARIES = ("first", "last", "min", "max", "mean", "count")


class Task(NamedTuple):
    title: str
    study: str
    auroc: float  # the targets
    log_loss: float
    flat: bool = True  # one table, so both tools read the same columns

    @property
    def path(self) -> Path:
        return ROOT / "examples" / f"{self.study}.yaml"


TASKS = (
    Task("CARES death", "cares_death", 0.957, 0.0220),
    Task("CARES ICU", "cares_icu", 0.934, 0.0450),
    Task("VitalDB ICU", "vitaldb_icu", 0.947, 0.1078),
    Task("PhysioNet death", "physionet_death", 0.877, 0.2800, flat=False),
)


class Ours(NamedTuple):
    run_seconds: float
    model: Model
    predictions: pl.DataFrame

    @property
    def outcome(self) -> str:
        return self.model.fitted.outcomes[0]

    def split(self, table: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The run's training rows, and its test rows in the order of its predictions."""
        columns = self.model.fitted.columns
        table = table.rename(lambda name: find_column(name, columns) or name)
        tested = self.predictions.select("case_id")
        train = table.drop_nulls(self.outcome).join(tested, "case_id", "anti").sort("case_id")
        return train, tested.join(table, "case_id", maintain_order="left")


class Peer(NamedTuple):
    fit_seconds: float
    one_row_seconds: float
    batch_seconds: float
    models: list[str]
    risks: list[float]


@cache
def run_periop(task: Task) -> Ours:
    """The better of two whole commands. Each has a new folder, so no table or fit is cached."""
    times = []
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            run = Path(folder) / "run"
            study = shutil.copy(task.path, folder)
            command = [sys.executable, "-m", "periop", "run", study, "-o", run]
            times.append(best_seconds(lambda command=command: quietly(command), repeats=1))
            model = periop.load_model(run / "model")
            predictions = pl.read_parquet(run / "private" / "predictions.parquet")
    return Ours(min(times), model, predictions.filter(model="default"))


def quietly(command: list[str | Path]) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def peer_table(task: Task) -> tuple[pl.DataFrame, list[str]]:
    """The table and its predictors. Labs and vitals come as six summaries of each."""
    study = parse_yaml(task.path.read_text())
    if task.flat:
        return periop.table(study), run_periop(task).model.fitted.columns
    labs = {"statistics": SUMMARIES, "other_statistics": SUMMARIES}
    features = [{"labs": labs}, {"vitals": {"statistics": SUMMARIES}}]
    table = periop.table(study | {"features": features})
    summaries = [name for name in table.columns if name.rpartition("_")[2] in SUMMARIES]
    return table, [*load_study(study).predictors, *summaries]


@cache
def run_autogluon(task: Task, time_limit: float | None) -> Peer:
    ours = run_periop(task)
    table, predictors = peer_table(task)
    train, test = ours.split(table)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train.select(*predictors, ours.outcome).write_parquet(folder / "train.parquet")
        test.select(predictors).write_parquet(folder / "test.parquet")
        rows = BATCH_ROWS if task.flat else 1
        job = {"label": ours.outcome, "time_limit": time_limit, "batch_rows": rows}
        (folder / "job.json").write_text(json.dumps(job))
        quietly([ROOT / ".venv-peers/bin/python", ROOT / "benchmarks/autogluon_peer.py", folder])
        return Peer(**json.loads((folder / "answer.json").read_text()))


def autogluon_one_row_seconds() -> float:
    """The median time of `predict_proba` for one row of CARES, with its models in memory."""
    return run_autogluon(TASKS[0], None).one_row_seconds


def compare(task: Task, time_limit: float | None) -> list[Result]:
    ours, peer = run_periop(task), run_autogluon(task, time_limit)
    train, test = ours.split(periop.table(task.path))
    columns = ours.model.fitted.columns
    fit_seconds = best_seconds(
        lambda: DefaultModel().fit(train[:, columns], train[ours.outcome], train["patient_id"])
    )
    labels, risks = ours.predictions["label"], (ours.predictions["risk"], peer.risks)
    errors = [1 - roc_auc_score(labels, risk) for risk in risks]
    losses = [log_loss(labels, risk) for risk in risks]
    name = "AutoGluon medium" + (f", stopped at {time_limit:g} s" if time_limit else "")
    size = f"{train.height:,} rows, {len(columns)} columns; {len(peer.models)} AutoGluon models"
    tested = f"{test.height:,} test rows, {labels.sum()} events"
    aurocs = f"AUROC {1 - errors[0]:.4f} against {1 - errors[1]:.4f}"
    rows = [
        ("fit", fit_seconds, peer.fit_seconds, "s", "10 times as fast", size),
        ("whole run", ours.run_seconds, peer.fit_seconds, "s", "3 times as fast", "beside its fit"),
        ("1 - AUROC", *errors, "", f"at most {1 - task.auroc:.3f}", aurocs),
        ("log loss", *losses, "", f"at most {task.log_loss:.4f}", tested),
    ]
    if task.flat:
        batch = test[np.arange(BATCH_ROWS) % test.height, columns]
        seconds = best_seconds(lambda: periop.predict(ours.model, batch))
        work, remark = f"predict {BATCH_ROWS:,} rows", "from a frame; periop also checks the inputs"
        rows.append((work, seconds, peer.batch_seconds, "s", "5 times as fast", remark))
    return [Result(f"{task.title}: {work}", value, name, *rest) for work, value, *rest in rows]


def measure(tasks: Iterable[Task] = TASKS, time_limit: float | None = None) -> list[Result]:
    return [result for task in tasks for result in compare(task, time_limit)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", choices=[task.study for task in TASKS])
    parser.add_argument("--time-limit", type=float, help="AutoGluon's seconds, for a quick trial")
    given = parser.parse_args()
    chosen = [task for task in TASKS if given.study in (None, task.study)]
    print(*measure(chosen, given.time_limit), sep="\n")
