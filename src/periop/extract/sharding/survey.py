"""One pass over a long table's keys and names: whose rows lie where, and what was measured."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np
import polars as pl

from periop.core.parallel import threads
from periop.extract.cleaning.rows import NAMING, key_codes, spellings
from periop.extract.columns import KEY, NAME, is_wide
from periop.extract.layouts.wide import measured_columns
from periop.extract.options import ReadingOptions
from periop.extract.parsing.values import as_string, distinct
from periop.extract.sharding.pieces import BATCH_ROWS, MEMORY_ROWS, Piece, batches, read_pieces
from periop.extract.terms.terminology import Terminology, terminology

_RUNS = {"key": pl.Categorical(), "piece": pl.Int64(), "rows": pl.Int64()}
_PAIRS = {"key": pl.Categorical(), "name": pl.Categorical()}


@dataclass(frozen=True)
class Survey:
    rows_by_key: pl.DataFrame  # key (null where blank), rows
    places: pl.DataFrame | None  # key, piece; None where keys are too scattered to list
    names: dict[str, int]  # canonical name: keys that have it


def _names_by_key(
    table: str, frame: pl.DataFrame, keys: np.ndarray, key_count: int, terms: Terminology
) -> tuple[np.ndarray, pl.Series]:
    """Each key's number beside each canonical name that it has, once."""
    from periop.extract.cleaning.kernels import distinct_pairs

    if is_wide(table, frame.columns):
        headers = measured_columns(table, frame.columns)
        specimen_of, specimens = np.zeros(len(frame), np.uint32), [""]
        if "specimen" in frame.columns:
            specimen_of, levels = distinct(frame["specimen"])
            specimens = as_string(levels).fill_null("").to_list()
        filled = np.zeros((len(headers), len(specimens), key_count), np.bool_)
        for marks, header in zip(filled, headers, strict=True):
            has_value = frame[header].is_not_null().to_numpy()
            marks[specimen_of[has_value], keys[has_value]] = True
        positions, keys = (
            each.astype(np.uint32) for each in filled.reshape(-1, key_count).nonzero()
        )
        given = [(terms.split(header)[0], "", each) for header in headers for each in specimens]
    else:
        positions, given = spellings(table, frame)  # type: ignore[assignment]
    names, canonical = np.unique([terms.canonical(*each) for each in given], return_inverse=True)
    owners, found = distinct_pairs(keys, positions, canonical, (key_count, len(names)))
    return owners, pl.Series(names.tolist(), dtype=pl.Categorical).gather(found)


def _look(
    table: str, columns: list[str], terms: Terminology | None, first: int, batch: list[Piece]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    from periop.extract.cleaning.kernels import count_by_piece

    frame = read_pieces(batch, columns)
    codes, identifiers = key_codes(frame[KEY[table]])
    keys, sizes = identifiers.cast(pl.Categorical), np.array([len(piece) for piece in batch])
    owners, pieces, rows = count_by_piece(codes, len(keys), sizes).T
    runs = pl.DataFrame({"key": keys.gather(owners), "piece": pieces + first, "rows": rows}, _RUNS)
    if terms is None:
        return runs, pl.DataFrame(schema=_PAIRS)
    owners, names = _names_by_key(table, frame, codes, len(keys), terms)
    return runs, pl.DataFrame({"key": keys.gather(owners), "name": names})


def survey(table: str, pieces: list[Piece], columns: list[str], options: ReadingOptions) -> Survey:
    terms = terminology(table, options) if table in NAME else None
    naming = [NAME.get(table), *NAMING]
    naming += measured_columns(table, columns) if is_wide(table, columns) else []
    columns = [KEY[table], *(name for name in columns if terms and name in naming)]
    runs, pairs = pl.DataFrame(schema=_RUNS), pl.DataFrame(schema=_PAIRS)
    first, scattered, pairs_kept = 0, False, 0
    with ThreadPoolExecutor(threads()) as pool:
        for window in batches(pieces, MEMORY_ROWS):
            jobs = list(batches(window, BATCH_ROWS))
            firsts = accumulate(map(len, jobs), initial=first)
            for more_runs, more_pairs in pool.map(
                partial(_look, table, columns, terms), firsts, jobs
            ):
                runs, pairs = runs.vstack(more_runs), pairs.vstack(more_pairs)
            first += len(window)
            # Rows in no order put each key in every piece, and memory would grow with the table.
            if len(runs) > MEMORY_ROWS:
                runs = runs.group_by("key").agg(pl.col("piece").min(), pl.col("rows").sum())
                scattered = True
            if scattered and len(pairs) > 2 * pairs_kept:
                pairs = pairs.unique()
                pairs_kept = len(pairs)

    totals = runs.group_by("key").agg(pl.col("rows").sum(), runs=pl.len())
    # A key with one run has each name once already.
    repeats = pl.col("key").is_in(totals.filter((pl.col("runs") > 1) | scattered)["key"].implode())
    once = pl.concat([pairs.lazy().filter(~repeats), pairs.lazy().filter(repeats).unique()])
    counts = once.group_by("name").len().collect()
    return Survey(
        totals.select("key", "rows").cast({"key": pl.String}),
        None if scattered else runs.select("key", "piece").unique().cast({"key": pl.String}),
        {name: keys for name, keys in sorted(counts.iter_rows()) if name},
    )
