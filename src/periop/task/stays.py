"""Which diagnoses are, or may be, those of a case's own stay.

A stay's codes are written after it and often dated earlier, at admission for one. They hold its
complications, so in doubt a code is taken for the stay's own.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from periop.extract.parsing.code_cells import UNREAD_FLAG
from periop.extract.parsing.times import to_local, to_utc
from periop.extract.parsing.values import levels_of
from periop.extract.records import TIME, Records
from periop.task.arrays import MINUTE, NEVER, microseconds, positions, ranges
from periop.task.schedules.base import Schedule

MICROSECOND = timedelta(microseconds=1)
_DAY = 1440 * MINUTE
_FLAGS = ["Y", "N", "W", UNREAD_FLAG]  # "unknown" and "exempt" are written on clinic codes too


@dataclass(frozen=True)
class Placed:
    """For each code beside a row of predictions: when it was known, and whose it is.

    Attributes:
        known_at: Its time, else the discharge of its encounter, else NEVER.
        own: It is, or may be, of the row's own stay.
        later: It is taken for the stay's own only by its date, and may be of a later stay.
        guessed: It was placed without `admitted`, and could be placed with it.
    """

    known_at: np.ndarray
    own: np.ndarray
    later: np.ndarray
    guessed: np.ndarray


def pairs(entries: pl.Series, keys: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Every position in `entries` beside every position in `keys` that has the same key."""
    distinct = levels_of(keys)
    owner, wanted = positions(entries, distinct), positions(keys, distinct)
    order = np.argsort(owner, kind="stable")
    first = np.searchsorted(owner[order], wanted, "left")
    stop = np.where(wanted < 0, first, np.searchsorted(owner[order], wanted, "right"))
    index, row = ranges(first, stop)
    return order[index], row


def _times(frame: pl.DataFrame, column: str) -> np.ndarray:
    return microseconds(frame[column]) if column in frame else np.full(frame.height, NEVER)


def _start_of_day(stamps: np.ndarray, zone: str | None) -> np.ndarray:
    if zone is None:
        return stamps - stamps % _DAY
    times = pl.Series(np.where(stamps == NEVER, 0, stamps)).cast(TIME)
    return microseconds(to_utc(to_local(times, zone).dt.truncate("1d"), zone))


def _discharges(codes: pl.DataFrame, cases: pl.DataFrame | None) -> np.ndarray:
    keys = ["patient_id", "encounter_id"]
    if cases is None or not {"encounter_id", "discharged"} <= set(cases.columns):
        return np.full(codes.height, NEVER)
    stays = cases.group_by(keys).agg(pl.col("discharged").max())
    joined = codes.select(keys).join(stays, on=keys, how="left", maintain_order="left")
    return microseconds(joined["discharged"])


def _discharges_around(
    rows: pl.DataFrame, cases: pl.DataFrame | None, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The patient's last discharge before each time, and the first from then on."""
    before, after = np.full(rows.height, NEVER), np.full(rows.height, -NEVER)
    if cases is not None and "discharged" in cases:
        case, row = pairs(cases["patient_id"], rows["patient_id"])
        left = microseconds(cases["discharged"])[case]
        earlier = left < at[row]
        np.maximum.at(before, row[earlier], left[earlier])
        np.minimum.at(after, row[~earlier], left[~earlier])
    return before, after


def _any_of_row(marked: np.ndarray, row: np.ndarray) -> np.ndarray:
    return (np.bincount(row, marked) > 0)[row]


def _written_with(marked: np.ndarray, codes: pl.DataFrame) -> np.ndarray:
    """The codes of the same row, encounter and time as a marked one."""
    if not marked.any():
        return marked
    together = pl.col("marked").any().over("row", "encounter_id", "time")
    return codes.with_columns(marked=marked).select(together).to_series().to_numpy()


def place(
    codes: pl.DataFrame, rows: pl.DataFrame, records: Records, before: timedelta, schedule: Schedule
) -> Placed:
    """Tell each row's own codes from its history, by nothing that came after its moment.

    Args:
        codes: Each patient's diagnoses, beside each `row` of that patient.
        rows: The rows of predictions, with any time after the moment blanked.
        records: For the patient's other stays.
        before: How long before its operation a stay with no `admitted` may have begun.
        schedule: What made the rows.
    """
    row, times = codes["row"].to_numpy(), microseconds(codes["time"])
    moments, left = microseconds(rows["predicted_at"]), _discharges(codes, records.cases)
    known_at = np.where(times == NEVER, left, times)
    in_time = (known_at != NEVER) & (known_at <= moments[row])

    same = other = np.zeros(codes.height, bool)
    if "encounter_id" in rows:
        equal = codes["encounter_id"] == rows["encounter_id"].gather(row)
        same, other = equal.fill_null(False).to_numpy(), (~equal).fill_null(False).to_numpy()

    admitted, start = _times(rows, "admitted"), _times(rows, "start")
    # A case's stay had begun by its moment. Any other row may belong to no stay.
    start = np.where(start == NEVER, moments, start) if schedule.per_case else start
    opened = np.where(admitted == NEVER, start, admitted)
    ended, ends = _discharges_around(rows, records.cases, opened)
    midnight = _start_of_day(opened, records.timezone)
    earliest = np.where(admitted == NEVER, midnight - before // MICROSECOND, midnight)
    since = (known_at >= opened[row]) | (known_at == midnight[row])  # midnight may be a bare date
    near = ~since & (known_at >= earliest[row]) & (known_at > ended[row])
    # Only the codes of a hospital stay carry a present-on-admission flag.
    flagged = _written_with(near & codes["poa"].is_in(_FLAGS).fill_null(False).to_numpy(), codes)

    # Another key means another encounter only once the two tables are seen to share their keys.
    of_ended_stay = (left != NEVER) & (left < opened[row])
    elsewhere = of_ended_stay | (other & _any_of_row(in_time & (same | of_ended_stay), row))
    open_to_doubt = ~same & ~elsewhere & (opened != NEVER)[row]
    acquired = codes["poa"].eq_missing("N").to_numpy()
    undated = (known_at == NEVER) & acquired & ~(other & _any_of_row(same, row))
    return Placed(
        known_at,
        own=same | undated | (open_to_doubt & (since | flagged)),
        # A code dated the day of discharge is known at the end of that day.
        later=~same & ((known_at > ends[row] + _DAY) | (other & ~in_time)),
        guessed=open_to_doubt & near & (admitted == NEVER)[row],
    )
