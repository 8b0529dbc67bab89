"""All the checks, and the advice that follows from them."""

from dataclasses import dataclass, replace

from periop.monitoring.feeds import check_feeds
from periop.monitoring.inputs import check_inputs
from periop.monitoring.notices import Action, Checked, Notice
from periop.monitoring.observing import Observed
from periop.monitoring.periods import ENOUGH_PATIENTS, FEWEST_SHOWN_PATIENTS, Period
from periop.monitoring.results import check_results
from periop.monitoring.risks import check_risks
from periop.pipeline.model import Model
from periop.pipeline.row_checks import shares_outside

# Most pressing first: a model refitted to broken data would be broken too.
ADVICE: dict[Action, str] = {
    "Check the data": "Fix the feed or its mapping first, then monitor again. Do not recalibrate "
    "or retrain on data that is wrong.",
    "Retrain": "The model ranks patients worse than it did, which recalibrating cannot fix. Run "
    "its study on recent data.",
    "Recalibrate": "The risks no longer match what happens. Run periop validate --recalibrate on "
    "recent data. If alerts have changed care, fewer events may be the model's success.",
    "Validate again": "The patients or the risks have changed, and too few outcomes are known to "
    "show that the model still holds. Run periop validate when more have matured.",
}


@dataclass(frozen=True)
class Review:
    recent: Period | None  # None with too few patients to judge, or to show
    sections: list[Checked]
    notices: list[Notice]  # most pressing first

    @property
    def actions(self) -> list[Action]:
        return list(dict.fromkeys(each.action for each in self.notices if each.action))

    @property
    def verdict(self) -> str:
        if self.recent is None:
            return f"Nothing was judged: there are fewer than {FEWEST_SHOWN_PATIENTS} patients."
        if not self.actions:
            return f"No action is due, judging by {self.recent}."
        steps = ", then ".join(action.lower() for action in self.actions)
        return f"Action is due, judging by {self.recent}: {steps}."


def review(model: Model, observed: Observed, from_feed: bool) -> Review:
    if observed.rows["patient_id"].n_unique() < FEWEST_SHOWN_PATIENTS:
        return Review(None, [], [])
    recent = Period.recent(observed.rows)
    results, holds = check_results(model, observed, from_feed)
    checks = (check_feeds, check_inputs, check_risks)
    sections = [*(check(model, observed, recent) for check in checks), results]
    notices = [notice for section in sections for notice in section.notices]
    # Drift matters for what it does to the results; once those are known, they decide.
    decided = holds or any(each.action for each in results.notices)
    # Recalibrating took account of inputs unlike development's, and renewed the usual risks.
    accounted = {"drift", "missing"} if model.manifest.recalibrated_from else set()
    notices = [
        replace(each, action=None)
        if each.action == "Validate again" and (decided or each.check in accounted)
        else each
        for each in notices
    ]
    notices += _caveats(model, observed, recent)
    rank: list[Action | None] = [*ADVICE, None]
    return Review(recent, sections, sorted(notices, key=lambda each: rank.index(each.action)))


def _caveats(model: Model, observed: Observed, recent: Period) -> list[Notice]:
    texts, period = shares_outside(observed.outside, observed.rows.height), model.manifest.period
    if recent.first is None:
        texts.append(
            "The data has no times, or none with a real date, so it cannot be followed by month: "
            "all its rows are judged as one period."
        )
    elif period and recent.first <= period[1]:
        texts.append(
            f"Development ran to {period[1]:%B %Y}. If the model was trained on these patients, "
            "its results here are too good."
        )
    if observed.rows["patient_id"].n_unique() < ENOUGH_PATIENTS:
        texts.append(f"With under {ENOUGH_PATIENTS} patients, only a gross change can show.")
    return [Notice("caveat", "", text) for text in texts]
