"""docs/extending.md as a user follows it. Its package `clinic` is the test plug-in."""

import json
import os
import re
import runpy
import subprocess
import sys
import tomllib
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import periop
from periop.core.errors import InputError
from periop.core.plugins import Registry
from periop.models.entry import parse_model

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text(encoding="utf-8")


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def install(site, package, groups, code, version="1.0"):
    (info := site / f"{package}.dist-info").mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n")
    sections = (
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
        for group, points in groups.items()
    )
    (info / "entry_points.txt").write_text("".join(sections))
    (site / f"{package}.py").write_text(code, encoding="utf-8")


def install_clinic(site, version="1.0"):
    groups = tomllib.loads(examples("toml")[0])["project"]["entry-points"]
    install(site, "clinic", groups, examples("python")[-1], version)


def command(folder, *arguments, site="site"):
    path = os.pathsep.join([str(folder / site), os.environ.get("PYTHONPATH", "")])
    return subprocess.run(
        [sys.executable, "-m", "periop", *arguments],
        cwd=folder, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True,
    )  # fmt: skip


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    periop.simulate(300, folder / "extract")
    install_clinic(folder / "site")
    install(folder / "site", "broken", {"periop.models": {"bad": "broken:Bad"}}, "1 / 0")
    (folder / "study.yaml").write_text(examples("yaml")[0])
    result = command(folder, "run", "study.yaml", "-o", "run")
    assert result.returncode == 0, result.stderr
    return folder


def test_a_package_adds_all_four_and_its_model_predicts_in_a_new_process(folder):
    result = command(folder, "predict", "run", "study.yaml", "-o", "risks.csv", "--explain")
    assert result.returncode == 0, result.stderr
    held = pl.read_parquet(folder / "run/private/predictions.parquet").filter(model="linear_score")
    both = held.join(pl.read_csv(folder / "risks.csv"), "case_id")
    assert both.height == held.height > 20
    assert np.corrcoef(both["risk"], both["risk_right"])[0, 1] > 0.9
    manifest = json.loads((folder / "run/model/manifest.json").read_text())
    assert {(each["name"], each["package"]) for each in manifest["plugins"]} == {
        (name, "clinic") for name in ("lab_count", "fastest_pulse", "linear_score")
    }
    assert {"hemoglobin_results", "fastest_pulse"} <= manifest["profile"].keys()
    report = (folder / "run/report.html").read_text(encoding="utf-8")
    assert "capped at 2 SD" in report and "Discharged over 4 days" in report
    assert ">clinic<" in report


def test_a_model_says_which_package_it_lacks(folder):
    with pytest.raises(
        InputError, match=r"'lab_count' from the package clinic 1\.0.*not installed"
    ):
        periop.load_model(folder / "run")


def test_another_version_is_noted(folder):
    install_clinic(folder / "newer", "2.0")
    result = command(folder, "predict", "run", "study.yaml", "-o", "newer.csv", site="newer")
    assert result.returncode == 0 and "Version 2.0 may give other risks" in result.stderr


def test_editing_a_plug_in_is_not_hidden_by_the_cache(folder):
    again = ("run", "study.yaml", "-o", "again", "--overwrite")
    assert "reusing the analysis table" in command(folder, *again).stderr
    install_clinic(folder / "site")
    result = command(folder, *again)
    assert result.returncode == 0 and "reusing" not in result.stderr


def test_a_broken_plug_in_stops_only_those_who_name_it(tmp_path, monkeypatch):
    points = {"bad": "broken:Bad", "logistic": "broken:Bad", "odd": "json:loads"}
    install(tmp_path, "broken", {"periop.models": points}, "1 / 0")
    install(tmp_path, "garbled", {}, "")
    (tmp_path / "garbled.dist-info/entry_points.txt").write_text("[periop.models]\nnonsense\n")
    monkeypatch.syspath_prepend(tmp_path)
    parse_model("logistic").check_installed()
    with pytest.raises(InputError, match=r"package broken cannot be used \(ZeroDivisionError"):
        parse_model("bad")
    with pytest.raises(InputError, match=r"subclass of periop\.plugins\.RiskModel"):
        parse_model("odd")
    with pytest.raises(InputError, match="Did you mean 'bad'"):
        parse_model("badd")


def test_a_name_is_never_taken_for_a_module_or_from_two_packages(tmp_path, monkeypatch):
    for package in ("first", "second"):
        install(tmp_path, package, {"periop.models": {"twin": f"{package}:x"}}, "x = 1")
    monkeypatch.syspath_prepend(tmp_path)
    registry = Registry("model", {}, lambda name, given: given)
    assert registry.get("first:x") is registry.get("first") is None
    with pytest.raises(InputError, match="first and second each register"):
        registry.get("twin")
    assert "first" not in sys.modules


def test_the_python_examples_run(tmp_path):
    (tmp_path / "examples.py").write_text("\n".join(examples("python")[:-1]), encoding="utf-8")
    with chdir(tmp_path):
        made = runpy.run_path("examples.py")
    assert made["risks"].height == 400
    assert {"creatinine_trend_rise", "lowest_map"} <= set(made["table"].columns)
    assert set(made["run"].metrics["model"]) == {"age and sex", "margin"}
    assert made["run"].model.is_dir()
    report = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert "def lowest_pressure" in report and " at 0x" not in report
    with pytest.raises(InputError, match=r"functions=\[lowest_pressure\]"):
        periop.load_model(tmp_path / "run")
    with pytest.raises(InputError, match="not the function that the model was trained with"):
        periop.load_model(tmp_path / "run", functions={"lowest_pressure": lambda vitals: 1})
