"""The peers of benchmarks/tables.py that live in .venv-tables. Prints the seconds that one took.

Usage: table_peers.py tsfresh|meds-tab FOLDER, where FOLDER holds labs.parquet and vitals.parquet.
"""

import subprocess
import sys
import time
from pathlib import Path

import pandas as pd


def long_table(folder: Path) -> pd.DataFrame:
    labs = pd.read_parquet(folder / "labs.parquet").set_axis(
        ["id", "time", "code", "value"], axis=1
    )
    vitals = pd.read_parquet(folder / "vitals.parquet").set_axis(labs.columns, axis=1)
    return pd.concat([labs, vitals], ignore_index=True)


def tsfresh_seconds(folder: Path) -> float:
    return min(minimal_set_seconds(folder, processes) for processes in (0, 2))


def minimal_set_seconds(folder: Path, processes: int) -> float:
    from tsfresh.feature_extraction import MinimalFCParameters, extract_features

    started = time.perf_counter()
    extract_features(
        long_table(folder),
        MinimalFCParameters(),
        column_id="id",
        column_sort="time",
        column_kind="code",
        column_value="value",
        n_jobs=processes,
        disable_progressbar=True,
    )
    return time.perf_counter() - started


def meds_tab_seconds(folder: Path) -> float:
    """Count, sum, sum of squares, minimum and maximum at the moment alone, by two workers.

    Version 0.2.0 looks for each code under its column's name, finds no value, and writes empty
    matrices. It still walks every window, so its time is a floor.
    """
    events = long_table(folder).rename(columns={"id": "subject_id", "value": "numeric_value"})
    events = events.astype({"subject_id": int, "code": str}).sort_values(["subject_id", "time"])
    data, labels, output = (folder.parent / name for name in ("meds", "labels", "tabularized"))
    for shard, part in events.groupby(events["subject_id"] % 2):
        moments = part.groupby("subject_id", as_index=False).agg(prediction_time=("time", "max"))
        for root, frame in ((data, part), (labels, moments.assign(boolean_value=False))):
            (root / "train").mkdir(parents=True, exist_ok=True)
            frame.to_parquet(root / "train" / f"{shard}.parquet", index=False)
    scripts, paths = Path(sys.executable).parent, [f"input_dir={data}", f"output_dir={output}"]
    settings = [
        "--multirun",
        "worker=range(0,2)",
        "hydra/launcher=joblib",
        f"input_label_dir={labels}",
        "tabularization.window_sizes=[full]",
        "tabularization.aggs=[value/count,value/sum,value/sum_sqd,value/min,value/max]",
    ]
    started = time.perf_counter()
    subprocess.run([scripts / "meds-tab-describe", *paths], check=True, stdout=sys.stderr)
    tabularize = scripts / "meds-tab-tabularize-time-series"
    subprocess.run([tabularize, *settings, *paths], check=True, stdout=sys.stderr)
    return time.perf_counter() - started


if __name__ == "__main__":
    peers = {"tsfresh": tsfresh_seconds, "meds-tab": meds_tab_seconds}
    print(peers[sys.argv[1]](Path(sys.argv[2])))
