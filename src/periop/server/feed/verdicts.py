"""Whether a result is critical, or could not be checked. No model has a say in it."""

from datetime import datetime
from typing import Any

import polars as pl

from periop.extract.hl7.messages import PANIC_FLAGS
from periop.extract.options import ReadingOptions, Term
from periop.extract.reading import read_records
from periop.extract.terms.terminology import UNKNOWN_SPECIMEN, terminology
from periop.scores.critical_values import CriticalLimits
from periop.server.observation import log_failure


def verdicts(results: list[Any], limits: CriticalLimits, options: ReadingOptions) -> dict[int, str]:
    """By id: low, high, flagged (by the laboratory), unit, bound, unreadable or none."""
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
        if not beyond and row["flag"] in PANIC_FLAGS:
            found[row["id"]] = "flagged"
    return {row["id"]: found.get(row["id"], "none") for row in results}


def _by_limits(
    results: list[Any], limits: CriticalLimits, options: ReadingOptions
) -> dict[int, str]:
    # A laboratory's own code for a tube must not keep a critical value off the worklist.
    doubt = f"_in_{UNKNOWN_SPECIMEN}"
    results = [
        dict(row) | {key: row[key].removesuffix(doubt) for key in ("test", "name")}
        for row in results
    ]
    # Each result stands alone at one moment, so that none is dropped or taken for a duplicate.
    columns = {"patient_id": "id", "value": "number"} | {n: n for n in ("test", "code", "unit")}
    frame = pl.DataFrame(
        pl.Series(name, [row[given] for row in results]).cast(pl.String)
        for name, given in columns.items()
    ).with_columns(time=datetime(2000, 1, 1, 12))
    labs = read_records({"labs": frame}, options)[0].labs
    assert labs is not None
    rows, found = {row["id"]: row for row in results}, {}
    read = labs.select("patient_id", "raw_value", "given_unit", "censored", limits.flags(labs))
    terms = terminology("labs", options).terms
    for number, value, unit, censored, flag in read.iter_rows():
        row = rows[int(number)]
        entry = limits.entries.get(row["name"])
        other_unit = entry and entry.only_unit and unit not in (None, entry.only_unit)
        if flag:
            found[row["id"]] = "high" if flag > 0 else "low"
        elif row["number"] and (value is None or other_unit):
            found[row["id"]] = "unit"
        elif entry and value is None:
            found[row["id"]] = "unreadable"
        elif entry and censored and (entry.high if censored > 0 else entry.low):
            found[row["id"]] = "bound"  # `>6` may lie beyond 6.2
        elif entry and not unit and _has_other_scales(terms.get(row["name"])):
            found[row["id"]] = "unit"  # a glucose of 50 is safe only in mg/dL
    return found


def _has_other_scales(term: Term | None) -> bool:
    return term is not None and any(rule != (1, 0) for rule in term.convert.values())
