import signal
import subprocess
import sys

import pytest

PROGRAM = """
import signal, sys
from liptrace.cli.stopping import stopping_on_signals

number, drops, is_ignored = map(int, sys.argv[1:])
signal.signal(number, signal.SIG_IGN if is_ignored else signal.SIG_DFL)
with stopping_on_signals():
    try:
        try:
            signal.raise_signal(number)
        except SystemExit:
            if drops == 2:
                raise ImportError("initialization failed")
            if not drops:
                raise
        print("went", end=" ")
        print("on")
    finally:
        print("cleaned", end=" ")
        print("up")
"""


def run(number, *, drops=False, is_ignored=False):
    command = [sys.executable, "-c", PROGRAM, *(f"{n:d}" for n in (number, drops, is_ignored))]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("drops", [0, 1, 2])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_work_even_if_a_library_drops_or_replaces_its_exception(number, drops):
    done = run(number, drops=drops)
    assert (done.returncode, done.stderr) == (128 + number, "")
    assert "went on" not in done.stdout
    assert done.stdout.endswith("cleaned up\n")


def test_a_signal_that_the_caller_ignores_stays_ignored():
    done = run(signal.SIGINT, is_ignored=True)
    assert (done.returncode, done.stdout) == (0, "went on\ncleaned up\n")
