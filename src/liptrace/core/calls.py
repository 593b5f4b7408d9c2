"""The boundary between a caller and a public function: its arguments, and its callbacks."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar

from liptrace.core.errors import InputError, UsageError
from liptrace.core.open_files import OpenFile

# Called with the seconds done, and the seconds in all where the file tells them.
Progress: TypeAlias = Callable[[float, float | None], None]

# In a job, which is a function that reports its progress, these may be open files.
RECORDINGS = ("path", "paths", "audio")
BY_NAME = "a file is given by its name, as str or Path"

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
    """Marks a public function that takes file names, and perhaps `on_progress`.

    A job is given an `OpenFile` in place of an open recording, and treats it as a name.
    """
    names = list(inspect.signature(function).parameters)
    recordings = RECORDINGS if "on_progress" in names else ()

    def checked(name: str, value: Any) -> Any:
        if name in recordings and hasattr(value, "read"):
            return OpenFile(value)
        for one in value if isinstance(value, list | tuple) else [value]:
            _refuse_as_file_name(one)
        return value

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        placed: Any = (*map(checked, names, arguments), *arguments[len(names) :])
        named: Any = {name: checked(name, value) for name, value in keywords.items()}
        if on_progress := named.get("on_progress"):
            named["on_progress"] = callback(on_progress)
        try:
            return function(*placed, **named)
        except _CallbackError as carrier:
            error = carrier.args[0]
        except OSError as failure:
            if not isinstance(name := failure.filename, str | os.PathLike):
                raise
            raise InputError(name, f"cannot be used: {failure.strerror}") from failure
        raise error

    return call


def _refuse_as_file_name(value: object) -> None:
    name = os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(name, bytes | bytearray):
        raise UsageError(f"{BY_NAME}; a recording's bytes go in an io.BytesIO")
    if hasattr(name, "read"):
        raise UsageError(f"{BY_NAME}; not {type(name).__name__}. Only a lone recording may be open")
    if isinstance(name, str) and "\0" in name:
        raise UsageError(f"{name!r} cannot be a name: it holds a null character")
