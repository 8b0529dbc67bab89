import os
import random
import signal
import sqlite3
import tarfile
import threading
from collections import Counter
from contextlib import closing, suppress
from itertools import count

import hl7

from periop.extract.hl7.messages import split_messages
from periop.server.feed.mllp import LARGEST_MESSAGE
from periop.server.store import read_store
from tests.server.support import Server, answer, eventually, oru, potassium


def test_bad_messages_get_a_reason_and_the_connection_lives_on(server):
    good = potassium("connection", 4)
    exchanges = [
        (b"\x0bhello\x1c\r", "AR", "must start with an MSH"),
        (b"\x0b\xff\xfe\x00\x1c\r", "AR", "must start with an MSH"),
        (good.encode() + b"\x1c\r", "AR", "start byte"),
        (
            b"\x0b" + good.replace("ORU^R01", "ORM^O01").encode() + b"\x1c\r",
            "AR",
            "only ORU and ADT",
        ),
        (b"\x0b" + potassium("x", 4, time="20241301").encode() + b"\x1c\r", "AE", "not a time"),
        (b"\x0b" + good.encode() + b"x" * 2 * LARGEST_MESSAGE + b"\x1c\r", "AR", "is over"),
    ]
    with server.sender() as sender:
        for block, code, reason in exchanges:
            sender.socket.sendall(block[:-2])
            given = answer(sender.send(block[-2:]))
            assert given[0] == code and reason in given[1]
        acknowledgment = hl7.parse(sender.send_message(good)[1:-2].decode())
    assert acknowledgment["MSA.F1"] == "AA"
    assert acknowledgment["MSA.F2"] == hl7.parse(good)["MSH.F10"]
    assert acknowledgment["MSH.F5"] == "LAB"


def test_a_browsers_request_is_no_message(server):
    with server.sender() as sender:
        body = b"\x0b" + potassium("browser", 7).encode() + b"\x1c\r"
        assert sender.send(b"POST / HTTP/1.1\r\n\r\n" + body) == b""
    assert "browser" not in read_store(server.folder)["patients"]["patient_id"]


def public_messages(real_data):
    with tarfile.open(real_data / "formats/hl7v2.tar.gz") as archive:
        for member in archive:
            if member.name.endswith(".hl7"):
                yield archive.extractfile(member).read()
            elif member.name.endswith(".out"):
                text = archive.extractfile(member).read().decode()
                yield from (message.encode() for message in split_messages(text))


def test_public_samples_are_accepted_unless_of_another_type(real_data, lab_model, tmp_path):
    fates = Counter()
    with Server(tmp_path, lab_model) as server, server.sender() as sender:
        for message in public_messages(real_data):
            kind = message.split(b"|")[8][:3].decode()
            fates[kind in ("ORU", "ADT") or kind, *answer(sender.send_message(message))] += 1
        view = server.worklist()
    assert fates == {
        (True, "AA", ""): 1073,
        ("OUL", "AR", "MSH-9 is 'OUL': only ORU and ADT are read"): 6,
        ("MDM", "AR", "MSH-9 is 'MDM': only ORU and ADT are read"): 2,
    }
    findings = [finding for entry in view["patients"] for finding in entry["findings"]]
    verdicts = {(each.get("name"), each.get("value"), each.get("verdict")) for each in findings}
    assert {("wbc", "105600", "high"), ("hemoglobin", "12.5", "unit")} <= verdicts
    assert view["feed"]["unscored_patients"] == 0 and "Error" not in server.log


def stream_until_killed(server, prefix, after):
    """The patients whose messages were acknowledged."""
    acknowledged = []

    def stream():
        with suppress(OSError), server.sender() as sender:
            for number in count():
                message = oru(
                    f"{prefix}-{number}", ("Potassium", 7, "mmol/L"), ("Sodium", 140, "mmol/L")
                )
                if b"MSA|AA" not in sender.send_message(message):
                    return
                acknowledged.append(f"{prefix}-{number}")

    thread = threading.Thread(target=stream)
    thread.start()
    eventually(lambda: len(acknowledged) >= after)
    assert thread.is_alive()
    server.process.kill()
    thread.join()
    assert server.process.wait() == -signal.SIGKILL
    return acknowledged


def test_a_kill_in_mid_stream_loses_no_acknowledged_message(lab_model, tmp_path):
    acknowledged, chance = set(), random.Random(0)
    for number in range(int(os.environ.get("PERIOP_KILL_ROUNDS", 2))):
        with Server(tmp_path, lab_model) as server:
            acknowledged.update(stream_until_killed(server, number, chance.randint(10, 200)))
    with Server(tmp_path, lab_model) as server:
        listed = {entry["patient_id"]: entry for entry in server.worklist()["patients"]}
    assert server.process.returncode == 0

    results = Counter(read_store(server.folder)["labs"]["patient_id"])
    assert acknowledged <= results.keys() and set(results.values()) == {2}
    for patient in acknowledged:
        kinds = [finding["kind"] for finding in listed[patient]["findings"]]
        assert kinds.count("critical") == 1 and listed[patient]["current"]["risk"] > 0
    with closing(sqlite3.connect(server.folder / "store.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
