"""Ends a command on Ctrl-C, or when the system asks it to, with nothing left half written."""

import signal
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Turns each signal into an exception, which removes scratch files on its way out."""
    received: list[tuple[int, type]] = []

    def stop(number: int, _frame: object) -> None:
        # PyAV drops about one in fifty of the exceptions that are raised inside it, so this one
        # repeats its signal if it is dropped. A method in Python would get that signal and lose it.
        repeat = staticmethod(partial(interrupt_main, signal.Signals(number)))
        received.append((number, kind := type("Stop", (SystemExit,), {"__del__": repeat})))
        raise kind

    for number in (getattr(signal, name) for name in SIGNALS if hasattr(signal, name)):
        # Under nohup, or in the background, the caller has asked that it be ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        yield
    finally:
        for _, kind in received:
            delattr(kind, "__del__")
        # A library that is being imported turns the exception into an error of its own.
        if received:
            raise SystemExit(128 + received[0][0])
