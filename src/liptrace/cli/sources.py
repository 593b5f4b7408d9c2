"""Reads `-` as standard input, and keeps a URL's secrets out of the messages."""

import os
import re
import sys
from typing import Any

from liptrace.core.errors import InputError, UsageError
from liptrace.core.open_files import OpenFile
from liptrace.core.urls import shown_url

STANDARD_INPUT = "-"
# The commands' parameters that name recordings.
RECORDINGS = ("video", "videos", "media", "audio")
URL_WITH_SECRETS = re.compile(r"[a-z][a-z0-9+]+://.*[@?]", re.IGNORECASE | re.DOTALL)


def standard_input() -> Any:
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("- reads a recording from standard input, but nothing is piped in")
    # Unbuffered, since a thread that waits in a buffered read would hold its lock at exit.
    return getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)


def with_sources_opened(options: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments, with standard input in place of `-`."""
    opened: list[OpenFile] = []

    def source(name: Any) -> Any:
        if isinstance(name, list):
            return [source(one) for one in name]
        if isinstance(name, str) and URL_WITH_SECRETS.match(name) and not os.path.lexists(name):
            raise InputError(shown_url(name), "is a URL, which only `monitor --url` reads")
        if name != STANDARD_INPUT:
            return name
        if opened:
            raise UsageError("standard input (-) can be read only once")
        opened.append(OpenFile(standard_input(), STANDARD_INPUT))
        return opened[0]

    return {key: source(value) if key in RECORDINGS else value for key, value in options.items()}
