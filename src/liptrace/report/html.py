"""Fills the HTML templates. Every value is escaped."""

import base64
import re
from functools import cache
from typing import Any

import cv2
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from liptrace.core.arrays import Array
from liptrace.core.text import printable


def render(package: str, template: str, **values: Any) -> str:
    """The template is in the package's `templates` folder, and may extend the shared base."""
    return _environment(package).get_template(template).render(values)


@cache
def _environment(package: str) -> Environment:
    """It keeps the compiled templates, and compiling costs more than filling them."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("liptrace.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    environment.filters["with_code"] = _with_code
    return environment


def _with_code(text: str) -> Markup:
    """Escaped text, with what stands between backticks set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def data_uri(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def picture_uri(rgb: Array, kind: str) -> str:
    return data_uri(cv2.imencode(f".{kind}", rgb[..., ::-1])[1].tobytes(), f"image/{kind}")
