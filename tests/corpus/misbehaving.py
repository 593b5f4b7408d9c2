"""A worker that does what a broken decoder or a full disk would, by the recording's name."""

import errno
import os
import signal
import time
from pathlib import Path


def work(asked, scratch, on_share):
    name = Path(asked["path"]).stem
    if name == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if name == "hang":
        time.sleep(600)
    if name == "bug":
        raise ZeroDivisionError("by zero")
    if name == "noisy":
        os.write(1, b"a library's banner\n")
    if name == "slow":
        Path(asked["path"]).with_name(".started").write_text(str(os.getppid()))
        while not Path(asked["path"]).with_name(".go").exists():
            time.sleep(0.05)
            on_share(0.5)
    if Path(asked["path"]).with_name(f".full-{name}").exists():
        (scratch / "half.mp4").write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return {"rows": [{"status": "rejected", "reason": "no face", "detail": None}]}
