"""SIGTERM and SIGHUP, handled as Ctrl-C is."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_received = threading.Event()


class Terminated(KeyboardInterrupt):
    """The process was asked to end."""


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Raise `Terminated` on either signal, unless the program handles that signal itself."""

    def interrupt(*_: object) -> NoReturn:
        _received.set()
        raise Terminated

    in_main_thread = threading.current_thread() is threading.main_thread()
    unhandled = [
        number
        for number in (signal.SIGTERM, signal.SIGHUP)
        if in_main_thread and signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in unhandled:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
            _received.clear()


def raise_if_terminated() -> None:
    """Raise `Terminated` again, since a finaliser or a bare `except` may have swallowed it."""
    if _received.is_set():
        raise Terminated
