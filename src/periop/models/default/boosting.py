"""Gradient boosting of decision tables, stopped when the bags' held-out loss stops falling."""

from typing import NamedTuple

import numpy as np
from numba import njit

from periop.models.default.bins import MISSING
from periop.models.default.splits import LANES, best_cut, group_bins, random_below, tally
from periop.models.default.symmetric_trees import find_cells
from periop.models.default.training import BAGS, Training

_ROUND = 20
_PATIENCE = 3
_MOST_ROUNDS = 60
_LOW_HALF = (1 << 32) - 1
_RIDGE = 3.0
_DRAWN_SHARE = 0.85
# The bags' average overfits later than the single bags that the held-out rows judge.
_OVERRUN = 1.25


class Style(NamedTuple):
    """How a member grows its tables."""

    head_start: float  # the share of the additive member's logit that it starts from
    depth: int
    thresholds: int  # tried for each column and level
    columns: float  # this times the square root of their number are tried at each level
    focus: float  # the share of those that is drawn in proportion to the gain so far
    rate: float  # at 500 events


class Boosted(NamedTuple):
    """questions (bags, tables, depth, 3); values (bags, tables, cells); gains by binned column."""

    questions: np.ndarray
    values: np.ndarray
    held_out_logits: np.ndarray
    gains: np.ndarray


def boost(training: Training, style: Style, seed: int, start: np.ndarray) -> Boosted:
    """Boost from the logits `start` (bags, rows); the tables hold only what they add to it."""
    codes, views, sizes = training.codes, training.views, training.sizes
    highest = codes.max(axis=1)
    has_gaps = highest == MISSING
    usable = np.flatnonzero((codes.min(axis=1) < highest)[views[0]])
    passes = int(np.ceil(style.columns * np.sqrt(len(usable)) / LANES))
    # More events support larger steps, which keeps the number of tables, and the time, in hand.
    rate = style.rate * float(np.clip((training.events / 500) ** 0.4, 0.7, 4))
    odds = np.exp(start).astype(np.float32)
    labels = training.labels.astype(np.float32)
    weights = [training.bag_weights(bag).astype(np.float32) for bag in range(BAGS)]
    states = np.random.SeedSequence(seed).generate_state(BAGS, np.uint64).reshape(BAGS, 1)
    questions = np.zeros((BAGS, _MOST_ROUNDS, _ROUND, style.depth, 3), np.int32)
    values = np.zeros((BAGS, _MOST_ROUNDS, _ROUND, 1 << style.depth))
    gains = np.zeros((BAGS, _MOST_ROUNDS, len(sizes)))

    def advance(bag: int) -> None:
        lottery = usable[_tickets(gains[bag, :done].sum(axis=0)[usable], style.focus)]
        _grow(
            codes, views[bag], sizes, has_gaps, labels, weights[bag], lottery, passes,
            style.thresholds, rate, odds[bag], states[bag],
            questions[bag, done], values[bag, done], gains[bag, done],
        )  # fmt: skip

    best_logits = training.held_out(start)
    best_loss, kept, done = training.loss(best_logits), 0, 0
    while len(usable) and done < min(kept + _PATIENCE, _MOST_ROUNDS):
        training.each_bag(advance)
        done += 1
        logits = np.log(training.held_out(odds))
        if (loss := training.loss(logits)) < best_loss * (1 - 1e-4):
            best_loss, best_logits, kept = loss, logits, done
    kept = min(done, int(_OVERRUN * kept + 0.5))
    return Boosted(
        questions[:, :kept].reshape(BAGS, -1, style.depth, 3).copy(),
        values[:, :kept].reshape(BAGS, -1, 1 << style.depth).copy(),
        best_logits,
        gains[:, :kept].sum(axis=(0, 1)),
    )


def _tickets(gains: np.ndarray, focus: float) -> np.ndarray:
    """Column numbers to draw from, in which those that have helped come up more often."""
    earned = gains + 1e-9
    bounds = np.cumsum((1 - focus) / len(gains) + focus * earned / earned.sum())
    tickets = 16 * len(gains)
    return np.searchsorted(bounds, (np.arange(tickets) + 0.5) / tickets)


@njit(cache=True, nogil=True, error_model="numpy")
def _grow(
    codes: np.ndarray,
    view: np.ndarray,
    sizes: np.ndarray,
    has_gaps: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    lottery: np.ndarray,
    passes: int,
    most_thresholds: int,
    rate: float,
    odds: np.ndarray,
    state: np.ndarray,
    questions: np.ndarray,
    values: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Add one bag's next tables, moving the odds of all rows, held out or not."""
    rows, depth, size = len(labels), questions.shape[1], values.shape[1]
    drawn, packed = np.empty(rows + 1, np.uint32), np.empty(rows, np.int64)
    chances, cells = np.empty(rows, np.float32), np.empty(rows, np.uint8)
    histograms, sums = np.empty((LANES, 130 * size), np.int64), np.empty((2, size), np.int64)
    slots, factors = np.empty((LANES, 256), np.uint16), np.empty(size, np.float32)
    lanes = np.empty((3, LANES), np.int64)
    columns, sources, lasts = lanes[0], lanes[1], lanes[2]
    in_view = np.empty((depth, 3), np.int32)
    for table in range(len(questions)):
        count, unit = _draw(labels, weights, odds, state, chances, drawn, packed)
        for place in range(count):
            cells[place] = 0
        ridge, explained = _RIDGE / unit, 0.0
        for level in range(depth):
            # Searching more histogram cells than there are rows would cost time and fit noise.
            thresholds = min(most_thresholds, max(8, count >> (level + 3)))
            best, chosen, low, high = -1.0, 0, 0, 255
            for _ in range(passes):
                for lane in range(LANES):
                    column = lottery[random_below(state, len(lottery))]
                    columns[lane], sources[lane] = column, view[column]
                    lasts[lane] = group_bins(sizes[column], thresholds, level, state, slots[lane])
                    for slot in range((lasts[lane] + 2) << level):
                        histograms[lane, slot] = 0
                tally(codes, sources, slots, drawn[:count], cells, packed, histograms)
                for lane in range(LANES):
                    score, cut, missing_high = best_cut(
                        histograms[lane], lasts[lane], level, has_gaps[sources[lane]], ridge, sums
                    )
                    if score > best:
                        best, chosen, low = score, columns[lane], 0
                        high = MISSING if missing_high else MISSING - 1
                        while low < sizes[chosen] and slots[lane, low] <= cut << level:
                            low += 1
            if best > explained:
                gains[chosen] += (best - explained) * unit
                explained = best
            questions[table, level, 0], in_view[level, 0] = chosen, view[chosen]
            questions[table, level, 1] = in_view[level, 1] = low
            questions[table, level, 2] = in_view[level, 2] = high
            source = codes[view[chosen]]
            for place in range(count):
                code = source[drawn[place]]
                cells[place] |= ((low <= code) & (code <= high)) << level

        totals = sums[0]
        for cell in range(size):
            totals[cell] = 0
        for place in range(count):
            totals[cells[place]] += packed[place]
        for cell in range(size):
            step = rate * (totals[cell] >> 32) / ((totals[cell] & _LOW_HALF) + ridge)
            values[table, cell] = min(max(step, -1.0), 1.0)
            factors[cell] = np.exp(values[table, cell])
        find_cells(in_view, codes, np.int64(0), cells)
        for row in range(rows):
            odds[row] *= factors[cells[row]]


# Inlined for the same reason as `best_cut`.
@njit(
    cache=True,
    nogil=True,
    error_model="numpy",
    fastmath={"reassoc", "nnan", "nsz"},
    forceinline=True,
)
def _draw(
    labels: np.ndarray,
    weights: np.ndarray,
    odds: np.ndarray,
    state: np.ndarray,
    chances: np.ndarray,
    drawn: np.ndarray,
    packed: np.ndarray,
) -> tuple[int, float]:
    """Draw rows in proportion to their error, weighted to stand for the rest, and pack them.

    With rare events most rows are plainly well, and a few of them say as much as all. Returns the
    number drawn and the unit of the packed numbers.
    """
    one = np.float32(1)
    error = np.float32(1e-6)
    for row in range(len(labels)):
        odds[row] = min(max(odds[row], np.float32(1e-12)), np.float32(1e12))
        chances[row] = weights[row] * abs(labels[row] - odds[row] / (one + odds[row]))
        error += chances[row]
    eagerness = np.float32(min(max(4.0 * float(error), 2000.0), 60000.0) / error)
    salt = np.uint32(random_below(state, 1 << 31))
    for row in range(len(labels)):
        # A hash of the row, because a generator's steps could not run side by side.
        mixed = np.uint32(np.uint32(row + salt) * np.uint32(0x9E3779B1))
        mixed = np.uint32(np.uint32(mixed ^ (mixed >> np.uint32(15))) * np.uint32(0x85EBCA6B))
        mixed = np.uint32(np.uint32(mixed ^ (mixed >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        chance = min(one, eagerness * chances[row])
        luck = np.float32(np.int32(mixed >> np.uint32(8)))
        chances[row] = chance if luck < chance * np.float32(_DRAWN_SHARE * 2**24) else np.float32(0)
    count = 0
    for row in range(len(labels)):
        drawn[np.uint64(count)] = row
        count += chances[row] > 0
    # Neither sum passes the total error by much, so an eighth of 31 bits' range leaves room.
    unit = float(error) / 2.0**28
    for place in range(count):
        at = drawn[place]
        risk = odds[at] / (1.0 + odds[at])
        scale = weights[at] / (chances[at] * unit)
        gradient = np.int64(scale * (labels[at] - risk))
        packed[place] = (gradient << 32) + np.int64(scale * risk * (1 - risk))
    return count, unit
