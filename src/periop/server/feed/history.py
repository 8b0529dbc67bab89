"""Earlier results from an extract, so that the first live risks see what training saw."""

from typing import Any

import polars as pl

from periop.core.progress import tracked
from periop.extract.parsing.times import to_local
from periop.extract.records import Records
from periop.extract.terms.terminology import terminology
from periop.pipeline.model import Model
from periop.pipeline.new_data import open_for_model
from periop.server.store import Database, Store
from periop.study.loading import study_for_data

_STAMP = "%FT%T%.6f"


def load_history(store: Store, model: Model, data: Any, timezone: str | None) -> int:
    """How many results were loaded: all or none. None goes on the worklist, and the feed's win."""
    study = study_for_data(data)
    if timezone and not study.timezone:
        study = study.model_copy(update={"timezone": timezone})
    extract = open_for_model(model, study)
    shards, loaded = extract.shards(), 0
    quality = extract.quality
    with store.writing() as database:
        for shard in tracked(shards, "Loading history"):
            records, found = shard.load(["labs"])
            quality += found
            utc = bool(records.timezone) or any(offset for _, offset in found.clocks)
            _add_patients(database, records)
            loaded += _add_results(database, records, model, utc)
        quality.enforce()
    return loaded


def _add_patients(database: Database, records: Records) -> None:
    assert records.patients is not None
    patients = records.patients
    born = to_local(patients["birth_date"], records.timezone).dt.to_string("%F")
    database.executemany(
        """INSERT INTO patients (patient_id, birth_date, sex)
        SELECT ?1, ?2, ?3 WHERE ?1 NOT IN (SELECT retired FROM merges)
        ON CONFLICT DO UPDATE SET
            birth_date = coalesce(birth_date, excluded.birth_date),
            sex = coalesce(sex, excluded.sex)""",
        zip(patients["patient_id"], born, patients["sex"], strict=True),
    )


def _add_results(database: Database, records: Records, model: Model, utc: bool) -> int:
    assert records.labs is not None
    labs, terms = records.labs, terminology("labs", model.reading)
    if lookback := model.manifest.plan.lookback.labs:
        last = pl.col("known_at").max().over("patient_id")
        labs = labs.filter(pl.col("known_at") >= last - lookback - pl.duration(days=1))
    merges = dict(database.execute("SELECT retired, surviving FROM merges").fetchall())
    test = pl.col("test").cast(pl.String)
    units = {name: unit for name in labs["test"].unique() if (unit := terms.unit(name))}
    bound = pl.col("censored").replace_strict([-1, 0, 1], ["<", "", ">"], return_dtype=pl.String)
    rows = labs.select(
        pl.col("patient_id").replace(merges),
        pl.col("time", "known_at").dt.to_string(_STAMP),
        test,
        bound + pl.col("raw_value").cast(pl.String),
        test.replace_strict(units, default=pl.col("given_unit"), return_dtype=pl.String).alias(
            "unit"
        ),
        "location",
        "department",
    )
    database.executemany(
        'DELETE FROM results WHERE patient_id = ? AND "order" IS NULL',
        rows.select("patient_id").unique().iter_rows(),
    )
    return database.executemany(
        f"""INSERT INTO results (patient_id, time, reported, known_at, test, name, value, number,
            unit, location, department, status, verdict, utc)
        SELECT ?1, ?2, ?3, ?3, ?4, ?4, ?5, ?5, ?6, ?7, ?8, 'final', 'none', {utc:d}
        WHERE NOT EXISTS (
            SELECT 1 FROM results WHERE patient_id = ?1 AND "order" > '' AND time = ?2 AND name = ?4
        )""",
        rows.iter_rows(),
    ).rowcount
