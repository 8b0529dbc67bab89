"""Replay the held-out patients for each way of calling, and count."""

import numpy as np
import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.evaluation.calls import BOTH, LIST, Calls
from periop.evaluation.fitting.design import Design
from periop.evaluation.fitting.replay import Replay, Tally
from periop.evaluation.intervals import proportion
from periop.study.validation import rule_name
from periop.task.outcomes.death import DeathOutcome

_MOST_LEADS = 60


def replayed_calls(design: Design, frames: list[pl.DataFrame]) -> dict[str, Calls]:
    """By outcome. `frames` are the saved model's predictions for held-out moments."""
    if design.moments is None:
        return {}
    found = {}
    for (outcome,), scored in pl.concat(frames).partition_by("outcome", as_dict=True).items():
        replay = Replay.of(design.moments, outcome, scored)
        replay = replay.beside_the_list() or replay
        if replay.everyone.caught >= SMALLEST_SHOWN_COUNT and (callers := _callers(design, replay)):
            of_death = isinstance(design.outcomes[outcome], DeathOutcome)
            found[outcome] = _counted(replay, callers, of_death)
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
            LIST: critical,
            f"{LIST}, with the model's pause": replay.paused(critical),
            BOTH: critical | model,
        }
    return {name: replay.tally(called) for name, called in calls.items()}


def _counted(replay: Replay, callers: dict[str, Tally], of_death: bool) -> Calls:
    events = replay.everyone.caught

    def record(name: str, tally: Tally) -> dict[str, object]:
        share, low, high, *_ = proportion(np.array([tally.caught]), np.array([events]))
        return {
            "caller": name, "calls": tally.calls, "calls_a_day": replay.calls_a_day(tally),
            "true_calls": tally.true_calls, "caught": tally.caught, "share": share, "low": low,
            "high": high, "lead_hours": np.median(tally.lead_hours) if tally.caught else None,
        }  # fmt: skip

    compared = {"Model": next(iter(callers.values()))}
    compared |= {name: callers[name] for name in (LIST, BOTH) if name in callers}
    longest = np.nan_to_num(replay.everyone.lead_hours).max() if of_death else 0
    leads = [
        (name, hours, int((tally.lead_hours >= hours).sum()))
        for name, tally in compared.items()
        for hours in np.arange(0, longest, 12 * np.ceil(longest / 12 / _MOST_LEADS) or 12).tolist()
    ]
    trials = [(tally.calls, tally.caught) for _, tally in replay.trials]
    return Calls(
        replay.noun,
        of_death,
        replay.cases,
        events,
        replay.cases_a_day if replay.dated else None,
        pl.DataFrame([record(name, tally) for name, tally in callers.items()]),
        pl.DataFrame(trials, ["calls", "caught"], orient="row"),
        pl.DataFrame(leads, {"caller": str, "hours": float, "caught": int}, orient="row"),
    )
