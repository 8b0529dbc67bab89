"""`periop table` on 100,000 and 1,000,000 simulated cases: how time and memory grow.

The extracts take minutes to make. They are kept in the folder $PERIOP_SIMULATED, if it is set.
"""

import os
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.measure import Result

PERIOP = [sys.executable, "-m", "periop"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float


def cost_of(command: list[str | Path]) -> Cost:
    """Of a fresh process. Its peak memory counts this one's at the start, so keep that small."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    seconds = time.perf_counter() - started
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)


def table_cost(cases: int) -> tuple[Cost, str]:
    """The demo's study, with its four outcomes and the default features."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        extract = Path(os.environ.get("PERIOP_SIMULATED", name), str(cases)).resolve()
        if not extract.exists():
            cost_of([*PERIOP, "simulate", "--cases", str(cases), "--output", extract])
        study, output = folder / "study.yaml", folder / "table.parquet"
        study.write_bytes((files("periop.simulator") / "demo.yaml").read_bytes())
        (folder / "extract").symlink_to(extract)
        cost = cost_of([*PERIOP, "table", study, "--output", output])
        readings = pl.scan_parquet(extract / "vitals").select(pl.len()).collect().item()
        columns = len(pl.read_parquet_schema(output))
    return cost, f"{readings:,} readings; {columns} columns; {cost.cpu_seconds:.0f} s of CPU"


def measure(few: int = 100_000, many: int = 1_000_000) -> list[Result]:
    table_cost(1000)  # so that neither size pays for compiling
    results, seconds = [], []
    for cases in (few, many):
        cost, remark = table_cost(cases)
        work = f"`periop table`, {cases:,} simulated cases"
        seconds.append(cost.seconds)
        results += [
            Result(work, cost.seconds, remark=remark),
            Result(f"{work}: peak memory", cost.gigabytes, unit="GB", target="under 8 GB"),
        ]
    growth = f"Time from {few:,} to {many:,} cases"
    return [*results, Result(growth, seconds[1] / seconds[0], unit="times", target="at most 12")]
