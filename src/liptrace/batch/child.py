"""A guarded process: it serves calls, and reports all along that it is making progress."""

import os
import pickle
import sys
import threading
import time
import warnings
from contextlib import suppress
from pkgutil import resolve_name
from queue import Empty, SimpleQueue
from typing import BinaryIO

from liptrace.batch.messages import Call, CrashError, JobResult
from liptrace.core.errors import LiptraceError

REPORT_INTERVAL_S = 0.25
# A cluster's worker outlives a run that was killed, and nobody tells it so.
LONGEST_IDLE_S = 5.0
# Another process may have held the memory, and a network disk may answer the next time.
PASSING_ERRORS = (MemoryError, TimeoutError, ConnectionError, BlockingIOError)


def _read_calls(calls: SimpleQueue[Call]) -> None:
    try:
        while True:
            calls.put(pickle.load(sys.stdin.buffer))
    finally:
        # The parent has ended, perhaps killed, and nobody wants what is being made.
        os._exit(1)


def _serve(call: Call, channel: BinaryIO) -> None:
    reported_s = 0.0

    def send(message: float | JobResult) -> None:
        # If the parent has gone, the reader is about to end this process.
        with suppress(BrokenPipeError):
            channel.write(pickle.dumps(message))
            channel.flush()

    def on_progress(done: float, total: float | None) -> None:
        nonlocal reported_s
        if (now_s := time.monotonic()) - reported_s > REPORT_INTERVAL_S:
            reported_s = now_s
            send(float(min(done / total, 1) if total else 0))

    try:
        with suppress(OSError):  # Another machine need not have it, if all paths are absolute.
            os.chdir(call.folder)
        job = resolve_name(call.job)
        send(0.0)
        with warnings.catch_warnings(record=True) as caught:
            value = job(call.argument, on_progress=on_progress, **call.settings)
        warned = tuple(each.message for each in caught if isinstance(each.message, Warning))
        send(JobResult(value, warned=warned))
    except LiptraceError as error:
        send(JobResult(error=error, can_retry=isinstance(error.__cause__, PASSING_ERRORS)))
    except Exception as error:
        crash = CrashError(f"{type(error).__name__}: {error}")
        send(JobResult(error=crash, can_retry=isinstance(error, PASSING_ERRORS)))


def _main() -> None:
    # Whatever a library prints must not get into the answers.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    calls: SimpleQueue[Call] = SimpleQueue()
    threading.Thread(target=_read_calls, args=(calls,), daemon=True).start()
    with suppress(Empty):
        _serve(calls.get(), channel)
        while True:
            _serve(calls.get(timeout=LONGEST_IDLE_S), channel)
    os._exit(0)


if __name__ == "__main__":
    _main()
