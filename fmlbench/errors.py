"""Errors that reach the user as one message, with no traceback."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class FmlbenchError(Exception):
    """The work failed. The message names the cause, and what to do about it."""

    exit_status = 1


class InputError(FmlbenchError):
    """The call or an input file is wrong."""

    exit_status = 2


class BudgetSpent(BaseException):
    """The agent asked for more than its budget allows, so the run ends as `finished`.

    It is not an `Exception`, so that an agent's `except Exception` cannot loop on it for ever.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class RunStopped(BaseException):
    """The harness cannot go on. Passes through the agent's code as `BudgetSpent` does."""


def with_hint(error: OSError) -> FmlbenchError:
    """Add what to do to an error of the system's that nothing else has explained."""
    if error.errno in NO_ROOM:
        return FmlbenchError(f"{error}. Free some space.")
    return FmlbenchError(
        f"{error}. Check the path and its rights; --store and FMLBENCH_CACHE choose other folders."
    )


def unknown_name(kind: str, name: str, known: Iterable[str], otherwise: str = "") -> InputError:
    """Make the error for a name that is not among the known ones."""
    message = f"Unknown {kind} {name!r}. {suggest(name, known)} {otherwise}"
    return InputError(message.strip())


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence with the nearest known names, or else with all of them."""
    choices = sorted(known)
    if nearest := get_close_matches(name.lower(), choices):
        return f"Did you mean {' or '.join(nearest)}?"
    if not choices:
        return "There are none."
    return f"Choose from: {', '.join(choices[:30])}{', ...' if len(choices) > 30 else '.'}"
