"""A job that does what its argument says."""

import os
import signal
import time
import warnings
from pathlib import Path

from liptrace.core.errors import DamageWarning, InputError


def act(what, *, on_progress, tries=None):
    """Gives its process's id."""
    on_progress(1, 2)
    if tries:
        with Path(tries).open("a") as file:
            print(what, file=file)
    match what:
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            time.sleep(600)
        case "bug":
            raise ZeroDivisionError("MemoryError")
        case "memory":
            raise MemoryError("none left")
        case "bad":
            raise InputError("a.mp4", "is empty")
        case "noisy":
            os.write(1, b"a library's banner\n")
            warnings.warn("a.mp4: truncated", DamageWarning, stacklevel=1)
        case "wait":
            while "last" not in Path(tries).read_text():
                time.sleep(0.02)
    return os.getpid()
