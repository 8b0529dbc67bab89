"""Complications from the diagnosis codes of the case's own encounter."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

import polars as pl
from pydantic import model_validator

from periop.core.errors import InputError, suggestion
from periop.extract.parsing.code_cells import UNREAD_FLAG
from periop.extract.records import Records
from periop.task.outcomes.base import AS_LIST, Outcome, require_columns, require_table
from periop.task.outcomes.code_sets import Codes, CodeSet, built_in_sets, diagnoses_of
from periop.task.outcomes.timeline import MOMENT, latest_meaning, local_date, start_of_day, timeline
from periop.task.outcomes.window import (
    died_in_stay,
    fixed_window,
    outside_window,
)

if TYPE_CHECKING:
    from periop.extract.reading import Extract

_POA_IN_WORDS = {
    "not_present": "flagged as not present on admission",
    "blank_counts": "whose present-on-admission flag is N or blank",
    "ignore": "whether or not it was present on admission",
}
# One or two codes may all be exempt from the flag. More than that, and it was not recorded.
_MOST_EXEMPT_CODES = 2


class CodedOutcome(Outcome):
    kind: Literal["coded"] = "coded"
    codes: Annotated[tuple[str, ...], AS_LIST] = ()  # names of built-in sets
    icd10: Codes = ()
    icd9: Codes = ()
    poa: Literal["not_present", "blank_counts", "ignore"] = "not_present"

    @model_validator(mode="after")
    def _check_sets(self) -> Self:
        for name in self.codes:
            if name not in built_in_sets():
                raise ValueError(
                    f"there is no built-in code set '{name}'. {suggestion(name, built_in_sets())} "
                    "Name one under `codes`, or list your own codes under `icd10` and `icd9`."
                )
        if not (self.codes or self.icd10 or self.icd9):
            raise ValueError("name a set under `codes`, or list codes under `icd10` and `icd9`")
        return self

    @property
    def code_set(self) -> CodeSet:
        own = CodeSet(icd10=self.icd10, icd9=self.icd9)
        return sum((built_in_sets()[name] for name in self.codes), own)

    def reads(self) -> set[str]:
        return {"diagnoses"}

    def definition(self) -> str:
        codes = self.code_set
        systems = (("ICD-10", codes.icd10), ("ICD-9", codes.icd9))
        lists = "; ".join(f"{name}: {', '.join(listed)}" for name, listed in systems if listed)
        origin = (
            f" The set ({', '.join(self.codes)}) is periop's model-labelled suggestion, not a "
            "published or validated list."
        )
        return (
            f"A diagnosis of the case's own encounter, {_POA_IN_WORDS[self.poa]}, that begins with "
            f"one of these. {lists}.{origin * bool(self.codes)} Unknown where the encounter has no "
            "codes of these systems yet, a code is too short to tell, or the complication is dated "
            "before the moment."
        )

    def prepare(self, extract: "Extract") -> Self:
        require_table(extract, "diagnoses", "A coded outcome")
        if extract.cases is None or "encounter_id" not in extract.cases:
            user = "Without `encounter_id`, a coded outcome"
            require_columns(extract.cases, ["admitted", "discharged"], user)
        if self.poa != "ignore" and not any(
            diagnoses_of(shard.load()[0])["on_admission"].is_not_null().any()
            for shard in extract.shards(["diagnoses"])
        ):
            raise InputError(
                "No row of diagnoses has a present-on-admission flag (`poa`) of Y or N, so "
                "complications cannot be told from old diagnoses. Add the flags to the extract. "
                "For codes that can only be complications, set `poa: ignore` on the outcome."
            )
        return self

    def label(self, rows: pl.DataFrame, records: Records) -> pl.DataFrame:
        cases, zone, time = timeline(rows, records), records.timezone, pl.col("time")
        codes = diagnoses_of(records)
        acquired = {
            "not_present": pl.col("on_admission").eq_missing(False),
            "blank_counts": pl.col("on_admission").eq_missing(False) | pl.col("poa").is_null(),
            "ignore": pl.lit(True),
        }[self.poa]
        listed = self.code_set
        matches = listed.matches(codes)
        codes = codes.with_columns(
            counts=matches & acquired,
            too_short=listed.might_match(codes) & acquired,
            unread_flag=matches & pl.col("poa").eq_missing(UNREAD_FLAG),
            in_system=pl.any_horizontal(
                pl.col("icd").str.starts_with(name) for name in listed.revisions
            ),
        )
        found = (
            _own_codes(cases, codes, zone)
            .with_columns(onset=pl.when("counts").then(time), flagged=pl.col("poa").is_not_null())
            .group_by("row")
            .agg(
                pl.col("counts", "flagged", "too_short", "unread_flag", "in_system").any(),
                pl.col("onset").min(),
                codes=pl.len(),
                dated=time.count(),
                first=time.min(),
                last=time.max(),
            )
        )
        # Many systems date every code alike, or at admission. Such a date is not the onset.
        onset, admission_day = pl.col("onset"), local_date(pl.col("admitted"), zone)
        dated_alike = (pl.col("dated") > 1) & (pl.col("first") == pl.col("last"))
        after_admission = (local_date(onset, zone) > admission_day).fill_null(True)
        early = ~dated_alike & after_admission & (latest_meaning(onset, zone) < MOMENT)
        unflagged = ~pl.col("flagged") & (pl.col("codes") > _MOST_EXEMPT_CODES)
        unknown = [
            *outside_window(pl.col("stay_ends")),
            ("encounter not coded", pl.col("codes").is_null()),
            (
                "encounter has no present-on-admission flags",
                unflagged & (self.poa == "not_present"),
            ),
            ("encounter has no codes of the outcome's system", ~pl.col("in_system")),
            ("a code is too short to tell", pl.col("too_short") & ~pl.col("counts")),
            ("a code's flag cannot be read", pl.col("unread_flag") & ~pl.col("counts")),
            ("complication dated before the moment", early),
        ]
        cases = cases.join(found, on="row", how="left", maintain_order="left")
        # A code's date is seldom its onset, so the event is given no time.
        return fixed_window(
            cases,
            pl.col("stay_ends"),
            unknown,
            happened=pl.col("counts"),
            died_first=died_in_stay(),
        )


def _own_codes(cases: pl.DataFrame, codes: pl.DataFrame, zone: str | None) -> pl.DataFrame:
    """Each row's codes: by encounter, or by date where either side names no encounter."""
    cases = cases.select("row", "patient_id", "encounter_id", "admitted", "stay_ends")
    unnamed, dated = pl.col("encounter_id").is_null(), codes.drop_nulls("time")
    by_date = pl.concat(
        [
            cases.filter(unnamed).join(dated, on="patient_id"),
            cases.filter(~unnamed).join(dated.filter(unnamed), on="patient_id"),
        ]
    ).filter(pl.col("time").is_between(start_of_day(pl.col("admitted"), zone), "stay_ends"))
    by_encounter = cases.join(codes, on=["patient_id", "encounter_id"])
    return pl.concat([by_encounter, by_date.select(by_encounter.columns)])
