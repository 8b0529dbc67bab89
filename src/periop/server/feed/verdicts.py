"""Whether a result is critical, or could not be checked. No model has a say in it."""

from datetime import datetime
from typing import Any

import polars as pl

from periop.extract.options import ReadingOptions
from periop.extract.reading import read_records
from periop.scores.critical_values import CriticalLimits
from periop.server.observation import log_failure

_PANIC_FLAGS = {"LL", "HH", "AA"}  # HL7 table 0078


def verdicts(results: list[Any], limits: CriticalLimits, options: ReadingOptions) -> dict[int, str]:
    """By id: low, high, flagged (by the laboratory), unit, unreadable or none."""
    try:
        found = _by_limits(results, limits, options) if results else {}
    except Exception as error:  # one bad result must not keep the others off the worklist
        if half := len(results) // 2:
            first, second = results[:half], results[half:]
            return verdicts(first, limits, options) | verdicts(second, limits, options)
        log_failure("checking a result against the limits", error)
        found = {results[0]["id"]: "unreadable"}
    for row in results:
        beyond = found.get(row["id"]) in ("low", "high")
        if not beyond and (row["flag"] or "").upper() in _PANIC_FLAGS:
            found[row["id"]] = "flagged"
    return {row["id"]: found.get(row["id"], "none") for row in results}


def _by_limits(
    results: list[Any], limits: CriticalLimits, options: ReadingOptions
) -> dict[int, str]:
    # Each result stands alone at one moment, so that none is dropped or taken for a duplicate.
    columns = {"patient_id": "id", "value": "number"} | {n: n for n in ("test", "code", "unit")}
    frame = pl.DataFrame(
        pl.Series(name, [row[given] for row in results]).cast(pl.String)
        for name, given in columns.items()
    ).with_columns(time=datetime(2000, 1, 1, 12))
    labs = read_records({"labs": frame}, options)[0].labs
    assert labs is not None
    rows, found = {row["id"]: row for row in results}, {}
    read = labs.select("patient_id", "raw_value", "given_unit").with_columns(limits.flags(labs))
    for number, value, unit, flag in read.iter_rows():
        row = rows[int(number)]
        entry = limits.entries.get(row["name"])
        other_unit = entry and entry.only_unit and unit not in (None, entry.only_unit)
        if flag:
            found[row["id"]] = "high" if flag > 0 else "low"
        elif row["number"] and (value is None or other_unit):
            found[row["id"]] = "unit"
        elif entry and value is None:
            found[row["id"]] = "unreadable"
    return found
