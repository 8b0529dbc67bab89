"""Which of a study's SQL goes into its model. The model is shared, so none may name a patient."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT, is_small
from periop.core.errors import InputError
from periop.core.progress import note
from periop.dataset.leaks import is_identifier, is_named_like_identifier
from periop.extract.cleaning import body
from periop.extract.columns import CANONICAL, find_column, visible
from periop.extract.options import ColumnType
from periop.extract.parsing.inference import column_type
from periop.extract.parsing.values import is_textual
from periop.extract.reading import Extract
from periop.extract.sql import columns_in, evaluate, is_conjunction, literals_in, reads_other_rows
from periop.features.plan import FeaturePlan
from periop.pipeline.derived import Derivations, DerivedColumn
from periop.pipeline.profile import Summary
from periop.study.schema import Study

_KEYS = {"case_id", "patient_id", "encounter_id"}
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|--[^\n]*|/\*.*\*/""", re.DOTALL)
_QUOTED_OR_AND = re.compile(r"""'[^']*'|"[^"]*"|\b(and)\b""", re.IGNORECASE)
_SHORTEST_RECORD_NUMBER = 1000
_USUAL_MEDIAN = {"weight": (0.5, 140), "height": (30, 200)}  # of any cohort, in kg and cm


class SavedSql:
    """The derived columns and cohort conditions of a study, as its model may keep them.

    Attributes:
        derivations: What the features and the conditions need, and nothing for outcomes.
        cohort: Each condition, by the words that warn of a row which does not meet it.
        types: How to read the columns that either of them uses.
    """

    def __init__(
        self, study: Study, extract: Extract, plan: FeaturePlan, rows: pl.DataFrame
    ) -> None:
        self._cases = pl.DataFrame() if extract.cases is None else extract.cases
        self._rows, self._before = rows, extract.learned.before_derive
        self._converted = extract.learned.converted
        self._formulas = {self._named(name): sql for name, sql in study.derive.items()}
        self.cohort = self._conditions(study, plan)

        wanted = {*plan.readable_columns, *plan.schedule.time_columns}
        if plan.tables != {"cases"}:
            wanted |= set(CANONICAL["cases"].values()) - {"died_in_hospital"}
        checked = self._columns(self.cohort.values())
        wanted = set(map(self._named, wanted)) | checked
        columns: dict[str, DerivedColumn] = {}
        for name in reversed(self._formulas):
            if name in wanted - _KEYS and name in self._cases:
                columns = {name: self._derived_column(name)} | columns
                wanted.update(columns[name].reads)
        read = {name for column in columns.values() for name in column.reads}
        raw = {name for name in {*read, *columns} if name not in columns or name in self._before}
        self.derivations = Derivations(
            columns=columns,
            raw={name: self._summary(self._raw(name), name) for name in sorted(raw)},
            bare_units=self._bare_units(wanted, columns),
            converted=self._converted if columns else {},
        )
        self.types: dict[str, ColumnType] = {
            name: "text"
            if name in columns and columns[name].raw_type not in (None, columns[name].type)
            else column_type(self._cases[name].dtype)
            for name in sorted({*read, *columns, *checked})
            if name in self._cases and name not in CANONICAL["cases"].values()
        }

    def _named(self, name: str) -> str:
        return find_column(name, visible([*{*self._rows.columns, *self._cases.columns}])) or name

    def _columns(self, expressions: Iterable[str]) -> set[str]:
        return {self._named(name) for sql in expressions for name in columns_in(sql)}

    def _raw(self, name: str) -> pl.DataFrame:
        """The frame that has the column as the file gave it, beside patient_id."""
        return next(each for each in (self._before, self._cases, self._rows) if name in each)

    def _with_sources(self, names: Iterable[str]) -> set[str]:
        found = set(map(self._named, names))
        for name, sql in reversed(self._formulas.items()):
            found |= self._columns([sql] if name in found else [])
        return found

    def _conditions(self, study: Study, plan: FeaturePlan) -> dict[str, str]:
        """Not those on an outcome, which a new case lacks, nor those on single patients."""
        inputs = {*plan.readable_columns, *CANONICAL["cases"].values()} - {"died_in_hospital"}
        of_outcomes = self._with_sources(
            name for outcome in study.outcomes.values() for name in outcome.columns()
        ) - self._with_sources(inputs)
        conditions = {}
        for label, whole in study.cohort.conditions().items():
            clauses = _clauses(bare) if (bare := _without_comments(whole)) else [whole]
            is_named = isinstance(study.cohort.where, dict) and len(clauses) == 1
            for given in clauses:
                names = self._columns([given])
                if names - set(self._rows.columns) or self._with_sources(names) & of_outcomes:
                    continue
                if sql := self._shareable(given, names):
                    words = label if is_named else f"not meeting {sql}"
                    conditions[" ".join(words.replace(";", ",").split())] = sql
                else:
                    lost = label if len(clauses) == 1 else given
                    note(f"The model will not check new cases against: {lost}.")
        return conditions

    def _derived_column(self, name: str) -> DerivedColumn:
        reads, result = self._columns([self._formulas[name]]), self._cases[name]
        if not (sql := self._shareable(self._formulas[name], {*reads, name})):
            note(
                f"The model cannot keep the SQL of '{name}', which names a patient or a rare "
                "value, or depends on other cases. New data must bring that column ready-made."
            )
        column = DerivedColumn(
            sql=sql, reads=tuple(sorted(reads)) if sql else (), type=column_type(result.dtype)
        )
        if name not in self._before:
            return column
        raw_type = column_type(self._before[name].dtype)
        repeatable = False
        if sql and name in reads and raw_type == column.type:
            again = evaluate(self._cases, {name: sql}).to_series()
            repeatable = again.cast(result.dtype, strict=False).equals(result)
        repeatable |= name in self._converted  # its unit is stated, so it is never ready-made
        after = self._summary(self._cases, name)
        return column.model_copy(
            update={"after": after, "raw_type": raw_type, "repeatable": repeatable}
        )

    def _summary(self, frame: pl.DataFrame, name: str) -> Summary:
        if frame[name].dtype.is_temporal() or _names_patients(frame[name]):
            return Summary(0)
        return Summary.of(frame[name], frame["patient_id"].rank("dense").to_numpy())

    def _shareable(self, given: str, names: Collection[str]) -> str | None:
        """The expression without its comments, if one case is enough and it gives no one away."""
        if not (sql := _without_comments(given)) or reads_other_rows(sql):
            return None
        literals = list(literals_in(sql))
        columns = [
            (each, name) for each in (self._before, self._cases) for name in names if name in each
        ]
        # The schedule's own columns are known only for the cohort, not for those whom it left out.
        columns += [(self._rows, name) for name in names if name not in self._cases]
        private = any(
            _gives_away(literal, is_sought, frame[name], frame["patient_id"], frame is self._rows)
            for frame, name in columns
            for literal, is_sought in literals
        )
        return None if private else sql

    def _bare_units(
        self, wanted: Collection[str], columns: dict[str, DerivedColumn]
    ) -> dict[str, str]:
        """Pounds, inches and metres that no header declared. FHIR's kg and cm must become these."""
        units = {}
        for quantity in _USUAL_MEDIAN:
            name = self._named(quantity)
            is_new = name in self._formulas and name not in self._before
            if name not in wanted or name not in self._cases or is_new:
                continue
            raw, now = self._raw(name)[name], self._cases[name]
            if name in self._converted or not (usual := _median(raw)):
                continue
            formulas = " ".join(each.sql or "" for each in columns.values() if name in each.reads)
            if unit := _unit_implied(quantity, usual, formulas, _median(now) / usual):
                units[quantity] = unit
        return units


def _without_comments(given: str) -> str | None:
    """None if they cannot be told from the rest."""
    sql = _QUOTED_OR_COMMENT.sub(lambda match: match[1] or " ", given).strip()
    try:
        return sql if list(literals_in(sql)) == list(literals_in(given)) else None
    except InputError:
        return None


def _clauses(sql: str) -> list[str]:
    """The conditions that must all hold, each as it was written."""
    if not is_conjunction(sql):
        return [sql]
    for match in _QUOTED_OR_AND.finditer(sql):
        if match[1]:
            # An AND within brackets, BETWEEN or CASE leaves halves that are not valid SQL.
            with suppress(InputError):
                first, rest = sql[: match.start()].strip(), sql[match.end() :].strip()
                return [*_clauses(first), *_clauses(rest)]
    return _clauses(sql[1:-1].strip()) if sql[0] + sql[-1] == "()" else [sql]


def _median(values: pl.Series) -> float:
    return float(values.median() or 0) if values.dtype.is_numeric() else 0  # type: ignore[arg-type]


def _unit_implied(quantity: str, usual: float, sql: str, change: float) -> str | None:
    """The unit whose factor the SQL applies, or else the first that makes the median possible."""
    factors = [change] + [
        1 / float(number) if divides else float(number)
        for divides, number in re.findall(r"(/[\s(]*)?(?<![\w.])(\d*\.?\d+)", sql)
        if float(number)
    ]
    (low, high), sizes = _USUAL_MEDIAN[quantity], body.QUANTITIES[quantity].convert
    possible = [unit for unit, size in sizes.items() if low < usual * size < high]
    for unit in possible:
        # To kg or cm, to metres, or in the formula of a BMI from pounds and inches.
        marks = [sizes[unit], *{"in": (0.0254, 703), "lb": (703,)}.get(unit, ())]
        if any(abs(each / mark - 1) < 0.02 for each in factors for mark in marks):
            return unit
    if low < usual < high:
        return None
    return next((unit for unit in ("lb", "g", "m", "mm") if unit in possible), None)


def _names_patients(values: pl.Series) -> bool:
    """Free text, which also differs in every row, does not count."""
    if values.name in _KEYS or is_named_like_identifier(values.name):
        return values.name in _KEYS or values.n_unique() > values.count() / 20
    return values.dtype.is_numeric() and is_identifier(values)


def _gives_away(
    literal: float | str, is_sought: bool, values: pl.Series, patients: pl.Series, is_partial: bool
) -> bool:
    """Whether a literal, in SQL about this column, could be one patient's own value."""
    if _names_patients(values):
        return bool(re.search(r"[^\W_]", str(literal)))
    if values.dtype.is_temporal():
        return is_sought and bool(re.search(r"\d{4}-?\d\d?-?\d", str(literal)))

    def holders(where: pl.Series) -> int:
        return patients.filter(where).n_unique()

    if not is_textual(values.dtype):
        digits = re.fullmatch(r"(\d{4,})(\.0)?", str(literal))
        if not (is_sought and digits and values.dtype.is_numeric()):
            return False
        # A record number may be that of someone who was taken out of the file.
        return (len(digits[1]) < 6) <= holders(values == float(literal)) < SMALLEST_SHOWN_COUNT
    text = values.cast(pl.String).str.to_lowercase()
    words = (f"{literal:.15g}" if isinstance(literal, float) else literal).lower()
    if (isinstance(literal, str) or is_sought) and (exactly := holders(text == words)):
        return is_small(exactly)
    if not is_sought or (isinstance(literal, float) and literal < _SHORTEST_RECORD_NUMBER):
        return False
    # Among names or notes, what no one has may be what someone had who was taken out.
    fewest = 0 if is_partial or text.n_unique() > text.count() / 2 else 1
    pieces = re.findall(r"[^\W_][\w ]*[^\W_]", words)
    return any(
        fewest <= holders(text.str.contains(piece, literal=True)) < SMALLEST_SHOWN_COUNT
        for piece in (words, *pieces)[bool(re.search(r"[%|*]", words)) :]
    )
