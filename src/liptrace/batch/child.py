"""A guarded process: takes calls as lines of JSON, and says all along that it is getting on."""

import errno
import json
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from queue import SimpleQueue
from typing import Any, TextIO

from liptrace.core.errors import OutputError

REPORT_INTERVAL_S = 0.25
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def _listen(calls: SimpleQueue[str]) -> None:
    for line in sys.stdin:
        calls.put(line)
    # The parent has ended, perhaps killed, and nobody wants what is being made.
    os._exit(0)


def _serve(call: dict[str, Any], channel: TextIO) -> None:
    scratch, reported_s = Path(call["scratch"]), 0.0

    def say(**message: object) -> None:
        # If the parent has gone, the listener is about to end this process.
        with suppress(BrokenPipeError):
            print(json.dumps(message), file=channel, flush=True)

    def on_share(share: float) -> None:
        nonlocal reported_s
        if (now_s := time.monotonic()) - reported_s > REPORT_INTERVAL_S:
            reported_s = now_s
            scratch.stat()  # A run that ends takes its scratch folders with it.
            say(share=share)

    function = resolve_name(call["function"])
    say(share=0.0)
    try:
        say(result=function(call["argument"], scratch, on_share))
    except OutputError as error:
        say(unwritable=error.cause)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            say(unwritable=f"cannot be written: {error.strerror}")
        else:
            say(failure=f"{type(error).__name__}: {error}")


def _main() -> None:
    # Whatever a library prints must not get into the answers.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    calls: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_listen, args=(calls,), daemon=True).start()
    while True:
        _serve(json.loads(calls.get()), channel)


if __name__ == "__main__":
    _main()
