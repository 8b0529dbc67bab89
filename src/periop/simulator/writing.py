"""A simulated extract, written in batches of whole patients so that memory stays bounded."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

from periop.core.parallel import run_jobs
from periop.simulator.conditions import PAIR_LOG_ODDS, PLANTED_PAIRS
from periop.simulator.frames import identifiers
from periop.simulator.settings import Simulation
from periop.simulator.surgery import simulate_surgery
from periop.simulator.wards import simulate_wards

BATCH_CASES = 4000
_CASES_PER_WARD_PATIENT = 4
_TIMES = cs.by_name(
    "time", "reported", "stop", "start", "end", "admitted", "discharged", "died", require_all=False
)
_DATES = cs.by_name("birth_date", "followed_until", "day", require_all=False)
_NOTICE = """\
SYNTHETIC DATA, made by `periop simulate`. No row describes a real person.
Every effect in it is made up, and so are the columns named after published scores.
A model trained on it says nothing about real patients.

truth/ holds the true labels and risks. Never use them as predictors.

Settings: {settings}
"""


def write_extract(simulation: Simulation, folder: Path) -> None:
    (folder / "SYNTHETIC.txt").write_text(_NOTICE.format(settings=simulation.model_dump_json()))
    batches = range(-(-simulation.cases // BATCH_CASES))
    run_jobs(partial(_write_batch, simulation, folder), batches, "Simulating a synthetic hospital")
    if simulation.population not in ("children", "laboratory"):
        pairs = pl.DataFrame(PLANTED_PAIRS, schema=["first", "second"], orient="row")
        pairs.with_columns(log_odds=PAIR_LOG_ODDS).write_csv(folder / "truth" / "pairs.csv")


def _write_batch(simulation: Simulation, folder: Path, batch: int) -> None:
    # A stream of its own for each batch, so that the number of workers changes nothing.
    rng = np.random.default_rng([simulation.seed, batch])
    numbers = np.arange(batch * BATCH_CASES, min((batch + 1) * BATCH_CASES, simulation.cases)) + 1
    count = len(numbers)
    patient_ids = identifiers("P", 2 * batch * BATCH_CASES + np.arange(2 * count) + 1, 9)
    if simulation.population == "laboratory":
        tables = simulate_wards(rng, simulation, patient_ids[:count])
    else:
        tables = simulate_surgery(rng, simulation, numbers, patient_ids[:count])
    if simulation.population == "hospital":
        ward_ids = patient_ids[count:].head(-(-count // _CASES_PER_WARD_PATIENT))
        for name, frame in simulate_wards(rng, simulation, ward_ids).items():
            tables[name] = pl.concat([tables[name], frame]) if name in tables else frame
    for name, frame in tables.items():
        dated = frame.with_columns(
            (_TIMES.cast(pl.Int64) * 60_000_000).cast(pl.Datetime("us")),
            (_DATES.cast(pl.Int64) * 60_000_000).cast(pl.Datetime("us")).dt.date(),
        )
        dated.write_parquet(folder / name / f"part-{batch:05}.parquet", mkdir=True)
