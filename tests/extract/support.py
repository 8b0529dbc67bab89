"""Small extracts written in a test, and read back whole."""

import polars as pl

from periop.core.options import parse_options
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract, read_records
from periop.extract.records import TABLES


def read_all(data, cache=None, **settings):
    """Every table over all shards, in an order that does not depend on them, and the quality."""
    extract = open_extract(parse_options(ReadingOptions, {"data": data, **settings}), cache=cache)
    loaded = [shard.load() for shard in extract.shards()]
    tables = {}
    for table in extract.tables:
        frame = pl.concat(getattr(records, table) for records, _ in loaded)
        frame = frame.cast({pl.Categorical: pl.String})
        groups = ["case_id", "signal"] if table == "vitals" else frame.columns[0]
        tables[table] = frame.sort(groups, maintain_order=True)
    assert tables.keys() <= set(TABLES)
    return tables, sum((quality for _, quality in loaded), extract.quality)


def cases_of(columns, /, **settings):
    records, quality = read_records({"cases": pl.DataFrame(columns)}, ReadingOptions(**settings))
    return records.cases, quality


def labs_of(results, **settings):
    """(test, value, unit) an hour apart, cleaned."""
    rows = [("p", f"2021-03-04 {hour:02}:00", *result) for hour, result in enumerate(results)]
    schema = dict.fromkeys(["patient_id", "time", "test", "value", "unit"], pl.String)
    labs = pl.DataFrame(rows, schema, orient="row")
    records, quality = read_records({"labs": labs}, ReadingOptions(**settings))
    return records.labs, quality


def issues(quality):
    return {
        (table, column, issue): rows for table, column, issue, _, rows in quality.frame().rows()
    }
