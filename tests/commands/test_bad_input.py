"""An unlucky user: each case ends in a clear message or a right result, and loses nothing."""

import gzip
import resource
import shutil
import signal
import subprocess
import sys
import time
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

import periop
from periop import InputError
from periop.commands.table import stream_table
from periop.dataset.building import open_study, prepared
from periop.dataset.reuse import reused_analysis
from periop.evaluation.intervals import proportion
from periop.extract import sql
from periop.study.loading import load_study
from tests.cohorts import developed, flat_cohort, flat_study

CASES = flat_cohort(200)
TEXT = CASES.write_csv().encode()
LABS = pl.concat(
    CASES.select(
        "patient_id",
        time=pl.col("start") - pl.duration(hours=3),
        test=pl.lit(test),
        value=usual * (1 + pl.col("event") / 4) * (pl.col("noise").reverse() / 5).exp(),
        unit=pl.lit(unit),
    )
    for test, usual, unit in [("creatinine", 1, "mg/dL"), ("marker x", 50, "ug/L")]
)
TABLES = {"cases": CASES, "labs": LABS}
FEATURES = [{"labs": {"statistics": ["last"], "egfr": False}}]


def write_study(folder, **keys):
    (folder / "data").mkdir(exist_ok=True)
    for name, frame in TABLES.items():
        frame.write_csv(folder / "data" / f"{name}.csv")
    study = flat_study("data", features=FEATURES) | keys
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return folder / "study.yaml"


def with_events(rows):
    return CASES.with_columns(event=pl.int_range(pl.len()).is_in(rows).cast(int))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")
    return periop.run(write_study(folder), folder / "run")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.csv", b"", "is empty"),
        ("empty.xlsx", b"", "cannot be read"),
        ("empty.parquet", b"", "cannot be read"),
        ("cut.csv", TEXT[: TEXT.index(b"patient-00020")], "row 42 has 2 cells"),
        ("cut.csv.gz", gzip.compress(TEXT)[:900], "cannot be read"),
        ("headerless.csv", TEXT.partition(b"\n")[2], "has no header"),
        ("headerless.txt", b"64\tM\tNA\n71\tF\t1.5\n58\tF\t2.5\n", "has no header"),
        ("pattern.csv", TEXT.replace(b"site", b"^a$"), "reads as a pattern"),
        ("star.csv", TEXT.replace(b"site", b"*"), "reads as a pattern"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_file_that_holds_no_whole_table(run, tmp_path, name, content, message):
    (path := tmp_path / name).write_bytes(content)
    for command in (
        lambda: periop.init(path, output=tmp_path / "study.yaml"),
        lambda: periop.run(flat_study(path), tmp_path / "run"),
        lambda: periop.predict(run.model, path, tmp_path / "risks.csv"),
    ):
        with pytest.raises(InputError, match=message):
            command()
    assert {each.name for each in tmp_path.iterdir()} <= {name, ".periop-cache"}


@pytest.mark.parametrize("header", ["0,1,2", "name,2019,2020", "name,250.0,weight"])
def test_numbers_may_name_columns(tmp_path, header):
    (tmp_path / "cases.csv").write_text(f"{header}\n7,1,70\n8,0,80\n9,0,90\n")
    study = {"data": tmp_path, "outcomes": {"y": {"column": header.split(",")[1]}}}
    assert periop.table(study)["y"].to_list() == [1, 0, 0]


@pytest.mark.parametrize(
    ("cases", "keys", "message"),
    [
        (CASES.clear(), {}, "No case is left"),
        (CASES.head(1), {}, "needs many of both kinds"),
        (with_events([]), {}, "0 rows have it"),
        (with_events([0, 1]), {"validation": {}}, "both with and without"),
        (CASES, {"validation": {"test_after": "0001-01-01"}}, "test_after"),
        (CASES, {"outcomes": {"^a$": {"column": "event"}}}, "reads as a pattern"),
        (CASES, {"predictors": ["discharged"]}, "'discharged' comes after the moment"),
        (CASES, {"predictors": ["end"], "predict_at": "start"}, "'end' comes after the moment"),
        (
            CASES.drop("start", "end"),
            {"predictors": ["month"], "derive": {"month": "month(discharged)"}},
            "from 'discharged', which comes after the moment",
        ),
    ],
)
def test_a_study_that_cannot_be_right(tmp_path, cases, keys, message):
    with pytest.raises(InputError, match=message):
        periop.run(flat_study(cases, **keys), tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_three_events_and_none_to_test_on(tmp_path):
    study = flat_study(with_events([0, 50, 100]), validation={"test": "case_id > 'case-00150'"})
    run = periop.run(study, tmp_path / "run")
    assert run.metrics.filter(metric="auroc")["value"].fill_nan(None).item() is None
    assert run.predictions["risk"].mean() == pytest.approx(0.02, abs=0.015)


def test_no_false_alarm_still_has_an_interval():
    share = proportion(np.array([0, 0, 2, 1]), np.full(4, 20))
    assert (share.low, share.high) == pytest.approx((0, 0.1611), abs=1e-4)  # Wilson's, of 0 in 20


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_columns_and_names_go_through_every_command(tmp_path):
    noise = pl.col("noise")
    columns = {
        "risk": pl.lit(None),
        "label": pl.lit(1),
        "fold": pl.col("case_id") + "x",
        "month": pl.when(asa=1).then(np.inf).when(asa=2).then(np.nan).otherwise(noise),
        "row": noise * 1e300,
        "年齢 $x^{$": pl.col("urgency"),
    }
    far = pl.when(asa=1).then(datetime(2399, 1, 1)).when(asa=2).then(datetime(9999, 12, 31))
    cases = CASES.drop("start", "discharged").with_columns(**columns, end=far.otherwise("end"))
    study = flat_study(
        cases,
        outcomes={"../model": {"column": "event"}},
        predictors=["age", *columns],
        trusted=["fold"],
        subgroups=["risk", "label"],
    )
    run = periop.run(study, tmp_path / "run")
    both = run.predictions.join(periop.predict(run.model, cases, explain=True), "case_id")
    np.testing.assert_allclose(both["risk"], both["risk_right"], rtol=0, atol=1e-12)
    assert periop.table(study)["month"].null_count() == (CASES["asa"] <= 2).sum()
    assert periop.monitor(run.model, study, tmp_path / "watch").report.exists()
    assert {path.name for path in tmp_path.iterdir()} == {"run", "watch"}


def test_the_latest_day_is_the_least_that_can_be_held_out():
    study = flat_study(CASES, validation={"test_latest": 1e-20})
    latest = CASES.filter(pl.col("end") == pl.col("end").max())["case_id"]
    assert developed(study).evidence.predictions["case_id"].equals(latest)


@pytest.mark.parametrize("dtype", ["category", "Float64", "float64[pyarrow]", pd.SparseDtype()])
def test_pandas_dtypes(run, dtype):
    cases = CASES.to_pandas().astype({"noise": dtype}).assign(unused=1j).set_index("case_id")
    risks = periop.predict(run.model, TABLES | {"cases": cases})
    assert_frame_equal(risks, periop.predict(run.model, TABLES))


def test_misplaced_arguments(run):
    study = run.folder.parent / "study.yaml"
    for command, message in [
        (lambda: periop.predict(study, run.model), "is not a model"),
        (lambda: periop.predict(flat_study(CASES), run.model), "not a dict"),
        (lambda: periop.predict(run.model, run.model), "no table named cases"),
        (lambda: periop.predict(run.model, CASES.to_pandas().iloc[0]), "pandas or Polars frames"),
        (lambda: periop.table(CASES), "not a DataFrame"),
        (lambda: periop.init(CASES), "not a DataFrame"),
        (lambda: periop.check(run.folder / "metrics.csv"), "a study is YAML"),
    ]:
        with pytest.raises(InputError, match=message):
            command()


def test_nothing_to_predict_or_to_validate_on(run, tmp_path):
    nobody = {name: frame.clear() for name, frame in TABLES.items()}
    assert periop.predict(run.model, nobody, explain=True).is_empty()
    unlabeled = TABLES | {"cases": CASES.with_columns(event=None)}
    with pytest.raises(InputError, match="unknown in every row"):
        periop.validate(run.model, flat_study(unlabeled), tmp_path / "external")


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"cases": CASES.with_columns(noise=pl.lit("high"))}, "'noise' cannot be read"),
        ({"cases": CASES.with_columns(pl.col("noise") * 100)}, "'noise' lie outside"),
        ({"cases": CASES.with_columns(urgency="asa")}, "No value of 'urgency'"),
        ({"labs": LABS.clear()}, "No case has a value"),
        ({"labs": LABS.with_columns(pl.col("time").dt.offset_by("5y"))}, "No case has a value"),
        ({"labs": LABS.with_columns(pl.col("test").replace("marker x", "mx"))}, "marker_x_last"),
    ],
)
def test_a_whole_column_unlike_training_stops_predictions(run, tables, message):
    with pytest.raises(InputError, match=message):
        periop.predict(run.model, TABLES | tables)
    assert periop.predict(run.model, TABLES | tables, anyway=True)["warnings"].count() > 190


def test_a_subgroup_unlike_the_whole_is_scored(run):
    untested = TABLES | {"labs": LABS.filter(test="creatinine")}
    oldest = TABLES | {"cases": CASES.with_columns(age=96 + pl.col("asa"))}
    for tables in (untested, oldest):
        assert periop.predict(run.model, tables)["warnings"].count() == 200
    noise = pl.when(site="north").then(pl.col("noise").cast(str)).otherwise(pl.lit("not done"))
    tables = TABLES | {"cases": CASES.with_columns(noise=noise)}
    north = periop.predict(run.model, {"data": tables, "cohort": {"where": "site = 'north'"}})
    assert len(north) == len(CASES.filter(site="north"))


def test_another_hospitals_sites_are_scored_and_flagged(tmp_path):
    model = periop.run(flat_study(CASES, predictors=["age", "site"]), tmp_path / "run").model
    assert periop.predict(model, CASES.with_columns(site="urgency"))["warnings"].count() == 200


def test_an_ambiguous_date_stops_predictions_only_where_it_may_matter(run):
    tables = TABLES | {"cases": CASES.with_columns(seen=pl.lit("03/04/2021"))}
    assert_frame_equal(periop.predict(run.model, tables), periop.predict(run.model, TABLES))
    with pytest.raises(InputError, match="ambiguous"):
        periop.predict(run.model, {"data": tables, "cohort": {"where": "seen > '2021-01-01'"}})


def test_a_few_odd_cases_or_one_new_level_are_scored_and_flagged(run):
    few = {"cases": CASES.head(3), "labs": LABS.clear()}
    new_level = TABLES | {"cases": CASES.with_columns(urgency=pl.lit("expedited"))}
    for tables in (few, new_level):
        assert not periop.predict(run.model, tables)["warnings"].has_nulls()


@pytest.mark.parametrize(("test", "old", "new", "factor"), [
    ("creatinine", "mg/dL", "mg/mmol", 2), ("marker_x", "ug/L", "pmol/L", 2),
])  # fmt: skip
def test_a_lab_in_another_unit_needs_its_factor(run, test, old, new, factor):
    value = pl.when(unit=old).then(pl.col("value") * factor).otherwise("value")
    tables = TABLES | {
        "labs": LABS.with_columns(value=value, unit=pl.col("unit").replace(old, new))
    }
    with pytest.raises(InputError, match=f"{test} values in '{new}' are in a unit that cannot"):
        periop.predict(run.model, tables)
    study = {"data": tables, "terminology": {"labs": {test: {"convert": {new: 1 / factor}}}}}
    assert_frame_equal(periop.predict(run.model, study), periop.predict(run.model, TABLES))


def test_a_column_that_the_study_rewrote_is_not_taken_raw(tmp_path):
    study = flat_study(CASES, derive={"noise": "noise / 2"})
    run = periop.run(study, tmp_path / "run")
    unstated, stated = periop.predict(run.model, CASES), periop.predict(run.model, study)
    assert_frame_equal(unstated.drop("warnings"), stated.drop("warnings"))
    assert unstated["warnings"].str.contains("noise: taken as raw").all(ignore_nulls=False)
    assert not stated["warnings"].str.contains("taken as raw").any()
    halved = {"data": CASES.with_columns(pl.col("noise") / 2), "derive": {"noise": "noise"}}
    assert_frame_equal(periop.predict(run.model, halved), periop.predict(run.model, study))


def test_spo2_as_a_fraction_needs_its_unit():
    vitals = CASES.select("case_id", time="start", spo2=0.97)
    study = flat_study({"cases": CASES, "vitals": vitals})
    with pytest.raises(InputError, match="spo2 values with no unit are outside"):
        periop.table(study)
    assert periop.table(study | {"units": {"spo2": "ratio"}})["spo2_last"][0] == pytest.approx(97)


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


@pytest.mark.parametrize(
    "keys",
    [
        {"derive": {"x": "(SELECT sum(1) FROM range(1000000000000000))"}},
        {"source_tables": {"cases": f"SELECT *, ({ENDLESS}) AS x FROM cases"}},
    ],
)
def test_sql_without_an_end_is_stopped(tmp_path, monkeypatch, keys):
    monkeypatch.setattr(sql, "LEAST_SECONDS", 0.5)
    with pytest.raises(InputError, match="The SQL was stopped after"):
        periop.table(write_study(tmp_path, **keys))


def test_no_output_replaces_an_input(run, tmp_path):
    study, model = write_study(tmp_path), shutil.copytree(run.folder, tmp_path / "run")
    cases = tmp_path / "data" / "cases.csv"
    simulated = periop.simulate(20, tmp_path / "simulated")
    sourced = {"data": cases.parent, "source_tables": {"cases": "FROM cases"}}
    for command, *arguments in [
        (periop.table, study, cases),
        (stream_table, study, cases.parent / "labs" / "table.csv"),
        (periop.predict, model, cases, cases),
        (periop.predict, model, sourced, cases),
        (periop.validate, model, study, model),
        (periop.monitor, model / "model", study, model),
        (periop.run, flat_study(simulated), simulated),
    ]:
        with pytest.raises(InputError, match=r"which this job reads|would be read as the table"):
            command(*arguments, overwrite=True)
    assert cases.read_bytes() == TEXT
    assert periop.load_model(model).version == periop.load_model(run.model).version


def test_overwriting_a_run_spares_what_the_user_put_in_it(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    (folder / "figures" / "mine.pptx").write_text("a week's work")
    with pytest.raises(InputError, match=r"mine\.pptx was put there after"):
        periop.run(flat_study(CASES), folder, overwrite=True)


@pytest.mark.parametrize("output", ["run", "risks.csv", "risks.parquet"])
def test_a_full_disk(run, tmp_path, output):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(InputError, match="The disk is full"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            if output == "run":
                periop.run(flat_study(CASES), tmp_path / output)
            else:
                periop.predict(run.model, TABLES, tmp_path / output)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def cached_inputs(path):
    study = load_study(path)
    extract = open_study(study)
    return reused_analysis(prepared(study, extract), extract, None).inputs


def test_no_change_gives_an_old_table(tmp_path):
    terms, source = tmp_path / "terms.yaml", tmp_path / "source.sql"
    terms.write_text("labs: {}")
    source.write_text("-- table: cases\nFROM cases\n-- table: labs\nFROM labs")
    (part := tmp_path / "data" / "wards" / "ward=a" / "year=1").mkdir(parents=True)
    (part / "rows.csv").write_text("beds\n3\n")
    comment = f"/* {'long ' * 80}*/"
    keys = {
        "source": source.name,
        "source_tables": {"cases": f"{comment} SELECT * FROM cases, wards"},
        "terminology": terms.name,
        "predictors": ["age", "ward", "hour"],
        "derive": {"hour": "hour(start)"},
    }
    study = write_study(tmp_path, **keys)
    before = cached_inputs(study)
    for change in (
        lambda: study.write_text(study.read_text() + "timezone: Asia/Tokyo\n"),
        lambda: terms.write_text("labs: {creatinine: {range: [0.1, 1.3]}}"),
        lambda: source.write_text(source.read_text() + " WHERE patient_id > 'patient-00005'"),
        lambda: CASES.with_columns(pl.col("age") + 1).write_csv(tmp_path / "data" / "cases.csv"),
        lambda: part.parent.rename(part.parents[1] / "ward=b"),
    ):
        change()
        after = cached_inputs(study)
        assert not after.equals(before)
        before = after
    next((tmp_path / ".periop-cache").rglob("0.parquet")).write_bytes(b"")
    assert cached_inputs(study).equals(before)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_folder_and_resumes(run, tmp_path, stop):
    study, output = write_study(tmp_path), tmp_path / "run"
    command = [sys.executable, "-m", "periop", "run", study, "-o", output]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        while first.poll() is None and not list(tmp_path.glob(".run.partial/new/private")):
            time.sleep(0.02)
        first.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(InputError, match="Another job is writing"):
                periop.run(study, output)
        finally:
            first.send_signal(stop)
            first.send_signal(signal.SIGCONT)
        assert "Traceback" not in first.communicate()[1]
    assert first.returncode == (130 if stop == signal.SIGINT else -stop)
    assert not output.exists()
    assert_frame_equal(periop.run(study, output).predictions, run.predictions)
    assert not list(tmp_path.glob(".run*"))


@pytest.mark.parametrize(
    "job",
    [
        "type('Held', (), {'__del__': lambda _: signal.raise_signal(2)})(); time.sleep(60)",
        "try: signal.raise_signal(2)\n    except BaseException as e: raise SystemError from e",
    ],
    ids=["in a finalizer", "wrapped by compiled code"],
)
def test_ctrl_c_stops_wherever_it_lands(job):
    script = f"import signal, time\nfrom periop import cli\ndef job():\n    {job}\n"
    done = subprocess.run(
        [sys.executable, "-c", f"{script}cli.app = job\ncli.main()"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (130, "Stopped.\n")
