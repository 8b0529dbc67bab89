"""Small charts as one SVG path each, so that a page of hundreds stays light."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from periop.review.tallies import DATE_ALONE

_BINS = 40
_TAIL = 0.005  # of the values, at each end, that may lie beyond the axis
_HEIGHT = 100
_LEAST_HEIGHT = 4  # so that one wild value among millions can be seen
_MOST_LEVELS = 8
_SKEWED = 5  # times the median that the highest hundredth reaches, for a logarithmic axis


@dataclass(frozen=True)
class Bars:
    """Paths in a box `width` by 100. `apart` holds the bars that lie off the axis."""

    width: int
    path: str
    apart: str = ""
    ticks: list[tuple[float, str]] = field(default_factory=list)  # percent across, and the words
    note: str = ""


@dataclass(frozen=True)
class Level:
    name: str
    text: str
    share: float  # of the bar's full length


def number(value: float) -> str:
    text = f"{value:z,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:z.4g}"
    return text.replace("-", "−")


def path(heights: Sequence[float], first: int = 0) -> str:
    """Bars 10 wide from place `first`, for heights from 0 to 1."""
    return "".join(
        f"M{10 * place},{_HEIGHT}v-{tall}h9v{tall}z"
        for place, height in enumerate(heights, first)
        if height > 0
        for tall in [max(round(_HEIGHT * height), _LEAST_HEIGHT)]
    )


def quantiles(values: np.ndarray, rows: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    return np.quantile(values, shares, weights=rows, method="inverted_cdf")


def histogram(values: np.ndarray, rows: np.ndarray) -> Bars:
    """Of sorted, distinct values. A few far ones get a bar of their own, off the axis."""
    low, median, top, high = quantiles(values, rows, [_TAIL, 0.5, 0.99, 1 - _TAIL])
    logarithmic = low > 0 and top > _SKEWED * median
    with np.errstate(invalid="ignore", divide="ignore"):
        places = np.where(values > 0, np.log10(values), -np.inf) if logarithmic else values
    low, high = (math.log10(low), math.log10(high)) if logarithmic else (low, high)
    reach = (high - low) / 2 if high > low else np.inf
    near = places[(places >= low - reach) & (places <= high + reach)]
    step = _round_step((near[-1] - near[0]) / _BINS or 1)
    if not logarithmic:  # narrower than the values' own precision, bins would make a comb
        step = max(step, _precision(values[(values >= low) & (values <= high)], step))
    bins = np.floor(np.round(places / step, 6))
    first, last = (math.floor(round(end / step, 6)) for end in (near[0], near[-1]))
    size = last - first + 1
    counts = np.bincount(
        (np.clip(bins, first - 1, last + 1) - first + 1).astype(int), rows, size + 2
    )
    heights = (counts / counts.max()).tolist()
    before, after = 2 * bool(counts[0]), 2 * bool(counts[-1])
    width = before + size + after

    marks = _marks(first * step, (last + 1) * step, step, bool(logarithmic))
    ticks = [(100 * (before + place / step - first) / width, text) for place, text in marks]
    beyond = [
        f"{count:,.0f} far {side}"
        for side, count in (("below", counts[0]), ("above", counts[-1]))
        if count
    ]
    return Bars(
        10 * width,
        path(heights[1:-1], before),
        path(heights[:1]) + path(heights[-1:], width - 1),
        ticks,
        "; ".join(["logarithmic axis"] * bool(logarithmic) + beyond),
    )


def _marks(low: float, high: float, step: float, logarithmic: bool) -> list[tuple[float, str]]:
    """Round values along an axis, each with its place."""
    every = max(_round_step((high - low) / 6), 1 if logarithmic else step)
    places = np.arange(math.floor(low / every), high / every) * every
    if logarithmic and high - low < 3.5:
        within = (1, 2, 5) if high - low < 2.2 else (1, 3)
        places = np.add.outer(places, np.log10(within)).ravel()
    places = places[(places >= low - step / 1000) & (places < high)]
    return [(place, number(10.0**place if logarithmic else place)) for place in places]


def _round_step(least: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on."""
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * times for times in (1, 2, 5, 10) if unit * times >= least * 0.999)


def _precision(values: np.ndarray, step: float) -> float:
    unit = 10.0 ** math.ceil(math.log10(step))
    return unit if np.allclose(values / unit, np.round(values / unit)) else 0


def clock(hours: Mapping[int, int]) -> Bars:
    """By hour of day, with dates that have no time off the axis."""
    most, alone = max(hours.values()), hours.get(DATE_ALONE, 0)
    width = 24 + 2 * bool(alone)
    return Bars(
        10 * width,
        path([hours.get(hour, 0) / most for hour in range(24)]),
        path([alone / most], 25),
        [(100 * hour / width, f"{hour:02}:00") for hour in (0, 6, 12, 18)],
        "by hour of day" + f"; {alone:,} with a date alone" * bool(alone),
    )


def levels(counts: Sequence[tuple[str, int]]) -> list[Level]:
    """In the order given, with the rest pooled where there are many."""
    total = sum(rows for _, rows in counts)
    if len(counts) > _MOST_LEVELS + 1:
        rest = counts[_MOST_LEVELS:]
        counts = [*counts[:_MOST_LEVELS], (f"{len(rest):,} others", sum(n for _, n in rest))]
    return [Level(name[:80], f"{rows:,}", rows / total) for name, rows in counts]
