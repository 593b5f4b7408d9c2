"""How many threads one job may keep busy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


def thread_budget() -> int:
    """`LIPTRACE_THREADS` where it is set, or else the cores that this process may use."""
    if (chosen := os.environ.get("LIPTRACE_THREADS", "")).isdecimal():
        return max(int(chosen), 1)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def single_threaded() -> Iterator[None]:
    """Holds OpenCV and BLAS to one thread: on small arrays their pools only spin."""
    import cv2

    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with _pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        cv2.setNumThreads(before)


@cache
def _pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
