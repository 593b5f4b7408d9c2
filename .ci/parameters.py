"""A Griffe extension that gives each parameter in the API reference its real default and type.

Left alone, Griffe names a constant in place of its value, gives all the parameters that share a
docstring entry the first one's default, and reads "path-like" as a subtraction.
"""

import inspect
import re
from collections.abc import Callable
from typing import Any

import griffe

import liptrace


class RealParameters(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **kwargs: Any) -> None:
        for name in liptrace.__all__:
            documented, real = pkg[name], getattr(liptrace, name)
            correct(documented, real)
            for method in documented.all_members.values():
                if method.is_function and not method.name.startswith("_"):
                    correct(method, getattr(real, method.name))


def correct(documented: Any, real: Callable[..., Any]) -> None:
    sections = documented.docstring.parsed if documented.docstring else []
    entries = [one for part in sections if part.kind.value == "parameters" for one in part.value]
    if not entries:
        return
    types = {
        name: written.removesuffix("optional").rstrip(", ")
        for names, written in re.findall(r"^([\w, ]+) : (.*)$", documented.docstring.value, re.M)
        for name in names.split(", ")
    }
    defaults = {
        name: repr(one.default) if len(repr(one.default)) < 100 else "..."
        for name, one in inspect.signature(real).parameters.items()
        if one.default is not one.empty
    }
    for entry in entries:
        entry.annotation, entry.value = types.get(entry.name) or None, defaults.get(entry.name)
    for parameter in documented.parameters:
        parameter.default = defaults.get(parameter.name, parameter.default)
