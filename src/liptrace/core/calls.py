"""The boundary between a caller and a public function: its arguments, and its callbacks."""

import io
import os
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar

from liptrace.core.errors import UsageError

# Called with the seconds done, and the seconds in all where the file tells them.
Progress: TypeAlias = Callable[[float, float | None], None]

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class _CallbackError(BaseException):
    """Carries a caller's exception past the handlers that would take it for a file's fault."""


def callback(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A caller's function, whose exceptions leave the enclosing `entry_point` unchanged."""

    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except Exception as error:
            raise _CallbackError(error) from None

    return call


def entry_point(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Marks a public function that takes file names, and perhaps `on_progress`."""

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        for value in (*arguments, *keywords.values()):
            _refuse_as_file_name(value)
        on_progress: Any = keywords.get("on_progress")
        if on_progress:
            keywords["on_progress"] = callback(on_progress)
        try:
            return function(*arguments, **keywords)
        except _CallbackError as carrier:
            error = carrier.args[0]
        raise error

    return call


def _refuse_as_file_name(value: object) -> None:
    name = os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(name, bytes | bytearray | io.IOBase):
        raise UsageError(f"a file is given by its name, as str or Path; not {type(name).__name__}")
    if isinstance(name, str) and "\0" in name:
        raise UsageError(f"{name!r} cannot be a name: it holds a null character")
