"""Tables that describe trajectory clusters. Every number stands for five patients or more."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT, hidden_cells, is_measurement, pooled
from periop.core.exhibits import Exhibit
from periop.features.soft_dtw import stretched
from periop.features.trajectories_clusters import distances
from periop.features.wording import predictor_feature

_MOST_DRAWN, _BLOCKS = 400, 40
_STEPS = 21
_MOST_LEVELS = 12
_PROGRESS = "Share of the trace (%)"
_TIMES = {
    "minutes": "Length of the case (min)",
    "bypass_minutes": "Time on bypass (min)",
    "clamp_minutes": "Time with the aorta clamped (min)",
}
Described = Sequence[tuple[str, pl.Series]]
Groups = dict[str, pl.Series]
Line = list[str | None]


@dataclass(frozen=True)
class Placed:
    """The cases that have a trace."""

    traces: list[np.ndarray]
    cluster: pl.Series
    patients: pl.Series
    measure: str

    def members(self) -> dict[str, np.ndarray]:
        """Each patient's first case in each cluster that has enough patients to show."""
        cases = pl.DataFrame({"cluster": self.cluster, "patient": self.patients}).with_row_index()
        firsts = cases.unique(["cluster", "patient"], keep="first", maintain_order=True)
        return {
            name: part["index"].to_numpy()
            for (name,), part in sorted(firsts.partition_by("cluster", as_dict=True).items())
            if part.height >= SMALLEST_SHOWN_COUNT
        }


def _table(name: str, table: pl.DataFrame, **facts: int) -> Exhibit:
    """Without words or a chart, which `report/trajectories.py` gives it."""
    return Exhibit(f"trajectory_{name}", "", "", table, facts=facts)


def choice(state: dict[str, Any]) -> list[Exhibit]:
    x, silhouette, squares = "Clusters", "Mean silhouette", "Sum of squares (share of total)"
    tried = pl.DataFrame(state["tried"]).select(
        **{x: "clusters", silhouette: "silhouette", squares: "left"}
    )
    used = len(state["barycenters"])
    facts = {"patients": state["patients"], "clusters": used, "tried": tried.height}
    whole = pl.concat([pl.DataFrame({x: [1], squares: [1.0]}), tried.drop(silhouette)])
    return [_table("silhouette", tried.drop(squares), **facts), _table("elbow", whole, **facts)]


def similarity(placed: Placed, gamma: float, unit: str) -> Exhibit:
    members, random = placed.members(), np.random.default_rng(0)
    everyone = sum(map(len, members.values()))
    drawn = min(everyone, _MOST_DRAWN)
    size = max(SMALLEST_SHOWN_COUNT, drawn // _BLOCKS)
    names: list[str] = []
    chosen: list[int] = []
    for name, cases in members.items():
        # A small cluster still gets a block, in which its few patients are counted in turn.
        blocks = max(1, len(cases) * drawn // everyone // size)
        names += [f"{name}{block + 1}" for block in range(blocks)]
        chosen += np.resize(random.permutation(cases), blocks * size).tolist()
    matrix = distances([placed.traces[case] for case in chosen], None, gamma)
    np.fill_diagonal(matrix, np.nan)
    means = np.nanmean(matrix.reshape(len(names), size, len(names), size), axis=(1, 3))
    table = {
        "Patients by cluster": names * len(names),
        "Patients compared with": np.repeat(names, len(names)),
        f"Distance ({unit})" if unit else "Distance": means.ravel().round(2),
    }
    return _table("similarity", pl.DataFrame(table), size=size)


def mean_traces(placed: Placed) -> Exhibit:
    from scipy.stats import t

    parts = []
    for name, cases in placed.members().items():
        traces = stretched([placed.traces[case] for case in cases], _STEPS)
        mean = traces.mean(axis=0)
        margin = t.ppf(0.975, len(cases) - 1) * traces.std(axis=0, ddof=1) / np.sqrt(len(cases))
        band = {"low": (mean - margin).round(2), "high": (mean + margin).round(2)}
        parts.append(_curve(name, mean, placed.measure).with_columns(**band))
    return _table("means", pl.concat(parts))


def averaged_traces(state: dict[str, Any], names: list[str], measure: str) -> Exhibit:
    centers = zip(names, state["barycenters"], strict=True)
    table = pl.concat(_curve(name, np.array(center), measure) for name, center in centers)
    return _table("barycenters", table)


def _curve(name: str, values: np.ndarray, measure: str) -> pl.DataFrame:
    progress = np.linspace(0, 100, len(values)).round(1)
    return pl.DataFrame({"Cluster": name, _PROGRESS: progress, measure: values.round(2)})


def labeled_columns(collected: pl.DataFrame, rows: pl.DataFrame, names: Sequence[str]) -> Described:
    described = [(label, collected[name]) for name, label in _TIMES.items() if name in collected]
    return described + [(predictor_feature(name).label_with_unit, rows[name]) for name in names]


def make_up(placed: Placed, labels: pl.DataFrame, columns: Described) -> list[Exhibit]:
    """Only rounded figures: exact ones, taken from the cohort's, would describe the few cases that
    have no trace."""
    groups = {name: placed.cluster == name for name in placed.members()}
    sizes = [str(5 * round(group.sum() / 5)) for group in groups.values()]
    lines: list[Line] = [["Cases, to the nearest 5", *sizes, None, None]]
    rates = []
    for label in labels:
        table = _crossed([label == 1, label == 0], groups)
        percents = _percents(table)[0]
        lines.append([f"Outcome: {label.name}", *map(_percent, percents), *_chi_square(table)])
        rates += [(label.name, *each) for each in zip(groups, percents, strict=True)]
    for title, values in columns:
        if values.count() and not values.dtype.is_temporal():
            rows = _measurement if is_measurement(values) else _categories
            lines += rows(title, values, placed.patients, groups)
    schema = {"Outcome": pl.String, "Cluster": pl.String, "Cases with the outcome (%)": pl.Int64}
    header = dict.fromkeys(["Variable", *groups, "Test", "p"], pl.String)
    return [
        _table("outcomes", pl.DataFrame(rates, schema, orient="row")),
        _table("make_up", pl.DataFrame(lines, header, orient="row")),
    ]


def _measurement(title: str, values: pl.Series, patients: pl.Series, groups: Groups) -> list[Line]:
    from scipy.stats import kruskal

    samples = {
        name: values.filter(known).to_numpy()
        for name, group in groups.items()
        if patients.filter(known := group & values.is_not_null()).n_unique() >= SMALLEST_SHOWN_COUNT
    }
    cells = [
        "{:.4g} ({:.4g} to {:.4g})".format(*np.quantile(samples[name], [0.5, 0.25, 0.75]))
        if name in samples
        else None
        for name in groups
    ]
    if len(samples) > 1 and np.ptp(np.concatenate([*samples.values()])):
        return [[title, *cells, "Kruskal-Wallis", _p(kruskal(*samples.values()).pvalue)]]
    return [[title, *cells, None, None]]


def _categories(title: str, values: pl.Series, patients: pl.Series, groups: Groups) -> list[Line]:
    named = pooled(values, patients, _MOST_LEVELS)
    levels = named.drop_nulls().unique().sort().to_list()
    table = _crossed([named == level for level in levels], groups)
    lines: list[Line] = [[title, *[""] * len(groups), *_chi_square(table)]]
    for level, percents in zip(levels, _percents(table), strict=True):
        lines.append([f"{title}: {level}", *map(_percent, percents), "", ""])
    return lines


def _crossed(levels: list[pl.Series], groups: Groups) -> np.ndarray:
    return np.array([[(level & group).sum() for group in groups.values()] for level in levels])


def _percents(table: np.ndarray) -> list[list[int | None]]:
    totals = table.sum(axis=0)
    percents = np.rint(100 * table / np.maximum(totals, 1)).astype(int).astype(object)
    percents[hidden_cells(table) | (totals == 0)] = None
    return percents.tolist()


def _percent(value: int | None) -> str | None:
    return None if value is None else f"{value}%"


def _chi_square(table: np.ndarray) -> tuple[str | None, str | None]:
    from scipy.stats import chi2_contingency

    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return None, None
    return "chi-square", _p(chi2_contingency(table, correction=False).pvalue)


def _p(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.2g}"
