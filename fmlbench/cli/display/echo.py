"""Passes on the output of a candidate that runs outside any run, as it comes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fmlbench.evaluation.evaluator import EvalRequest
from fmlbench.evaluation.watching import Watch
from fmlbench.events import CommandRan
from fmlbench.store.activity_text import StageLines, stage_of
from fmlbench.terminal import bars_above, last_line, note

_POLL_SECONDS = 0.2


@contextmanager
def echoed_request() -> Iterator[EvalRequest]:
    """Yield a request with no edits, whose commands' output goes to standard error."""
    watch, lock, done = Watch(), threading.Lock(), threading.Event()
    lines = StageLines()

    def poll() -> None:
        while not done.wait(_POLL_SECONDS):
            with lock:
                if now := watch.now():
                    _echo(stage_of(now), lines.new(now))

    def ended(command: CommandRan) -> None:
        nonlocal lines
        with lock:
            _echo(command.stage, lines.rest(command.stdout, command.stderr))
            lines = StageLines()

    def status() -> list[str]:
        return [f"{now.doing}: {last_line(now.output)}"] if (now := watch.now()) else []

    poller = threading.Thread(target=poll)
    with bars_above(status, redirect_stdout=False):
        poller.start()
        try:
            yield EvalRequest(0, {}, ended, announce=watch.announce)
        finally:
            done.set()
            poller.join()


def _echo(stage: str, lines: list[str]) -> None:
    for line in lines:
        note(f"{stage} | {line}")
