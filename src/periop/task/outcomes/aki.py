"""Acute kidney injury after surgery, by creatinine and dialysis. Urine output is not used."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Literal, Self

import polars as pl
from pydantic import Field, model_validator

from periop.core.errors import InputError, suggestion
from periop.core.options import Duration, format_duration
from periop.extract.records import TIME, Records
from periop.task.outcomes.base import AS_LIST, Outcome, column_of, require_columns, require_table
from periop.task.outcomes.code_sets import CodeSet, diagnoses_of
from periop.task.outcomes.event_dates import earliest
from periop.task.outcomes.kidney_baseline import BASELINE_IN_WORDS, Baseline, baselines
from periop.task.outcomes.kidney_stages import (
    MICROMOLES_PER_MG_DL,
    akin_stage,
    at_least,
    kdigo_level,
    kdigo_stage,
)
from periop.task.outcomes.timeline import MOMENT, events, latest_meaning, timeline, with_schema
from periop.task.outcomes.window import (
    DIED,
    NOT_DISCHARGED,
    Unknown,
    died_by,
    died_in_stay,
    fixed_window,
    outside_window,
)

if TYPE_CHECKING:
    from periop.extract.reading import Extract

_TWO_DAYS, _WEEK = timedelta(hours=48), timedelta(days=7)
_END_STAGE = CodeSet(icd10=("N18.6", "Z99.2"), icd9=("585.6", "V45.11"))
_PLAUSIBLE_MG_DL = (0.1, 60.0)
_NO_BASELINE = "no baseline creatinine"
_NONE_AFTER = "no creatinine afterward"
_LAB_COLUMNS = {
    "patient_id": pl.String,
    "time": TIME,
    "known_at": TIME,
    "value": pl.Float64,
    "given_unit": pl.String,
    "location": pl.String,
}


class AkiOutcome(Outcome):
    kind: Literal["aki"] = "aki"
    rule: Literal["kdigo", "akin", "multitask"] = "kdigo"
    minimum_stage: int = Field(1, ge=1, le=3)
    no_creatinine_after: Literal["unknown", "negative"] = "unknown"

    within: Duration | None = None  # by default 7 days, 48 hours for AKIN, the stay for multitask
    baseline: Annotated[tuple[Baseline, ...], AS_LIST, Field(min_length=1)] = ("latest",)
    lookback: Duration = timedelta(days=180)
    rolling: bool = False
    height: str | None = None  # a column in cm, which turns on KDIGO's eGFR rule for children

    before: str | None = None  # columns of a flat file, in place of the labs table
    after: Annotated[tuple[str, ...], AS_LIST] = ()
    unit: Literal["mg/dL", "umol/L", "µmol/L"] = "mg/dL"

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        changed = self.model_dump(exclude_defaults=True).keys()
        if bool(self.before) != bool(self.after):
            raise ValueError("give both `before` and `after`, or neither")
        if self.before and (timed := changed & {"within", "baseline", "lookback", "rolling"}):
            raise ValueError(f"`{min(timed)}` needs timed results, not `before` and `after`")
        if "unit" in changed and not self.before:
            raise ValueError("`unit` is that of `before` and `after`; labs carry their own")
        if self.height and self.rule != "kdigo":
            raise ValueError("only KDIGO has a rule for children: remove `height`")
        return self

    @property
    def _window(self) -> timedelta | None:
        return self.within or {"kdigo": _WEEK, "akin": _TWO_DAYS, "multitask": None}[self.rule]

    def columns(self) -> set[str]:
        """The baseline is known beforehand, and stays a fair predictor."""
        return set(self.after)

    def reads(self) -> set[str]:
        return {"labs", "events", "patients"}

    def definition(self) -> str:
        stages = "KDIGO" if self.rule == "kdigo" else "AKIN"
        grade = f"stage {self.minimum_stage} or worse" if self.minimum_stage > 1 else "any stage"
        rise = f"a rise of 0.3 mg/dL ({26.5 if self.rule == 'kdigo' else 26.4} µmol/L)"
        parts = [f"Acute kidney injury, {stages} {grade}, without urine output."]
        if self.before:
            parts.append(
                f"From '{self.before}' to the highest of {', '.join(map(repr, self.after))}, in "
                f"{self.unit}: {rise}, or 1.5 times. The columns have no times, so none is checked."
            )
        else:
            lookback = format_duration(self.lookback)
            ways = [BASELINE_IN_WORDS[way].format(lookback=lookback) for way in self.baseline]
            until = f"within {format_duration(self._window)}" if self._window else "by discharge"
            parts += [
                f"The baseline is {', or else '.join(ways)}.",
                f"After the anesthetic ends and {until}: {rise} over it"
                f"{' in the first 48 hours' * (self.rule == 'kdigo')}, or 1.5 times it"
                f"{', or new dialysis' * (self.rule != 'multitask')}.",
                "Each result is also compared with the lowest of the 48 hours"
                f"{' and of the 7 days' * (self.rule == 'kdigo')} before it." * self.rolling,
                "Unknown with earlier dialysis or end-stage kidney disease, or with kidney injury "
                "by the moment.",
            ]
        parts += [
            "From age 1 to 17, a fall in eGFR to under 35 makes it stage 3." * bool(self.height),
            "Unknown without a baseline.",
            f"With no later creatinine it is {self.no_creatinine_after}.",
        ]
        return " ".join(filter(None, parts))

    def prepare(self, extract: "Extract") -> Self:
        needed = [self.height, "age"] if self.height else []
        if self.before:
            require_columns(extract.cases, needed, "AKI")
            for column in (self.before, *self.after):
                self._check_unit(column_of(extract.cases, column, "AKI"))
            return self
        needed += ["age", "sex"] * ("estimated" in self.baseline)
        needed += ["admitted"] * ("admission_lowest" in self.baseline)
        require_columns(extract.cases, needed + ["discharged"] * (not self._window), "AKI")
        require_table(extract, "labs", "AKI without `before` and `after` columns")
        if "creatinine" not in (tests := extract.names("labs")):
            raise InputError(
                "AKI needs creatinine, and no test in labs is recognized as that. Map its name "
                f"under `terminology`. {suggestion('creatinine', tests)}"
            )
        return self

    def label(self, rows: pl.DataFrame, records: Records) -> pl.DataFrame:
        body = with_schema(
            rows.with_columns(height=column_of(rows, self.height, "AKI") if self.height else None),
            {"age": pl.Float64, "sex": pl.String, "height": pl.Float64},
        )
        cases = timeline(rows, records).hstack(body)
        unknown: list[Unknown] = []
        if self.before:
            cases = self._from_columns(cases, rows)
            closes, died = pl.col("stay_ends"), died_in_stay()
            onset, happened = pl.lit(None, TIME), pl.col("stage") >= self.minimum_stage
        else:
            if cases["is_case"].any():
                require_columns(records.cases, ["start", "end"], "AKI")
            cases, unknown = self._from_labs(cases, records)
            closes, onset, happened = pl.col("closes"), pl.col("onset"), pl.lit(False)
            died = died_by(closes) if self._window else died_in_stay()
        unmeasured = pl.col("stage").is_null()
        unknown += [
            (_NO_BASELINE, pl.col("baseline").is_null()),
            (DIED, unmeasured & died),
            (_NONE_AFTER, unmeasured & (self.no_creatinine_after == "unknown")),
        ]
        labels = fixed_window(
            cases, closes, unknown, event_at=onset, happened=happened, died_first=died
        )
        stage = pl.when(pl.col("label").is_not_null()).then(cases["stage"].fill_null(0))
        return labels.with_columns(stage=stage.cast(pl.Int8))

    @property
    def _per_mg_dl(self) -> float:
        return 1.0 if self.unit == "mg/dL" else MICROMOLES_PER_MG_DL

    def _check_unit(self, values: pl.Series) -> None:
        if values.is_null().all():
            return
        if not values.dtype.is_numeric():
            raise InputError(f"AKI needs numbers in the column '{values.name}' of cases.")
        median = float(values.cast(pl.Float64).quantile(0.5) or 0)
        if (median > 15) == (self.unit == "mg/dL"):
            other = "umol/L" if self.unit == "mg/dL" else "mg/dL"
            raise InputError(
                f"The median of '{values.name}' is {median:g}, which is not a creatinine in "
                f"{self.unit}. If it is in {other}, give the outcome `unit: {other}`."
            )

    def _from_columns(self, cases: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        def creatinine(column: str) -> pl.Expr:
            value = pl.lit(column_of(rows, column, "AKI")).cast(pl.Float64) / self._per_mg_dl
            return pl.when(value.is_between(*_PLAUSIBLE_MG_DL)).then(value)

        cases = cases.with_columns(
            baseline=creatinine(str(self.before)),
            value=pl.max_horizontal(map(creatinine, self.after)),
            molar=self.unit != "mg/dL",
        ).with_columns(recent=pl.col("baseline"), lowest=pl.col("baseline"))
        return self._staged(cases).with_columns(
            stage=pl.when(pl.col("value").is_not_null()).then("stage")
        )

    def _from_labs(
        self, cases: pl.DataFrame, records: Records
    ) -> tuple[pl.DataFrame, list[Unknown]]:
        time, start, end = pl.col("time"), pl.col("start"), pl.col("end")
        # An operation with only a date may have ended at any time that day.
        ended = pl.when(start == end).then(latest_meaning(end, records.timezone)).otherwise(end)
        cases = cases.with_columns(  # without an anesthetic, the clock starts at the moment
            start=pl.when("is_case").then(start).otherwise(MOMENT),
            end=pl.when("is_case").then(ended).otherwise(MOMENT),
        ).with_columns(closes=end + self._window if self._window else pl.col("stay_ends"))
        results = cases.select("row", "patient_id", "start", "end", "admitted", "closes").join(
            self._creatinine(records), on="patient_id"
        )
        cases = baselines(cases, results, self.baseline, self.lookback)
        in_window = (time > end) & (time <= pl.col("closes"))
        facts = cases.select("row", MOMENT, "baseline", "baseline_molar", "age", "height")
        later = results.filter(in_window).join(facts, on="row").sort("row", "time", "value")
        staged = self._staged(self._with_references(later)).select("row", "time", MOMENT, "stage")

        # Dialysis dated on the day of surgery may have come before it.
        sessions = events(records, "dialysis").with_columns(time=earliest(time, records.timezone))
        dialysis = cases.select("row", "patient_id", MOMENT, "end", "closes").join(
            sessions, on="patient_id"
        )
        if self.rule != "multitask":
            started = dialysis.filter(in_window).select("row", "time", MOMENT, stage=3)
            staged = pl.concat([staged, started])
        worst = (
            staged.with_columns(
                stage=pl.when(time > MOMENT).then("stage"),
                stage_so_far=pl.when(time <= MOMENT).then("stage"),
            )
            .group_by("row")
            .agg(
                pl.col("stage", "stage_so_far").max(),
                onset=pl.when(pl.col("stage") >= self.minimum_stage).then(time).min(),
            )
        )
        on_dialysis = dialysis.filter(time <= end)["row"]
        unknown = [
            ("no start or end time", start.is_null() | end.is_null()),
            (NOT_DISCHARGED, pl.col("closes").is_null()),
            *outside_window(pl.col("closes")),
            ("dialysis beforehand", pl.col("row").is_in(on_dialysis.implode())),
            ("end-stage kidney disease", pl.col("row").is_in(_end_stage(cases, records).implode())),
            ("kidney injury by the moment", pl.col("stage_so_far") >= self.minimum_stage),
        ]
        return cases.join(worst, on="row", how="left", maintain_order="left"), unknown

    def _creatinine(self, records: Records) -> pl.DataFrame:
        labs = None if records.labs is None else records.labs.filter(pl.col("test") == "creatinine")
        results = (
            with_schema(labs, _LAB_COLUMNS)
            .drop_nulls(["time", "value"])
            .with_columns(
                molar=pl.col("given_unit").str.contains("mol").fill_null(False),
                collected_by=pl.min_horizontal(
                    latest_meaning(pl.col("time"), records.timezone), "known_at"
                ),
            )
        )
        if not self.rolling:
            return results
        return results.sort("patient_id", "time").with_columns(
            pl.col("value")
            .rolling_min_by("time", span, closed="left")
            .over("patient_id")
            .alias(name)
            for name, span in (("two_day_low", _TWO_DAYS), ("week_low", _WEEK))
        )

    def _with_references(self, results: pl.DataFrame) -> pl.DataFrame:
        """Add what each result's rise (recent) and ratio (lowest) are measured from."""
        lowest = pl.col("baseline")
        recent: pl.Expr = pl.when(pl.col("time") <= pl.col("end") + _TWO_DAYS).then(lowest)
        if self.rolling:
            recent = pl.min_horizontal(recent, "two_day_low")
            lowest = pl.min_horizontal(
                lowest, "week_low" if self.rule == "kdigo" else "two_day_low"
            )
        molar = pl.col("molar") | pl.col("baseline_molar")
        return results.with_columns(recent=recent, lowest=lowest, molar=molar)

    def _staged(self, results: pl.DataFrame) -> pl.DataFrame:
        """Add the stage of each result. A row's results lie together, in time order."""
        value, lowest, molar = pl.col("value"), pl.col("lowest"), pl.col("molar")
        if self.rule != "kdigo":
            return results.with_columns(stage=akin_stage(value, lowest, molar))
        results = results.with_columns(stage=kdigo_stage(value, pl.col("recent"), lowest, molar))
        injured = pl.when(pl.col("stage") > 0).then("row").forward_fill() == pl.col("row")
        limit = 0.413 * pl.col("height") / 35  # the creatinine at a bedside Schwartz eGFR of 35
        child_failing = (
            pl.col("age").is_between(1, 18, closed="left")
            & at_least(limit, pl.col("baseline"))
            & ~at_least(limit, value)
        )
        severe = injured & (kdigo_level(value) | child_failing)
        return results.with_columns(stage=pl.when(severe).then(3).otherwise("stage"))


def _end_stage(cases: pl.DataFrame, records: Records) -> pl.Series:
    """The rows with end-stage kidney disease coded before the anesthetic, or on admission."""
    codes = diagnoses_of(records)
    stays = with_schema(
        records.cases, {"patient_id": pl.String, "encounter_id": pl.String, "discharged": TIME}
    )
    stays = stays.group_by("patient_id", "encounter_id").agg(coded=pl.col("discharged").max())
    found = cases.select("row", "patient_id", "start", own="encounter_id").join(
        codes.filter(_END_STAGE.matches(codes)).join(
            stays, on=["patient_id", "encounter_id"], how="left"
        ),
        on="patient_id",
    )
    earlier = pl.coalesce("time", "coded") <= pl.col("start")
    own = pl.col("encounter_id") == pl.col("own")
    return found.filter(pl.when(own).then("on_admission").otherwise(earlier))["row"]
