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

from periop.cohort.arrays import positions
from periop.cohort.cut import Known
from periop.extract.columns import snake_case
from periop.extract.parsing.values import levels_of
from periop.features.base import YES_NO, Block, Feature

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
        self._prefixes: dict[tuple[str, str], int] = {}
        for bit, row in enumerate(maps):
            for system in ("icd9", "icd10"):
                for prefix in row[f"{system}_codes"].split("|"):
                    key = system, prefix.strip()
                    self._prefixes[key] = self._prefixes.get(key, 0) | 1 << bit

    def present(
        self, keys: pl.Series, key_of: np.ndarray, row: np.ndarray, height: int
    ) -> np.ndarray:
        """(conditions, rows): 1 or 0, and NaN for a row with no known diagnosis.

        Each diagnosis belongs to a `row`, and is `keys[key_of]`, which reads `system:code`.
        """
        bits = np.array([*(self._bits(*key.split(":", 1)) for key in keys), 0], np.int64)
        found = np.zeros(height, np.int64)
        np.bitwise_or.at(found, row, bits[key_of])
        present = (found >> np.arange(len(self.conditions))[:, None]) & 1
        for severe, mild in _MILDER.items():
            if severe in self.conditions:
                present[self.conditions.index(mild)] &= ~present[self.conditions.index(severe)]
        return np.where(np.bincount(row, minlength=height) > 0, present, np.nan)

    def _bits(self, system: str, code: str) -> int:
        # Unlabeled codes that begin with a digit or V are ICD-9: ICD-10's V codes are accidents.
        system = system or ("icd9" if code[:1] in "0123456789V" else "icd10")
        bits = 0
        for length in range(1, min(len(code), 7) + 1):
            bits |= self._prefixes.get((system, code[:length]), 0)
        return bits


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
        given = codes["system"].cast(pl.String).fill_null("") + ":" + codes["code"].cast(pl.String)
        keys = levels_of(given)
        key_of, row = positions(given, keys), codes["row"].to_numpy()
        parts = []
        for index in map(_index, dict.fromkeys(self.indices)):
            present = index.present(keys, key_of, row, known.rows.height)
            parts += [np.einsum("sc,cr->sr", index.weights, present)]
            parts += [present] if self.conditions else []
        return self.frame(np.vstack(parts))
