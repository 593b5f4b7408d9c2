"""A worker that does what a broken decoder or a full disk would, by the recording's name."""

import errno
import os
import signal
import time
from pathlib import Path

from liptrace.corpus.task import TaskResult, scratch_folder


def work(task, *, run_folder, on_progress, **_):
    path = Path(task.path)
    if path.stem == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if path.stem == "hang":
        time.sleep(600)
    if path.stem == "bug":
        raise ZeroDivisionError("by zero")
    if path.stem == "slow":
        path.with_name(".started").touch()
        while not path.with_name(".go").exists():
            time.sleep(0.05)
            on_progress(1, 2)
    with scratch_folder(run_folder) as scratch:
        if path.with_name(f".full-{path.stem}").exists():
            (scratch / "half.mp4").write_text("half")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return TaskResult([{"status": "rejected", "reason": "no face", "detail": None}])
