"""Whole columns of new data that are not what the model learned from: another unit or coding.

One odd value is scored and flagged. When most of a column is odd, every risk is wrong.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from periop.dataset.leaks import name_words
from periop.extract.columns import find_column
from periop.extract.quality import Quality
from periop.pipeline.model import Model
from periop.pipeline.profile import Summary, as_numbers

FEWEST_TO_STOP = 20  # a few patients may all be unusual, or all lack a test
FAR = 1.8  # the nearest common pair of units, mEq/L and mmol/L of calcium, differ twofold
_USUALLY = 0.5
_BEYOND_ILLNESS = 15  # no group of patients differs from the rest by this factor
_MOST_SAMPLED = 5000  # of a shard's patients
_FEWEST_DECILES = 5  # with fewer, it is a grade or a score, which has no unit
_UNEVEN = 0.25  # how far a decile may stray from the common factor, in standard deviations
_LEVELS = ("last", "preop_last", "mean", "median", "first", "min", "max")
# Another hospital has its own of each, however it codes them.
_PLACE_OR_STAFF = re.compile(
    r"\b(site|hospital|center|centre|facility|ward|theatre|theater|room|surgeon|consultant"
    r"|provider|ana?esthetist|ana?esthesiologist)( (id|no|name|code))?$"
)


@dataclass(frozen=True)
class Tally:
    """What the checks need to know of some rows. It adds up over shards."""

    counts: Counter[tuple[str, str]]  # by feature and what was counted
    samples: dict[str, np.ndarray]  # a value for each patient

    def __add__(self, other: Self) -> "Tally":
        joined = {name: np.append(own, other.samples[name]) for name, own in self.samples.items()}
        return Tally(self.counts + other.counts, joined)


def _measurements(model: Model) -> dict[str, Summary]:
    """The inputs that have a unit: predictors, their sources, and a level of each test or signal.

    Age is not among them: it is checked as it is read, and a whole cohort may be twice as old.
    """
    manifest, profile = model.manifest, model.manifest.profile
    names = list(manifest.plan.predictors)
    for name in (*manifest.names.get("labs", ()), *manifest.names.get("vitals", ())):
        names += [each for level in _LEVELS if (each := f"{name}_{level}") in profile][:1]
    summaries = manifest.derive.raw | {name: profile[name] for name in names if name in profile}
    for name in manifest.derive.columns.keys() - profile.keys():
        summaries.pop(name, None)  # its raw values are gone
    return {
        name: then
        for name, then in summaries.items()
        if name.lower() != "age" and sum(edge > 0 for edge in then.edges) >= _FEWEST_DECILES
    }


def _sources(model: Model) -> dict[str, Summary]:
    """The columns of the file from which inputs are derived."""
    derive = model.manifest.derive
    made = (name for name in model.manifest.plan.readable_columns if name in derive.columns)
    names = (each for name in made for each in derive.sources(name))
    return {name: derive.raw[name] for name in names if name in derive.raw}


def moved_by(then: Summary, values: np.ndarray) -> float | None:
    """The factor by which every decile has moved, if they all have and by much the same.

    Sicker patients move the upper deciles and leave the lower ones. And where values range widely,
    as durations do, another hospital's may well be twice as large.
    """
    old, shares = np.array(then.edges), np.cumsum(then.shares)[:-1].clip(0, 0.95)
    new = np.quantile(values, shares)[old > 0]
    if (new <= 0).any():
        return None
    old = old[old > 0]
    moves = np.log(new / old)
    move, spread = float(np.median(moves)), np.log(old[-1] / old[0]) / 2.56
    chance = 2 / np.sqrt(len(values))
    is_large = abs(move) >= max(np.log(FAR), spread * (1 + 1.5 * chance))
    # Patients in kidney failure have a tenth of the usual eGFR, but not in the usual proportions.
    is_possible = (then.low or 0) <= np.median(values) <= (then.high or 0) and abs(move) < np.log(
        _BEYOND_ILLNESS
    )
    allowed = spread * (_UNEVEN + chance) + (0.03 if is_possible else abs(move) / 5)
    alike = np.abs(moves - move).max() <= allowed
    return float(np.exp(move)) if is_large and alike else None


def tally(model: Model, inputs: pl.DataFrame, rows: pl.DataFrame) -> Tally:
    """`rows` are those of the inputs."""
    counts: Counter[tuple[str, str]] = Counter()
    for column in inputs:
        counts[model.features[column.name].source, "values"] += column.count()
    for name in model.manifest.input_checks.watched:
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
    for name in _sources(model):
        if own := find_column(name, rows.columns):
            counts[name, "rows"], counts[name, "recorded"] = rows.height, rows[own].count()
    places = rows["patient_id"].is_last_distinct().arg_true().to_numpy()
    places, samples = places[:: len(places) // _MOST_SAMPLED + 1], {}
    for name in _measurements(model):
        frame = inputs if name in inputs else rows
        if name in frame and frame[name].dtype.is_numeric():
            values = as_numbers(frame[name])[places]
            samples[name] = values[np.isfinite(values)]
    return Tally(counts, samples)


def mismatches(model: Model, tallied: Tally, quality: Quality) -> Iterator[tuple[str, int]]:
    """Each mismatch in words, and how many rows it rests on: none, if it need not be a fault."""
    manifest, counts, absent = model.manifest, tallied.counts, []
    for name, then in _measurements(model).items():
        values = tallied.samples.get(name, ())
        if len(values) >= FEWEST_TO_STOP and (factor := moved_by(then, np.asarray(values))):
            size = f"{factor:.3g} times" if factor > 1 else f"1/{1 / factor:.3g} of"
            text = f"The values of '{name}' are about {size} those in training, as in another unit."
            yield text, len(values)
    yield from _unreadable(model, counts, quality)
    for name in manifest.input_checks.watched:
        then, recorded = manifest.profile[name], counts[name, "recorded"]
        usual = then.missing < _USUALLY
        if name not in manifest.plan.predictors:
            if usual and counts[name, "rows"] and not recorded:
                absent.append(name)
            continue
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


def _unreadable(
    model: Model, counts: Counter[tuple[str, str]], quality: Quality
) -> Iterator[tuple[str, int]]:
    """Predictors and sources that were given, but that reading or deriving left empty."""
    manifest, sources = model.manifest, _sources(model)
    predictors = {name: manifest.profile[name] for name in manifest.plan.predictors}
    lost, told = set(), set()
    for name, then in (sources | predictors).items():
        recorded = counts[name, "recorded"]
        for (table, column, issue, action), read in sorted(quality.issues.items()):
            if (table, action) == ("cases", "missing") and find_column(column, [name]):
                lost.add(name)
                rows = min(read, counts[name, "rows"] - recorded)  # a cohort scores only some
                if then.missing < _USUALLY and rows > recorded:
                    told.add(name)
                    yield f"Most values of '{name}' cannot be read as in training ({issue}).", rows
    for name, then in predictors.items():
        if name not in manifest.derive.columns or then.missing >= _USUALLY:
            continue
        own = manifest.derive.sources(name)
        were_given = all(each in lost or counts[each, "recorded"] for each in own)
        if were_given and not counts[name, "recorded"] and not told.intersection([name, *own]):
            text = f"'{name}', which most had in training, cannot be derived for any case."
            yield f"{text} Check {' and '.join(own)}.", counts[name, "rows"]


def _only_untested(
    model: Model, table: str, counts: Counter[tuple[str, str]], quality: Quality, rows: int
) -> bool:
    """A day unit has no arterial lines: its table gives other values, and has no new name."""
    known = model.manifest.names.get(table)
    if known is None or not counts[table, "values"]:
        return False
    given = quality.unmapped.get(table, {})
    return all(name in known or count < _USUALLY * rows for name, count in given.items())
