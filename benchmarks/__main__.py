"""Run every benchmark, or the named ones, and print a Markdown table. Keep the machine quiet.

python -m benchmarks [NAME...]
"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

from benchmarks.measure import Result

NAMES = (
    "startup", "autogluon_tasks", "serving", "tables", "growth", "soft_dtw", "pairs", "bootstrap",
    "transformer", "lab_alarms", "simulator",
)  # fmt: skip


def measure(name: str) -> list[Result]:
    return import_module(f"benchmarks.{name}").measure()


def row(result: Result) -> str:
    peer = ratio = ""
    if result.peer is not None:
        peer = f"{result.peer_name}: {result.peer:.4g} {result.unit}"
        ratio = f"{result.peer / result.ours:.3g}"
    cells = result.work, f"{result.ours:.4g} {result.unit}", peer, ratio, result.target
    return f"| {' | '.join(cells)} | {result.remark} |"


if __name__ == "__main__":
    print("| Work | periop | Peer | Peer / periop | Target | Remark |\n" + "|---" * 6 + "|")
    for name in sys.argv[1:] or NAMES:
        # A process of its own, so that no benchmark inherits another's memory or threads.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            print(*map(row, fresh.submit(measure, name).result()), sep="\n", flush=True)
