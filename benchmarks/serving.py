"""How quickly a running server answers one case over HTTP, and takes in an HL7 feed."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from hl7.client import MLLPClient

import periop
from benchmarks.autogluon_tasks import autogluon_one_row_seconds
from benchmarks.measure import Result, data_folder

_CARES = Path(__file__).parents[1] / "examples" / "cares_death.yaml"
_TOKEN = "benchmark"
_QUICK = {"validation": {"test_fraction": 0.3}}
_SURGERY = {
    "outcomes": {"aki": {"kind": "aki"}},
    "predictors": ["age", "sex", "asa", "emergency", "procedure"],
}
_LAB_DAY = {
    "predict_at": "lab_day",
    "outcomes": {"death": {"kind": "death", "within": "30d"}},
    "predictors": ["age", "sex"],
}
_SIGNALS = {"map": 80, "sbp": 115, "dbp": 62, "heart_rate": 72, "spo2": 97, "etco2": 36}


class Client:
    def __init__(self, port: int, mllp_port: int) -> None:
        self._http, self.mllp_port = HTTPConnection("127.0.0.1", port), mllp_port

    def ask(self, path: str, body: bytes | None = None) -> Any:
        headers = {"Authorization": f"Bearer {_TOKEN}"}
        self._http.request("POST" if body else "GET", path, body, headers)
        response = self._http.getresponse()
        content = response.read()
        assert response.status == 200, content
        return content

    def median_seconds(self, model: str, requests: list[dict[str, Any]]) -> float:
        times = []
        for body in [json.dumps(each, default=str).encode() for each in requests]:
            started = time.perf_counter()
            answer = json.loads(self.ask(f"/v1/predict?model={model}", body))
            times.append(time.perf_counter() - started)
            assert answer["predictions"][0]["factors"]
        return median(times)

    def feed_seconds(self, messages: list[str]) -> tuple[float, float]:
        """Until the last is acknowledged, and until every patient is rescored."""
        started = time.perf_counter()
        with MLLPClient("127.0.0.1", self.mllp_port) as sender:
            for message in messages:
                assert b"MSA|AA" in sender.send_message(message)
        acknowledged = time.perf_counter() - started
        self._http.close()  # the server may have dropped it, as idle
        while b'"pending_patients"} 0.0' not in (metrics := self.ask("/metrics")):
            time.sleep(0.05)
        assert b'"unscored_patients"} 0.0' in metrics
        return acknowledged, time.perf_counter() - started


@contextmanager
def serving(folder: Path, *models: Path) -> Iterator[Client]:
    options = ["--port", "0", "--mllp-port", "0", "--folder", str(folder / "server")]
    with subprocess.Popen(
        [sys.executable, "-m", "periop", "serve", *map(str, models), *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {"PERIOP_TOKEN": _TOKEN},
    ) as process:
        try:
            said = ""
            while "Serving" not in said:
                line = process.stdout.readline()
                assert line, said
                said += line
            mllp_port, port = map(int, re.findall(r"127\.0\.0\.1:(\d+)", said)[:2])
            yield Client(port, mllp_port)
        finally:
            process.terminate()


def cares_requests(model: Path, count: int) -> list[dict[str, Any]]:
    """Each a different row of the file."""
    table = pl.read_csv(data_folder() / "cares" / "cares.csv.gz", infer_schema_length=None).head(
        count
    )
    wanted = {name.lower() for name in periop.load_model(model).manifest.plan.predictors}
    columns = [name for name in table.columns if name.lower() in wanted]
    return [{"cases": [row]} for row in table.select(columns).to_dicts()]


def four_hour_request(extract: Path) -> dict[str, Any]:
    """A simulated case's labs, drugs and diagnoses, with six signals a minute for four hours."""
    cases = pl.read_parquet(extract / "cases")
    off = (pl.col("end") - pl.col("start") - timedelta(hours=4)).abs()
    case = cases.sort(off).row(0, named=True)
    case["end"] = case["start"] + timedelta(hours=4)
    columns = ["case_id", "patient_id", "start", "end", "weight", *_SURGERY["predictors"]]
    tables = {"cases": [{name: case[name] for name in columns}]}
    for name, key in (("labs", "patient_id"), ("diagnoses", "patient_id"), ("drugs", "case_id")):
        tables[name] = pl.read_parquet(extract / name).filter(pl.col(key) == case[key]).to_dicts()
    noise = np.random.default_rng(0)
    tables["vitals"] = [
        {
            "case_id": case["case_id"],
            "time": case["start"] + timedelta(minutes=minute),
            "signal": signal,
            "value": round(usual + noise.uniform(-3, 3), 1),
        }
        for minute in range(240)
        for signal, usual in _SIGNALS.items()
    ]
    return tables


def feed_messages(extract: Path, count: int) -> list[str]:
    """The first `count` simulated panels as ORU messages, in the order of their reports."""

    def stamp(moment: datetime) -> str:
        return f"{moment:%Y%m%d%H%M%S}"

    labs = pl.read_parquet(extract / "labs").join(
        pl.read_parquet(extract / "patients"), "patient_id"
    )
    keys = ["reported", "time", "patient_id", "birth_date", "sex", "location", "department"]
    panels = labs.group_by(keys).agg("test", "value", "unit").sort(keys).head(count)
    messages = []
    for number, row in enumerate(panels.iter_rows(named=True)):
        reported, results = (
            stamp(row["reported"]),
            zip(row["test"], row["value"], row["unit"], strict=True),
        )
        segments = [
            f"MSH|^~\\&|LAB||||{reported}||ORU^R01|{number}|P|2.5.1",
            f"PID|1||{row['patient_id']}||||{row['birth_date']:%Y%m%d}|{row['sex']}",
            f"PV1|1||{row['location']}|||||||{row['department']}",
            f"OBR|1||{number}|PANEL|||{stamp(row['time'])}{'|' * 15}{reported}",
            *(
                f"OBX||NM|{test}||{value}|{(unit or '').replace('^', '*')}|||||F"
                for test, value, unit in results
            ),
        ]
        messages.append("\r".join(segments))
    return messages


def measure(requests: int = 300, messages: int = 5000, patients: int = 2000) -> list[Result]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        adults = periop.simulate(patients, folder / "adults", population="adults")
        wards = periop.simulate(patients, folder / "wards", population="laboratory")
        periop.run(_CARES, folder / "cares")
        periop.run(_SURGERY | _QUICK | {"data": adults}, folder / "surgery")
        periop.run(_LAB_DAY | _QUICK | {"data": wards}, folder / "lab")
        flat, case = cares_requests(folder / "cares", requests), four_hour_request(adults)
        feed = feed_messages(wards, messages)
        with serving(folder, folder / "cares", folder / "surgery", folder / "lab") as client:
            flat_seconds = client.median_seconds("cares", flat)
            raw_seconds = client.median_seconds("surgery", [case] * requests)
            acknowledged, rescored = client.feed_seconds(feed)
    results = sum(message.count("\rOBX") for message in feed) / len(feed)
    return [
        Result(
            "One CARES case over HTTP, explained",
            1000 * flat_seconds,
            "AutoGluon in process, unexplained",
            1000 * autogluon_one_row_seconds(),
            unit="ms",
            target="a quarter of the peer's time",
        ),
        Result(
            "One raw four-hour case over HTTP, explained",
            1000 * raw_seconds,
            unit="ms",
            target="25 ms",
            remark=f"{sum(map(len, case.values())):,} rows, simulated",
        ),
        Result(
            "One HL7 message, stored, acknowledged and rescored",
            1000 * rescored / len(feed),
            unit="ms",
            target="5 ms, which is 200 a second",
            remark=f"{len(feed) / rescored:.0f} a second on one connection "
            f"({len(feed) / acknowledged:.0f} acknowledged); {results:.0f} results each, simulated",
        ),
    ]
