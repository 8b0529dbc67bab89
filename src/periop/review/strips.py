"""The share of cases that have something, by month and by site."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from periop.dataset.coverage import is_gap
from periop.review.charts import Bars, path

_MOST_MONTHS = 180
_MOST_NAMED = 4


@dataclass(frozen=True)
class Strip:
    title: str
    text: str
    bars: Bars | None = None  # its `apart` marks the groups under half the usual share

    @property
    def has_gaps(self) -> bool:
        return bool(self.bars and self.bars.apart)


class Strips:
    """Every strip has the same groups in the same places, so that cards can be compared."""

    def __init__(self, cases: pl.DataFrame) -> None:
        """`cases` has by ("all", "month" or "site"), group and rows."""
        self._total = int(cases.filter(by="all")["rows"].sum())
        named = cases.drop_nulls("group").sort("rows", "group", descending=[True, False])
        months, sites = (
            dict(named.filter(by=by)[:, ["group", "rows"]].iter_rows()) for by in ("month", "site")
        )
        self._groups = {"site": sites} if len(sites) > 1 else {}
        if len(months) > 1:
            by, periods = _periods(months)
            self._groups = {by: periods, **self._groups}

    def caseload(self) -> list[Strip]:
        """How many cases each month and site has."""
        return [
            Strip(
                f"Cases by {by}",
                f"{_span(by, list(sizes))}; {min(sizes.values()):,} to {most:,} cases in each",
                Bars(10 * len(sizes), path([size / most for size in sizes.values()])),
            )
            for by, sizes in self._groups.items()
            for most in [max(sizes.values())]
        ]

    def of(self, covered: pl.DataFrame | None) -> list[Strip]:
        """`covered` is as `cases`, for those that have it."""
        if not self._total:
            return []
        counts: dict[tuple[str, str], int] = {}
        for by, group, rows in [] if covered is None else covered.drop_nulls().iter_rows():
            counts[by, group] = rows
            if by == "month":
                counts["year", group[:4]] = counts.get(("year", group[:4]), 0) + rows
        usual = counts.get(("all", ""), 0) / self._total
        strips = [Strip("Cases with it", _percent(usual))]
        for by, sizes in self._groups.items() if usual else ():
            shares = {group: counts.get((by, group), 0) / (n or 1) for group, n in sizes.items()}
            strips.append(_strip(by, sizes, shares, usual))
        return strips


def _periods(months: Mapping[str, int]) -> tuple[str, dict[str, int]]:
    """Every month from first to last, so that one with no cases shows; or years, if too many."""
    first, last = (datetime.strptime(end, "%Y-%m") for end in (min(months), max(months)))
    every = pl.date_range(first, last, "1mo", eager=True).dt.to_string("%Y-%m")
    if len(every) <= _MOST_MONTHS:
        return "month", {month: months.get(month, 0) for month in every}
    years: dict[str, int] = {}
    for month in sorted(months):
        years[month[:4]] = years.get(month[:4], 0) + months[month]
    return "year", years


def _strip(by: str, sizes: Mapping[str, int], shares: Mapping[str, float], usual: float) -> Strip:
    thin = [group for group, share in shares.items() if is_gap(share, usual, sizes[group])]
    groups = list(shares)
    if by == "site" and len(groups) <= _MOST_NAMED:
        text = ", ".join(f"{group[:40]} ({_percent(shares[group])})" for group in groups)
    elif thin:
        named = ", ".join(f"{g[:40]} ({_percent(shares[g])})" for g in thin[:_MOST_NAMED])
        text = f"thin in {named}" + f" and {len(thin) - _MOST_NAMED:,} more" * (
            len(thin) > _MOST_NAMED
        )
    else:
        text = _span(by, groups)
    top = max(shares.values()) or 1
    bars = Bars(
        10 * len(groups),
        path([share / top for share in shares.values()]),
        path([group in thin for group in groups]),
    )
    return Strip(f"By {by}", text, bars)


def _span(by: str, groups: list[str]) -> str:
    if by == "site":
        return f"{len(groups):,} sites, the largest first"
    return f"{groups[0]} to {groups[-1]}"


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
