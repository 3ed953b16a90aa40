"""SIGTERM and SIGHUP, handled as Ctrl-C is, and kept from being lost on their way up."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_received: set[int] = set()


class Terminated(KeyboardInterrupt):
    """The process was asked to end."""


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Raise `Terminated` on SIGTERM or SIGHUP, unless the program handles that signal itself."""

    def interrupt(number: int, _: object) -> NoReturn:
        _received.add(number)
        raise KeyboardInterrupt if number == signal.SIGINT else Terminated

    in_main_thread = threading.current_thread() is threading.main_thread()
    unhandled = {
        number: handler
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if in_main_thread and (handler := signal.getsignal(number)) == _default_handler(number)
    }
    for number in unhandled:
        signal.signal(number, interrupt)
    try:
        with signal_before_error():
            yield
    finally:
        for number, handler in unhandled.items():
            signal.signal(number, handler)
            _received.discard(number)


def _default_handler(number: int) -> object:
    return signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL


@contextmanager
def signal_before_error() -> Iterator[None]:
    """Raise the interrupt in place of an error that follows a signal.

    A library may make an error of its own out of the interrupt, as pydantic does in an import.
    """
    try:
        yield
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:
        if not _received or (isinstance(error, SystemExit) and not error.code):
            raise
        raise_if_terminated()
        raise KeyboardInterrupt from error


def forget_ctrl_c() -> None:
    """Note that the program has caught any Ctrl-C and goes on, so a later error is its own."""
    if threading.current_thread() is threading.main_thread():
        _received.discard(signal.SIGINT)


def raise_if_terminated() -> None:
    """Raise `Terminated` again, since a finaliser or a bare `except` may have swallowed it."""
    if _received - {signal.SIGINT}:
        raise Terminated
