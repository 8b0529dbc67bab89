"""Answers each HL7 v2 message: AA once it is on disk, else AE or AR with the reason."""

import re
import secrets
import sqlite3
from contextlib import suppress
from datetime import UTC, datetime

from periop.core.errors import InputError
from periop.extract.hl7 import messages as hl7
from periop.extract.hl7.charsets import decode_messages
from periop.server.feed.intake import Intake, insert
from periop.server.observation import Metrics, log_failure
from periop.server.store import Store, now

_ESCAPES = str.maketrans(
    {"|": "\\F\\", "^": "\\S\\", "~": "\\R\\", "\\": "\\E\\", "&": "\\T\\"}
    | dict.fromkeys("\r\n\x0b\x1c", " ")
)
# HL7 table 0357.
_CONDITIONS = {
    "unreadable": "100^Segment sequence error",
    "content": "102^Data type error",
    "unsupported": "200^Unsupported message type",
    "internal": "207^Application internal error",
}
_UNKNOWN_HEADER = hl7.Header("^", "", "", "", "P", "2.5.1")


class Receiver:
    def __init__(self, store: Store, intake: Intake, metrics: Metrics) -> None:
        self._store, self._intake, self._metrics = store, intake, metrics

    def receive(self, content: bytes, problem: str | None = None) -> bytes:
        """The acknowledgment. `problem` is what the transport found wrong with the message."""
        text, header = decode_messages(content), _UNKNOWN_HEADER
        try:
            header = hl7.parse_header(text)
        except InputError as error:
            return self._refuse(header, "AR", "unreadable", problem or str(error))
        if problem:
            return self._refuse(header, "AR", "internal", problem)
        try:
            message = hl7.parse_message(text)
            with self._store.writing() as database:
                is_new = self._intake.take(database, text, message)
        except hl7.UnsupportedMessage as error:
            return self._refuse(header, "AR", "unsupported", str(error))
        except InputError as error:
            return self._refuse(header, "AE", "content", str(error))
        except Exception as error:
            log_failure("storing a message", error)
            return self._refuse(header, "AR", "internal", "it could not be stored: send it again")
        self._metrics.messages.labels("stored" if is_new else "duplicate").inc()
        return _acknowledgment(header, "AA")

    def _refuse(self, header: hl7.Header, code: str, condition: str, reason: str) -> bytes:
        """The worklist shows refusals, since the message may have held a critical value."""
        self._metrics.messages.labels(code).inc()
        row = {"sender": header.sender[:200], "control_id": header.control_id[:200]}
        with suppress(sqlite3.Error), self._store.writing() as database:  # the disk may be full
            insert(database, "messages", row | {"received_at": now(), "refusal": reason})
        error = f"ERR|||{_CONDITIONS[condition]}^HL70357|E||||{_escaped(reason)}\r"
        return _acknowledgment(header, code, reason) + error.encode()


def _escaped(text: str) -> str:
    return text[:250].translate(_ESCAPES)


def _acknowledgment(header: hl7.Header, code: str, reason: str = "") -> bytes:
    application, _, facility = header.sender.partition("^")
    event = re.sub(r"\W", "", header.event[:3])
    sent = f"{datetime.now(UTC):%Y%m%d%H%M%S%z}"
    return (
        f"MSH|^~\\&|periop||{_escaped(application)}|{_escaped(facility)}|{sent}||ACK^{event}^ACK|"
        f"{secrets.token_hex(10)}|{_escaped(header.processing or 'P')}|"
        f"{_escaped(header.version or _UNKNOWN_HEADER.version)}\r"
        f"MSA|{code}|{_escaped(header.control_id)}{f'|{_escaped(reason)}' if reason else ''}\r"
    ).encode()
