"""Runs slow work in a process of its own, which can be stopped and which gives its memory back."""

import contextlib
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

import psutil

from fmlbench.errors import FmlbenchError
from fmlbench.terminal import logger

Result = TypeVar("Result")
_SPAWN = multiprocessing.get_context("spawn")  # a fork of a process with threads is unsafe


class Child(Generic[Result]):
    """One call of a function, begun at once. The function and its arguments are pickled."""

    def __init__(self, function: Callable[..., Result], *arguments: object) -> None:
        self._answers, theirs = _SPAWN.Pipe(duplex=False)
        self._process = _SPAWN.Process(
            target=_answer, args=(theirs, function, arguments), daemon=True
        )
        self._process.start()
        theirs.close()

    def has_ended(self, within: float = 0) -> bool:
        """Tell whether `result` would return at once, after waiting up to this many seconds."""
        return self._answers.poll(within)

    def memory(self) -> int:
        """Return the bytes of memory that the process holds."""
        with contextlib.suppress(psutil.Error):
            return int(psutil.Process(self._process.pid).memory_info().rss)
        return 0

    def result(self) -> Result:
        """Wait for the function's result, or raise `FmlbenchError` with its failure."""
        try:
            failure, result = self._answers.recv()
        except EOFError:
            failure = "The query's process ended without an answer. It may have run out of memory."
        finally:
            self.stop()
        if failure:
            raise FmlbenchError(failure)
        return result  # type: ignore[no-any-return]

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._answers.close()


def _answer(answers: Connection, function: Callable[..., object], arguments: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then stops us
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logger.setLevel(logging.ERROR)  # the server has given the same warnings
    try:
        answers.send((None, function(*arguments)))
    except Exception as error:
        answers.send((str(error) or repr(error), None))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
