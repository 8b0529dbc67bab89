"""Published scores as comparators, with their inputs mapped from the columns of cases."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import polars as pl
from pydantic import Field

from periop.core.errors import InputError
from periop.extract.columns import find_column
from periop.scores import formulas
from periop.scores.arguments import Values
from periop.scores.base import Comparator, PublishedScore
from periop.task.outcomes.base import column_of, require_table

if TYPE_CHECKING:
    from periop.extract.reading import Extract
    from periop.task.cut import Known
    from periop.task.schedules.base import Schedule

# The name of a column of cases, or true or false for everyone.
Input = str | bool


class FormulaScore(PublishedScore):
    """Each field of its own is an input of `formula`. One left as None comes from the record."""

    formula: ClassVar[Callable[..., Values]]
    recorded: ClassVar[dict[str, tuple[str, str]]] = {}  # input: its table, and how it is found

    def reads(self) -> set[str]:
        return set() if self.column else {table for table, _ in self.recorded.values()}

    def _inputs(self) -> dict[str, Input | None]:
        return self.model_dump(exclude={"label", "column"})

    def _unmapped(self) -> list[str]:
        return [name for name, given in self._inputs().items() if given is None and not self.column]

    def _inputs_in_words(self) -> str:
        words = [
            f"{name}: {self.recorded[name][1] if given is None else repr(given)}"
            for name, given in self._inputs().items()
        ]
        return f"Inputs: {'; '.join(words)}. Missing where any input is."

    def _check_inputs(self, extract: "Extract", schedule: "Schedule") -> None:
        for name in self._unmapped():
            user = f"Unless `{name}` is mapped to a column, {self.title}"
            require_table(extract, self.recorded[name][0], user)
        cases = pl.DataFrame() if extract.cases is None else extract.cases
        self._apply(cases, dict.fromkeys(self._unmapped(), np.nan))

    def _compute(self, known: "Known", rows: pl.DataFrame) -> np.ndarray:
        return self._apply(rows, {name: _from_record(name, known) for name in self._unmapped()})

    def _apply(self, rows: pl.DataFrame, from_record: dict[str, Values]) -> np.ndarray:
        arguments, absent = dict(from_record), []
        for name, given in self._inputs().items():
            if isinstance(given, bool):
                arguments[name] = given
            elif given is not None and (found := find_column(given, rows.columns)):
                arguments[name] = rows[found]
            elif given is not None:
                absent.append(name)
        if absent:
            mapping = ", ".join(f"{name}: COLUMN" for name in absent)
            raise InputError(
                f"{self.title} finds no column of cases for {', '.join(absent)}. Map them, making "
                f"any that you lack under `derive`: {{{self.kind}: {{{mapping}}}}}"
            )
        try:
            return type(self).formula(**arguments)
        except InputError as error:
            raise InputError(f"{self.title}: {error}") from None


def _from_record(name: str, known: "Known") -> Values:
    from periop.features import drugs, labs, vitals

    if name == "blood_loss":
        return drugs.blood_loss(known)
    if name == "hours":
        return (known.minutes("end") - known.minutes("start")) / 60
    if name.startswith("lowest_"):
        return vitals.lowest(known, name.removeprefix("lowest_"))
    return labs.latest(known, name, preoperative=True)


class Asa(Comparator):
    kind = "asa"

    column: str = "asa"

    def definition(self) -> str:
        return f"ASA physical status, from the column '{self.column}'; higher is worse."

    def prepare(self, extract: "Extract", schedule: "Schedule") -> Self:
        given = column_of(extract.cases, self.column, "The comparator asa")
        if 2 * np.isfinite(formulas.asa(given)).sum() < given.count():
            raise InputError(
                f"Most values of '{given.name}' are not ASA classes. To compare with it as it "
                f"stands, write the comparator as {{column: {given.name}}}."
            )
        return self

    def score(self, known: "Known", rows: pl.DataFrame) -> pl.DataFrame:
        classes = formulas.asa(column_of(rows, self.column, "The comparator asa"))
        return pl.DataFrame({"score": classes}, nan_to_null=True)


class SurgicalApgar(FormulaScore):
    kind, title = "surgical_apgar", "Surgical Apgar"
    source = "Gawande et al., J Am Coll Surg 2007"
    lower_is_worse = True
    formula = staticmethod(formulas.surgical_apgar)
    recorded: ClassVar = {
        "blood_loss": ("drugs", "the total charted"),
        "lowest_map": ("vitals", "during the anesthetic, without artifacts"),
        "lowest_heart_rate": ("vitals", "during the anesthetic, without artifacts"),
    }

    blood_loss: str | None = None
    lowest_map: str | None = None
    lowest_heart_rate: str | None = None

    def prepare(self, extract: "Extract", schedule: "Schedule") -> Self:
        if schedule.before_end:
            raise InputError(
                f"Surgical Apgar is known only when surgery ends, and the study predicts at "
                f"`{schedule}`. Remove it from `comparators`, or set `predict_at: end`."
            )
        return super().prepare(extract, schedule)

    def score(self, known: "Known", rows: pl.DataFrame) -> pl.DataFrame:
        scores = super().score(known, rows)
        if "end" not in rows:
            return scores
        under_way = (rows["predicted_at"] < rows["end"]).fill_null(False)
        return scores.select(pl.when(~under_way).then("score").alias("score"))


class Sort(FormulaScore):
    kind, title, source = "sort", "SORT", "Protopapa et al., Br J Surg 2014; death in 30 days"
    formula = staticmethod(formulas.sort)

    age: str = "age"
    asa: str = "asa"
    urgency: str = "urgency"
    high_risk_specialty: Input = "high_risk_specialty"
    major_complex: Input = "major_complex"
    cancer: Input = "cancer"

    def _read(self, column: pl.Series) -> np.ndarray:
        risks = super()._read(column)
        if ((risks < 0) | (risks > 1)).any():
            raise InputError(
                f"SORT's column '{column.name}' must hold risks from 0 to 1. If they are "
                "percentages, divide them by 100 under `derive`."
            )
        return risks

    def _published_risk(self, values: np.ndarray) -> np.ndarray:
        return values


class Pospom(FormulaScore):
    kind, title, source = "pospom", "POSPOM points", "Le Manach et al., Anesthesiology 2016"
    formula = staticmethod(formulas.pospom)

    age: str = "age"
    surgery: str = "surgery"
    comorbidities: dict[str, Input] = Field(default_factory=dict)
    risk_table: bool = False  # off because the table rests on one transcription

    def _inputs(self) -> dict[str, Input | None]:
        return {**self.comorbidities, "age": self.age, "surgery": self.surgery}

    def _inputs_in_words(self) -> str:
        absent = [name for name in formulas.POSPOM_COMORBIDITIES if name not in self.comorbidities]
        note = f" Not mapped, and so scored as absent: {', '.join(absent)}." if absent else ""
        return super()._inputs_in_words() + note

    def _published_risk(self, values: np.ndarray) -> np.ndarray | None:
        return formulas.pospom_risk(values) if self.risk_table else None


class Rcri(FormulaScore):
    kind, title = "rcri", "RCRI"
    source = "Lee et al., Circulation 1999; major cardiac complications"
    formula = staticmethod(formulas.rcri)
    recorded: ClassVar = {"creatinine": ("labs", "the latest before surgery")}

    high_risk_surgery: Input = "high_risk_surgery"
    ischemic_heart_disease: Input = "ischemic_heart_disease"
    heart_failure: Input = "heart_failure"
    cerebrovascular_disease: Input = "cerebrovascular_disease"
    insulin: Input = "insulin"
    creatinine: str | None = None

    def _published_risk(self, values: np.ndarray) -> np.ndarray:
        return formulas.rcri_risk(values)


class Ariscat(FormulaScore):
    kind, title = "ariscat", "ARISCAT"
    source = "Canet et al., Anesthesiology 2010; pulmonary complications"
    formula = staticmethod(formulas.ariscat)
    recorded: ClassVar = {
        "hemoglobin": ("labs", "the latest before surgery"),
        "hours": ("cases", "the length of the anesthetic"),
    }

    age: str = "age"
    spo2: str = "spo2"
    respiratory_infection: Input = "respiratory_infection"
    hemoglobin: str | None = None
    incision: str = "incision"
    hours: str | None = None
    emergency: Input = "emergency"

    def _check_inputs(self, extract: "Extract", schedule: "Schedule") -> None:
        super()._check_inputs(extract, schedule)
        timed = extract.cases is not None and {"start", "end"} <= set(extract.cases.columns)
        if self.hours is None and (schedule.before_end or not timed):
            raise InputError(
                f"ARISCAT needs the length of surgery, which `start` and `end` do not give at "
                f"`{schedule}`. Map the planned length: {{ariscat: {{hours: COLUMN}}}}"
            )

    def _published_risk(self, values: np.ndarray) -> np.ndarray:
        return formulas.ariscat_risk(values)


class Smpm(FormulaScore):
    kind, title, source = "smpm", "S-MPM points", "Glance et al., Ann Surg 2012"
    formula = staticmethod(formulas.smpm)

    asa: str = "asa"
    procedure_risk: str = "procedure_risk"
    emergency: Input = "emergency"
