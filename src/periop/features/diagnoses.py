"""Charlson and Elixhauser comorbidities from the diagnoses known at the moment.

Code maps: Quan et al., Med Care 2005. Weights: Charlson 1987, Quan 2011 and van Walraven 2009.
The tables are pycomorb's, read without importing it: its import and each call take longer than a
whole live prediction.
"""

import csv
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from periop.extract.columns import snake_case
from periop.extract.parsing.codes import CATEGORY, code_systems
from periop.extract.parsing.values import levels_of
from periop.features.base import YES_NO, Block, Feature
from periop.task.arrays import positions
from periop.task.cut import Known

_SCORES = {
    "charlson": {
        "charlson": ("Charlson index", "charlson_weights"),
        "charlson_2011": ("Charlson index, 2011 weights", "quan_weights"),
    },
    "elixhauser": {"elixhauser": ("Elixhauser score", "van_walraven_weights")},
}
# The severe form of a condition replaces the mild one.
_MILDER = {
    "Diabetes with chronic complication": "Diabetes without chronic complication",
    "Moderate or severe liver disease": "Mild liver disease",
    "Metastatic solid tumor": "Any malignancy",
    "Diabetes complicated": "Diabetes uncomplicated",
    "Hypertension complicated": "Hypertension uncomplicated",
    "Metastatic cancer": "Solid tumor without metastasis",
}


class _Index:
    """One index: its conditions, the code prefixes of each, and its weights."""

    def __init__(self, name: str) -> None:
        maps = [row for row in _read(f"{name.upper()}_QUAN.csv") if row["category"] != "Age"]
        self.conditions = [row["category"].split(",")[0] for row in maps]
        weights = {row["category"]: row for row in _read(f"{name.upper()}_WEIGHTS.csv")}
        self.weights = np.array(
            [
                [float(weights[c][column]) for c in self.conditions]
                for _, column in _SCORES[name].values()
            ]
        )
        self._prefixes: dict[str, int] = {}
        self._divided: dict[str, int] = {}  # categories of which only some codes are a condition
        for bit, row in enumerate(maps):
            for system in ("icd9", "icd10"):
                for prefix in map(str.strip, row[f"{system}_codes"].split("|")):
                    _set_bit(self._prefixes, f"{system}:{prefix}", bit)
                    if len(prefix) > CATEGORY:
                        _set_bit(self._divided, f"{system}:{prefix[:CATEGORY]}", bit)
        for key in code_systems()["complete"]:
            self._divided.pop(key, None)

    def present(
        self, keys: pl.Series, key_of: np.ndarray, row: np.ndarray, height: int
    ) -> np.ndarray:
        """(conditions, rows): 1 or 0; NaN with no known ICD code, or one too short to tell.

        Each diagnosis belongs to a `row`, and is `keys[key_of]`, which reads `icd10:I509`.
        """

        def marked(bits: list[int]) -> np.ndarray:
            found = np.zeros(height, np.int64)
            np.bitwise_or.at(found, row, np.array(bits, np.int64)[key_of])
            return (found >> np.arange(len(self.conditions))[:, None]) & 1 > 0

        surely = marked([self._bits(key) for key in keys])
        maybe = surely | marked([self._divided.get(key, 0) for key in keys])
        for names in _MILDER.items():
            if names[0] in self.conditions:
                severe, mild = map(self.conditions.index, names)
                surely[mild] &= ~maybe[severe]
                maybe[mild] &= ~surely[severe]
        return np.where(
            (np.bincount(row, minlength=height) > 0) & (surely == maybe), surely, np.nan
        )

    def totals(self, present: np.ndarray) -> np.ndarray:
        """(scores, rows): NaN where a condition that has a weight is."""
        unknown = np.isnan(present)
        totals = np.einsum("sc,cr->sr", self.weights, np.where(unknown, 0, present))
        return np.where((self.weights != 0) @ unknown, np.nan, totals)

    def _bits(self, key: str) -> int:
        bits = 0
        for length in range(key.index(":") + 2, len(key) + 1):
            bits |= self._prefixes.get(key[:length], 0)
        return bits


def _set_bit(bits: dict[str, int], key: str, bit: int) -> None:
    bits[key] = bits.get(key, 0) | 1 << bit


def _read(table: str) -> list[dict[str, str]]:
    package = Path(find_spec("pycomorb").origin).parent  # type: ignore[union-attr, arg-type]
    with (package / "common" / table).open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines))


_index = cache(_Index)


class Diagnoses(Block):
    """The indices carry no age points. Which diagnoses are known is set under `lookback`."""

    name: ClassVar[str] = "diagnoses"
    tables: ClassVar[tuple[str, ...]] = ("diagnoses",)

    indices: tuple[Literal["charlson", "elixhauser"], ...] = ("charlson", "elixhauser")
    conditions: bool = True

    def features(self) -> list[Feature]:
        features = []
        for name in dict.fromkeys(self.indices):
            features += [
                Feature(s, label, "", self.name) for s, (label, _) in _SCORES[name].items()
            ]
            features += [
                Feature(f"{name}_{snake_case(c)}", f"{c} ({name.title()})", YES_NO, self.name)
                for c in (_index(name).conditions if self.conditions else ())
            ]
        return features

    def compute(self, known: Known) -> pl.DataFrame:
        codes = known.long("diagnoses")
        codes = codes.drop_nulls("icd") if codes["icd"].has_nulls() else codes
        keys = levels_of(codes["icd"])
        key_of, row = positions(codes["icd"], keys), codes["row"].to_numpy()
        undecided = np.zeros(known.rows.height, bool)
        parts = []
        for index in map(_index, dict.fromkeys(self.indices)):
            present = index.present(keys, key_of, row, known.rows.height)
            undecided |= np.isnan(present).any(axis=0)
            parts += [index.totals(present)]
            parts += [present] if self.conditions else []
        issue = "too short to tell a comorbidity, so it and its index are missing for a case"
        known.count("diagnoses", "code", issue, "kept", undecided[np.unique(row)].sum())
        return self.frame(np.vstack(parts))
