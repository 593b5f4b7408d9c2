"""Ends a command on Ctrl-C, or when the system asks it to, with nothing left half written."""

import signal
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


class _Stop(SystemExit):
    number: int


def _stop(number: int, _frame: object) -> None:
    # PyAV drops about one in fifty of the exceptions that are raised inside it, so this one
    # repeats its signal if it is dropped. A method in Python would get that signal, and lose it.
    repeat = staticmethod(partial(interrupt_main, signal.Signals(number)))
    raise type("Stop", (_Stop,), {"number": number, "__del__": repeat})(128 + number)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Turns each signal into an exception, which removes scratch files on its way out."""
    for number in (getattr(signal, name) for name in SIGNALS if hasattr(signal, name)):
        # Under nohup, or in the background, the caller has asked that it be ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        yield
    except _Stop as stop:
        signal.signal(stop.number, signal.SIG_DFL)
        raise
