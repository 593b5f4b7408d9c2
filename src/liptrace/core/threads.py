"""How many threads one job may keep busy."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

QUOTA_FILES = (Path("/sys/fs/cgroup/cpu.max"), Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"))

_limiting = threading.Lock()


def thread_budget() -> int:
    """`LIPTRACE_THREADS` where it is set, or else the cores that this process may use."""
    if (chosen := os.environ.get("LIPTRACE_THREADS", "")).isdecimal():
        return max(int(chosen), 1)
    # Importing joblib would slow every start, so it is asked only where a container sets a quota.
    if any(os.access(path, os.R_OK) and path.read_text()[:1].isdigit() for path in QUOTA_FILES):
        from joblib import cpu_count

        return cpu_count()
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def single_threaded() -> Iterator[None]:
    """Hold OpenCV and BLAS to one thread: on small arrays their pools only spin.

    The settings belong to the whole process, so of calls that overlap only the first changes
    them. threadpoolctl lets no other thread put them back.
    """
    import cv2

    with ExitStack() as restore:
        if _limiting.acquire(blocking=False):
            restore.callback(_limiting.release)
            for pool in _pools():
                restore.callback(pool.set_num_threads, pool.num_threads)
                pool.set_num_threads(1)
            restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        yield


@cache
def _pools() -> Any:
    from threadpoolctl import ThreadpoolController

    # Its scan can deadlock with a thread that loads a library, so start ours only after it.
    return ThreadpoolController().select(user_api="blas").lib_controllers
