"""What a replay of held-out patients shows: calls, patients caught and lead time."""

from typing import Any

import numpy as np
import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT, is_small
from periop.core.exhibits import Exhibit
from periop.evaluation.fitting.design import Design
from periop.evaluation.fitting.replay import Replay, Tally
from periop.evaluation.intervals import proportion
from periop.pipeline.alerts import ALERT_PAUSE
from periop.study.validation import rule_name
from periop.task.outcomes.death import DeathOutcome

_LIST = "Critical value list"
_BOTH = "List and model together"
_CALLS = "Calls per 100 lab days"
_POINTS = 60


def replay_exhibits(design: Design, frames: list[pl.DataFrame]) -> dict[str, list[Exhibit]]:
    """By outcome. `frames` are the saved model's predictions for held-out moments."""
    if design.moments is None:
        return {}
    found = {}
    for (outcome,), scored in pl.concat(frames).partition_by("outcome", as_dict=True).items():
        replay = Replay.of(design.moments, outcome, scored)
        replay = replay.beside_the_list() or replay
        if replay.everyone.caught >= SMALLEST_SHOWN_COUNT and (callers := _callers(design, replay)):
            noun = "Deaths" if isinstance(design.outcomes[outcome], DeathOutcome) else "Events"
            found[outcome] = [
                _table(outcome, noun, replay, callers),
                _trade_off(outcome, noun, replay, callers),
                _lead_times(outcome, noun, replay, callers),
            ]
    return found


def _callers(design: Design, replay: Replay) -> dict[str, Tally]:
    """The rule that the feed uses comes first: the first for which a threshold was found."""
    met = [rule for rule in design.thresholds if not replay.frame[f"flag_{rule.name}"].has_nulls()]
    calls = {
        f"Model, by {rule_name(rule.name)}": replay.paused(replay.flags(f"flag_{rule.name}"))
        for rule in met
        if rule.replayed or rule is met[0]
    }
    if calls and replay.beside_the_list():
        critical, model = replay.flags("critical"), next(iter(calls.values()))
        calls |= {
            _LIST: critical,
            f"{_LIST}, with the model's pause": replay.paused(critical),
            _BOTH: critical | model,
        }
    return {name: replay.tally(called) for name, called in calls.items()}


def _table(outcome: str, noun: str, replay: Replay, callers: dict[str, Tally]) -> Exhibit:
    events = replay.everyone.caught

    def record(name: str, tally: Tally) -> dict[str, Any]:
        share = proportion(np.array([tally.caught]), np.array([events]))
        calls = {
            **({"Calls a day": float(f"{replay.calls_a_day(tally):.3g}")} if replay.dated else {}),
            _CALLS: round(100 * tally.calls / replay.cases, 1),
        }
        catches = {
            "Calls with the outcome ahead, %": round(
                100 * tally.true_calls / (tally.calls or 1), 1
            ),
            f"{noun} caught": tally.caught,
            f"{noun} caught, % (95% interval)": "{:.0f} ({:.0f} to {:.0f})".format(
                *(100 * each for each in share[:3])
            ),
        }
        if noun == "Deaths":
            lead = round(float(np.median(tally.lead_hours))) if tally.caught else None
            catches["Median lead time, hours"] = lead
        return {
            "Who calls": name,
            **(dict.fromkeys(calls) if is_small(tally.calls) else calls),
            **(dict.fromkeys(catches) if is_small(tally.caught) else catches),
        }

    caption = (
        f"The results of held-out patients were replayed in time order: {replay.cases:,} lab "
        f"days and {events:,} {noun.lower()}. The model calls at the first moment whose risk "
        "reaches a threshold chosen on training rows, then not for that patient for "
        f"{ALERT_PAUSE.days} days. A patient is caught if the outcome follows a call within its "
        "window; lead time runs from the first such call."
    )
    if replay.dated:
        caption += (
            f" Calls a day are scaled to the cohort's {replay.cases_a_day:,.1f} lab days for "
            "each calendar day, so they need true dates."
        )
    if _LIST in callers:
        caption += (
            " The list calls at each moment that brings a critical result. Patients whom it does "
            "not cover are left out of every row. It exists to get treatable values treated, so "
            "the model adds to it and cannot replace it."
        )
    table = pl.DataFrame([record(name, tally) for name, tally in callers.items()])
    return Exhibit(f"{outcome}_calls", f"Calls and catches: {outcome}", caption, table)


def _trade_off(outcome: str, noun: str, replay: Replay, callers: dict[str, Tally]) -> Exhibit:
    trials = [tally for _, tally in replay.trials if tally.caught >= SMALLEST_SHOWN_COUNT]
    points = [
        ("Model", tally.calls, tally.caught) for tally in trials[:: -(len(trials) // _POINTS + 1)]
    ]
    if points and _LIST in callers and not is_small(caught := callers[_LIST].caught):
        points += [("Caught by the list", calls, caught) for calls in (0, points[0][1])]
    y = f"{noun} caught, %"
    table = pl.DataFrame(points, ["Line", _CALLS, y], orient="row").with_columns(
        pl.col(_CALLS).cast(pl.Float64) * 100 / replay.cases,
        pl.col(y).cast(pl.Float64) * 100 / replay.everyone.caught,
    )
    caption = "Each point is one threshold, replayed on the held-out patients."
    title = f"What more calls would catch: {outcome}"
    return Exhibit(f"{outcome}_calls_trade_off", title, caption, table, "line", _CALLS, y, "Line")


def _lead_times(outcome: str, noun: str, replay: Replay, callers: dict[str, Tally]) -> Exhibit:
    """Empty for any outcome but death."""
    drawn = {"Model": next(iter(callers.values()))} | {
        name: callers[name] for name in (_LIST, _BOTH) if name in callers
    }
    longest = np.nan_to_num(replay.everyone.lead_hours).max() if noun == "Deaths" else 0
    x, y = "Days before death, at least", "Deaths caught, %"
    points = [
        (name, hours / 24, 100 * caught / replay.everyone.caught)
        for name, tally in drawn.items()
        for hours in np.arange(0, longest, 12 * np.ceil(longest / 12 / _POINTS) or 12).tolist()
        if (caught := int((tally.lead_hours >= hours).sum())) >= SMALLEST_SHOWN_COUNT
    ]
    caption = "A death with a date but no time is counted from the start of its day."
    table = pl.DataFrame(points, ["Who calls", x, y], orient="row")
    title = f"How early the call comes: {outcome}"
    return Exhibit(f"{outcome}_lead_time", title, caption, table, "line", x, y, "Who calls")
