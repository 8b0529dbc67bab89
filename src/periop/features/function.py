"""A user's plain function as a feature. It is given one prediction's known rows at a time."""

import ast
import dis
import hashlib
import inspect
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from types import CodeType
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from periop.core.errors import InputError
from periop.features.base import Block, Feature
from periop.task.cut import Known

_COLUMNS = {
    "labs": ["time", "test", "value"],
    "vitals": ["time", "signal", "value"],
    "drugs": ["time", "stop", "drug", "dose", "unit"],
    "diagnoses": ["time", "code", "system"],
    "procedures": ["code", "system"],
    "events": ["time", "event"],
}
# Any other column of cases may have been written after the moment, as the outcome's was.
_TIMES = ("predicted_at", "admitted", "start", "end")
_ONLY_NUMBER = ""


class FunctionFeature(Block):
    """A saved model keeps all of this but `function`, which whoever opens it must supply.

    Args:
        function: Its arguments are named for tables, or `case`. It returns a number or a dict.
        called: The name of the feature.
        label: Its name in the report.
        unit: The unit of its numbers.
        returns: The keys of its dict. By default, those that it gives for a sample of the data.
        predictors: The study's, which `case` holds.
        code: A fingerprint of the function.
    """

    function: Callable[..., Any] = Field(exclude=True)
    called: str = Field(pattern=r"^\w+$")
    label: str = ""
    unit: str = ""
    returns: tuple[str, ...] = ()
    predictors: tuple[str, ...] = ()
    code: str

    @model_validator(mode="before")
    @classmethod
    def _check_function(cls, given: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(given, dict):
            raise ValueError("write its settings as {setting: value}")
        if not inspect.isfunction(function := given.get("function")):
            raise ValueError("`function` must be a plain Python function, written with `def`.")
        for name, argument in inspect.signature(function).parameters.items():
            if name not in ("case", *_COLUMNS) and argument.default is argument.empty:
                raise ValueError(
                    f"periop cannot supply the argument '{name}'. Name each argument for what "
                    f"it should be given: case, {', '.join(_COLUMNS)}."
                )
        if given.get("code", code := _fingerprint(function)) != code:
            raise ValueError(
                "this is not the function that the model was trained with: its code, or a constant "
                "or helper that it uses, has changed. Restore it from the study in the run's "
                "report, or train again."
            )
        return given | {"code": code}

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.called

    @property
    def tables(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(
            name for name in inspect.signature(self.function).parameters if name in _COLUMNS
        )

    def optional_columns(self) -> set[str]:
        """A form asks for these times, and a saved model keeps the SQL that derives them."""
        return set(_TIMES[1:]) if "case" in inspect.signature(self.function).parameters else set()

    def settled(self, predictors: Iterable[str], samples: Iterable[Known]) -> Self:
        """With its columns fixed, by what it returns for the first sample that gives anything."""
        own, keys = self._with(predictors=tuple(predictors)), set(self.returns)
        for known in () if keys else samples:
            for call in own._calls(known):
                # The cohort may leave this row out. If not, `compute` reports its error.
                with suppress(InputError):
                    keys.update(own._answer(call))
            if keys:
                break
        return own._with(returns=self.returns or tuple(sorted(keys)) or (_ONLY_NUMBER,))

    def _with(self, **settings: Any) -> Self:
        """A copy, without checking the function again."""
        return self.model_construct(
            **{n: getattr(self, n) for n in type(self).model_fields} | settings
        )

    def features(self) -> list[Feature]:
        label = self.label or self.called.replace("_", " ").capitalize()
        return [
            Feature(
                f"{self.called}_{key}" if key else self.called,
                f"{label}, {key.replace('_', ' ')}" if key else label,
                self.unit,
                next(iter(self.tables), "cases"),
            )
            for key in self.returns or [_ONLY_NUMBER]
        ]

    def compute(self, known: Known) -> pl.DataFrame:
        matrix = np.full((len(self.returns), known.rows.height), np.nan)
        for row, call in enumerate(self._calls(known)):
            answer = self._answer(call)
            if new := answer.keys() - set(self.returns):
                raise InputError(
                    f"features: `{self.called}` returned {sorted(key or 'a number' for key in new)}"
                    f" for case '{call[0]}', which it had not for others. Return the same keys "
                    "for every case, or list them all under `returns`."
                )
            matrix[:, row] = [answer.get(key, np.nan) for key in self.returns]
        matrix[np.isinf(matrix)] = np.nan
        return self.frame(matrix)

    def _calls(self, known: Known) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each row's case, and its arguments."""
        arguments = inspect.signature(self.function).parameters
        given = {
            table: _each_rows(known, table, _wants_polars(arguments[table].annotation))
            for table in self.tables
        }
        if "case" in arguments:
            names = dict.fromkeys([*_TIMES, *self.predictors])
            own = known.rows[:, [name for name in names if name in known.rows]]
            given["case"] = (names | row for row in own.iter_rows(named=True))
        for case in known.rows["case_id"]:
            yield case, {name: next(each) for name, each in given.items()}

    def _answer(self, call: tuple[str, dict[str, Any]]) -> dict[str, float]:
        try:
            answer = self.function(**call[1])
            if not isinstance(answer, dict):
                return {} if answer is None else {_ONLY_NUMBER: _number(answer)}
            return {str(key): _number(value) for key, value in answer.items()}
        except Exception as error:
            raise InputError(
                f"features: `{self.called}` failed for case '{call[0]}' ({type(error).__name__}: "
                f"{error}). It must return a number, None, or a dict of those, also when a table "
                "is empty or a value is missing. `case` holds only the study's `predictors` and "
                f"{', '.join(_TIMES)}."
            ) from error


def _number(value: Any) -> float:
    if isinstance(value, str):
        raise TypeError("it returned text")
    return np.nan if value is None or type(value).__name__ == "NAType" else float(value)


def _wants_polars(annotation: Any) -> bool:
    return annotation in (pl.DataFrame, "pl.DataFrame", "polars.DataFrame")


def _each_rows(known: Known, table: str, as_polars: bool) -> Iterator[Any]:
    """Each prediction's rows of a table, oldest first."""
    columns = _COLUMNS[table]
    long = known.long(table).sort("row", columns[0], maintain_order=True)
    edges = np.searchsorted(long["row"].to_numpy(), np.arange(known.rows.height + 1)).tolist()
    # A category would list other patients' names, and those still to come.
    long = long[:, columns].with_columns(pl.selectors.categorical().cast(pl.String))
    whole: Any = long if as_polars else long.to_pandas()
    for row in range(known.rows.height):
        part = whole[edges[row] : edges[row + 1]]
        yield part if as_polars else part.reset_index(drop=True)


def source_of(function: Callable[..., Any]) -> str:
    """For the report, with its helpers. Of its constants only numbers show: text may be private."""
    return "\n".join(
        (_source(value) or name) if inspect.isfunction(value) else f"{name} = {value}"
        for name, value in _used_by(function, set())
        if inspect.isfunction(value) or isinstance(value, int | float)
    )


def _fingerprint(function: Callable[..., Any]) -> str:
    """Comments and layout do not count."""

    def essence(each: Any) -> str:
        with suppress(SyntaxError):
            if each.__name__ != "<lambda>" and (source := _source(each)):
                return ast.unparse(ast.parse(source))
        # Typed at a prompt, it has no source; its steps are those of this version of Python.
        steps = [(step.opname, _plain(step.argval)) for step in _steps(each.__code__)]
        return repr(steps)

    pieces = [
        essence(value) if inspect.isfunction(value) else f"{name} = {_plain(value)}"
        for name, value in _used_by(function, set())
    ]
    return hashlib.sha256("\n".join(pieces).encode()).hexdigest()[:16]


def _used_by(function: Any, seen: set[Any]) -> Iterator[tuple[str, Any]]:
    """The plain constants and the helpers of its own module that it uses, and then itself."""
    seen.add(function := inspect.unwrap(function))
    used = {step.argval for step in _steps(function.__code__) if step.opname == "LOAD_GLOBAL"}
    values = {name: value for name, value in function.__globals__.items() if name in used}
    values |= inspect.getclosurevars(function).nonlocals
    for name, argument in inspect.signature(function).parameters.items():
        values[f"# {name} by default"] = argument.default
    for name, value in sorted(values.items()):
        if inspect.isfunction(value):
            if value.__module__ == function.__module__ and inspect.unwrap(value) not in seen:
                yield from _used_by(value, seen)
        elif _plain(value):
            yield name, value
    yield function.__name__, function


def _plain(value: Any) -> str:
    """A constant in a spelling that every process shares; empty for anything else."""
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(_plain, value))) + "}"
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, timedelta | float):
        return str(value)
    with suppress(ValueError, SyntaxError):
        if isinstance(value, int | str | tuple | list | dict):
            ast.literal_eval(text := repr(value))
            return text
    return ""


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from _steps(step.argval) if isinstance(step.argval, CodeType) else [step]


def _source(function: Any) -> str:
    try:
        return textwrap.dedent(inspect.getsource(function))
    except OSError:
        return ""
