"""Clusters of pressure traces by soft-DTW (Zeng et al., Sci Rep 2021).

Clusters are found among a sample of training patients. Only each cluster's averaged trace is kept,
and every case, in training too, belongs to the cluster whose averaged trace is nearest.
"""

from datetime import timedelta
from string import ascii_uppercase
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat, model_validator

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.core.errors import InputError, suggestion
from periop.core.exhibits import Exhibit
from periop.core.options import Duration
from periop.extract.columns import resolve_column
from periop.features import trajectories_summaries
from periop.features.base import Feature, State, Step
from periop.features.bypass import BYPASS, CLAMP, periods
from periop.features.soft_dtw import barycenter
from periop.features.trajectories_clusters import distances, partitions
from periop.features.vitals import ReadsTraces, signals_present
from periop.features.wording import sentence_case, signal_words
from periop.task.arrays import positions, ranges
from periop.task.cut import Known
from periop.task.schedules.base import Schedule

if TYPE_CHECKING:
    from periop.extract.reading import Extract

ClusterCount = Annotated[int, Field(ge=2, le=len(ascii_uppercase))]
_MOST_AVERAGED = 100
_USUALLY_DESCRIBED = ("age", "weight", "sex", "asa", "rachs1", "diagnosis", "procedure")


class Trajectories(ReadsTraces, Step):
    """A trace is the mean of each `every`, from `start` to `end` or the moment, gaps left out."""

    name: ClassVar[str] = "trajectories"

    signal: str = "map"
    every: Annotated[Duration, Field(ge=timedelta(seconds=1))] = timedelta(minutes=5)
    fewest_points: Annotated[int, Field(ge=2)] = 5
    most_points: Annotated[int, Field(ge=10, le=1000)] = 120  # a longer case gets longer steps
    relative: bool = False  # take each trace's own mean off it, so that only its shape counts
    # In the signal's unit squared. At 10, barycenters of MAP grow spikes.
    gamma: PositiveFloat = 100.0
    clusters: ClusterCount | None = None
    most_clusters: ClusterCount = 8
    smallest_cluster: Annotated[int, Field(ge=SMALLEST_SHOWN_COUNT)] = 10
    most_patients: Annotated[int, Field(ge=20, le=10_000)] = 2000
    distances: bool = True
    describe: tuple[str, ...] | None = None  # columns of cases, for the clusters' make-up

    @model_validator(mode="after")
    def _check_points(self) -> Self:
        if self.fewest_points > self.most_points:
            raise ValueError("`fewest_points` must not be above `most_points`")
        return self

    def resolve(self, extract: "Extract", schedule: Schedule) -> Self:
        if self.signal not in (present := signals_present(extract)):
            hint = suggestion(self.signal, present)
            raise InputError(f"features: trajectories: vitals has no '{self.signal}'. {hint}")
        columns = [] if extract.cases is None else extract.cases.columns
        described = [name for name in _USUALLY_DESCRIBED if name in columns]
        if self.describe is not None:
            described = [resolve_column(name, columns) for name in self.describe]
        return super().resolve(extract, schedule).changed(describe=tuple(described))

    def collect(self, known: Known) -> pl.DataFrame:
        """One row for each case: its `trace`, empty if too short, and how long things took."""
        import pyarrow as pa

        traces = self.traces(known)
        length = np.nan_to_num(known.minutes("end")) - traces.since
        index, row = ranges(*(span.ravel() for span in traces.spans([self.signal])))
        elapsed = traces.minutes[index] - traces.since[row]
        inside = (elapsed >= 0) & (elapsed <= length[row])
        row, values = row[inside], traces.values[index[inside]]
        width = np.fmax(self.every / timedelta(minutes=1), length / self.most_points)
        # The allowance keeps a reading taken exactly on a step from being rounded into the last.
        step = np.minimum((elapsed[inside] / width[row] + 1e-9).astype(int), self.most_points - 1)
        cells, cell = np.unique(row * self.most_points + step, return_inverse=True)
        means = np.bincount(cell, values) / np.bincount(cell)
        points = np.bincount(cells // self.most_points, minlength=known.rows.height)
        enough = points >= self.fewest_points
        edges = np.append(0, np.cumsum(points * enough))
        trace = pl.Series(pa.LargeListArray.from_arrays(edges, means[np.repeat(enough, points)]))
        times = {"minutes": length}
        if self.bypass:
            times["bypass_minutes"] = periods(known, BYPASS, traces.since).minutes()
            times["clamp_minutes"] = periods(known, CLAMP, traces.since).minutes()
        columns = {"prediction_id": known.rows["prediction_id"], "trace": trace, **times}
        return pl.DataFrame(columns, nan_to_null=True)

    def fit(self, collected: pl.DataFrame, training: pl.DataFrame, seed: int) -> State:
        usable = collected.filter(pl.col("trace").list.len() > 0)
        traced = training.select("prediction_id", "patient_id").join(
            usable, "prediction_id", maintain_order="left"
        )
        # One trace a patient, so that an average of many traces is one of many people.
        shuffled = traced[np.random.default_rng(seed).permutation(traced.height)]
        sample = shuffled.unique("patient_id", keep="first", maintain_order=True)
        traces = self._traces(sample.head(self.most_patients))
        counts = [self.clusters] if self.clusters else range(2, self.most_clusters + 1)
        tried = partitions(distances(traces, None, self.gamma), counts, self.smallest_cluster, seed)
        if not tried:
            raise InputError(
                f"features: trajectories: {len(traces):,} training patients have a trace of "
                f"'{self.signal}' with {self.fewest_points} points or more between `start` and the "
                f"moment, and they do not form {counts[0]} clusters of {self.smallest_cluster}. "
                "Check `predict_at` and `every`, or ask for fewer `clusters`."
            )
        best = max(tried, key=lambda each: each.merit)
        most = max(_MOST_AVERAGED, self.smallest_cluster)
        centers = [
            barycenter([traces[member] for member in members[:most]], self.gamma)
            for members in best.members
        ]
        return {
            "barycenters": [center.round(4).tolist() for center in sorted(centers, key=np.mean)],
            "patients": len(traces),
            "tried": [
                {"clusters": len(each.members), "silhouette": each.silhouette, "left": each.left}
                for each in tried
            ],
        }

    def apply(self, state: State, collected: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
        own = collected[positions(ids, collected["prediction_id"])]
        traced, names = own["trace"].list.len().to_numpy() > 0, _cluster_names(state)
        far = np.full((len(names), own.height), np.nan)
        centers = [np.array(center) for center in state["barycenters"]]
        far[:, traced] = distances(self._traces(own), centers, self.gamma).T
        nearest = np.where(traced, far.argmin(axis=0), len(names))
        columns = [pl.Series([*names, None]).gather(nearest), own["minutes"]]
        columns += [pl.Series(each, nan_to_null=True) for each in far if self.distances]
        return pl.DataFrame(
            [column.alias(f.name) for column, f in zip(columns, self.features(state), strict=True)]
        )

    def features(self, state: State) -> list[Feature]:
        words, unit = signal_words(self.signal)
        distant = [
            Feature(
                f"trajectory_distance_{name.lower()}",
                f"Distance from {words} trajectory {name}",
                unit,
                self.name,
            )
            for name in _cluster_names(state)
        ]
        return [
            Feature("trajectory", sentence_case(f"{words} trajectory"), "", self.name),
            # Warping hides how long a case took.
            Feature("trajectory_minutes", "Length of the case", "min", self.name),
            *(distant if self.distances else []),
        ]

    def exhibits(
        self, state: State, collected: pl.DataFrame, rows: pl.DataFrame, labels: pl.DataFrame
    ) -> list[Exhibit]:
        own = collected[positions(rows["prediction_id"], collected["prediction_id"])]
        cluster = self.apply(state, own, rows["prediction_id"])["trajectory"]
        traced = cluster.is_not_null()
        own, rows, labels = (frame.filter(traced) for frame in (own, rows, labels))
        words, unit = signal_words(self.signal)
        measure = sentence_case(words) + ", less the case's mean" * self.relative
        placed = trajectories_summaries.Placed(
            self._traces(own),
            cluster.drop_nulls(),
            rows["patient_id"],
            f"{measure} ({unit})" if unit else measure,
        )
        described = trajectories_summaries.labeled_columns(own, rows, self.describe or ())
        return [
            *trajectories_summaries.choice(state),
            trajectories_summaries.similarity(placed, self.gamma, unit),
            trajectories_summaries.mean_traces(placed),
            trajectories_summaries.averaged_traces(state, _cluster_names(state), placed.measure),
            *trajectories_summaries.make_up(placed, labels, described),
        ]

    def _traces(self, collected: pl.DataFrame) -> list[np.ndarray]:
        """Those that are not empty, as they are compared."""
        values = collected["trace"].explode().drop_nulls().to_numpy()
        ends = np.cumsum(collected["trace"].list.len().to_numpy())
        traces = [trace for trace in np.split(values, ends) if len(trace)]
        return [trace - trace.mean() for trace in traces] if self.relative else traces


def _cluster_names(state: State) -> list[str]:
    """A has the lowest mean."""
    return list(ascii_uppercase[: len(state["barycenters"])])
