"""What every benchmark shares: a result row, a timer and the folder of data sets."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Result:
    """One job, measured for periop and for a peer in the same run. Lower is better."""

    work: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    unit: str = "s"
    target: str = ""
    remark: str = ""


def best_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


def data_folder() -> Path:
    return Path(os.environ["PERIOP_DATA"]).resolve()
