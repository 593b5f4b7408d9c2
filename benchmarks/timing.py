"""Times a call or a whole process. The peers' environment imports this too."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts at its parent's size, so a small parent stands between.
WATCHER = """
import os, subprocess, sys, time
start_s = time.perf_counter()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start_s, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
"""
LIPTRACE = (sys.executable, "-m", "liptrace")


class Cost(NamedTuple):
    """`peak_mb` is the resident size of the largest process, and is known only for a command."""

    wall_s: float
    processor_s: float
    peak_mb: float = float("nan")


class Stopwatch:
    """Its processor time includes that of the child processes that have ended."""

    def __init__(self) -> None:
        self._start = self._now()

    def read(self) -> Cost:
        return Cost(*(now - start for now, start in zip(self._now(), self._start, strict=True)))

    @staticmethod
    def _now() -> tuple[float, float]:
        return time.perf_counter(), time.process_time() + sum(os.times()[2:4])


def timed(work: Callable[..., object], *arguments: object) -> Cost:
    stopwatch = Stopwatch()
    work(*arguments)
    return stopwatch.read()


def whole_process(*command: object, folder: Path | None = None) -> Cost:
    watched = [sys.executable, "-S", "-c", WATCHER, *map(str, command)]
    done = subprocess.run(watched, capture_output=True, text=True, cwd=folder, check=False)
    if done.returncode:
        raise RuntimeError(f"{watched[4:]} ended with {done.returncode}:\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()))
