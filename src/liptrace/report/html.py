"""Fills the HTML templates. Every value is escaped."""

from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from liptrace.core.text import printable


def render(package: str, template: str, **values: Any) -> str:
    """The template is in the package's `templates` folder, and may extend the shared base."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("liptrace.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    return environment.get_template(template).render(values)
