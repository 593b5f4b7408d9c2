"""How many threads one job may keep busy."""

import os


def thread_budget() -> int:
    """`LIPTRACE_THREADS` where it is set, or else the cores that this process may use."""
    if (chosen := os.environ.get("LIPTRACE_THREADS", "")).isdecimal():
        return max(int(chosen), 1)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
