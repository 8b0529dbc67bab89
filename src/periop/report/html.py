"""The templates of the report, the review page and a run's display in a notebook."""

from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from periop.report.wording import printable

_TEMPLATES = Environment(
    loader=ChoiceLoader([PackageLoader("periop.report"), PackageLoader("periop.review")]),
    autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True,
)  # fmt: skip


def render(template: str, **values: Any) -> str:
    """Every value is escaped."""
    return printable(_TEMPLATES.get_template(template).render(**values))
