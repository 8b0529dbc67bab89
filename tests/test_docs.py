"""The manual agrees with the product."""

import re
from pathlib import Path

import pytest

from periop.cli import app
from periop.core.yaml_text import parse_yaml
from periop.study.loading import load_study
from periop.study.schema import Study
from periop.study.validation import Explain, Validation

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
STUDY_PAGE = (ROOT / "docs" / "study.md").read_text(encoding="utf-8")


def section(title):
    return STUDY_PAGE.split(f"\n## {title}\n")[1].split("\n## ")[0]


def first_column(title):
    cells = re.findall(r"^\| (`.*?) \|", section(title), re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`(.*?)`", cell)}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_reference_lists_exactly_the_schemas_keys_and_the_commands():
    assert first_column("Keys") == set(Study.model_fields)
    assert first_column("Validation") | {"repeats"} == set(Validation.model_fields)
    assert first_column("Explanations") - {"explain"} == set(Explain.model_fields)
    commands = {command.callback.__name__ for command in app.registered_commands}
    assert {usage.split()[1] for usage in first_column("Commands")} == commands


def test_the_example_study_is_valid():
    example = parse_yaml(re.search(r"```yaml\n(.*?)```", STUDY_PAGE, re.DOTALL)[1])
    assert list(load_study(example).outcomes) == ["aki", "death30", "long_stay"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
