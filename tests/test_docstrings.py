"""Every public name explains its parameters, and every example in a docstring runs.

An example runs in an empty folder with only `periop` imported, so a user can paste it. One that
names "periop-demo" finds there what `periop.demo()` writes: extract/, study.yaml and the run.
"""

import ast
import doctest
import inspect
import re
import shutil
from contextlib import chdir
from functools import partial
from importlib import import_module
from pathlib import Path

import httpx
import pytest

import periop
from periop import scores

PACKAGE = Path(periop.__file__).parent
ROOT = Path(__file__).parent.parent
DEMO = "periop-demo"
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def examples():
    """Found in the source, so that compiled and cached functions' are not missed."""
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            documented = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
            if documented and ">>>" in (text := ast.get_docstring(node) or ""):
                name = f"{path.relative_to(PACKAGE).as_posix()}:{getattr(node, 'name', '')}"
                yield pytest.param(name, text, id=name)


def public_names():
    names = {("periop", name) for name in periop.__all__}
    names |= {("periop.scores", name) for name in scores.__all__}
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        text = page.read_text(encoding="utf-8")
        for module, imported in re.findall(r"from (periop[\w.]*) import (\([^)]*|[\w, ]+)", text):
            names |= {
                (module, re.search(r"\w+", each)[0])
                for each in imported.rstrip().split(",")
                if each
            }
    return sorted(names - {("periop", "scores")})


def run_example(name, text):
    test = doctest.DocTestParser().get_doctest(text, {"periop": periop}, name, name, 0)
    assert not any(each.options.get(doctest.SKIP) for each in test.examples), "it must really run"
    report = []
    result = doctest.DocTestRunner(verbose=False, optionflags=FLAGS).run(test, out=report.append)
    assert result.attempted and not result.failed, "".join(report)


def undocumented(thing):
    """The parameters that have no line of their own, such as `seed: What ...`."""
    try:
        parameters = inspect.signature(thing).parameters
    except ValueError:  # an exception that adds nothing to its built-in base
        return []
    # A subclass need not repeat the settings that it inherits.
    owners = thing.__mro__ if inspect.isclass(thing) else [thing]
    text = "\n".join(owner.__doc__ or "" for owner in owners)
    if inspect.isclass(thing):
        text += thing.__init__.__doc__ or ""
    lines = re.findall(r"^\s+([\w*, ]+)(?: \(.*?\))?: +\S", text, re.MULTILINE)
    return sorted(set(parameters) - {"self", *re.findall(r"\w+", " ".join(lines))})


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    """Made by the example of `periop.demo`, once."""
    with chdir(folder := tmp_path_factory.mktemp("examples")):
        run_example("demo", inspect.getdoc(periop.demo))
    return folder / DEMO


def publisher(request):
    found = not request.url.path.endswith("SHA256SUMS.txt")
    return httpx.Response(200 if found else 404, content=b"made up")


@pytest.mark.parametrize(("name", "text"), list(examples()))
def test_the_example_runs(name, text, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if name == "commands/demo.py:demo":
        assert (request.getfixturevalue("demo_folder") / "report.html").exists()
        return
    if DEMO in text:
        shutil.copytree(request.getfixturevalue("demo_folder"), DEMO)
    if name == "commands/fetch.py:fetch":
        offline = partial(httpx.Client, transport=httpx.MockTransport(publisher))
        monkeypatch.setattr(httpx, "Client", offline)
    run_example(name, text)


@pytest.mark.parametrize(("module", "name"), public_names())
def test_a_public_name_has_its_parameters_and_an_example(module, name):
    thing = getattr(import_module(module), name)
    assert ">>>" in (thing.__doc__ or ""), "no example"
    assert undocumented(thing) == []


def test_a_parameter_left_out_is_noticed():
    def dose(weight, age, *, most=1):
        """The dose for this age.

        Args:
            weight: In kilograms.
        """

    assert undocumented(dose) == ["age", "most"]
