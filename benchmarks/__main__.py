"""Run every benchmark, or the named ones, and print a Markdown table. Keep the machine quiet.

python -m benchmarks [NAME...]
"""

import sys
from importlib import import_module

from benchmarks.measure import Result

NAMES = (
    "startup", "growth", "autogluon_tasks", "serving", "tables", "soft_dtw", "pairs", "bootstrap",
    "transformer", "lab_alarms", "simulator",
)  # fmt: skip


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
        for result in import_module(f"benchmarks.{name}").measure():
            print(row(result), flush=True)
