"""The truth files against the raw tables, worked out again the slow way."""

from collections import defaultdict
from datetime import timedelta
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from periop.commands.simulate import simulate
from periop.simulator.risks import CLASSES, draw_fates


def by(frame, key):
    groups = defaultdict(list)
    for row in frame.iter_rows(named=True):
        groups[row[key]].append(row)
    return groups


def each_case(folder):
    cases = pl.read_parquet(folder / "cases")
    return cases.join(pl.read_parquet(folder / "truth/cases"), on="case_id").iter_rows(named=True)


def kdigo_stage(case, results, dialysis):
    start, end = case["start"], case["end"]
    before = [row for row in results if start - timedelta(180) <= row["time"] < start]
    after = [row for row in results if end < row["time"] <= end + timedelta(7)]
    if not before or not after or any(time < start for time in dialysis):
        return None
    baseline = Fraction(max(before, key=lambda row: row["time"])["value"])
    stage = 3 * any(end < time <= end + timedelta(7) for time in dialysis)
    for row in after:
        value = Fraction(row["value"])
        rise, level = map(Fraction, ("0.3", "4") if row["unit"] == "mg/dL" else ("26.5", "353.6"))
        early = row["time"] <= end + timedelta(2)
        if 2 * value >= 3 * baseline or (early and value - baseline >= rise):
            severe = value >= 3 * baseline or value >= level
            stage = max(stage, 3 if severe else 2 if value >= 2 * baseline else 1)
    return stage


def test_kidney_injury_is_what_the_creatinine_shows(hospital):
    labs = pl.read_parquet(hospital / "labs").filter(pl.col("test").is_in(["creatinine", "2160-0"]))
    results = by(labs, "patient_id")
    sessions = by(pl.read_parquet(hospital / "events").filter(event="dialysis"), "patient_id")
    seen = set()
    for case in each_case(hospital):
        dialysis = [row["time"] for row in sessions[case["patient_id"]]]
        stage = kdigo_stage(case, results[case["patient_id"]], dialysis)
        assert (case["aki_stage"], case["aki"]) == (stage, stage and 1)
        seen.add(stage)
    assert seen == {None, 0, 1, 2, 3}


def test_reintubation_is_what_the_airway_events_show(hospital):
    events = by(pl.read_parquet(hospital / "events"), "patient_id")
    for case in each_case(hospital):
        own = events[case["patient_id"]]
        stay = [row["event"] for row in own if case["start"] <= row["time"] <= case["discharged"]]
        expected = None
        if "extubation" in stay:
            expected = bool({"intubation", "ventilator"} & set(stay[stay.index("extubation") :]))
        assert case["reintubation"] == expected


def test_complications_are_what_the_codes_show(hospital):
    codes = by(pl.read_parquet(hospital / "diagnoses"), "encounter_id")
    for case in each_case(hospital):
        own = codes[case["encounter_id"]]
        new = [row["code"] for row in own if row["poa"] == "N"]
        assert case["pulmonary"] == (any(code[0] == "J" for code in new) if own else None)
        assert case["renal_failure"] == ("N17.9" in new if own else None)
        assert case["complication"] == (bool(new) if own else None)


def test_deaths_are_what_the_dates_show(hospital):
    patients = by(pl.read_parquet(hospital / "patients"), "patient_id")
    for case in each_case(hospital):
        [patient] = patients[case["patient_id"]]
        died, horizon = patient["died"], case["end"] + timedelta(30)
        assert died is None or died >= case["discharged"]
        assert case["death"] == case["died_in_hospital"] == (died == case["discharged"])
        followed = patient["followed_until"] >= horizon.date()
        assert case["death30"] == ((died is not None and died <= horizon) if followed else None)


def test_lab_day_labels_are_what_the_dates_show(hospital):
    truth = pl.read_parquet(hospital / "truth/lab_days")
    days = (
        pl.read_parquet(hospital / "labs")
        .join(pl.read_parquet(hospital / "cases"), on="patient_id", how="anti")
        .group_by("patient_id", day=pl.col("reported").dt.date())
        .agg(pl.col("reported").max())
        .join(pl.read_parquet(hospital / "patients"), on="patient_id")
        .join(truth, on=["patient_id", "day"])
    )
    assert len(days) == len(truth)
    left = days["died"] - days["reported"]
    assert left.min() > timedelta(0)
    assert (left <= timedelta(7)).fill_null(False).cast(pl.Int8).equals(days["death7"])


def assert_calibrated(label, risk):
    for part in np.array_split(np.argsort(risk, kind="stable"), 3):
        spread = np.sqrt((risk[part] * (1 - risk[part])).sum())
        assert abs(label[part].sum() - risk[part].sum()) <= 4 * spread


@pytest.mark.parametrize(
    "outcome", ["aki", "reintubation", "death", "death30", *CLASSES, "complication", "high_asa"]
)
def test_observed_rates_match_true_risks(hospital, outcome):
    known = pl.read_parquet(hospital / "truth/cases").drop_nulls(outcome)
    label, risk = known[outcome].to_numpy(), known[f"{outcome}_risk"].to_numpy()
    assert_calibrated(label, risk)
    fit = sm.Logit(label, sm.add_constant(logit(risk))).fit(disp=False)
    assert fit.params[1] == pytest.approx(1, abs=3 * fit.bse[1])


def test_lab_day_risks_match_observed_deaths(hospital):
    # One day for each patient, as a patient's days are not independent.
    first = pl.read_parquet(hospital / "truth/lab_days").filter(pl.col("death7_risk") > 0)
    first = first.unique("patient_id", keep="first", maintain_order=True)
    assert_calibrated(first["death7"].to_numpy(), first["death7_risk"].to_numpy())


def test_fates_keep_their_risks_and_come_together():
    risks = {name: np.full(200_000, 0.1) for name in ("aki", "reintubation", "death", *CLASSES)}
    fates = draw_fates(np.random.default_rng(0), risks | {"death30": risks["death"] + 0.02})
    assert fates["aki"].mean() == pytest.approx(0.1, abs=0.003)
    assert fates["death"][fates["aki"]].mean() > 0.2
    assert fates["death30"][fates["death"]].all()


def test_planted_clusters_show_in_the_traces_and_move_the_risk(hospital):
    truth = pl.read_parquet(hospital / "truth/cases").drop_nulls("cluster")
    traces = (
        pl.read_parquet(hospital / "vitals")
        .filter(pl.col("signal") == "map", pl.col("value").is_between(10, 200))
        .group_by("case_id", maintain_order=True)
        .agg("value")
        .join(truth, on="case_id", maintain_order="left")
    )
    grid = np.linspace(0, 1, 20)
    shapes = [np.interp(grid, np.linspace(0, 1, len(trace)), trace) for trace in traces["value"]]
    found = KMeans(4, n_init=3, random_state=0).fit_predict(shapes)
    assert adjusted_rand_score(traces["cluster"], found) > 0.9
    rates = truth.group_by("cluster").agg(pl.col("complication").mean())["complication"]
    assert rates.max() > 2 * rates.min()


def test_planted_pairs_raise_asa_beyond_their_parts(tmp_path):
    folder = simulate(4000, tmp_path / "women", population="gynecology")
    history = pl.read_parquet(folder / "diagnoses").group_by("patient_id").agg("code")
    cases = pl.read_parquet(folder / "truth/cases").join(history, on="patient_id")
    pairs = pl.read_csv(folder / "truth/pairs.csv")
    assert len(pairs) == 6
    for first, second, _ in pairs.iter_rows():
        count = sum(cases["code"].list.contains(code).cast(int) for code in (first, second))
        assert (
            cases["high_asa"].filter(count == 2).mean()
            > 2 * cases["high_asa"].filter(count == 1).mean()
        )
