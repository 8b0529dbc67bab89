"""How long the simulator takes to write a hospital."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Result, best_seconds
from periop.commands.simulate import simulate


def measure(cases: int = 100_000) -> list[Result]:
    with TemporaryDirectory() as folder:
        seconds = best_seconds(lambda: simulate(cases, Path(folder) / "extract"), repeats=1)
    return [Result(f"Simulating {cases:,} cases", seconds, target="100,000 within 2 minutes")]
