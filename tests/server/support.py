"""A real server in its own process, and the messages to send to it."""

import os
import re
import subprocess
import sys
import time
from itertools import count

import hl7
import httpx
from hl7.client import MLLPClient

TOKEN = "a-token-for-the-tests"
BORN = "19400302"

_control_ids = count(1)


def eventually(check):
    """What `check` returns, once that is true."""
    for _ in range(6000):  # a first start compiles its kernels, perhaps on a busy machine
        if found := check():
            return found
        time.sleep(0.05)
    raise AssertionError("It never happened.")


class Server:
    """On ports that the system picks. As a context, it stops the process that it started."""

    def __init__(self, folder, *arguments, token=TOKEN, verify=True):
        self.folder, self._log = folder / "home", folder / "log.txt"
        command = ["serve", *arguments, "--port", 0, "--mllp-port", 0, "--folder", self.folder]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "periop", *map(str, command)],
                stdout=log,
                stderr=log,
                env=os.environ | {"PERIOP_TOKEN": token},
            )
        try:
            eventually(
                lambda: re.search("Serving.*\n", self.log) or self.process.poll() is not None
            )
            assert self.process.returncode is None
        except AssertionError:
            self.process.kill()
            raise AssertionError(f"The server did not start: {self.log}") from None
        self.url = re.search(r"Serving .* at (\S+)", self.log)[1]
        self.mllp_port = int(re.search(r"MLLP at \S+:(\d+)", self.log)[1])
        token = token or re.search(r"shown once\): (\S+)", self.log)[1]
        headers = {"Authorization": f"Bearer {token}"}
        self.http = httpx.Client(
            base_url=self.url, headers=headers, timeout=120, verify=verify, trust_env=False
        )

    @property
    def log(self):
        return self._log.read_text()

    def sender(self):
        return MLLPClient("127.0.0.1", self.mllp_port)

    def send(self, *messages):
        with self.sender() as sender:
            assert {answer(sender.send_message(each))[0] for each in messages} == {"AA"}

    def worklist(self):
        """Once all that was sent has been assessed."""

        def settled():
            view = self.http.get("/v1/worklist").json()
            return not view["feed"]["pending_patients"] and view

        return eventually(settled)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.http.close()
        self.process.terminate()
        self.process.wait()


def answer(acknowledgment):
    """MSA's code and text, as the hl7 package reads them."""
    message = hl7.parse(acknowledgment.strip(b"\x0b\x1c\r").decode())
    return message["MSA.F1"], message["MSA.F3"] if len(message.segment("MSA")) > 3 else ""


def _header(kind, sent, processing="P"):
    return f"MSH|^~\\&|LAB|HOSPITAL|||{sent}||{kind}|{next(_control_ids)}|{processing}|2.5.1"


def oru(patient, *results, time="202406010800", status="F", name="Example^Ada", **more):
    """Each result is (test, value, unit), and may go on with a flag. `more`: order, reported..."""
    reported, born, sex = more.get("reported", ""), more.get("born", BORN), more.get("sex", "F")
    segments = [
        _header("ORU^R01", reported or time, more.get("processing", "P")),
        f"PID|1||{patient}^^^{more.get('issuer', '')}||{name}||{born}|{sex}",
        f"PV1|1||{more.get('location', '')}|||||||{more.get('department', '')}",
        f"OBR|1||{more.get('order', time)}|PANEL|||{time}{'|' * 15}{reported}",
    ]
    for test, value, unit, *flag in results:
        kind = "SN" if "^" in str(value) else "NM"
        unit = unit.replace("^", "\\S\\")
        segments.append(f"OBX||{kind}|{test}||{value}|{unit}||{''.join(flag)}|||{status}")
    return "\r".join(segments) + "\r"


def adt(event, patient, *segments):
    return "\r".join([_header(f"ADT^{event}", "202406020000"), f"PID|1||{patient}", *segments])


def potassium(patient, value, **more):
    return oru(patient, ("Potassium", value, "mmol/L"), **more)


# Far from normal, though none is beyond a critical limit.
OMINOUS = [
    ("BUN", 95, "mg/dL"), ("Creatinine", 4.9, "mg/dL"), ("Lactate", 7.5, "mmol/L"),
    ("Albumin", 1.8, "g/dL"), ("Bicarbonate", 13, "mmol/L"), ("WBC", 29, "10^9/L"),
    ("Platelets", 50, "10^9/L"), ("Hemoglobin", 7.4, "g/dL"), ("Sodium", 127, "mmol/L"),
]  # fmt: skip
