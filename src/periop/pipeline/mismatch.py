"""Whole columns of new data that are not what the model learned from: another unit or coding.

One odd value is scored and flagged. When most of a column is odd, every risk is wrong.
"""

import re
from collections import Counter
from collections.abc import Iterator

import polars as pl

from periop.dataset.leaks import name_words
from periop.extract.quality import Quality
from periop.pipeline.model import Model
from periop.pipeline.profile import as_numbers

FEWEST_TO_STOP = 20  # a few patients may all be unusual, or all lack a test
_USUALLY = 0.5
# Another hospital has its own of each, however it codes them.
_PLACE_OR_STAFF = re.compile(
    r"\b(site|hospital|center|centre|facility|ward|theatre|theater|room|surgeon|consultant"
    r"|provider|ana?esthetist|ana?esthesiologist)( (id|no|name|code))?$"
)

Tally = Counter[tuple[str, str]]  # (feature, what was counted): it adds up over shards


def tally(model: Model, inputs: pl.DataFrame) -> Tally:
    counts: Tally = Counter()
    for column in inputs:
        counts[model.features[column.name].source, "values"] += column.count()
    for name in model.manifest.familiarity.watched:
        column, then = inputs[name], model.manifest.profile[name]
        counts[name, "rows"], counts[name, "recorded"] = len(column), column.count()
        if then.levels and then.shares[-1] < _USUALLY:
            # One new level is a new site or surgeon; several, and no old one, are another coding.
            several = column.drop_nulls().n_unique() > 1
            if several and not _PLACE_OR_STAFF.search(name_words(name)):
                counts[name, "unseen"] = int(then.counts(column)[-1])
        elif then.low is not None and then.high is not None and then.sd:
            values = as_numbers(column)
            high = then.high + then.sd * (name == "age")  # a little older is no other unit
            outside = int(((values < then.low) | (values > high)).sum())
            counts[name, "outside"] = 0 if column.dtype.is_temporal() else outside
    return counts


def mismatches(model: Model, counts: Tally, quality: Quality) -> Iterator[tuple[str, int]]:
    """Each finding in words, and how many rows it rests on: none, if it need not be a fault."""
    manifest, absent = model.manifest, []
    for name in manifest.familiarity.watched:
        then, recorded = manifest.profile[name], counts[name, "recorded"]
        usual = then.missing < _USUALLY
        if name not in manifest.plan.predictors:
            if usual and counts[name, "rows"] and not recorded:
                absent.append(name)
            continue
        for (table, column, issue, action), read in sorted(quality.issues.items()):
            rows = min(read, counts[name, "rows"] - recorded)  # a cohort scores only some
            if usual and (table, column, action) == ("cases", name, "missing") and rows > recorded:
                yield f"Most values of '{name}' cannot be read as in training ({issue}).", rows
        if (unseen := counts[name, "unseen"]) and unseen == recorded:
            levels = ", ".join((then.levels or [])[:5])
            yield (
                f"No value of '{name}' is one of its levels in training, such as {levels}.",
                unseen,
            )
        if 2 * (outside := counts[name, "outside"]) > recorded:
            span = f"{then.low:g} to {then.high:g}"
            yield f"Most values of '{name}' lie outside its range in training, {span}.", outside
    if absent:
        text = (
            f"No case has a value for {', '.join(absent[:3])}, which most had in training. Is the "
            "table empty, or are its names, times or identifiers written otherwise?"
        )
        rows = counts[absent[0], "rows"]
        sources = {model.features[name].source for name in absent}
        untested = all(_only_untested(model, each, counts, quality, rows) for each in sources)
        yield text, 0 if untested else rows


def _only_untested(model: Model, table: str, counts: Tally, quality: Quality, rows: int) -> bool:
    """A day unit has no arterial lines: its table gives other values, and has no new name."""
    known = model.manifest.names.get(table)
    if known is None or not counts[table, "values"]:
        return False
    given = quality.unmapped.get(table, {})
    return all(name in known or count < _USUALLY * rows for name, count in given.items())
