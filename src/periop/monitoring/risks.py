"""The risks that the model gives and how often they alert, which need no outcome."""

import polars as pl

from periop.core.disclosure import shown_percent
from periop.core.exhibits import Exhibit
from periop.monitoring.notices import SURE_AMONG_MANY, Checked, Notice, share_change
from periop.monitoring.observing import Observed
from periop.monitoring.periods import FEWEST_SHOWN_PATIENTS, Period, shown_months
from periop.pipeline.manifest import OutcomeCard
from periop.pipeline.model import Model
from periop.report.wording import percent

RISK_RATIO, ALERT_RATIO = 1.3, 1.5
_COLUMNS = pl.Schema(
    {"Outcome": pl.String, "Month": pl.String, "Predictions": pl.Int64}
    | dict.fromkeys(("Mean risk, %", "Flagged, %"), pl.Float64)
)


def check_risks(model: Model, observed: Observed, recent: Period) -> Checked:
    inside = recent.holds(observed.rows["month"])
    patients = observed.rows["patient_id"].filter(inside).n_unique()
    cards = model.manifest.outcomes
    notices = [
        notice
        for risk in observed.risks.filter(inside)
        if patients >= FEWEST_SHOWN_PATIENTS
        for notice in _changes(cards[risk.name], risk, patients)
    ]
    rows = [
        (risk.name, month, len(risk), round(100 * _mean(risk), 3), _flagged(cards[risk.name], risk))
        for month, places, _ in shown_months(observed.rows)
        for risk in observed.risks[places]
    ]
    table = pl.DataFrame(rows, _COLUMNS, orient="row")
    means = "; ".join(f"{name} {percent(card.risks.mean or 0)}" for name, card in cards.items())
    rates = "; ".join(f"{name} {percent(card.alert_rate or 0)}" for name, card in cards.items())
    return Checked(
        "Risks and alerts",
        notices,
        [
            Exhibit(
                "risk", "Mean risk by month", f"In development: {means}.",
                table.drop("Flagged, %"), "line", "Month", "Mean risk, %", "Outcome",
            ),
            Exhibit(
                "alerts", "Alert rate by month",
                f"Predictions at or above the model's threshold. In development: {rates}. A gap "
                "hides a small count.",
                table.drop("Mean risk, %"), "line", "Month", "Flagged, %", "Outcome",
            ),
        ],
    )  # fmt: skip


def _mean(values: pl.Series) -> float:
    return float(values.to_numpy().mean())


def _flagged(card: OutcomeCard, risk: pl.Series) -> float | None:
    if card.threshold is None:
        return None
    return shown_percent(int((risk >= card.threshold).sum()), len(risk))


def _beyond(now: float, then: float, ratio: float) -> bool:
    return now > then * ratio or now < then / ratio


def _changes(card: OutcomeCard, risk: pl.Series, patients: int) -> list[Notice]:
    found = []

    def add(check: str, what: str, now: float, then: float) -> None:
        text = f"{what} is {percent(now)}, against {percent(then)} in development."
        found.append(Notice(check, risk.name, text, "Validate again"))

    mean, then = _mean(risk), card.risks
    if then.mean is not None and then.sd is not None and _beyond(mean, then.mean, RISK_RATIO):
        # Risks are skewed, so a sample that lacks the sickest also understates its own spread.
        spread = max(float(risk.to_numpy().std()), then.sd)
        error = (spread**2 / patients + then.sd**2 / card.held_out_patients) ** 0.5
        if abs(mean - then.mean) >= SURE_AMONG_MANY * error:
            add("risk", f"The mean risk of {risk.name}", mean, then.mean)
    if card.threshold is not None and card.alert_rate is not None:
        rate = _mean(risk >= card.threshold)
        change = share_change(rate, patients, card.alert_rate, card.held_out_patients)
        if _beyond(rate, card.alert_rate, ALERT_RATIO) and abs(change) >= SURE_AMONG_MANY:
            add("alerts", f"The alert rate for {risk.name}", rate, card.alert_rate)
    return found
