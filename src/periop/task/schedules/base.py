"""When predictions are made. Whatever depends on that asks the schedule, and never which it is.

A schedule gives rows, one for each prediction, with four keys:

- `prediction_id` names the row, and no other row has it. Joins, pivots and fitted steps use it.
- `case_id` names what the prediction is about, and is what outputs show. It repeats where a case
  has several moments, so it must not serve as a key.
- `patient_id` says whose it is, and `predicted_at` is its moment.
"""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import polars as pl

from periop.core.options import Options
from periop.extract.records import Records

if TYPE_CHECKING:
    from periop.extract.reading import Extract
    from periop.task.cohort import CohortOptions

KEYS = ("prediction_id", "case_id", "patient_id", "predicted_at")


class Schedule(Options):
    """When a study predicts. It is `study.schedule`, `plan.schedule` and `known.schedule`.

    A new kind needs `rows` and `in_words`, and its place in `registry.KINDS`. Its fields are its
    settings under `predict_at`, and `str` gives it as a study writes it. If it says that it has
    `several_moments`, a run weights them, replays their alarms and chooses thresholds by replay.

    Attributes:
        noun: What one `case_id` is called in a sentence. An `s` makes the plural.
        tables: The tables that its rows are made from, which must be there to predict.
        own_columns: The columns that it gives each row even if there is no table of cases.
        own_dates: Those of `own_columns` that hold dates.
        case_column: The column of its rows that names the case in `vitals`, `drugs` and the like.
        follows_results: Each new laboratory result brings a new prediction. A feed of results can
            then be scored live, and its alerts may have changed what happened to the patients.
        by_day: A prediction sums up the results of its calendar day so far.
        default_features: Those of a study that names none; None is every general block.
        default_comparators: Those of a study that names none, each where the data allows it.
        interim_in_words: Its `interim_rows`, to complete "Models also learned from ...".
        counted_in_words: Its `rows`, to complete "Every other result counts ...".
    """

    noun: ClassVar[str] = "case"
    tables: ClassVar[frozenset[str]] = frozenset({"cases"})
    own_columns: ClassVar[frozenset[str]] = frozenset()
    own_dates: ClassVar[tuple[str, ...]] = ()
    case_column: ClassVar[str] = "case_id"
    follows_results: ClassVar[bool] = False
    by_day: ClassVar[bool] = False
    default_features: ClassVar[tuple[Any, ...] | None] = None
    default_comparators: ClassVar[tuple[str, ...]] = ()
    interim_in_words: ClassVar[str] = ""
    counted_in_words: ClassVar[str] = "each moment once"

    @abstractmethod
    def rows(self, records: Records) -> pl.DataFrame:
        """The predictions that tables show and metrics count.

        Args:
            records: The tables of some whole patients.

        Returns:
            The columns of `KEYS`, then `own_columns` and the columns of cases.
        """

    @abstractmethod
    def in_words(self) -> str:
        """Its moments, to complete "Predictions were made at ..."."""

    def every_moment(self, records: Records) -> pl.DataFrame:
        """As `rows`, but with a row for every moment at which a live system would score.

        Args:
            records: The tables of some whole patients.
        """
        return self.rows(records)

    def interim_rows(self, records: Records, rows: pl.DataFrame) -> pl.DataFrame | None:
        """Further moments of the same cases, which teach a model and are replayed but not counted.

        Args:
            records: The tables of some whole patients.
            rows: Those of `rows(records)` that are in the cohort.

        Returns:
            Rows with the same columns, or None if this kind of schedule has none.
        """
        return None

    def weights(self, rows: pl.DataFrame) -> pl.Series:
        """What each row counts for in a fit. A case's moments share 1, or long cases would rule.

        Args:
            rows: All the rows of some cases, interim ones included.
        """
        return rows.select(weight=1 / pl.len().over("case_id")).to_series()

    def days(self, rows: pl.DataFrame) -> pl.Series:
        """The date of each of `rows`, for rates such as calls a day."""
        return rows["predicted_at"].dt.date()

    def requirements(self, timed: bool) -> dict[str, pl.Expr]:
        """What a row must meet to be predicted for, by the label of those who do not.

        Args:
            timed: Whether the features need each row's moment.
        """
        return {"No time to predict at": pl.col("predicted_at").is_not_null()} if timed else {}

    def eligible(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those of `rows` that can be scored. One that lacks its moment stays, to be refused."""
        conditions = self.requirements(timed=False).values()
        return rows.filter(*conditions) if conditions else rows

    def usable(self, records: Records) -> Records:
        """`records` without the entries that this schedule keeps from every feature."""
        return records

    def resolve(self, extract: "Extract") -> Self:
        """Fix what `extract` decides, so that every shard and later prediction does the same."""
        return self

    def with_cohort(self, cohort: "CohortOptions") -> "Schedule":
        """The schedule with those of its settings that a study writes under `cohort`."""
        return self

    @property
    def per_case(self) -> bool:
        """Whether each `case_id` is a row of the table of cases, which a caller must then send."""
        return "cases" in self.tables

    @property
    def several_moments(self) -> bool:
        """Whether a case is predicted for more than once, so that its alarms can be replayed."""
        return False

    @property
    def time_columns(self) -> tuple[str, ...]:
        """The columns of cases that its moments are timed from."""
        return ()

    @property
    def before_start(self) -> bool:
        """Whether no moment comes after the start of its case, so that it may be only planned."""
        return False

    @property
    def before_end(self) -> bool:
        """Whether it has a moment by which no operation can have ended."""
        return False

    @classmethod
    def from_entry(cls, given: Any) -> Self:
        """Read `given`, the value of `predict_at` or what `entry` gave."""
        return cls.model_validate(given)

    def entry(self) -> Any:
        """What a saved model keeps of it, as JSON."""
        return self.model_dump(mode="json", by_alias=True)

    def __str__(self) -> str:
        return "{" + ", ".join(f"{key}: {value}" for key, value in self.entry().items()) + "}"
