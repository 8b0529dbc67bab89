"""What operators see: metrics and a log without patient data, and the audit trail with it."""

import json
import logging
import os
import traceback
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from periop.server.store import now

AUDIT_FILE = "audit.jsonl"


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        shared: dict[str, Any] = {"namespace": "periop", "registry": self.registry}
        self.requests = Histogram("request_seconds", "HTTP requests", ["route", "status"], **shared)
        self.predictions = Counter(
            "predictions", "Risks", ["model", "outcome", "flagged"], **shared
        )
        self.messages = Counter(
            "messages", "HL7 messages, by what became of them", ["fate"], **shared
        )
        self.feed = Gauge("feed", "The worklist and its feed", ["measure"], **shared)


def log_failure(doing: str, error: BaseException) -> None:
    """Where it happened, without the error's message, which may quote a patient's values."""
    places = "".join(traceback.format_tb(error.__traceback__))
    kind = getattr(error, "sqlite_errorname", None) or type(error).__name__
    logging.getLogger("periop").error("%s while %s:\n%s", kind, doing, places)


def audit(folder: Path, who: str | None, action: str, **details: Any) -> None:
    """Append one line. The file is opened each time, so that it can be rotated at will."""
    line = json.dumps({"time": f"{now()}Z", "who": who, "action": action, **details}) + "\n"
    with open(folder / AUDIT_FILE, "ab", opener=_private) as file:
        file.write(line.encode())


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
