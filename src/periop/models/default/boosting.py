"""Gradient boosting of decision tables, stopped when the bags' held-out loss stops falling."""

from typing import NamedTuple

import numpy as np
from numba import njit

from periop.models.default.bins import MISSING
from periop.models.default.tables import find_cells
from periop.models.default.training import BAGS, Training

_ROUND = 20
_PATIENCE = 3
_MOST_ROUNDS = 60
_LOW_HALF = (1 << 32) - 1


class Style(NamedTuple):
    """How a member grows its tables."""

    depth: int
    thresholds: int  # tried per column and level, evenly spaced from a random start
    columns: float  # times the square root of their number are tried per level
    rows: float  # share drawn for each table
    ridge: float
    rate: float


class Boosted(NamedTuple):
    questions: np.ndarray
    values: np.ndarray
    held_out_logits: np.ndarray
    gains: np.ndarray


def boost(training: Training, style: Style, seed: int, start: np.ndarray) -> Boosted:
    """Boost from the logits `start` (bags, rows); the tables hold only what they add to it."""
    usable = np.flatnonzero(training.sizes > 0)
    tried = min(len(usable), int(np.ceil(style.columns * np.sqrt(len(usable)))))
    odds = np.exp(start).astype(np.float32)
    labels = training.labels.astype(np.float32)
    weights = [training.bag_weights(bag).astype(np.float32) for bag in range(BAGS)]
    has_missing = (training.codes == MISSING).any(axis=1)
    states = np.random.SeedSequence(seed).generate_state(BAGS, np.uint64).reshape(BAGS, 1)
    shape = (BAGS, _MOST_ROUNDS, _ROUND)
    questions = np.zeros((*shape, style.depth, 3), np.int32)
    values = np.zeros((*shape, 1 << style.depth))
    gains = np.zeros((BAGS, _MOST_ROUNDS, len(training.sizes)))

    def advance(bag: int) -> None:
        _grow(
            training.codes, training.views[bag], training.sizes, has_missing, labels, weights[bag],
            style, tried, odds[bag], states[bag],
            questions[bag, done], values[bag, done], gains[bag, done],
        )  # fmt: skip

    best_logits = training.held_out(start)
    best_loss, kept, done = training.loss(best_logits), 0, 0
    while done < min(kept + _PATIENCE, _MOST_ROUNDS):
        training.each_bag(advance)
        done += 1
        logits = np.log(training.held_out(odds))
        if (loss := training.loss(logits)) < best_loss * (1 - 1e-4):
            best_loss, best_logits, kept = loss, logits, done
    return Boosted(
        questions[:, :kept].reshape(BAGS, -1, style.depth, 3).copy(),
        values[:, :kept].reshape(BAGS, -1, 1 << style.depth).copy(),
        best_logits,
        gains[:, :kept].sum(axis=(0, 1)),
    )


@njit(cache=True, nogil=True)
def _random(state: np.ndarray, below: int) -> int:
    """Knuth's linear congruential generator, of which only the high bits are used."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (np.int64(state[0] >> np.uint64(33)) * below) >> 31


@njit(cache=True, nogil=True, error_model="numpy")
def _grow(
    codes: np.ndarray,
    view: np.ndarray,
    sizes: np.ndarray,
    has_missing: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    style: Style,
    tried: int,
    odds: np.ndarray,
    state: np.ndarray,
    questions: np.ndarray,
    values: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Add one bag's next tables, moving the odds of all rows, held out or not."""
    rows = len(labels)
    drawn, packed = np.empty(rows + 1, np.uint32), np.empty(rows, np.int64)
    chances, cells = np.empty(rows, np.float32), np.empty(rows, np.uint8)
    histogram = np.empty(257 << style.depth, np.int64)
    sums = np.empty((2, 1 << style.depth), np.int64)
    factors = np.empty(1 << style.depth, np.float32)
    groups, order = np.empty(256, np.uint8), np.arange(len(view))
    seen = np.empty((style.depth, 3), np.int32)
    for table in range(len(questions)):
        count, unit = _draw(labels, weights, odds, style.rows, state, chances, drawn, packed)
        for row in range(count):
            cells[row] = 0
        ridge = style.ridge / unit
        explained = 0.0
        for level in range(style.depth):
            best, chosen, low, high = -1.0, 0, 0, 255
            for turn in range(tried):
                other = turn + _random(state, len(order) - turn)
                order[turn], order[other] = order[other], order[turn]
                column = order[turn]
                size, gaps = sizes[column], has_missing[view[column]]
                last = _group_bins(size, style.thresholds, state, groups)
                if last == 0 and not gaps:
                    continue
                for slot in range((last + 2) << level):
                    histogram[slot] = 0
                source, shift = codes[view[column]], np.uint64(level)
                for row in range(count):
                    group = np.uint64(groups[source[drawn[row]]])
                    histogram[(group << shift) + np.uint64(cells[row])] += packed[row]
                score, cut, missing_high = _best_cut(histogram, last, level, gaps, ridge, sums)
                if score > best:
                    best, chosen, high, low = score, column, MISSING - (not missing_high), 0
                    while low < size and groups[low] <= cut:
                        low += 1
            if best > explained:
                gains[chosen] += (best - explained) * unit
                explained = best
            for place, number in enumerate((chosen, low, high)):
                questions[table, level, place] = seen[level, place] = number
            seen[level, 0] = view[chosen]
            source = codes[view[chosen]]
            for row in range(count):
                code = source[drawn[row]]
                cells[row] |= ((low <= code) & (code <= high)) << level

        totals = sums[0]
        for cell in range(len(totals)):
            totals[cell] = 0
        for row in range(count):
            totals[cells[row]] += packed[row]
        for cell in range(len(totals)):
            step = style.rate * (totals[cell] >> 32) / ((totals[cell] & _LOW_HALF) + ridge)
            values[table, cell] = min(max(step, -1.0), 1.0)
            factors[cell] = np.exp(values[table, cell])
        find_cells(seen, codes, np.int64(0), cells)
        for row in range(rows):
            odds[row] *= factors[cells[row]]


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "nnan", "nsz"})
def _draw(
    labels: np.ndarray,
    weights: np.ndarray,
    odds: np.ndarray,
    share: float,
    state: np.ndarray,
    chances: np.ndarray,
    drawn: np.ndarray,
    packed: np.ndarray,
) -> tuple[int, float]:
    """Draw rows in proportion to their error, weighted to stand for the rest.

    With rare events most rows are plainly well, and a few of them say as much as all. A drawn
    row's gradient and curvature are packed as multiples of a unit into the halves of one integer,
    so that a histogram takes one exact addition a row. Returns the count and the unit.
    """
    one = np.float32(1)
    error = np.float32(1e-6)
    for row in range(len(labels)):
        odds[row] = min(max(odds[row], np.float32(1e-12)), np.float32(1e12))
        chances[row] = weights[row] * abs(labels[row] - odds[row] / (one + odds[row]))
        error += chances[row]
    eagerness = np.float32(min(max(4.0 * error, 3000.0), 60000.0) / error)
    count, limit = 0, np.float32(share * 2**24)
    salt = np.uint32(_random(state, 1 << 31))
    for row in range(len(labels)):
        mixed = np.uint32(np.uint32(row + salt) * np.uint32(0x9E3779B1))
        mixed = np.uint32(np.uint32(mixed ^ (mixed >> np.uint32(15))) * np.uint32(0x85EBCA6B))
        mixed = np.uint32(np.uint32(mixed ^ (mixed >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        chance = min(one, eagerness * chances[row])
        taken = np.float32(np.int32(mixed >> np.uint32(8))) < chance * limit
        chances[row] = chance if taken else np.float32(0)
    for row in range(len(labels)):
        drawn[np.uint64(count)] = row
        count += chances[row] > 0
    # Neither sum passes the total error by much, so an eighth of the 31 bits' range is room enough.
    unit = error / 2.0**28
    for place in range(count):
        at = drawn[place]
        risk = odds[at] / (1.0 + odds[at])
        scale = weights[at] / (chances[at] * unit)
        gradient = np.int64(scale * (labels[at] - risk))
        packed[place] = (gradient << 32) + np.int64(scale * risk * (1 - risk))
    return count, unit


@njit(cache=True, nogil=True)
def _group_bins(size: int, thresholds: int, state: np.ndarray, groups: np.ndarray) -> int:
    """Merge bins into the groups between the thresholds to try; returns the last group.

    Missing values form the group after that.
    """
    stride, offset = 1 << 16, 0
    if thresholds < size - 1:
        stride, offset = (thresholds << 16) // (size - 1), _random(state, 1 << 16)
    for code in range(size):
        groups[code] = (code * stride + offset) >> 16
    groups[MISSING] = groups[size - 1] + 1
    return np.int64(groups[size - 1])


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _best_cut(
    histogram: np.ndarray, last: int, level: int, gaps: bool, ridge: float, sums: np.ndarray
) -> tuple[float, int, bool]:
    """The best score, the last group on the low side, and whether missing values go high."""
    width = 1 << level
    below, totals = sums[0], sums[1]
    missing = histogram[(last + 1) << level :]
    for cell in range(width):
        below[cell], totals[cell] = 0, missing[cell]
    for group in range(last + 1):
        counted = histogram[group << level :]
        for cell in range(width):
            totals[cell] += counted[cell]
    best, best_cut, missing_high = -1.0, 0, True
    penalty = np.float32(ridge)
    for cut in range(last + gaps):
        counted = histogram[cut << level :]
        for cell in range(width):
            below[cell] += counted[cell]
        for lowered in range(1 + (gaps and cut < last)):
            score = np.float32(0)
            for cell in range(width):
                left = below[cell] + (missing[cell] & -lowered)
                right = totals[cell] - left
                left_sum = np.float32(np.int32(left >> 32))
                right_sum = np.float32(np.int32(right >> 32))
                score += left_sum * left_sum / (np.float32(np.int32(left)) + penalty)
                score += right_sum * right_sum / (np.float32(np.int32(right)) + penalty)
            if score > best:
                best, best_cut, missing_high = score, cut, lowered == 0
    return best, best_cut, missing_high
