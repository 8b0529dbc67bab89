"""Scores that are looked up in a table which the user supplies. periop ships none."""

import operator
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from periop.core.errors import InputError
from periop.extract.columns import find_column
from periop.extract.formats.raw import read_raw
from periop.extract.options import ReadingOptions
from periop.extract.parsing.codes import normalize_code
from periop.extract.parsing.conventions import settle
from periop.extract.parsing.numerals import to_numbers
from periop.extract.parsing.values import map_text, to_text

Table = str | Path | pl.DataFrame

_COMPARISONS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_SHORTEST_RSI_CODE = 4


class ProcedureTable:
    """Columns: code or procedure; score or category; and optionally age_days, such as `<=30`."""

    def __init__(self, table: Table) -> None:
        frame, self.origin = load_table(table)
        self.scores = pl.DataFrame(
            {
                "code": map_text(
                    table_column(frame, self.origin, "code", "procedure"), normalize_code
                ),
                "score": _numbers(
                    table_column(frame, self.origin, "score", "category"), self.origin
                ),
            }
        )
        ages = find_column("age_days", frame.columns)
        self.scores = (
            self.scores.with_columns(ages=to_text(frame[ages]) if ages else pl.lit(None, pl.String))
            .drop_nulls(["code", "score"])
            .unique(maintain_order=True)
        )
        if (twice := self.scores.filter(pl.struct("code", "ages").is_duplicated())).height:
            raise InputError(f"{self.origin} gives '{twice['code'][0]}' two scores. Keep one.")
        self.fits_age = pl.any_horizontal(
            pl.col("ages").is_null(),
            *(self._condition(text) for text in self.scores["ages"].drop_nulls().unique()),
        )

    def highest(self, procedures: pl.DataFrame, age_days: np.ndarray) -> np.ndarray:
        """The highest score of each row's procedures (row, code); NaN where none is listed."""
        found = procedures.select("row", code=map_text(procedures["code"], normalize_code)).join(
            self.scores, on="code"
        )
        days = pl.Series(age_days[found["row"].to_numpy()], nan_to_null=True)
        found = found.with_columns(days=days).with_columns(fits=self.fits_age)
        # A score that depends on an unknown age might have been the highest.
        score = pl.when(~pl.col("fits").has_nulls()).then(pl.col("score").filter("fits").max())
        return _spread(found.group_by("row").agg(score=score), len(age_days))

    def _condition(self, text: str) -> pl.Expr:
        if not (match := re.fullmatch("([<>]=?) *([0-9]+)", text)):
            raise InputError(f"{self.origin}: write age_days like <=30 or >30, not '{text}'.")
        return (pl.col("ages") == text) & _COMPARISONS[match[1]](pl.col("days"), int(match[2]))


class RsiTable:
    """The authors' file of one end point: dp_code_cox, beta and, where it applies, PopBeta."""

    def __init__(self, table: Table) -> None:
        frame, origin = load_table(table)
        codes = map_text(table_column(frame, origin, "dp_code_cox", "code"), normalize_code)
        betas = _numbers(table_column(frame, origin, "beta"), origin)
        self.betas = dict(pl.DataFrame([codes, betas]).drop_nulls().iter_rows())
        column = find_column("PopBeta", frame.columns)
        self.offset = next(iter(_numbers(frame[column], origin).drop_nulls()), 0) if column else 0

    def total(self, codes: pl.DataFrame, rows: int) -> np.ndarray:
        """Each row's index from its codes (row, code), written like D4321 and P0131."""
        codes = codes.unique().sort("row", "code")
        codes = codes.with_columns(score=map_text(codes["code"], self._beta, pl.Float64))
        return _spread(codes.group_by("row").agg(pl.col("score").sum()), rows) - self.offset

    def _beta(self, code: str) -> float:
        parents = (code[:length] for length in range(len(code), _SHORTEST_RSI_CODE - 1, -1))
        return next((self.betas[parent] for parent in parents if parent in self.betas), 0.0)


def highest_score(procedures: Iterable[str], table: Table, age_days: float | None = None) -> float:
    """One operation's RACHS-1, Aristotle or STS-EACTS score: that of its highest procedure.

    Args:
        procedures: The codes of the operation's procedures.
        table: A file or a Polars frame with the columns `code` and `score`. A column `age_days`,
            with entries such as `<=30`, limits a score to those ages.
        age_days: The patient's age in completed days.

    Example:
        >>> import polars as pl
        >>> made_up = pl.DataFrame({"code": ["A1", "B2"], "score": [1, 3]})
        >>> periop.scores.highest_score(["A1", "B2"], made_up)
        3.0
    """
    return float(
        ProcedureTable(table).highest(_one_row(procedures), np.array([age_days], float))[0]
    )


def rqi(
    procedures: Iterable[str], table: Table, coefficients: dict[str, float], **inputs: float
) -> float:
    """One operation's risk by the Risk Quantification Index, with your own coefficients.

    Args:
        procedures: The codes of the operation's procedures.
        table: A file or a Polars frame with each `code` and its severity `score`.
        coefficients: Logistic ones: `intercept`, `procedure` for the severity score, and one for
            each of `inputs`.
        **inputs: The other values, such as `asa` and `age`.

    Example:
        >>> import polars as pl
        >>> made_up = pl.DataFrame({"code": ["A1"], "score": [2]})
        >>> coefficients = {"intercept": -6, "procedure": 0.5, "asa": 1}
        >>> round(periop.scores.rqi(["A1"], made_up, coefficients, asa=3), 3)
        0.119
    """
    return float(rqi_risk(coefficients, {**inputs, "procedure": highest_score(procedures, table)}))


def rqi_risk(coefficients: dict[str, float], inputs: dict) -> np.ndarray:
    if (expected := {"intercept", *inputs}) != coefficients.keys():
        raise InputError(f"RQI needs exactly these coefficients: {', '.join(sorted(expected))}.")
    logit = coefficients["intercept"] + sum(coefficients[name] * inputs[name] for name in inputs)
    return 1 / (1 + np.exp(-logit))


def rsi(diagnoses: Iterable[str], procedures: Iterable[str], table: Table) -> float:
    """One stay's Risk Stratification Index from ICD-9-CM codes. It ranks; it is not a risk.

    Args:
        diagnoses: The stay's diagnosis codes.
        procedures: The stay's procedure codes.
        table: The authors' file for one end point, or a Polars frame with its columns `dp_code_cox`
            and `beta`.

    Example:
        >>> import polars as pl
        >>> made_up = pl.DataFrame({"dp_code_cox": ["D4280", "P3611"], "beta": [0.5, 0.25]})
        >>> periop.scores.rsi(["428.0"], ["36.11"], made_up)
        0.75
    """
    codes = [f"D{normalize_code(code)}" for code in diagnoses]
    codes += [f"P{normalize_code(code)}" for code in procedures]
    return float(RsiTable(table).total(_one_row(codes), 1)[0])


def _one_row(codes: Iterable[str]) -> pl.DataFrame:
    listed = [codes] if isinstance(codes, str) else list(codes)
    return pl.DataFrame(
        {"row": [0] * len(listed), "code": listed}, {"row": pl.UInt32, "code": pl.String}
    )


def _spread(scores: pl.DataFrame, rows: int) -> np.ndarray:
    values = np.full(rows, np.nan)
    values[scores["row"].to_numpy()] = scores["score"].to_numpy()
    return values


def load_table(table: Table) -> tuple[pl.DataFrame, str]:
    if isinstance(table, pl.DataFrame):
        return table, "The score's table"
    if not Path(table).is_file():
        raise InputError(f"The score's table {table} is not there.")
    return read_raw(Path(table), None).collect(), Path(table).name


def table_column(frame: pl.DataFrame, origin: str, *names: str) -> pl.Series:
    for name in names:
        if found := find_column(name, frame.columns):
            return frame[found]
    raise InputError(f"{origin} needs a column named {' or '.join(names)}.")


def has_decimal_commas(columns: list[pl.Series], origin: str) -> bool:
    values = pl.concat(column.cast(pl.String) for column in columns).to_frame("value")
    try:
        return bool(settle(values, ["value"], [], ReadingOptions(), origin).decimal_comma)
    except InputError:  # the study's `decimal` is about its data, so it is no fix here
        raise InputError(
            f"{origin} has a number like 1,234, whose comma could be a decimal or a thousands "
            "separator. Write its numbers with a decimal point and no thousands separator."
        ) from None


def _numbers(column: pl.Series, origin: str) -> pl.Series:
    values = to_numbers(column, has_decimal_commas([column], origin))["value"]
    if (wrong := values.is_null() & to_text(column).is_not_null()).any():
        row = wrong.arg_true()[0]
        raise InputError(f"{origin}, row {row + 2}: {column.name} '{column[row]}' is not a number.")
    return values
