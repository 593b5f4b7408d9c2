"""Runs a call in a long-lived child process, so that a crash or a hang costs only that call.

The children are plain subprocesses, which work under any executor: a running future cannot be
cancelled, a crash breaks a whole process pool, and Dask's workers may not use `multiprocessing`.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

from liptrace.batch.messages import Call, CrashError, HangError, JobResult
from liptrace.core.errors import LiptraceError

logger = logging.getLogger(__name__)

# Silence is counted in ticks, so that a machine that slept does not take its children for hung.
TICK_S = 0.25
LONGEST_START_S = 300.0
THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")


class _Child:
    """Serves one run. It is busy while it has a `call`, of which `share` is done."""

    def __init__(self, call: Call) -> None:
        self.run_id, self.share = call.run_id, 0.0
        self.call: Call | None = call
        budget = dict.fromkeys(THREAD_VARIABLES, "1") | {"LIPTRACE_THREADS": str(call.threads)}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "liptrace.batch.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | budget | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent to handle.
        )
        self._messages: SimpleQueue[float | JobResult] = SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self._process.stdout
        # However the stream ends, whole or in the middle of a message, the child is of no more use.
        with self._process.stdout as stream, suppress(Exception):
            while True:
                self._messages.put(pickle.load(stream))
        crash = CrashError(f"its process ended, with status {self.end()}")
        self._messages.put(JobResult(error=crash, can_retry=True))

    def ask(self, call: Call) -> JobResult:
        assert self._process.stdin
        message = pickle.dumps(call)
        with suppress(OSError, ValueError):  # It has ended, as its last message will say.
            self._process.stdin.write(message)
            self._process.stdin.flush()
        patience_s = max(call.timeout_s, LONGEST_START_S)
        while patience_s > 0:
            try:
                answer = self._messages.get(timeout=TICK_S)
            except Empty:
                patience_s -= TICK_S
                continue
            if isinstance(answer, JobResult):
                self.call, self.share = None, 0.0
                return answer
            self.share, patience_s = max(self.share, answer), call.timeout_s
        self.end()
        return JobResult(error=HangError(f"made no progress for {call.timeout_s:g} s"))

    def end(self) -> int | None:
        """Its exit status, unless it is stuck in the kernel."""
        assert self._process.stdin
        with _children.lock:
            _children.all = [other for other in _children.all if other is not self]
        self._process.kill()
        with suppress(OSError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        return self._process.returncode


class _Children:
    """The children of this process."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.lock = threading.Lock()
        self.all: list[_Child] = []
        self.stopped_runs: set[str] = set()

    def take(self, call: Call, *, fresh: bool) -> _Child:
        with self.lock:
            if call.run_id in self.stopped_runs:
                raise LiptraceError("the run was stopped")
            idle = (c for c in self.all if not fresh and not c.call and c.run_id == call.run_id)
            if (child := next(idle, None)) is None:
                self.all.append(child := _Child(call))
            child.call = call
            return child


_children = _Children()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_children.forget)


def run_guarded(call: Call) -> JobResult:
    """A failure whose cause may pass is tried once more, in a new process."""
    result = _children.take(call, fresh=False).ask(call)
    if result.can_retry:
        logger.info("trying %s again: %s", call.argument, result.error)
        result = _children.take(call, fresh=True).ask(call)
    return result


def shares_done(run_id: str) -> dict[int, float]:
    """The progress of a run's calls that are under this process, by their index."""
    busy = [(child.call, child.share) for child in _children.all if child.run_id == run_id]
    return {call.index: share for call, share in busy if call}


def stop_children(run_id: str) -> None:
    """Ends those of this process's children that belong to a run."""
    with _children.lock:
        _children.stopped_runs.add(run_id)
    for child in _children.all:
        if child.run_id == run_id:
            child.end()
