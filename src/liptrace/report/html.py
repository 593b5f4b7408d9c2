"""Fills the HTML templates. Every value is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from liptrace.core.text import printable


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("liptrace.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    return environment.get_template(template).render(values)
