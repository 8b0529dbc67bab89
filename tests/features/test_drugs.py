import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from periop.core.errors import InputError
from periop.features.drugs import blood_loss
from tests.features.tables import cut_data, features_of, one_case

CASE = {"end": 60, "weight": 80}


@pytest.mark.parametrize(("equivalents", "expected"), [("goradia", 0.30), ("kotani", 0.26)])
def test_norepinephrine_equivalent_worked_example(equivalents, expected):
    drugs = [
        (0, "noradrenaline", 8, "mcg/min"),
        (0, "phenylephrine", 1, "µg/kg/min"),
        (0, "vasopressin", 2.4, "units/hr"),
        (30, "phenylephrine", 200, "ug"),
    ]
    found = features_of(CASE, [{"drugs": {"equivalents": equivalents}}], drugs=drugs)
    assert found["norepinephrine_equivalent_peak"] == approx(expected)
    assert found["norepinephrine_equivalent_final"] == approx(expected)
    assert (found["phenylephrine_total"], found["phenylephrine_bolus_total"]) == approx((5000, 200))
    assert found["vasopressin_peak_rate"] == approx(0.04)


def test_vasoactive_inotropic_score_worked_example():
    drugs = [
        (0, "dopamine", 5, "ug/kg/min"),
        (0, "epinephrine", 0.05, "ug/kg/min"),
        (0, "milrinone", 0.5, "ug/kg/min"),
        (0, "vasopressin", 0.3, "mU/kg/min"),
    ]
    assert features_of(CASE, drugs=drugs)["vasoactive_inotropic_score_peak"] == approx(18)


@pytest.mark.parametrize(
    ("rows", "total", "peak", "final"),
    [
        ([(30, 0.1, 120)], 240, 0.1, 0.1),  # stops after the moment: only the dose so far
        ([(30, 0.1, None)], 240, 0.1, 0.1),
        ([(30, 0.1, 60)], 240, 0.1, 0.1),
        ([(30, 0.1, 40)], 80, 0.1, 0),
        ([(0, 0.2, 100), (10, 0.1, 100), (20, 0, None)], 240, 0.2, 0),
        ([(0, 0.1, None), (60, 0.3, None), (61, 0.9, None)], 480, 0.3, 0.3),
    ],
)
def test_infusions(rows, total, peak, final):
    drugs = [(time, "norepinephrine", rate, "ug/kg/min", stop) for time, rate, stop in rows]
    found = features_of(CASE, drugs=drugs)
    kinds = ("total", "per_kg", "peak_rate", "final_rate")
    assert [found[f"norepinephrine_{k}"] for k in kinds] == approx([total, total / 80, peak, final])


def test_an_infusion_with_no_stop_ends_with_the_case():
    found = features_of(CASE, moment="end + 1d", drugs=[(0, "propofol", 600, "mg/h")])
    assert (found["propofol_total"], found["propofol_final_rate"]) == (approx(600), 0)


def test_fluid_balance_counts_only_what_has_gone_in():
    drugs = [
        (0, "saline", 1, "L"),
        (30, "Lactated Ringers", 1000, "mL", 150),
        (40, "red_cells", 2, "units"),
        (50, "EBL", 400, "mL"),
        (70, "urine", 300, "mL"),
    ]
    found = features_of(
        CASE, [{"drugs": {"concentrations": {"red_cells": "300 mL/U"}}}], drugs=drugs
    )
    assert (found["crystalloid_total"], found["red_cells_total"]) == (1250, 600)
    assert (found["fluid_balance"], found["urine_total"]) == (1450, None)
    found = features_of(CASE, drugs=drugs)
    assert (found["red_cells_total"], found["fluid_balance"]) == (2, None)


def test_a_drug_not_given_is_zero_but_no_known_rows_is_missing():
    late = (90, "ephedrine", 5, "mg")
    assert features_of(CASE, drugs=[late, (0, "fentanyl", 50, "ug")])["ephedrine_total"] == 0
    assert features_of(CASE, drugs=[late])["ephedrine_total"] is None


def test_a_missing_weight_leaves_what_needs_it_missing():
    found = features_of({"end": 60, "weight": 0}, drugs=[(0, "norepinephrine", 8, "ug/min")])
    assert found["norepinephrine_total"] == approx(480)
    assert found["norepinephrine_per_kg"] is found["norepinephrine_equivalent_peak"] is None


def test_an_inhaled_agent_has_levels_and_no_total():
    found = features_of(CASE, drugs=[(0, "sevoflurane", 3, "%"), (10, "sevoflurane", 2, "%", 90)])
    assert (found["sevoflurane_peak_rate"], found["sevoflurane_final_rate"]) == (3, 2)
    assert "sevoflurane_total" not in found


@pytest.mark.parametrize(
    ("case", "drugs", "message"),
    [
        (CASE, [(0, "crystalloid", 100, "mg")], "crystalloid in 'mg' cannot"),
        (CASE, [(0, "norepinephrine", 5, "mL/h")], "norepinephrine in 'mL/h' cannot be converted"),
        (CASE, [(0, "fentanyl", 5, None), (1, "urine", 5, "mL")], "fentanyl have no `unit`"),
        ({"end": 60}, [(0, "propofol", 2, "mg/kg"), (5, "propofol", 50, "mg")], "no `weight`"),
    ],
)
def test_doses_that_cannot_be_converted_stop_the_job(case, drugs, message):
    with pytest.raises(InputError, match=message):
        features_of(case, drugs=drugs)


def test_a_concentration_turns_a_pump_rate_into_a_dose():
    block = {"drugs": {"concentrations": {"norepinephrine": "0.08 mg/mL"}}}
    found = features_of(CASE, [block], drugs=[(0, "norepinephrine", 6, "mL/h")])
    assert found["norepinephrine_peak_rate"] == approx(0.1)


def test_blood_loss_for_scores():
    _, known = cut_data(one_case(CASE, drugs=[(10, "ebl", 0.2, "L"), (50, "ebl", 50, "mL")]))
    assert blood_loss(known).to_list() == [250]
    _, known = cut_data(one_case(CASE, drugs=[(10, "urine", 200, "mL")]))
    assert blood_loss(known).to_list() == [None]


@given(
    st.dictionaries(
        st.tuples(st.integers(0, 59), st.sampled_from(["norepinephrine", "dopamine", "milrinone"])),
        st.tuples(st.integers(0, 9), st.none() | st.integers(1, 70)),
        min_size=1,
        max_size=10,
    )
)
def test_the_score_adds_only_rates_that_run_together(charted):
    rows = [
        (t, d, rate, "ug/kg/min", span and t + span) for (t, d), (rate, span) in charted.items()
    ]
    found = features_of(CASE, drugs=rows)
    factors, scores = {"norepinephrine": 100, "dopamine": 1, "milrinone": 10}, []
    for minute in range(60):
        latest = {d: (rate, stop) for t, d, rate, _, stop in sorted(rows) if t <= minute}
        running = {d: rate for d, (rate, stop) in latest.items() if stop is None or stop > minute}
        scores.append(sum(factors[drug] * rate for drug, rate in running.items()))
    totals = sum(factor * found.get(f"{drug}_per_kg", 0) for drug, factor in factors.items())
    assert totals == approx(sum(scores))
    assert found["vasoactive_inotropic_score_peak"] == approx(max(scores))
    assert found["vasoactive_inotropic_score_final"] == approx(scores[-1])
