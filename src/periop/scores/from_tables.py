"""Comparators whose numbers periop does not ship: they come from the user's table."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from pydantic import Field

from periop.core.errors import InputError
from periop.core.options import StudyPath
from periop.scores.base import PublishedScore
from periop.scores.lookups import ProcedureTable, RsiTable, rqi_risk
from periop.task.outcomes.base import column_of, require_table

if TYPE_CHECKING:
    from periop.extract.reading import Extract
    from periop.task.cut import Known
    from periop.task.schedules.base import Schedule

_DAYS_A_YEAR = 365.25


class TableScore(PublishedScore):
    table: StudyPath | None = None

    @property
    def _path(self) -> StudyPath:
        if self.table is None:
            raise InputError(
                f"periop does not ship the numbers of {self.title}. Give the column of cases that "
                f"holds it, or your own table: {{{self.kind}: {{column: NAME}}}} or "
                f"{{{self.kind}: {{table: FILE}}}}"
            )
        return self.table


class ProcedureScore(TableScore):
    """The highest score among a case's procedures. An unlisted one is unscored, not zero."""

    tables = ("procedures",)

    def _check_inputs(self, extract: "Extract", schedule: "Schedule") -> None:
        ProcedureTable(self._path)
        if extract.cases is None or "procedure" not in extract.cases:
            require_table(extract, "procedures", f"With no `procedure` in cases, {self.title}")

    def _inputs_in_words(self) -> str:
        return f"The highest score in {self._path.name} among the case's procedures."

    def _compute(self, known: "Known", rows: pl.DataFrame) -> np.ndarray:
        listed = [known.long("procedures")] if known.has("procedures") else []
        if "procedure" in rows:
            listed.append(rows.select(code="procedure").with_row_index("row"))
        procedures = pl.concat(
            each.select("row", pl.col("code").cast(pl.String)) for each in listed
        )
        return ProcedureTable(self._path).highest(procedures, _age_in_days(known))


def _age_in_days(known: "Known") -> np.ndarray:
    """Completed days, from an `age_days` column or else from the age in years."""
    days = known.numbers("age_days")
    return np.where(np.isnan(days), np.floor(known.numbers("age") * _DAYS_A_YEAR + 1e-6), days)


class Rachs1(ProcedureScore):
    kind, title, source = "rachs1", "RACHS-1", "Jenkins et al., J Thorac Cardiovasc Surg 2002"


class Aristotle(ProcedureScore):
    kind, title = "aristotle", "Aristotle Basic Complexity"
    source = "Lacour-Gayet et al., Eur J Cardiothorac Surg 2004"


class StsEactsMortality(ProcedureScore):
    kind, title = "sts_eacts_mortality", "The STS-EACTS mortality score"
    source = "O'Brien et al., J Thorac Cardiovasc Surg 2009"


class StsEactsMorbidity(ProcedureScore):
    kind, title = "sts_eacts_morbidity", "The STS-EACTS morbidity score"
    source = "Jacobs et al., J Thorac Cardiovasc Surg 2013"


class Rqi(ProcedureScore):
    kind, title, source = "rqi", "RQI", "Dalton et al., Anesthesiology 2011"

    # intercept, procedure (the table's severity score), and one for each column of cases
    coefficients: dict[str, float] = Field(default_factory=dict)

    def _columns(self) -> set[str]:
        return self.coefficients.keys() - {"intercept", "procedure"}

    def _check_inputs(self, extract: "Extract", schedule: "Schedule") -> None:
        super()._check_inputs(extract, schedule)
        self._risk(extract.cases, np.array(np.nan))

    def _inputs_in_words(self) -> str:
        terms = ", ".join(f"{name} {value:g}" for name, value in self.coefficients.items())
        return f"{super()._inputs_in_words()} Logistic coefficients, from the study: {terms}."

    def _compute(self, known: "Known", rows: pl.DataFrame) -> np.ndarray:
        return self._risk(rows, super()._compute(known, rows))

    def _risk(self, rows: pl.DataFrame | None, severity: np.ndarray) -> np.ndarray:
        columns = sorted(self._columns())
        inputs = {name: self._read(column_of(rows, name, self.title)) for name in columns}
        return rqi_risk(self.coefficients, {**inputs, "procedure": severity})

    def _published_risk(self, values: np.ndarray) -> np.ndarray | None:
        return None if self.column else values


class Rsi(TableScore):
    kind, title, source = "rsi", "RSI", "Sessler et al., Anesthesiology 2010"
    tables = ("diagnoses", "procedures")

    def _check_inputs(self, extract: "Extract", schedule: "Schedule") -> None:
        RsiTable(self._path)
        require_table(extract, "diagnoses", self.title)

    def _inputs_in_words(self) -> str:
        return (
            f"The coefficients in {self._path.name} over the case's ICD-9 procedures and the ICD-9 "
            "diagnoses known by the moment. As published it also sees the discharge codes, which "
            "include the complications themselves."
        )

    def _compute(self, known: "Known", rows: pl.DataFrame) -> np.ndarray:
        icd = pl.col("icd")
        codes = pl.concat(
            known.long(table)
            .filter(icd.str.starts_with("icd9:"))
            .select("row", code=prefix + icd.str.strip_prefix("icd9:"))
            for prefix, table in (("D", "diagnoses"), ("P", "procedures"))
            if known.has(table)
        )
        return RsiTable(self._path).total(codes, rows.height)
