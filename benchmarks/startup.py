"""The first two commands that a user types."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Result, best_seconds


def periop(*arguments: str) -> None:
    command = Path(sys.executable).with_name("periop")
    subprocess.run([command, *arguments], check=True, capture_output=True)


def measure() -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        demo = ("demo", "-o", f"{folder}/demo", "--overwrite")
        # The second run finds its kernels compiled.
        seconds = best_seconds(lambda: periop(*demo), 2)
    return [
        Result("`periop --help`", best_seconds(lambda: periop("--help"), 5), target="under 0.3 s"),
        Result("`periop demo`", seconds, target="under 60 s"),
    ]
