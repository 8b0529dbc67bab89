"""The passes over every reading: one loop each, on integer codes."""

import numpy as np
from numba import njit

_SHORT_RUN = 12


@njit(cache=True, nogil=True)
def number_codes(codes: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's code, renumbered from 0 as they first appear; and the rows where they do.

    `numbers` has a zero for each possible code.
    """
    firsts = np.empty(min(len(codes), len(numbers)), np.uint32)
    positions, count = np.empty(len(codes), np.uint32), 0
    for row in range(len(codes)):
        if numbers[codes[row]] == 0:
            firsts[count] = row
            count += 1
            numbers[codes[row]] = count
        positions[row] = numbers[codes[row]] - 1
    return positions, firsts[:count]


@njit(cache=True, nogil=True)
def take(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`values[positions]`, without NumPy's copy of the positions as 64-bit integers."""
    taken = np.empty(len(positions), values.dtype)
    for row in range(len(positions)):
        taken[row] = values[positions[row]]
    return taken


@njit(cache=True, nogil=True)
def pair_counts(first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    counts = np.zeros(shape, np.int64)
    for row in range(len(first)):
        counts[first[row], second[row]] += 1
    return counts


@njit(cache=True, nogil=True)
def convert(
    names: np.ndarray, units: np.ndarray, rule_of: np.ndarray, rules: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Converted values (none if no rule converts), which are plausible, and counts by rule.

    The counts are of numbers, and of implausible ones.
    """
    converts = ((rules[:, 0] != 1) | (rules[:, 1] != 0) | (rules[:, 4] > 0)).any()
    converted = np.empty(len(values) if converts else 0)
    plausible = np.empty(len(values), np.bool_)
    counts = np.zeros((len(rules), 2), np.int64)
    for row in range(len(values)):
        rule = rule_of[names[row], units[row]]
        value = values[row]
        is_number = value == value
        if rules[rule, 0] != 1 or rules[rule, 1] != 0:
            # Rounded, so that 88.4 µmol/L is exactly 1 mg/dL.
            value = np.rint((value * rules[rule, 0] + rules[rule, 1]) * 1e10) / 1e10
        if value <= rules[rule, 4] and value > 0:
            value = np.rint(value * 1e12) / 1e10
        inside = (value >= rules[rule, 2]) & (value <= rules[rule, 3])
        plausible[row] = inside
        if converts:
            converted[row] = value
        counts[rule, 0] += is_number
        if is_number and not inside:
            counts[rule, 1] += 1
    return converted, plausible, counts


@njit(cache=True, nogil=True)
def in_order(
    groups: np.ndarray, names: np.ndarray, shape: tuple[int, int], times: np.ndarray,
    values: np.ndarray, keep: np.ndarray,
) -> bool:  # fmt: skip
    """Whether kept rows rise by time, then value, within each group and name. Unkeeps repeats."""
    previous = np.full(shape, -1, np.int32)
    for row in range(len(times)):
        if not keep[row]:
            continue
        last = previous[groups[row], names[row]]
        previous[groups[row], names[row]] = row
        if last >= 0 and times[row] <= times[last]:
            if times[row] < times[last] or values[row] < values[last]:
                return False
            keep[row] = values[row] != values[last]
    return True


@njit(cache=True, nogil=True, inline="always")
def _compare(keys: np.ndarray, left: int, right: int) -> int:
    for key in range(keys.shape[1]):
        if keys[left, key] != keys[right, key]:
            return -1 if keys[left, key] < keys[right, key] else 1
    return 0


@njit(cache=True, nogil=True)
def _sort(keys: np.ndarray, rows: np.ndarray, spare: np.ndarray) -> None:
    """A merge sort that skips what is already in order."""
    size = len(rows)
    for start in range(0, size, _SHORT_RUN):
        for index in range(start + 1, min(start + _SHORT_RUN, size)):
            row, place = rows[index], index
            while place > start and _compare(keys, rows[place - 1], row) > 0:
                rows[place] = rows[place - 1]
                place -= 1
            rows[place] = row
    width = _SHORT_RUN
    while width < size:
        for start in range(0, size - width, 2 * width):
            middle, stop = start + width, min(start + 2 * width, size)
            while start < middle and _compare(keys, rows[start], rows[middle]) <= 0:
                start += 1
            length, left, right = middle - start, 0, middle
            for index in range(length):
                spare[index] = rows[start + index]
            while left < length:
                if right < stop and _compare(keys, rows[right], spare[left]) < 0:
                    rows[start] = rows[right]
                    right += 1
                else:
                    rows[start] = spare[left]
                    left += 1
                start += 1
        width *= 2


@njit(cache=True, nogil=True)
def sorted_distinct(
    groups: np.ndarray, group_count: int, columns: tuple[np.ndarray, ...], keep: np.ndarray
) -> np.ndarray:
    """The kept rows in order of group, then of the Int64 columns, one of each set of equals."""
    starts = np.zeros(group_count + 1, np.int64)
    for row in range(len(groups)):
        if keep[row]:
            starts[groups[row] + 1] += 1
    largest = starts.max()
    starts = np.cumsum(starts)
    order, free = np.empty(starts[-1], np.uint32), starts.copy()
    for row in range(len(groups)):
        if keep[row]:
            order[free[groups[row]]] = row
            free[groups[row]] += 1

    keys = np.empty((largest, len(columns)), np.int64)
    spare, written = np.empty(largest, np.int64), 0
    for group in range(group_count):
        members = order[starts[group] : starts[group + 1]].copy()
        for key in range(len(columns)):
            column = columns[key]
            for member in range(len(members)):
                keys[member, key] = column[members[member]]
        rows = np.arange(len(members))
        _sort(keys, rows, spare)
        for index in range(len(rows)):
            if index == 0 or _compare(keys, rows[index - 1], rows[index]):
                order[written] = members[rows[index]]
                written += 1
    return order[:written]


@njit(cache=True, nogil=True)
def count_by_piece(keys: np.ndarray, key_count: int, sizes: np.ndarray) -> np.ndarray:
    """A row (key, piece, rows) for each key that occurs in each piece, in whatever order."""
    found = np.empty((min(len(keys), key_count * len(sizes)), 3), np.int64)
    entry_of = np.full(key_count, -1, np.int64)
    row = written = 0
    for piece in range(len(sizes)):
        stop, earlier = row + sizes[piece], written
        while row < stop:
            key, start = keys[row], row
            while row < stop and keys[row] == key:
                row += 1
            if entry_of[key] < earlier:
                found[written, 0], found[written, 1], found[written, 2] = key, piece, 0
                entry_of[key] = written
                written += 1
            found[entry_of[key], 2] += row - start
    return found[:written]


@njit(cache=True, nogil=True)
def distinct_pairs(
    keys: np.ndarray, spellings: np.ndarray, name_of: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """(key, name) for each name that occurs with each key. `shape` counts keys and names."""
    seen = np.zeros((shape[0], shape[1] // 8 + 1), np.uint8)  # a bit for each pair
    owners, found = np.empty(len(keys), np.uint32), np.empty(len(keys), np.uint32)
    written = 0
    for row in range(len(keys)):
        key, name = keys[row], np.uint32(name_of[spellings[row]])
        if not seen[key, name >> 3] >> (name & 7) & 1:
            seen[key, name >> 3] |= 1 << (name & 7)
            owners[written], found[written] = key, name
            written += 1
    return owners[:written].copy(), found[:written].copy()
