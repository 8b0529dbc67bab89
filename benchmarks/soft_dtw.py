"""Soft-DTW between the ragged MAP traces of PhysioNet 2012, against tslearn and aeon.

Each library runs on one thread, in a process of its own, after a call that compiles it.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import Result, data_folder

PEERS = Path(__file__).parents[1] / ".venv-peers/bin/python"
_ONE_THREAD = dict.fromkeys(["POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"], "1")
_LIBRARIES = {
    "periop": (sys.executable, "from periop import soft_dtw_matrix as matrix", "x"),
    "tslearn": (sys.executable, "from tslearn.metrics import cdist_soft_dtw as matrix", "x"),
    "aeon": (PEERS, "from aeon.distances import soft_dtw_pairwise_distance as matrix", "x[None]"),
}
_SCRIPT = """
import sys, numpy as np
from benchmarks.measure import best_seconds
{loading}
traces = [{shaped} for x in np.load(sys.argv[1]).values()]
matrix(traces[:4], gamma=1.0)
found = []
print(best_seconds(lambda: found.append(matrix(traces, gamma=1.0))))
np.save(sys.argv[2], found[0])
"""


def map_traces(data: Path, count: int) -> list[np.ndarray]:
    """The first stays of set a with two arterial MAP readings or more, as they were recorded."""
    traces: list[np.ndarray] = []
    with tarfile.open(data / "physionet2012/set-a.tar.gz") as archive:
        for member in archive:
            lines = archive.extractfile(member).read().splitlines() if member.isfile() else []
            trace = [float(line.split(b",")[2]) for line in lines if b",MAP," in line]
            traces += [np.array(trace)] * (len(trace) > 1)
            if len(traces) == count:
                break
    return traces


def _timed(library: str, folder: Path) -> tuple[float, np.ndarray]:
    python, loading, shaped = _LIBRARIES[library]
    script, saved = _SCRIPT.format(loading=loading, shaped=shaped), folder / f"{library}.npy"
    printed = subprocess.check_output(
        [python, "-c", script, folder / "traces.npz", saved],
        env=os.environ | _ONE_THREAD,
        cwd=Path(__file__).parents[1],
    )
    return float(printed), np.load(saved)


def measure(count: int = 300) -> list[Result]:
    traces = map_traces(data_folder(), count)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "traces.npz"), *traces)
        found = {library: _timed(library, Path(folder)) for library in _LIBRARIES}
    (seconds, ours), theirs = found.pop("periop"), found["tslearn"][1]
    error = np.abs(ours - theirs).max() / np.abs(theirs).max()
    lengths = [len(trace) for trace in traces]
    return [
        Result(
            f"Soft-DTW matrix, {count} MAP traces of {min(lengths)} to {max(lengths)} readings",
            seconds,
            peer,
            peer_seconds,
            target="20 times as fast",
            remark=f"one thread each; within {error:.0e} of tslearn, over its largest value",
        )
        for peer, (peer_seconds, _) in found.items()
    ]


if __name__ == "__main__":
    for result in measure():
        print(result)
