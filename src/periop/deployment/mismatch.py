"""Whole columns of new data that are not what the model learned from: another unit or coding.

One odd value is scored and flagged. When most of a column is odd, every risk is wrong.
"""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from periop.deployment.model import Model
from periop.deployment.profile import as_numbers
from periop.extract.quality import Quality

FEWEST_TO_STOP = 20  # a few patients may all be unusual, or all lack a test
_USUALLY = 0.5

Tally = Counter[tuple[str, str]]  # (feature, what was counted): it adds up over shards


def tally(model: Model, inputs: pl.DataFrame) -> Tally:
    counts: Tally = Counter()
    for name in model.manifest.familiarity.watched:
        column, then = inputs[name], model.manifest.profile[name]
        counts[name, "rows"], counts[name, "recorded"] = len(column), column.count()
        if then.levels and then.shares[-1] < _USUALLY:
            # One new level is a new site or surgeon; several, and no old one, are another coding.
            several = column.drop_nulls().n_unique() > 1
            counts[name, "unseen"] = int(then.counts(column)[-1]) if several else 0
        elif then.low is not None and then.high is not None and then.sd:
            values = as_numbers(column)
            outside = int(((values < then.low) | (values > then.high)).sum())
            counts[name, "outside"] = 0 if column.dtype.is_temporal() else outside
    return counts


def mismatches(model: Model, counts: Tally, quality: Quality) -> Iterator[tuple[str, int]]:
    """Each finding in words, and how many rows it rests on."""
    manifest, absent = model.manifest, []
    for name in manifest.familiarity.watched:
        then, recorded = manifest.profile[name], counts[name, "recorded"]
        usual = then.missing < _USUALLY
        if name not in manifest.plan.predictors:
            if usual and counts[name, "rows"] and not recorded:
                absent.append(name)
            continue
        for (table, column, issue, action), rows in sorted(quality.issues.items()):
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
        yield text, counts[absent[0], "rows"]
