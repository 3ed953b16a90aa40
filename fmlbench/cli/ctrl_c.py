"""Makes Ctrl-C end a command that is busy in DuckDB.

Python handles a signal only between its own instructions, and DuckDB may stay in one call for
hours. So a thread hears of the signal, and ends the process if the main thread does not move on.
"""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fmlbench.terminal import animated, console

_INTERRUPTED = 130
_SECONDS_OF_GRACE = 0.3


@contextmanager
def stopping_at_once() -> Iterator[None]:
    """Turn Ctrl-C in this block into `KeyboardInterrupt`, or else into the end of the process."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard, over = threading.Event(), threading.Event()
    listening, ringing = socket.socketpair()  # Windows takes no pipe here
    ringing.setblocking(False)
    before = signal.set_wakeup_fd(ringing.fileno(), warn_on_full_buffer=False)
    watcher = threading.Thread(target=_watch, args=(listening, heard, over), daemon=True)
    watcher.start()
    try:
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)
            over.set()
            ringing.shutdown(socket.SHUT_WR)
            watcher.join()
            ringing.close()
    except Exception:
        if heard.is_set():  # DuckDB makes an error of its own out of the interrupt
            raise KeyboardInterrupt from None
        raise


def _watch(listening: socket.socket, heard: threading.Event, over: threading.Event) -> None:
    with listening:
        if not any(signal.SIGINT in numbers for numbers in iter(lambda: listening.recv(64), b"")):
            return
        heard.set()
        place = _place_of_main_thread()
        while not over.wait(_SECONDS_OF_GRACE):
            if place == (place := _place_of_main_thread()):
                _end_process()
        listening.recv(64)  # until the other end has been shut


def _place_of_main_thread() -> tuple[int, int]:
    frame = sys._current_frames()[threading.main_thread().ident or 0]
    return id(frame), frame.f_lasti


def _end_process() -> None:
    from fmlbench.store.layout import delete_unfinished

    delete_unfinished()
    if animated():
        console().show_cursor()
    os._exit(_INTERRUPTED)
