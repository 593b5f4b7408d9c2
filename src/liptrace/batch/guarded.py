"""Runs a call in a long-lived child process, so that a crash or a hang costs only that call.

The children are plain subprocesses, which work under any executor: a running future cannot be
cancelled, a crash breaks a whole process pool, and Dask's workers may not use `multiprocessing`.
"""

import json
import os
import secrets
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from liptrace.core.errors import LiptraceError, OutputError

# Silence is counted in ticks, so that a machine that slept does not take its children for hung.
TICK_S = 0.25
LONGEST_START_S = 300.0
THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True)
class Call:
    """`function` is "module:name". It takes `argument`, a scratch folder and a progress function.

    `run_folder` holds the scratch folders, and exists as long as the run wants answers.
    """

    function: str
    argument: Any
    run_folder: Path
    threads: int
    timeout_s: float


@dataclass(frozen=True)
class Outcome:
    """Has a `result`, whose files are in `scratch`; or else a `failure` and its `detail`."""

    scratch: Path | None
    result: Any = None
    failure: str | None = None
    detail: str = ""


class _Child:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.call: Call | None = None
        self.share = 0.0
        budget = dict.fromkeys(THREAD_VARIABLES, "1") | {"LIPTRACE_THREADS": str(threads)}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "liptrace.batch.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | budget | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent to handle.
        )
        self._messages: SimpleQueue[dict[str, Any]] = SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines, suppress(ValueError):
            for line in lines:
                self._messages.put(json.loads(line))
        self._messages.put({"ended": True})

    def ask(self, call: Call, scratch: Path) -> dict[str, Any]:
        """The child's last message: one of its answers, or that it `ended` or `hung`."""
        assert self.process.stdin
        asked = {"function": call.function, "argument": call.argument, "scratch": str(scratch)}
        with suppress(OSError):
            self.process.stdin.write(json.dumps(asked).encode() + b"\n")
            self.process.stdin.flush()
        patience_s = max(call.timeout_s, LONGEST_START_S)
        while patience_s > 0:
            try:
                message = self._messages.get(timeout=TICK_S)
            except Empty:
                patience_s -= TICK_S
                continue
            if "share" not in message:
                return message
            self.share, patience_s = max(self.share, message["share"]), call.timeout_s
        return {"hung": True}

    def end(self) -> int | None:
        """Its exit status, unless it is stuck in the kernel."""
        assert self.process.stdin
        self.process.kill()
        with suppress(OSError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        return self.process.returncode


class _Children:
    """Those of this process. A busy one has a call."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.lock = threading.Lock()
        self.all: list[_Child] = []
        self.stopped_runs: set[Path] = set()

    def take(self, call: Call) -> _Child:
        with self.lock:
            if call.run_folder in self.stopped_runs:
                raise LiptraceError("the run was stopped")
            free = (c for c in self.all if c.call is None and c.threads == call.threads)
            if (child := next(free, None)) is None:
                self.all.append(child := _Child(call.threads))
            child.call, child.share = call, 0.0
            return child

    def dismiss(self, child: _Child) -> int | None:
        with self.lock:
            self.all = [other for other in self.all if other is not child]
        return child.end()


_children = _Children()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_children.forget)


def run_guarded(call: Call) -> Outcome:
    """A crash is tried once more: the cause may have been another's use of memory, or a kill."""
    for _ in range(2):
        scratch = _new_scratch(call.run_folder)
        child = _children.take(call)
        message = child.ask(call, scratch)
        if "ended" in message:
            status = _children.dismiss(child)
            continue
        if "hung" in message:
            _children.dismiss(child)
            return Outcome(scratch, None, "hung", f"made no progress for {call.timeout_s:g} s")
        child.call = None
        if "unwritable" in message:
            raise OutputError(call.run_folder, message["unwritable"])
        if "failure" in message:
            return Outcome(scratch, None, "crashed", message["failure"])
        return Outcome(scratch, message["result"])
    return Outcome(scratch, None, "crashed", f"its process ended twice, with status {status}")


def _new_scratch(run_folder: Path) -> Path:
    """One for each attempt, since a cluster may run the same call twice at once."""
    scratch = run_folder / secrets.token_hex(8)
    try:
        scratch.mkdir()
    except FileNotFoundError as error:
        cause = "is not seen by a worker: all must share the file system, under the same paths"
        raise OutputError(run_folder, cause) from error
    except OSError as error:
        raise OutputError(run_folder, f"cannot be written: {error.strerror}") from error
    return scratch


def shares_done(run_folder: Path) -> list[tuple[Any, float]]:
    """The argument and the progress of each of a run's calls that is under this process."""
    calls = [(child.call, child.share) for child in list(_children.all)]
    return [(call.argument, done) for call, done in calls if call and call.run_folder == run_folder]


def stop_children(run_folder: Path) -> None:
    """Ends this process's idle children, and those that work for this run."""
    with _children.lock:
        _children.stopped_runs.add(run_folder)
        ended = [c for c in _children.all if not c.call or c.call.run_folder == run_folder]
        _children.all = [child for child in _children.all if child not in ended]
    for child in ended:
        child.end()
