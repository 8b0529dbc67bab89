"""Each tutorial's own commands and edits, in order, and then what its text says of the results."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import polars as pl
import pytest

from tests.server.support import eventually

ROOT = Path(__file__).parent.parent
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
ENVIRONMENT = os.environ | {"PATH": PATH, "CLONE": str(ROOT)}


class Reader:
    """Follows a tutorial in a folder. The server gets ports that the system picks."""

    def __init__(self, folder, held):
        self.folder, self.held = folder, held
        self.said, self.ports = {}, {}

    def follow(self, name):
        text = (ROOT / "docs" / "tutorials" / f"{name}.md").read_text(encoding="utf-8")
        for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
            {"sh": self.type, "diff": self.edit}[language](block)
        for path in re.findall(r"`((?:run|external)/[\w./]*)`", text):
            assert (self.folder / path).exists(), path

    def edit(self, diff):
        study = self.folder / "study.yaml"
        text = study.read_text()
        for old, new in re.findall(r"^-(.*)\n((?:\+.*\n)*)", diff, re.MULTILINE):
            [line] = re.findall(f"^{re.escape(old)}.*\n", text, re.MULTILINE)
            text = text.replace(line, re.sub(r"^\+", "", new, flags=re.MULTILINE))
        study.write_text(text)

    def type(self, commands):
        for command in commands.splitlines():
            if command.startswith("periop serve"):
                self.serve(command)
                continue
            command = re.sub(r"(?<=--port )\d+", lambda port: self.ports[port[0]], command)
            done = subprocess.run(
                command,
                shell=True,
                cwd=self.folder,
                env=ENVIRONMENT,
                capture_output=True,
                text=True,
            )
            assert done.returncode == int("# exits 1" in command), (command, done.stderr)
            self.said[command.removeprefix("periop ").split()[0]] = done.stdout + done.stderr

    def serve(self, command):
        log = self.folder / "server.log"
        server = subprocess.Popen(
            re.sub(r"port \d+", "port 0", command).split(),
            cwd=self.folder,
            env=ENVIRONMENT,
            stdout=self.held.enter_context(log.open("w")),
            stderr=subprocess.STDOUT,
        )
        self.held.enter_context(server)
        self.held.callback(server.terminate)
        eventually(lambda: "Serving" in log.read_text() or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        self.url = re.search(r"Serving .* at (\S+)", log.read_text())[1]
        asked = re.search(r"--mllp-port (\d+)", command)[1]
        self.ports[asked] = re.search(r"MLLP at \S+:(\d+)", log.read_text())[1]

    def metric(self, run, model, metric):
        metrics = pl.read_csv(self.folder / run / "metrics.csv")
        return metrics.filter(model=model, metric=metric)["value"].item()


@pytest.fixture
def reader(tmp_path):
    with ExitStack() as held:
        yield Reader(tmp_path, held)


def test_spreadsheet(reader):
    reader.follow("spreadsheet")
    assert re.search(r'"LOS \(days\)" +# LEAK', (reader.folder / "study.yaml").read_text())
    assert "too few" in reader.said["check"]
    assert reader.metric("run", "default", "auroc") > reader.metric("run", "asa", "auroc")


def test_raw_extracts(reader):
    reader.follow("raw-extracts")
    assert "creat_ser" in reader.said["init"]
    assert "not read" not in reader.said["init"]
    assert pl.read_csv(reader.folder / "risks.csv")["factors"].count() == 1500
    assert "Recalibrate: " in reader.said["monitor"]
    assert reader.metric("external", "default", "auroc") > 0.7
    assert reader.metric("external", "default", "oe_ratio") > 1.5
    assert reader.metric("external", "default recalibrated", "oe_ratio") == pytest.approx(1, 0.05)


def test_laboratory(reader):
    reader.follow("laboratory")
    assert reader.said["mllp_send"].count("MSA|AA") == 3
    headers = {"Authorization": f"Bearer {reader.said['token'].strip()}"}

    def settled():
        view = httpx.get(f"{reader.url}/v1/worklist", headers=headers, trust_env=False).json()
        return not view["feed"]["pending_patients"] and view

    listed = [(each["name"], each["kinds"][0]) for each in eventually(settled)["patients"]]
    assert listed == [("Critical, Carl", "critical"), ("Frail, Frieda", "risk")]
    assert (reader.folder / "run" / "tables" / "death7_calls.csv").exists()
    assert "Nothing was judged" in reader.said["monitor"]
