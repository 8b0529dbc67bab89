"""Pairs of diagnosis codes that go with an outcome (JMIR Form Res 2024;8:e54097).

Pairs are ranked by the log-likelihood ratio of their two-by-two table, G² = 2 Σ O ln(O / E). It
has no sign, so pairs that go with a lower risk rank too.
"""

from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from periop.core.disclosure import SMALLEST_SHOWN_COUNT, is_small
from periop.core.errors import InputError
from periop.core.exhibits import Exhibit
from periop.extract.parsing.codes import ICD
from periop.features.base import YES_NO, Feature, State, Step
from periop.task.arrays import floats, positions
from periop.task.cut import Known

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_TIERS = 5


class ComorbidityPairs(Step):
    """Each outcome's `top` pairs. Which diagnoses are known is set under `lookback`."""

    name: ClassVar[str] = "comorbidity_pairs"
    tables: ClassVar[tuple[str, ...]] = ("diagnoses",)

    top: Annotated[int, Field(ge=1, le=1000)] = 60
    fewest_patients: Annotated[int, Field(ge=SMALLEST_SHOWN_COUNT)] = 10
    characters: Annotated[int, Field(ge=3)] | None = None  # 3 pairs whole categories

    def collect(self, known: Known) -> pl.DataFrame:
        # Codes of a named system pair as well as ICD's do. Those that fit no system do not.
        named = ~pl.col("system").is_in(ICD).fill_null(True)
        codes = known.long("diagnoses").filter(pl.col("icd").is_not_null() | named)
        code, system = codes["code"].cast(pl.String), codes["system"].cast(pl.String)
        # ICD-9's E codes and ICD-10's V codes, both accidents, look like the other's diseases.
        accident = (system + ":" + code.str.head(1)).is_in(["icd9:E", "icd10:V"]).fill_null(False)
        if self.characters:
            # The first digits of a SNOMED code mean nothing.
            code = code.zip_with(system.eq_missing("snomed"), code.str.head(self.characters))
        columns = {
            "prediction_id": known.rows["prediction_id"].gather(codes["row"]),
            "code": (system + ":" + code).zip_with(accident, code),
        }
        return pl.DataFrame(columns).drop_nulls()

    def fit(self, collected: pl.DataFrame, training: pl.DataFrame, seed: int) -> State:
        codes = collected["code"].unique().sort()
        cases = _incidence(collected, training["prediction_id"], codes)
        coded = np.bincount(cases.indices, minlength=training.height) > 0
        patients = training["patient_id"].rank("dense").to_numpy()
        ranked = {}
        for label in training.drop("prediction_id", "patient_id"):
            values = floats(label)
            used = np.flatnonzero(coded & ~np.isnan(values))
            pairs = self._ranked(cases[used], values[used] == 1, patients[used], codes)
            ranked[label.name] = {"cases": len(used), "pairs": pairs}
        if not any(each["pairs"] for each in ranked.values()):
            raise InputError(
                f"features: comorbidity_pairs: {coded.sum():,} of {training.height:,} training "
                "cases have a diagnosis known at the moment, and no pair of codes is shared by "
                f"{self.fewest_patients} patients. A stay's own and undated codes are not known "
                "then: see `lookback`. Or pair categories, with `characters: 3`."
            )
        return ranked

    def _ranked(
        self, cases: "csc_array", event: np.ndarray, patients: np.ndarray, codes: pl.Series
    ) -> list[dict[str, Any]]:
        from scipy.sparse import triu

        together = triu(cases.T @ cases, 1, "coo")
        common = together.data >= self.fewest_patients
        if not common.any():
            return []
        a, b, count = together.row[common], together.col[common], together.data[common]
        with_event = cases[np.flatnonzero(event)]
        events = (with_event.T @ with_event).tocsr()[a, b]
        cells = np.array([events, count - events], np.int64)
        cells = np.array([cells, np.array([[event.sum()], [(~event).sum()]]) - cells])
        ratio = log_likelihood_ratio(cells)
        cases.sort_indices()

        def is_shared(pair: int) -> bool:
            rows = (
                cases.indices[cases.indptr[c] : cases.indptr[c + 1]] for c in (a[pair], b[pair])
            )
            both = np.intersect1d(*rows, assume_unique=True)  # type: ignore[call-overload]
            return len(np.unique(patients[both])) >= self.fewest_patients

        order = np.lexsort((b, a, -ratio.round(9)))
        return [
            _record([codes[int(a[pair])], codes[int(b[pair])]], ratio[pair], cells[:, :, pair])
            for pair in islice(filter(is_shared, order), self.top)
        ]

    def apply(self, state: State, collected: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
        pairs = _chosen(state)
        codes, place = np.unique(pairs, return_inverse=True)
        # The spare last code is all the others, and the spare last row all other cases.
        has = np.zeros((len(codes) + 1, len(ids) + 1), bool)
        row = positions(collected["prediction_id"], ids)
        has[positions(collected["code"], codes.tolist()), row] = 1
        both = np.asarray(has[place.reshape(-1, 2), :-1].all(axis=1), np.float32)
        both[:, ~has[:, :-1].any(axis=0)] = np.nan
        names = [feature.name for feature in self.features(state)]
        return pl.DataFrame(dict(zip(names, both, strict=True)), nan_to_null=True)

    def features(self, state: State) -> list[Feature]:
        return [
            Feature(f"pair_{a}_{b}", f"Diagnoses {a} and {b}", YES_NO, self.name)
            for a, b in _chosen(state)
        ]

    def exhibits(
        self, state: State, collected: pl.DataFrame, rows: pl.DataFrame, labels: pl.DataFrame
    ) -> list[Exhibit]:
        return [_tiers(outcome, **found) for outcome, found in state.items() if found["pairs"]]


def log_likelihood_ratio(cells: np.ndarray) -> np.ndarray:
    """G² of tables shaped (2, 2, ...)."""
    from scipy.special import rel_entr

    expected = cells.sum(axis=1, keepdims=True) * cells.sum(axis=0) / cells.sum(axis=(0, 1))
    return 2 * rel_entr(cells, expected).sum(axis=(0, 1))


def _incidence(collected: pl.DataFrame, ids: pl.Series, codes: pl.Series) -> "csc_array":
    """(cases, codes): 1 where the case has the code, however often."""
    from scipy.sparse import csc_array

    case, code = (positions(collected["prediction_id"], ids), positions(collected["code"], codes))
    entries = np.ones((case >= 0).sum(), bool), (case[case >= 0], code[case >= 0])
    return csc_array(entries, shape=(len(ids), len(codes))).astype(np.int32)


def _record(codes: list[str], ratio: float, cells: np.ndarray) -> dict[str, Any]:
    """`cells`: with the pair and without, by with the outcome and without."""
    (events, others), (other_events, rest) = cells.tolist()
    hidden = any(map(is_small, cells.ravel()))
    return {
        "codes": codes,
        # With its decimals, the ratio would give the hidden counts away.
        "ratio": float(round(ratio, 0 if hidden else 2)),
        "direction": int(np.sign(events * rest - others * other_events)),
        "events": None if hidden else events,
        "others": None if hidden else others,
    }


def _chosen(state: State) -> list[tuple[str, str]]:
    pairs = (tuple(pair["codes"]) for found in state.values() for pair in found["pairs"])
    return list(dict.fromkeys(pairs))


def _tiers(outcome: str, cases: int, pairs: list[dict[str, Any]]) -> Exhibit:
    table = pl.DataFrame(
        {
            "Tier": [
                str(1 + rank * _TIERS // max(len(pairs), _TIERS)) for rank in range(len(pairs))
            ],
            "Codes": [" + ".join(pair["codes"]) for pair in pairs],
            "Risk": [("same", "higher", "lower")[pair["direction"]] for pair in pairs],
            "Log-likelihood ratio": [pair["ratio"] for pair in pairs],
            "Cases with the outcome": pl.Series([pair["events"] for pair in pairs], dtype=pl.Int64),
            "Cases without": pl.Series([pair["others"] for pair in pairs], dtype=pl.Int64),
        }
    )
    caption = (
        f"The saved model's pairs, strongest first, in {_TIERS} tiers of equal size, from "
        f"{cases:,} training cases with a known diagnosis. Counts are of the cases that have the "
        "pair; both are hidden where they would reveal a count under 5. A pair can rank on the "
        "strength of one of its codes, and among many pairs some rank by chance."
    )
    return Exhibit(f"{outcome}_comorbidity_pairs", f"Comorbidity pairs: {outcome}", caption, table)
