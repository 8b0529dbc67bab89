"""Identifiers that one table spells otherwise than another, such as 007 and 7."""

import polars as pl

from periop.core.problems import Problem, ProblemError
from periop.extract.parsing.values import ROUNDED, look_up, to_identifier

RESPELLED = "matched in another spelling, such as 7 for 007"
_FIX = "Export the identifiers as text, the same way in each table."


def bare(keys: pl.Series) -> pl.Series:
    """Without what a spreadsheet or a database adds to an identifier or takes from it."""
    text = keys.str.to_lowercase().str.replace_all(r"^'|\s|[.,]0{1,2}$|\.0{4,}$", "")
    grouped = text.str.contains(r"^\d{1,3}(?:[,.']\d{3})+$").fill_null(False)
    return text.str.replace_all(r"\D", "").zip_with(grouped, text).str.replace(r"^0+(.)", "$1")


def respellings(keys: pl.Series, known: pl.Series, table: str, column: str) -> dict[str, str]:
    """For each of a table's distinct keys that is a known one in another spelling, that one.

    It stops where the spelling could make a difference, as when both 007 and 7 are patients.
    """
    keys = keys.drop_nulls()
    if not len(keys) or not len(known):
        return {}
    strangers = keys.filter(look_up(keys, known) < 0)
    if not len(strangers) and len(keys) == len(known):
        return {}

    def refuse(issue: str) -> ProblemError:
        return ProblemError(Problem(table, column, f"{table}: {column} {issue}", fix=_FIX))

    if len(rounded := strangers.filter(strangers.str.contains(ROUNDED))):
        raise refuse(f"'{rounded[0]}' has lost digits.")
    # Known keys that this table has none of are the only ones that another spelling could hide.
    unmet = known.filter(look_up(known, keys) < 0)
    hidden = unmet.filter(unmet.str.starts_with("0") & bare(unmet).is_in(keys.implode()))
    hidden = hidden.filter(bare(hidden).is_in(known.implode()))
    if len(hidden) and not keys.str.contains(r"^0.").any():
        raise refuse(f"'{bare(hidden)[0]}' could be itself, or '{hidden[0]}' without its zeros.")
    if not len(strangers):
        return {}
    pairs = pl.DataFrame({"given": strangers, "bare": bare(strangers)}).join(
        pl.DataFrame({"known": known, "bare": bare(known)}), "bare"
    )
    if len(twice := pairs.filter(pl.col("given").is_duplicated()).sort("given", "known")):
        raise refuse(
            f"'{twice['given'][0]}' could be '{twice['known'][0]}' or '{twice['known'][1]}'."
        )
    return dict(pairs.select("given", "known").iter_rows())


def respelled(keys: pl.Series, spellings: dict[str, str]) -> pl.Series:
    return to_identifier(keys).replace(spellings)


def by_key(header: str, keys: pl.Series, values: pl.Series) -> pl.Expr:
    """Each row's value, looked up by the identifier under `header`; null where it is not listed."""
    loose = bare(keys)
    spelling = bare if loose.n_unique() == len(keys) else to_identifier
    listed = spelling(keys)

    def look(given: pl.Series) -> pl.Series:
        return spelling(to_identifier(given)).replace_strict(listed, values, default=None)

    return pl.col(header).map_batches(look, values.dtype, is_elementwise=True)
