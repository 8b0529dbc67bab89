"""A run in Python: opened again, its figures edited, its tables typed and its summary shown."""

import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from polars.testing import assert_frame_equal

import periop
from periop.core.exhibits import Exhibit
from periop.report.blocks import Figure, Page, Section
from periop.report.figure_files import open_figure
from periop.report.page import write_csv, write_page
from periop.report.sections import exhibits
from periop.report.stored_tables import read_table
from tests.report.awkward import FORMULA, MARKUP

CLOUDS = ("_shap_beeswarm", "_shap_dependence", "_stability", "risks_icu_aki")


@pytest.fixture
def run(folder):
    return periop.load_run(folder)


@pytest.fixture
def shared(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "shared", ignore=shutil.ignore_patterns("private"))


def assert_as_published(figure, path):
    figure.set_dpi(300)
    pixels, (width, height) = FigureCanvasAgg(figure).print_to_buffer()
    drawn = np.frombuffer(pixels, np.uint8).reshape(height, width, 4)[..., :3]
    with Image.open(path) as published:
        assert np.abs(drawn.astype(int) - np.asarray(published)).max() <= 8, path.name


def test_every_figure_is_built_again_as_it_was_published(run):
    assert set(run.figures) == {path.stem for path in run.folder.glob("figures/*.png")}
    for name in run.figures:
        assert_as_published(run.figure(name), run.folder / "figures" / f"{name}.png")


def test_so_are_the_charts_that_steps_and_models_add(tmp_path):
    table = pl.DataFrame({
        "n": [1, 2, 3] * 2, "level": list("abc") * 2, "group": list("xxxyyy"),
        "v": [1.0, None, 3, 2, 5, 4], "low": [0.5, None, 2, 1, 4, 3],
        "high": [2.0, None, 4, 3, 6, 5],
    })  # fmt: skip
    added = [
        Exhibit("line", "", "", table, "line", "n", "v", "group"),
        Exhibit("levels", "", "", table, "line", "level", "v", "group"),
        Exhibit("bar", "", "", table, "bar", "level", "v", "group"),
        Exhibit("heatmap", "", "", table, "heatmap", "level", "group", "v"),
    ]
    write_page(Page("", "", False, [Section("", exhibits.blocks(added))]), tmp_path / "page.html")
    for path in (tmp_path / "figures" / each.name for each in added):
        assert_as_published(open_figure(path), path.with_suffix(".png"))


def test_a_mark_that_cannot_be_stored_is_not_left_out_silently(tmp_path):
    dots = Figure("dots", "", "", lambda canvas: canvas.add_subplot().scatter([1], [2]))
    with pytest.raises(TypeError, match="PathCollection"):
        write_page(Page("", "", False, [Section("", [dots])]), tmp_path / "page.html")


def test_a_figure_has_named_lines_and_ticks_that_follow_its_limits(run, tmp_path):
    figure = run.figure("icu_roc")
    [axes] = figure.axes
    line = axes.lines[0]
    auroc = run.metrics.filter(outcome="icu", model="logistic", metric="auroc")["value"].item()
    assert line.get_label().startswith(f"logistic: {auroc:.3f}")
    assert np.trapezoid(line.get_ydata(), line.get_xdata()) == pytest.approx(auroc, abs=0.01)
    axes.set(xlim=(0, 0.1), title="My own title")
    assert sum(0 <= tick <= 0.1 for tick in axes.get_xticks()) >= 4
    figure.savefig(tmp_path / "roc.svg")
    assert ">My own title<" in (tmp_path / "roc.svg").read_text()
    assert run.figure("icu_roc").axes[0].get_title() == ""


def test_the_users_matplotlib_settings_neither_change_nor_matter(run):
    plain, _ = run.figure("icu_roc")._repr_png_()
    own = {"font.size": 30, "text.usetex": True, "figure.constrained_layout.use": True}
    with matplotlib.rc_context(own):
        before = dict(matplotlib.rcParams.copy())
        assert run.figure("icu_roc")._repr_png_()[0] == plain
        assert dict(matplotlib.rcParams.copy()) == before
    assert Image.open(io.BytesIO(plain)).width > 600


def test_a_new_process_needs_no_pyplot(run, tmp_path):
    script = (
        "import sys, periop; periop.load_run(sys.argv[1]).figure('aki_roc').savefig(sys.argv[2]);"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, run.folder, tmp_path / "roc.pdf"], check=True)
    assert (tmp_path / "roc.pdf").read_bytes().startswith(b"%PDF")


def test_a_shared_run_has_all_but_the_patients(run, shared):
    opened = periop.load_run(shared)
    assert (run.folder / "private").stat().st_mode & 0o077 == 0
    for name in opened.figures:
        if name.endswith(CLOUDS):
            assert not (shared / "figures" / f"{name}.json").exists()
            with pytest.raises(periop.InputError, match=f"private/.*{name}.svg"):
                opened.figure(name)
        else:
            assert opened.figure(name).axes
    assert opened._repr_html_().count("<img") == 3
    with pytest.raises(periop.InputError, match="no private/"):
        _ = opened.predictions


def test_tables_come_back_with_their_types(run, statistics):
    assert_frame_equal(run.metrics, statistics.metrics, check_dtypes=False)
    assert run.synthetic and run.table("metrics").equals(run.metrics)
    assert FORMULA in run.table("icu_table_1")["level"]
    events = run.table("outcomes").row(0, named=True)
    assert events["Events, %"] == round(100 * events["Events"] / events["Labeled cases"], 1)
    assert all(run.table(name).height for name in run.tables)


def test_counts_as_shown_become_numbers_and_names_stay_text(tmp_path):
    shown = pl.DataFrame({
        "level": ["007", "2", "3"], "Rows": ["1,234,567", "<5", "hidden"],
        "=p": ["−0.5", "–", "1,000.25"], "range": ["1 to 2", "3", "4"], "met": [True, None, False],
    })  # fmt: skip
    write_csv(shown, tmp_path / "shown.csv", synthetic=True)
    assert read_table(tmp_path / "shown.csv", ["level"]).to_dict(as_series=False) == {
        "level": ["007", "2", "3"], "Rows": [1234567, None, None], "=p": [-0.5, None, 1000.25],
        "range": ["1 to 2", "3", "4"], "met": [True, None, False],
    }  # fmt: skip


def test_intervals_and_an_equation_are_numbers_too(run, tmp_path):
    write_csv(pl.DataFrame({"Caught": ["94 (83 to 98)", None]}), tmp_path / "calls.csv", False)
    found = read_table(tmp_path / "calls.csv", []).row(0, named=True)
    assert found == {"Caught": 94, "Caught, low": 83, "Caught, high": 98}
    assert run.table("icu_logistic_equation")["Coefficient"].dtype == pl.Float64


def test_a_run_of_format_1_opens():
    run = periop.load_run(Path(__file__).parent / "run_v1")
    auroc = run.metrics.filter(model="lightgbm", metric="auroc")["value"].item()
    line = run.figure("roc").axes[0].lines[0]
    assert np.trapezoid(line.get_ydata(), line.get_xdata()) == pytest.approx(auroc, abs=0.01)
    assert run.table("splits")["Test cases"].sum() == 500


def test_a_name_may_be_short_and_a_wrong_one_gets_a_suggestion(run):
    assert run.figure("flow").axes and run.table("ICU Table 1").height
    with pytest.raises(periop.InputError, match="Did you mean 'icu_calibration'"):
        run.figure("icu_calibraton")
    with pytest.raises(periop.InputError, match="Choose from: icu_roc, aki_roc"):
        run.figure("roc")
    with pytest.raises(periop.InputError, match=r"run\.tables"):
        run.table("../metrics/none")


def test_a_run_of_the_first_release_gives_its_tables(run, shared):
    for path in shared.rglob("*.json"):
        path.unlink()
    old = periop.load_run(shared)
    assert set(old.tables) == set(run.tables) and set(old.figures) == set(run.figures)
    assert old.metrics.equals(run.metrics)
    assert old.table("icu_subgroups").equals(run.table("icu_subgroups"))
    assert "earlier release" in old._repr_html_()
    with pytest.raises(periop.InputError, match=r"earlier release.*icu_roc\.svg"):
        old.figure("icu_roc")


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("run.json", '{"format": 1', "damaged"),
        ("run.json", '{"format": 2}', "newer periop"),
        ("metrics.csv", "a,b\n1,2\n", "not periop's"),
        ("metrics.csv", "", "damaged"),
        ("figures/icu_roc.json", '{"inches": [3, 3]}', "damaged"),
    ],
)
def test_a_damaged_run_says_so(shared, file, text, message):
    (shared / file).write_text(text)
    with pytest.raises(periop.InputError, match=message):
        periop.load_run(shared).figure("icu_roc")


def test_another_folder_is_not_a_run(tmp_path):
    with pytest.raises(periop.InputError, match=r"no metrics\.csv"):
        periop.load_run(tmp_path)


def test_the_display_has_the_results_and_escapes_users_text(shared):
    about = json.loads((shared / "run.json").read_text())
    about |= {"title": MARKUP, "concerns": {"Read this first": [MARKUP]}}
    (shared / "run.json").write_text(json.dumps(about))
    run = periop.load_run(shared)
    html = run._repr_html_()
    assert MARKUP not in html and html.count("&lt;") >= 2
    assert re.search(r"0\.\d{3} \(0\.\d{3} to 0\.\d{3}\)", repr(run))[0] in html
    assert all(words in html for words in ("Synthetic data", "Read this first", "icu_table_1"))
