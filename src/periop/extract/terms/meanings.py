"""What each of periop's columns means. The files in columns/ hold it, one for each table."""

from fractions import Fraction
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import yaml

# A "measure" is a number whose name, such as weight, may also mean something else in a file.
Kind = Literal[
    "identifier", "name", "code", "text", "number", "measure", "boolean", "time", "sex", "asa"
]


class Meaning(NamedTuple):
    """One column of one table.

    Attributes:
        kind: How its values are read.
        label: What it holds, in a clinician's words.
        required: Whether its table needs it.
        synonyms: Other headers that mean it, where no column has its own name.
        unit: For a number, the unit that it is converted to.
        convert: The factor from each other unit.
        range: The lowest and highest plausible values.
    """

    kind: Kind
    label: str
    required: bool = False
    synonyms: tuple[str, ...] = ()
    unit: str | None = None
    convert: dict[str, float] = {}  # noqa: RUF012
    range: tuple[float, float] | None = None

    @property
    def factors(self) -> dict[str, float]:
        """From each unit that it can be given in, its own first."""
        return {str(self.unit): 1.0, **self.convert}


@cache
def data_file(name: str) -> Any:
    """One of the YAML files of this package. It is read once, so callers must not change it."""
    return yaml.load((files(__package__) / f"{name}.yaml").read_bytes(), yaml.CSafeLoader)


@cache
def meanings(table: str) -> dict[str, Meaning]:
    """The table's own columns, its key first."""
    found = {}
    for name, entry in data_file(f"columns/{table}").items():
        convert = {unit: ratio(text) for unit, text in entry.get("convert", {}).items()}
        found[name] = Meaning(**entry | {"convert": convert})
    return found


def ratio(written: object) -> float:
    """`0.1` or `1/88.4` as a number."""
    top, _, low = str(written).partition("/")
    return float(Fraction(float(top)) / Fraction(float(low or 1)))
