"""Notes, warnings and progress, all on standard error.

They go through the logger `fmlbench`, so a program silences notes and progress with
`logging.getLogger("fmlbench").setLevel(logging.WARNING)`, and warnings too with `logging.ERROR`.
"""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress, ProgressColumn
    from rich.text import Text

# Control characters and the marks that reorder text: either lets text rewrite the screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Unicode's default-ignorable code points, which have no glyph, and its two line separators.
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u2028\u2029\u2060-\u206f"
    "\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff]"
    # Emoji and scripts such as Persian need these three, which there follow no ASCII character.
    "(?<![^\x00-\x7f][\u200c\u200d\ufe0f])"
)
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B")
_SECONDS_BETWEEN_PLAIN_LINES = 15
_WARNING = "Warning: "


class _StandardError(logging.Handler):
    """Writes to whatever `sys.stderr` is at that moment, since a live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = _WARNING if record.levelno == logging.WARNING else ""
        print(printable(prefix + self.format(record)), file=sys.stderr, flush=True)


logger = logging.getLogger("fmlbench")
logger.addHandler(_StandardError())
logger.propagate = False  # or a program that logs to standard error would show each line twice
logger.setLevel(logger.level or logging.INFO)


def _shows(level: int) -> bool:
    """Tell whether messages of this level are wanted. An error is, even after `logging.disable`."""
    logger.disabled = False  # as an agent's `dictConfig` leaves every logger that it does not name
    return logger.level <= level if level == logging.ERROR else logger.isEnabledFor(level)


def _log(level: int, message: str) -> None:
    if _shows(level):
        logger.handle(logger.makeRecord(logger.name, level, "", 0, message, (), None))


def printable(text: str) -> str:
    """Spell out whatever a terminal or a browser would obey, or draw as nothing."""
    text = _UNPRINTABLE.sub(_spelled_out, text.replace("\r\n", "\n"))
    return text if text.isascii() else _INVISIBLE.sub(_spelled_out, text)


def _spelled_out(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def one_line(text: str, width: int) -> str:
    """Put a text on one printable line of at most this many characters."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def without_terminal_codes(text: str) -> str:
    """Drop the codes that set colours or titles, or that move the cursor."""
    return _TERMINAL_CODE.sub("", text)


def last_state(line: str) -> str:
    """Return a line of a program's output as plain text, and of a progress bar the last state."""
    states = re.split("[\r\x08]", without_terminal_codes(line))
    return printable(next((state for state in reversed(states) if state.strip()), "").rstrip())


def last_line(output: str) -> str:
    """Return the last line of a program's output that shows anything."""
    return next(filter(None, map(last_state, reversed(output.split("\n")))), "")


def first_few(names: Sequence[str], most: int = 8) -> str:
    """List names with commas, and count those beyond the first few."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def duration(seconds: float) -> str:
    """Format a time as in 4.2s, 3m07s or 1h30m."""
    if seconds < 59.5:
        return f"{seconds:.1f}s" if seconds < 10 else f"{seconds:.0f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02d}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02d}m"


@cache
def console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, emoji=False, highlight=False)


def animated() -> bool:
    """Tell whether to draw bars and spinners."""
    return sys.stderr.isatty() and _shows(logging.INFO)


def note(message: str) -> None:
    """Tell the user what is going on."""
    _log(logging.INFO, message)


def report_error(message: str) -> None:
    """Tell the user that some of the work has failed."""
    _log(logging.ERROR, message)


@cache
def warn(message: str) -> None:
    """Warn the user, once for each message."""
    _log(logging.WARNING, message)


def relay(line: str, indent: str = "") -> None:
    """Pass on a line that a run's own process printed. A warning stays one, and is given once."""
    if line.startswith(_WARNING):
        warn(line.removeprefix(_WARNING))
    else:
        note(indent + line)


def faint_line(text: str) -> "Text":
    """Make a line of a live display, which holds no markup and is cut at the terminal's edge."""
    from rich.text import Text

    return Text(f"  {one_line(text, 1000)}", "dim", no_wrap=True, overflow="ellipsis")


def bars_above(
    lines: Callable[[], Iterable[str]], *columns: "ProgressColumn", redirect_stdout: bool
) -> "Progress":
    """Make progress bars with lines of text below, which are asked for anew at each redraw."""
    from rich.console import RenderableType
    from rich.progress import Progress

    class WithLines(Progress):
        def get_renderables(self) -> Iterable[RenderableType]:
            if self.tasks:
                yield from super().get_renderables()
            yield from map(faint_line, lines())

    return WithLines(
        *columns,
        console=console(),
        transient=True,
        redirect_stdout=redirect_stdout,
        refresh_per_second=4,
        disable=not animated(),
    )


@contextmanager
def progress(
    label: str, total: int | None = None, details: Callable[[], Iterable[str]] = list
) -> Iterator[Callable[[int], None]]:
    """Show that slow work is under way. Yields a function that counts the units done.

    On a terminal, the lines that `details` gives at each moment stand below the bar.
    """
    if not animated():
        yield _plain_progress(label, total)
        return
    from rich import progress as bars

    columns: list[bars.ProgressColumn] = [bars.TextColumn("{task.description}", markup=False)]
    if total:
        columns += [bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeRemainingColumn()]
    else:
        columns += [bars.SpinnerColumn(), bars.TimeElapsedColumn()]
    start = time.monotonic()
    with bars_above(details, *columns, redirect_stdout=False) as shown:
        bar = shown.add_task(printable(label), total=total)
        yield lambda units: shown.advance(bar, units)
    note(f"{label}: {duration(time.monotonic() - start)}")


def _plain_progress(label: str, total: int | None) -> Callable[[int], None]:
    note(f"{label} ...")
    done, last_line = 0, time.monotonic()

    def advance(units: int) -> None:
        nonlocal done, last_line
        done += units
        if total and time.monotonic() - last_line > _SECONDS_BETWEEN_PLAIN_LINES:
            last_line = time.monotonic()
            note(f"{label}: {done / total:.0%}")

    return advance
